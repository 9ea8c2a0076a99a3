//! Runs a script neuro's `run`.

use neo_sdk::serde_json;
use rquickjs::{Ctx, Error, Exception, Function, Module, Result, Value};

use crate::{errors, events, globals, modules, values};

const ENTRY: &str = "main.js";

pub fn run(ctx: &Ctx<'_>, params: Option<&str>) -> Result<String> {
    globals::install(ctx)?;
    let Some(params) = params else {
        return check(ctx).map(|()| "{}".into());
    };
    globals::install_require(ctx, ENTRY)?;
    let (main, evaluated) = modules::declare(ctx, ENTRY)?.eval()?;
    events::settle(&evaluated)?;
    let entry = main.get::<_, Function>("run").map_err(|_| no_entry(ctx))?;
    let params = serde_json::from_str(params).map_err(|error| errors::thrown(ctx, error.into()))?;
    let mut output: Value = entry.call((values::from_json(ctx, &params)?,))?;
    if let Some(promise) = output.as_promise() {
        output = events::settle(promise)?;
    }
    Ok(values::stringify(&output)?.unwrap_or_else(|| "{}".into()))
}

/// QuickJS links modules only as it starts to run them, so the first of these throws before the script's own begin.
fn check(ctx: &Ctx<'_>) -> Result<()> {
    let importer = format!(
        "import '{}'; import {{ run }} from './{ENTRY}';",
        modules::STOP
    );
    let linked = Module::declare(ctx.clone(), "check", importer).and_then(Module::eval);
    let Err(Error::Exception) = linked else {
        return linked.map(drop);
    };
    let error = ctx.catch();
    let message = error
        .as_exception()
        .and_then(Exception::message)
        .unwrap_or_default();
    if message.ends_with(&format!("export 'run' in module '{ENTRY}'")) {
        return Err(no_entry(ctx));
    }
    Err(ctx.throw(error))
}

fn no_entry(ctx: &Ctx<'_>) -> Error {
    Exception::throw_message(
        ctx,
        &format!("{ENTRY} must `export async function run(params)`"),
    )
}
