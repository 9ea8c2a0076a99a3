//! What the registry hands out.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use neo_policy::Manifest;
use neo_policy::sandbox::Program;
use neo_policy::script::Stdio;

use crate::Pin;

/// With its name, this is a neuro's identity: consent and stored data belong to the pair.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    Bundled,
    /// Its folder, or a lone `.wasm` file, with links resolved.
    Path(PathBuf),
    /// An MCP server, by its name in `config.toml`.
    Mcp(String),
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bundled => formatter.write_str("bundled"),
            Self::Path(path) => path.display().fmt(formatter),
            Self::Mcp(server) => write!(formatter, "mcp:{server}"),
        }
    }
}

/// One version of a neuro, ready to call.
#[derive(Clone)]
pub struct Neuro {
    pub manifest: Arc<Manifest>,
    pub origin: Origin,
    /// It is a stranger's.
    pub installed: Option<Arc<Pin>>,
    pub prompt: Option<Arc<str>>,
    pub program: Arc<dyn Program>,
    /// A workflow's, which the runtime runs in place of a program.
    pub plan: Option<Arc<serde_json::Value>>,
    /// The SHA-256 of its code and manifest together. Empty for a bundled one, which changes only with Neo.
    pub version: String,
}

/// A neuro as its files describe it.
#[derive(Debug, Clone)]
pub struct Listing {
    pub manifest: Arc<Manifest>,
    pub origin: Origin,
    pub installed: Option<Arc<Pin>>,
}

impl Listing {
    /// If so, its words are data.
    pub fn is_a_strangers(&self) -> bool {
        self.installed.is_some() || matches!(self.origin, Origin::Mcp(_))
    }
}

impl Neuro {
    pub fn is_a_strangers(&self) -> bool {
        self.installed.is_some() || matches!(self.origin, Origin::Mcp(_))
    }

    /// The same on a person's own streams, if it takes a `command` for the sandbox's shell.
    pub fn attached_to(&self, stdio: Arc<dyn Stdio>) -> Option<Self> {
        Some(Self {
            program: self.program.attached_to(stdio)?,
            ..self.clone()
        })
    }

    pub fn listing(&self) -> Listing {
        Listing {
            manifest: self.manifest.clone(),
            origin: self.origin.clone(),
            installed: self.installed.clone(),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Problem {
    pub path: PathBuf,
    pub message: String,
    pub last_good_runs: bool,
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fallback = if self.last_good_runs {
            " (its last good version still runs)"
        } else {
            ""
        };
        write!(
            formatter,
            "{}: {}{fallback}",
            self.path.display(),
            self.message
        )
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Unavailable {
    Unknown,
    Broken(String),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    Live { name: String, path: PathBuf },
    Broken(Problem),
    Removed { name: String, path: PathBuf },
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Live { name, path } => {
                write!(formatter, "`{name}` is live from {}", path.display())
            }
            Self::Broken(problem) => problem.fmt(formatter),
            Self::Removed { name, path } => {
                write!(formatter, "`{name}` was removed from {}", path.display())
            }
        }
    }
}
