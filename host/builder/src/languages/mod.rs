//! The languages that Neo can build, and whether their toolchains are here.

mod c;
mod go;
mod javascript;
mod python;
mod rust;
mod toolchain;

use std::path::Path;

use neo_protocol::Failure;
use neo_python_neo::{code, conf};
use neo_registry::{Sources, files};

pub use self::toolchain::MissingToolchain;
use crate::job::BuildJob;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Rust,
    /// JavaScript that runs as it is.
    Script,
    /// JavaScript or TypeScript with a `package.json`.
    Package,
    Python,
    /// A neuro that was written for the Python Neo.
    PythonNeo,
    Go,
    C,
}

impl Language {
    /// The files that [`Self::of`] looks for, in words.
    pub(crate) fn marker_files() -> String {
        format!(
            "Cargo.toml, package.json, main.js, main.py, {}, go.mod or .c file",
            code::FILE
        )
    }

    /// Goes by the files in a folder.
    pub fn of(folder: &Path) -> Option<Self> {
        let marks = [
            ("Cargo.toml", Self::Rust),
            ("package.json", Self::Package),
            ("main.py", Self::Python),
            (code::FILE, Self::PythonNeo),
            ("go.mod", Self::Go),
        ];
        let is_for_the_python_neo =
            folder.join(conf::FILE).exists() && folder.join(code::FILE).exists();
        let marked = marks
            .into_iter()
            .find(|(file, _)| folder.join(file).exists())
            .map(|(_, language)| language);
        match marked {
            _ if files::is_script(folder) => Some(Self::Script),
            _ if is_for_the_python_neo => Some(Self::PythonNeo),
            None => (!c::sources(folder).is_empty()).then_some(Self::C),
            marked => marked,
        }
    }

    /// Its toolchain's version. This installs nothing.
    pub fn check(self) -> Result<String, MissingToolchain> {
        match self {
            Self::Rust => rust::check(),
            Self::Script => Ok("built in".into()),
            Self::Package => javascript::check(),
            Self::Python | Self::PythonNeo => python::check(),
            Self::Go => go::check(),
            Self::C => c::find().map(|clang| clang.version),
        }
    }

    /// `None` for a script.
    pub(crate) fn compile(
        self,
        job: &BuildJob,
        sources: &mut Sources,
    ) -> Result<Option<Vec<u8>>, Failure> {
        Ok(Some(match self {
            Self::Script => return Ok(None),
            Self::Rust => rust::compile(job)?,
            Self::Package => javascript::compile(job)?,
            Self::Python | Self::PythonNeo => {
                let (wasm, implied) = python::compile(job, self == Self::PythonNeo)?;
                sources.implied = implied;
                wasm
            }
            Self::Go => go::compile(job)?,
            Self::C => c::compile(job)?,
        }))
    }
}
