//! ES modules, and CommonJS or JSON files that are imported as such.

use rquickjs::loader::{self, ImportAttributes};
use rquickjs::{Ctx, Exception, Module, Result};

use crate::builtins::{PREFIX, SDK};
use crate::sources::{Sources, Syntax};
use crate::{commonjs, errors};

/// Throws as soon as it runs.
pub const STOP: &str = "neo:stop";

pub struct Resolver;
pub struct Loader;

impl loader::Resolver for Resolver {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        importer: &str,
        specifier: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        if specifier == STOP {
            return Ok(STOP.into());
        }
        Sources::current()
            .resolve(importer, specifier, Syntax::Import)
            .map_err(|why| {
                let message = format!(
                    "cannot import `{specifier}` ({}): {why}",
                    place_of(importer, specifier)
                );
                errors::with_code(ctx, &message, "ERR_MODULE_NOT_FOUND")
            })
    }
}

impl loader::Loader for Loader {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        path: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js>> {
        declare(ctx, path)
    }
}

pub fn declare<'js>(ctx: &Ctx<'js>, path: &str) -> Result<Module<'js>> {
    if path == STOP {
        return Module::declare(ctx.clone(), path, "throw null");
    } else if !is_an_es_module(ctx, path) {
        return declare_exports(ctx, path);
    }
    let text = Sources::current()
        .text(path)
        .ok_or_else(|| Exception::throw_message(ctx, &format!("cannot read {path}")))?;
    // Trimmed, so that a bracket that is left open is reported on a line that has code.
    let module = Module::declare(ctx.clone(), path, text.trim_end().replace('\0', "\\0"))?;
    let meta = module.meta()?;
    meta.set(
        "url",
        url::Url::from_file_path(format!("/{}", path.trim_start_matches('/')))
            .map(String::from)
            .ok(),
    )?;
    meta.set("filename", path)?;
    meta.set("dirname", commonjs::folder_of(path))?;
    Ok(module)
}

/// For a `.js` file outside a neuro it goes by the syntax, as Node does.
pub fn is_an_es_module(ctx: &Ctx<'_>, path: &str) -> bool {
    match (Sources::current(), path.rsplit('.').next()) {
        _ if path.starts_with(PREFIX) => path == SDK,
        (_, Some("json" | "cjs")) => false,
        (Sources::Neuro(_), _) | (_, Some("mjs")) => true,
        (Sources::Files, _) => commonjs::compile(ctx, path)
            .map_err(|_| ctx.catch())
            .is_err(),
    }
}

/// Its `module.exports` is the default export, and each property of that is a named one.
fn declare_exports<'js>(ctx: &Ctx<'js>, path: &str) -> Result<Module<'js>> {
    let exports = commonjs::exports(ctx, path)?;
    let mut text = String::from("const all = import.meta.exports; export default all;");
    let names = exports
        .as_object()
        .filter(|_| !path.ends_with(".json"))
        .into_iter()
        .flat_map(|all| all.keys::<String>());
    for (index, name) in names.flatten().filter(|name| name != "default").enumerate() {
        let name = neo_sdk::Value::from(name);
        text += &format!("const _{index} = all[{name}]; export {{ _{index} as {name} }};");
    }
    let module = Module::declare(ctx.clone(), path, text)?;
    module.meta()?.set("exports", exports)?;
    Ok(module)
}

/// QuickJS does not say where an import is written, so this looks for it.
fn place_of(importer: &str, specifier: &str) -> String {
    let quotes_it = |line: &str| {
        ['"', '\'']
            .iter()
            .any(|q| line.contains(&format!("{q}{specifier}{q}")))
    };
    let line = Sources::current()
        .text(importer)
        .and_then(|text| text.lines().position(quotes_it));
    line.map_or_else(
        || importer.to_owned(),
        |line| format!("{importer}:{}", line + 1),
    )
}
