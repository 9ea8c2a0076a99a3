//! `require`.

use rquickjs::context::EvalOptions;
use rquickjs::function::This;
use rquickjs::{Ctx, Exception, Function, JsLifetime, Object, Result, Value};

use crate::builtins::PREFIX;
use crate::errors;
use crate::sources::{Sources, Syntax};
use crate::values::{IntoScript, Natives};

const FIRST_LINE: &str = "(function (exports, require, module, __filename, __dirname) {";

/// Each `module` object by its path, and `require.main` by this key.
struct Cache<'js>(Object<'js>);
const MAIN: &str = ".";

#[expect(unsafe_code, reason = "QuickJS keeps only data with this trait")]
// SAFETY: it holds nothing but an object of that lifetime.
unsafe impl<'js> JsLifetime<'js> for Cache<'js> {
    type Changed<'to> = Cache<'to>;
}

/// Gives the modules that are written in Rust their paths.
pub fn install<'js>(ctx: &Ctx<'js>, natives: &[(&str, Natives)]) -> Result<()> {
    let cache = Object::new_proto(ctx.clone(), None)?;
    for (path, natives) in natives {
        let (module, natives) = (Object::new(ctx.clone())?, *natives);
        crate::values::define_lazily(&module, "exports", move |ctx| natives.into_script(ctx))?;
        cache.set(*path, module)?;
    }
    ctx.store_userdata(Cache(cache))
        .map(drop)
        .map_err(|_| rquickjs::Error::Unknown)
}

pub fn define<'js>(path: &str, exports: Value<'js>) -> Result<()> {
    let (module, cache) = (Object::new(exports.ctx().clone())?, cache(exports.ctx())?);
    module.set("exports", exports)?;
    cache.set(path, module)
}

fn cache<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    ctx.userdata::<Cache>()
        .map(|cache| cache.0.clone())
        .ok_or(rquickjs::Error::Unknown)
}

pub fn exports<'js>(ctx: &Ctx<'js>, path: &str) -> Result<Value<'js>> {
    if let Some((module, property)) = path.split_once('#').filter(|_| path.starts_with(PREFIX)) {
        return exports(ctx, module)?.get::<Object>()?.get(property);
    }
    match cache(ctx)?.get::<_, Option<Object>>(path)? {
        Some(module) => module.get("exports"),
        None => run(ctx, path, false),
    }
}

pub fn run<'js>(ctx: &Ctx<'js>, path: &str, is_main: bool) -> Result<Value<'js>> {
    let (cache, module, exports) = (
        cache(ctx)?,
        Object::new(ctx.clone())?,
        Object::new(ctx.clone())?,
    );
    module.set("id", if is_main { MAIN } else { path })?;
    module.set("filename", path)?;
    module.set("exports", exports.clone())?;
    // Before it runs, so that modules may require each other.
    cache.set(path, module.clone())?;
    if is_main {
        cache.set(MAIN, module.clone())?;
    }
    let ran = if path.ends_with(".json") {
        parse_json(ctx, path).and_then(|value| module.set("exports", value))
    } else {
        compile(ctx, path).and_then(|code| {
            code.call((
                This(exports.clone()),
                exports,
                require_from(ctx, path)?,
                module.clone(),
                path,
                folder_of(path),
            ))
        })
    };
    if let Err(error) = ran {
        let thrown = rquickjs::CaughtError::from_error(ctx, error);
        cache.remove(path)?;
        return Err(thrown.throw(ctx));
    }
    module.get("exports")
}

pub fn require_from<'js>(ctx: &Ctx<'js>, importer: &str) -> Result<Function<'js>> {
    let importer = importer.to_owned();
    let resolve = move |ctx: Ctx<'js>, specifier: String| {
        let resolved = Sources::current().resolve(&importer, &specifier, Syntax::Require);
        resolved.map_err(|why| {
            errors::with_code(
                &ctx,
                &format!("Cannot find module '{specifier}': {why}"),
                "MODULE_NOT_FOUND",
            )
        })
    };
    let resolving = Function::new(ctx.clone(), resolve.clone())?;
    let require = Function::new(ctx.clone(), move |ctx: Ctx<'js>, specifier: String| {
        exports(&ctx, &resolve(ctx.clone(), specifier)?)
    })?;
    require.set("resolve", resolving)?;
    require.set("main", cache(ctx)?.get::<_, Value>(MAIN)?)?;
    Ok(require)
}

pub fn compile<'js>(ctx: &Ctx<'js>, path: &str) -> Result<Function<'js>> {
    let text = Sources::current()
        .text(path)
        .ok_or_else(|| Exception::throw_message(ctx, &format!("cannot read {path}")))?;
    let is_built_in = path.starts_with(PREFIX);
    let body = match text.strip_prefix("#!") {
        Some(rest) => format!("//{rest}"),
        // These are shared with compiled neuros. Each exports only a function that takes the engine's own.
        None if is_built_in && path.ends_with(".js") => {
            text.replacen("\nexport default ", "\nmodule.exports = ", 1)
                + "(require('neo:platform'))"
        }
        None => text.into_owned(),
    };
    let mut options = EvalOptions::default();
    (options.strict, options.filename) = (is_built_in, Some(path.into()));
    ctx.eval_with_options(
        format!("{FIRST_LINE}{}\n}})", body.replace('\0', "\\0")),
        options,
    )
}

fn parse_json<'js>(ctx: &Ctx<'js>, path: &str) -> Result<Value<'js>> {
    let parsed = neo_sdk::serde_json::from_str::<neo_sdk::Value>(
        &Sources::current().text(path).unwrap_or_default(),
    );
    let invalid = |error: neo_sdk::serde_json::Error| {
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        Exception::throw_syntax(
            ctx,
            &format!("{cause} ({path}:{}:{})", error.line(), error.column()),
        )
    };
    parsed.map_err(invalid)?.into_script(ctx)
}

pub fn folder_of(path: &str) -> &str {
    match path.rsplit_once('/') {
        Some(("", _)) => "/",
        Some((folder, _)) => folder,
        None => ".",
    }
}
