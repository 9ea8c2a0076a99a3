//! Finds the modules that a script imports: its own files, and `neo`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use boa_engine::module::{ModuleLoader, ModuleRequest, Referrer};
use boa_engine::{Context, JsError, JsNativeError, JsResult, JsValue, Module, Source};
use neo_sdk::serde_json;

use crate::{Script, host};

pub const ENTRY: &str = "main.js";
/// Starts the path of each module that comes with the engine.
pub const BUILT_IN: &str = "neo:";
const SDK: &str = "neo:sdk";
const HOST: &str = "neo:host";

pub struct Loader {
    script: Script,
    loaded: RefCell<HashMap<String, Module>>,
}

impl Loader {
    pub fn new(script: Script) -> Self {
        Self {
            script,
            loaded: RefCell::default(),
        }
    }

    pub fn module(&self, path: &str, context: &mut Context) -> JsResult<Module> {
        if let Some(module) = self.loaded.borrow().get(path) {
            return Ok(module.clone());
        }
        let text = self.script.get(path).map_or("", String::as_str);
        let module = match path {
            SDK => parse(path, include_str!("../../neo.js"), context)?,
            HOST => Module::from_value_as_default(host::capabilities(context).into(), context),
            _ if path.ends_with(".json") => {
                let value = serde_json::from_str(text).map_err(|error| {
                    JsNativeError::syntax().with_message(at(&error.to_string(), path))
                })?;
                Module::from_value_as_default(JsValue::from_json(&value, context)?, context)
            }
            _ => parse(path, text, context)?,
        };
        self.loaded
            .borrow_mut()
            .insert(path.to_owned(), module.clone());
        Ok(module)
    }

    fn resolve(&self, importer: &str, specifier: &str) -> Result<String, &'static str> {
        match specifier {
            "neo" => return Ok(SDK.into()),
            HOST if importer == SDK => return Ok(HOST.into()),
            _ if specifier.starts_with("./") || specifier.starts_with("../") => {}
            _ if specifier.starts_with("node:")
                || matches!(specifier, "fs" | "fs/promises" | "child_process") =>
            {
                return Err(
                    "Node's modules do not exist here; import `files` or `commands` from \"neo\"",
                );
            }
            _ => {
                return Err(
                    "start a path with ./, or for an npm package add a package.json and build",
                );
            }
        }
        let mut names: Vec<&str> = importer.split('/').collect();
        names.pop();
        for name in specifier.split('/') {
            match name {
                "" | "." => {}
                ".." => drop(
                    names
                        .pop()
                        .ok_or("it is outside the neuro's folder; move it inside")?,
                ),
                _ => names.push(name),
            }
        }
        let path = names.join("/");
        if !self.script.contains_key(&path) {
            return Err(
                "the neuro's folder has no such .js, .mjs or .json file; give its whole name",
            );
        }
        Ok(path)
    }

    /// Boa puts an unknown name at the start of what encloses it. This finds its first use from there on.
    pub fn place_of_name(&self, name: &str, enclosing: &str) -> Option<String> {
        let mut parts = enclosing.split(':');
        let (path, line) = (parts.next()?, parts.next().unwrap_or("1"));
        let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
        let lines = (1..)
            .zip(self.script.get(path)?.lines())
            .skip(line.parse::<usize>().ok()?.saturating_sub(1));
        let mut uses = lines.flat_map(|(number, text)| {
            let code = text
                .split(" //")
                .next()
                .filter(|code| !code.trim_start().starts_with("//"))
                .unwrap_or_default();
            let stands_alone = move |at: &usize| {
                !code[..*at].ends_with(|c| is_word(c) || ".'\"".contains(c))
                    && !code[at + name.len()..].starts_with(is_word)
            };
            code.match_indices(name)
                .map(|(at, _)| at)
                .filter(stands_alone)
                .map(move |at| (number, code[..at].chars().count() + 1))
        });
        uses.next()
            .map(|(line, column)| format!("{path}:{line}:{column}"))
    }

    /// Boa does not say where an import is written, so this looks for it.
    fn place_of(&self, importer: &str, specifier: &str) -> String {
        let quotes_it = |line: &str| {
            ['"', '\'']
                .iter()
                .any(|q| line.contains(&format!("{q}{specifier}{q}")))
        };
        let line = self
            .script
            .get(importer)
            .and_then(|text| text.lines().position(quotes_it));
        line.map_or_else(
            || importer.to_owned(),
            |line| format!("{importer}:{}", line + 1),
        )
    }
}

impl ModuleLoader for Loader {
    async fn load_imported_module(
        self: Rc<Self>,
        referrer: Referrer,
        request: ModuleRequest,
        context: &RefCell<&mut Context>,
    ) -> JsResult<Module> {
        let importer = referrer.path().and_then(Path::to_str).unwrap_or(ENTRY);
        let specifier = request.specifier().to_std_string_lossy();
        let path = self.resolve(importer, &specifier).map_err(|why| {
            let place = self.place_of(importer, &specifier);
            JsNativeError::error()
                .with_message(format!("cannot import `{specifier}` ({place}): {why}"))
        })?;
        self.module(&path, &mut context.borrow_mut())
    }
}

fn parse(path: &str, text: &str, context: &mut Context) -> JsResult<Module> {
    Module::parse(
        Source::from_bytes(text).with_path(Path::new(path)),
        None,
        context,
    )
    .map_err(|error| {
        let message = error
            .as_native()
            .map_or_else(|| error.to_string(), |error| error.message().to_owned());
        let message = match message.as_str() {
            "abrupt end" => format!(
                "it ends with something left open ({path}:{})",
                text.lines().count()
            ),
            _ => at(&message, path),
        };
        JsError::from(JsNativeError::syntax().with_message(message))
    })
}

/// Turns `… at line 3, col 9` into `… (main.js:3:9)`.
fn at(message: &str, path: &str) -> String {
    let (cause, position) = message.rsplit_once(" at line ").unwrap_or((message, ""));
    let numbers = position
        .split(|c: char| !c.is_ascii_digit())
        .filter(|number| !number.is_empty());
    format!(
        "{cause} ({})",
        [path]
            .into_iter()
            .chain(numbers)
            .collect::<Vec<_>>()
            .join(":")
    )
}
