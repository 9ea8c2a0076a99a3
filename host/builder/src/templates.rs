//! What `neo skill new` writes.

use std::path::{Path, PathBuf};

use neo_bundled::TextFiles;
use neo_protocol::Failure;

use crate::Language;
use crate::job::{unpack, write_if_changed};

/// Holds a copy of the SDK, for editors and native tests.
pub(crate) const SDK_FOLDER: &str = ".neo";

macro_rules! template {
    ($($path:literal: $file:literal),*) => {
        &[$(($path, include_str!(concat!("../templates/", $file)))),*]
    };
}

/// The manifest comes last, so that a running Neo never sees a folder that is half made.
const COMMON: TextFiles =
    template!(".gitignore": "gitignore", "tests.toml": "tests.toml", "neuro.toml": "neuro.toml");

impl Language {
    /// The file to edit comes first.
    fn template(self) -> TextFiles {
        match self {
            Self::Rust => {
                template!("src/lib.rs": "rust/lib.rs", "Cargo.toml": "rust/Cargo.toml.template")
            }
            Self::Script => template!("main.js": "js/main.js", "jsconfig.json": "js/config.json"),
            Self::Package => {
                template!("main.ts": "js/main.ts", "package.json": "js/package.json.template", "tsconfig.json": "js/config.json")
            }
            Self::Python | Self::PythonNeo => {
                template!("main.py": "python/main.py", "pyproject.toml": "python/pyproject.toml.template")
            }
            Self::Go => template!("main.go": "go/main.go", "go.mod": "go/go.mod.template"),
            Self::C => template!("main.c": "c/main.c", "compile_flags.txt": "c/compile_flags.txt"),
        }
    }

    pub fn main_file(self) -> &'static str {
        self.template()[0].0
    }
}

/// Makes the folder `parent/name` with a working neuro's source in it.
pub fn create(parent: &Path, name: &str, language: Language) -> Result<PathBuf, Failure> {
    neo_policy::check_name(name).map_err(Failure::invalid_input)?;
    let folder = parent.join(name);
    if folder.symlink_metadata().is_ok() {
        return Err(Failure::invalid_input(format!(
            "{} exists already; choose another name",
            folder.display()
        )));
    }
    write_sdk(&folder, language)?;
    // The prefix keeps a name such as `serde` or `match` from troubling a package manager.
    let package = format!(
        "neuro-{}",
        name.to_lowercase().replace('_', "-").trim_end_matches('-')
    );
    for (path, text) in language.template().iter().chain(COMMON) {
        let text = text
            .replace("{{name}}", name)
            .replace("{{package}}", &package);
        write_if_changed(&folder.join(path), &text)?;
    }
    Ok(folder)
}

/// A fresh clone has no copy, since `.gitignore` leaves it out.
pub(crate) fn refresh_sdk(folder: &Path, language: Language) -> Result<(), Failure> {
    let points_to_it = |(path, _): &(&str, &str)| {
        std::fs::read_to_string(folder.join(path)).is_ok_and(|text| text.contains(SDK_FOLDER))
    };
    if language.template().iter().skip(1).any(points_to_it) {
        write_sdk(folder, language)
    } else {
        Ok(())
    }
}

fn write_sdk(folder: &Path, language: Language) -> Result<(), Failure> {
    let folder = folder.join(SDK_FOLDER);
    match language {
        Language::Rust => unpack(neo_bundled::RUST_SDK, "", &folder),
        Language::Script | Language::Package => unpack(neo_bundled::JS_TYPES, "sdk/js/", &folder),
        Language::Python => unpack(
            neo_bundled::PYTHON_SDK,
            "sdk/python/neo/",
            &folder.join("neo"),
        ),
        Language::C => unpack(neo_bundled::C_SDK, "sdk/c/", &folder),
        Language::Go => unpack(neo_bundled::GO_SDK, "sdk/go/", &folder),
        Language::PythonNeo => Ok(()),
    }
}
