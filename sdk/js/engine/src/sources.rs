//! Where a script's own modules are, and which one an import means.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::OnceLock;

use neo_sdk::{Value, serde_json};
use url::Url;

use crate::builtins::{self, OTHER_NODE_MODULES, PREFIX, SDK};

/// What Node tries after a path that `require` is given.
const ENDINGS: [&str; 5] = ["", ".js", ".json", "/index.js", "/index.json"];

pub enum Sources {
    /// Each module's text, by its path in the neuro's folder.
    Neuro(HashMap<String, String>),
    /// The files that a command sees.
    Files,
}

static SOURCES: OnceLock<Sources> = OnceLock::new();

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Import,
    Require,
}

impl Sources {
    pub fn install(self) {
        SOURCES.get_or_init(|| self);
    }

    pub fn current() -> &'static Self {
        SOURCES.get().unwrap_or(&Self::Files)
    }

    pub fn text(&self, path: &str) -> Option<Cow<'_, str>> {
        match self {
            _ if path.starts_with(PREFIX) => builtins::text(path).map(Cow::from),
            Self::Neuro(script) => script.get(path).map(Cow::from),
            Self::Files => {
                let bytes = fs::read(path).ok()?;
                Some(
                    encoding_rs::UTF_8
                        .decode_with_bom_removal(&bytes)
                        .0
                        .into_owned()
                        .into(),
                )
            }
        }
    }

    fn has(&self, path: &str) -> bool {
        match self {
            Self::Neuro(script) => script.contains_key(path),
            Self::Files => Path::new(path).is_file(),
        }
    }

    /// Gives the module's path, or says why there is none.
    pub fn resolve(
        &self,
        importer: &str,
        specifier: &str,
        syntax: Syntax,
    ) -> Result<String, &'static str> {
        let url = Url::parse(specifier)
            .ok()
            .filter(|url| url.scheme() == "file");
        let file = url.and_then(|url| url.to_file_path().ok());
        let specifier = file.as_deref().and_then(Path::to_str).unwrap_or(specifier);
        let name = specifier.strip_prefix("node:").unwrap_or(specifier);
        let is_a_path =
            specifier.starts_with('/') || matches!(specifier.split('/').next(), Some("." | ".."));
        if let Some(path) = builtins::node_module(name) {
            return Ok(path);
        }
        match self {
            _ if name != specifier || OTHER_NODE_MODULES.contains(&name) => {
                Err("Neo lacks that one of Node's modules")
            }
            _ if importer == SDK => Ok("neo:host.cjs".into()),
            _ if importer.starts_with(PREFIX) && specifier.starts_with(PREFIX) => {
                Ok(specifier.into())
            }
            _ if importer.starts_with(PREFIX) && specifier.starts_with('.') => {
                let path = joined(&importer[PREFIX.len()..], specifier).ok_or("it is missing")?;
                Ok(format!("{PREFIX}{path}"))
            }
            Self::Neuro(_) if specifier == "neo" => Ok(SDK.into()),
            Self::Neuro(_) if is_a_path => {
                let path = joined(importer, specifier)
                    .ok_or("it is outside the neuro's folder; move it inside")?;
                let found = self
                    .file(&path)
                    .filter(|found| syntax == Syntax::Require || *found == path);
                found.ok_or(
                    "the neuro's folder has no such .js, .mjs or .json file; give its whole name",
                )
            }
            Self::Neuro(_) => {
                Err("start a path with ./, or for an npm package add a package.json and build")
            }
            Self::Files if is_a_path => joined(importer, specifier)
                .and_then(|path| self.file(&path))
                .ok_or("there is no such file"),
            Self::Files => self
                .package(importer, specifier, syntax)
                .ok_or("no node_modules folder has that package, and Neo installs none"),
        }
    }

    fn file(&self, path: &str) -> Option<String> {
        ENDINGS
            .iter()
            .map(|ending| format!("{path}{ending}"))
            .find(|path| self.has(path))
    }

    fn package(&self, importer: &str, specifier: &str, syntax: Syntax) -> Option<String> {
        let slashes_in_its_name = usize::from(specifier.starts_with('@'));
        let end = specifier
            .match_indices('/')
            .nth(slashes_in_its_name)
            .map_or(specifier.len(), |(at, _)| at);
        let (name, inner) = specifier.split_at(end);
        let mut folders = Path::new(importer)
            .ancestors()
            .skip(1)
            .map(|folder| folder.join("node_modules").join(name));
        let manifest_path = format!(
            "{}/package.json",
            folders.find(|folder| folder.is_dir())?.display()
        );
        let manifest: Value = serde_json::from_str(&self.text(&manifest_path).unwrap_or_default())
            .unwrap_or_default();
        let exports = &manifest["exports"];
        let exported = exports
            .get(format!(".{inner}"))
            .or(inner.is_empty().then_some(exports));
        let main = manifest["main"].as_str().filter(|_| inner.is_empty());
        let entry = exported
            .and_then(|exported| condition(exported, syntax))
            .or(main)
            .unwrap_or(inner);
        self.file(&joined(&manifest_path, &format!("./{entry}"))?)
    }
}

/// The first of a `package.json`'s conditional exports that applies.
fn condition(exported: &Value, syntax: Syntax) -> Option<&str> {
    let own = if syntax == Syntax::Import {
        "import"
    } else {
        "require"
    };
    match exported {
        Value::Object(conditions) => conditions
            .iter()
            .filter(|(name, _)| [own, "node", "default"].contains(&name.as_str()))
            .find_map(|(_, inner)| condition(inner, syntax)),
        other => other.as_str(),
    }
}

/// `None` if it leads above the top.
fn joined(importer: &str, specifier: &str) -> Option<String> {
    let mut names: Vec<&str> = if specifier.starts_with('/') {
        vec!["", ""]
    } else {
        importer.split('/').collect()
    };
    names.pop();
    for name in specifier.split('/') {
        match name {
            "" | "." => {}
            ".." => _ = names.pop()?,
            _ => names.push(name),
        }
    }
    Some(names.join("/"))
}
