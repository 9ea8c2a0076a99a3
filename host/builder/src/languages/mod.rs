//! The languages that Neo can build, and whether their toolchains are here.

mod c;
mod go;
mod javascript;
mod python;
mod rust;

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use neo_protocol::Failure;
use neo_registry::{Sources, files};

use crate::job::Job;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Rust,
    /// JavaScript that runs as it is.
    Script,
    /// JavaScript or TypeScript with a `package.json`.
    Package,
    Python,
    /// A `code.py` for the original Neo.
    Original,
    Go,
    C,
}

/// What a toolchain is missing.
#[derive(Debug)]
pub struct Lack {
    pub cause: String,
    /// A shell command.
    pub fix: &'static str,
}

impl From<Lack> for Failure {
    fn from(Lack { cause, fix }: Lack) -> Self {
        Self::failed(format!("{cause}; to install it, run: {fix}"))
    }
}

impl Language {
    pub(crate) const MARKS: &str = "Cargo.toml, package.json, main.js, main.py, code.py, go.mod or .c file";

    /// Goes by the files in a folder.
    pub fn of(folder: &Path) -> Option<Self> {
        let marks = [
            ("Cargo.toml", Self::Rust),
            ("package.json", Self::Package),
            ("main.py", Self::Python),
            ("code.py", Self::Original),
            ("go.mod", Self::Go),
        ];
        let is_original = folder.join("conf.json").exists() && folder.join("code.py").exists();
        let marked =
            marks.into_iter().find(|(file, _)| folder.join(file).exists()).map(|(_, language)| language);
        match marked {
            _ if files::is_script(folder) => Some(Self::Script),
            _ if is_original => Some(Self::Original),
            None => (!c::sources(folder).is_empty()).then_some(Self::C),
            marked => marked,
        }
    }

    /// Its toolchain's version. This installs nothing.
    pub fn check(self) -> Result<String, Lack> {
        match self {
            Self::Rust => rust::check(),
            Self::Script => Ok("built in".into()),
            Self::Package => javascript::check(),
            Self::Python | Self::Original => python::check(),
            Self::Go => go::check(),
            Self::C => c::find().map(|clang| clang.version),
        }
    }

    /// `None` for a script.
    pub(crate) fn compile(self, job: &Job, sources: &mut Sources) -> Result<Option<Vec<u8>>, Failure> {
        Ok(Some(match self {
            Self::Script => return Ok(None),
            Self::Rust => rust::compile(job)?,
            Self::Package => javascript::compile(job)?,
            Self::Python | Self::Original => {
                let (wasm, implied) = python::compile(job, self == Self::Original)?;
                sources.implied = implied;
                wasm
            }
            Self::Go => go::compile(job)?,
            Self::C => c::compile(job)?,
        }))
    }
}

/// The first line that a program prints, if it runs and succeeds.
fn says(program: impl AsRef<OsStr>, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output().ok()?;
    let line = String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default().to_owned();
    output.status.success().then_some(line)
}

/// A program's version line, if the first number in it is at least `oldest`.
fn version(
    name: &str,
    program: &str,
    argument: &str,
    oldest: [u32; 2],
    fix: &'static str,
) -> Result<String, Lack> {
    let wanted = format!("{name} {}.{} or later", oldest[0], oldest[1]);
    let missing = || Lack { cause: format!("`{program}` was not found, and {wanted} is needed"), fix };
    let line = says(program, &[argument]).ok_or_else(missing)?;
    let numbers: Vec<u32> =
        line.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).take(2).collect();
    if numbers.as_slice() < oldest.as_slice() {
        return Err(Lack { cause: format!("{wanted} is needed, and this is {line}"), fix });
    }
    Ok(line)
}

/// The command for this system.
const fn install(with_apt: &'static str, with_brew: &'static str) -> &'static str {
    if cfg!(target_os = "macos") { with_brew } else { with_apt }
}
