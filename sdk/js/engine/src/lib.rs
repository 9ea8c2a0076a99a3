//! The component that runs every script neuro.
//!
//! Its params are two lines: a [`Script`] as JSON, then the script's own params. With no second line
//! it only checks the script, and none of it runs.

mod errors;
mod events;
mod globals;
mod host;
mod modules;
mod values;

use std::collections::HashMap;
use std::io::Write;
use std::rc::Rc;

use boa_engine::{Context, JsResult, JsValue, js_error, js_string};
use neo_sdk::bindings::{Failure, Guest};
use neo_sdk::serde_json;

use crate::modules::{ENTRY, Loader};

/// Calls between script functions use no native stack, so this can be as generous as Node's.
const CALL_DEPTH: usize = 10_000;
const STACK_VALUES: usize = 1 << 20;

/// Each module's text, by its path in the neuro's folder.
type Script = HashMap<String, String>;

struct Engine;

impl Guest for Engine {
    fn run(lines: String) -> Result<String, Failure> {
        let (script, params) = lines
            .split_once('\n')
            .map_or((&*lines, None), |(a, b)| (a, Some(b)));
        let loader = Rc::new(Loader::new(
            serde_json::from_str(script).map_err(neo_sdk::Error::from)?,
        ));
        let context = Context::builder()
            .module_loader(loader.clone())
            .host_hooks(Rc::new(events::Hooks));
        // The instance ends with the call, so freeing anything would only burn fuel.
        let context = Box::leak(Box::new(context.build().map_err(neo_sdk::Error::from)?));
        context.runtime_limits_mut().set_recursion_limit(CALL_DEPTH);
        context
            .runtime_limits_mut()
            .set_stack_size_limit(STACK_VALUES);

        let output =
            run(&loader, params, context).map_err(|error| errors::failure(error, &loader, context));
        let _ = std::io::stdout().flush();
        output
    }
}

neo_sdk::bindings::export!(Engine);

fn run(loader: &Loader, params: Option<&str>, context: &mut Context) -> JsResult<String> {
    let main = loader.module(ENTRY, context)?;
    events::settle(&main.load(context), context)?;
    main.link(context)?;
    let exports = main.namespace(context);
    let no_entry = || js_error!("{} must `export async function run(params)`", ENTRY);
    if !exports.has_property(js_string!("run"), context)? {
        return Err(no_entry());
    }
    let Some(params) = params else {
        return Ok("{}".into());
    };

    globals::install(context)?;
    events::settle(&main.evaluate(context)?, context)?;
    let entry = exports
        .get(js_string!("run"), context)?
        .as_callable()
        .ok_or_else(no_entry)?;
    let params =
        serde_json::from_str(params).map_err(|error| errors::thrown(error.into(), context))?;
    let params = values::from_json(&params, context)?;
    let mut output = entry.call(&JsValue::undefined(), &[params], context)?;
    if let Some(promise) = output.as_promise() {
        output = events::settle(&promise, context)?;
    }
    Ok(values::stringify(&output, context)?.unwrap_or_else(|| "{}".into()))
}
