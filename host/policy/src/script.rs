//! A call that an interpreter runs from source, as a process with arguments, standard streams and an exit status.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use neo_protocol::Failure;
use serde::{Deserialize, Serialize};

/// Where a command sees the workspace.
pub const WORKSPACE: &str = "/workspace";
/// Where a command sees its Agent Skill's own files.
pub const SKILL: &str = "/skill";
/// Where a skill's script in the jail has its Python packages.
pub const VENV: &str = "/venv";
/// A command's scratch folder. Other guests have it too, unless it could mean a `tmp` in the workspace.
pub const TMP: &str = "/tmp";
/// The same folder, by a name that every guest has. It is their `TMPDIR`.
pub const TMPDIR: &str = "/.neo-tmp";

/// What each Python process runs first. It asks the bridge what to do.
pub const PYTHON_START: &str = "/usr/local/lib/neo/neo_start.py";

/// Files by their paths. A path that ends in `/` is an empty folder, and an empty path makes the set one file.
pub type FileSet = Arc<BTreeMap<String, Bytes>>;

/// Files that a guest can read at an absolute path, and never change.
#[derive(Clone)]
pub struct Mount {
    pub path: &'static str,
    pub files: FileSet,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interpreter {
    Python,
    Shell,
    Node,
}

impl Interpreter {
    /// Knows a program's path and version too, as in `/usr/bin/python3.12`.
    pub fn named(program: &str) -> Option<Self> {
        let name = program.rsplit('/').next()?;
        match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "python" => Some(Self::Python),
            "bash" | "sh" => Some(Self::Shell),
            "node" => Some(Self::Node),
            _ => None,
        }
    }

    pub fn program(self) -> &'static str {
        match self {
            Self::Python => "python3",
            Self::Shell => "bash",
            Self::Node => "node",
        }
    }

    /// The one for a file, by its `#!` line or else its extension.
    pub fn of_file(path: &str, content: &[u8]) -> Option<Self> {
        let first_line = content.split(|byte| *byte == b'\n').next()?;
        let by_its_first_line = first_line.strip_prefix(b"#!").and_then(|line| {
            let mut words = str::from_utf8(line).ok()?.split_whitespace();
            words.find_map(Self::named)
        });
        by_its_first_line.or(match path.rsplit_once('.') {
            Some((_, "py")) => Some(Self::Python),
            Some((_, "sh" | "bash")) => Some(Self::Shell),
            Some((_, "js" | "mjs" | "cjs")) => Some(Self::Node),
            _ => None,
        })
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ProcessSpec {
    /// The first names an [`Interpreter`]. The shell takes only `-c LINE`.
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScriptKind {
    /// Like any other neuro: the workspace is its `/`, it returns its output, and what it prints is its log.
    Neuro,
    /// It sees the workspace at [`WORKSPACE`], and may start other processes. Its output is a [`CommandResult`].
    Command,
}

#[derive(Debug, Serialize)]
pub struct CommandResult {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
    pub truncated: bool,
}

pub struct Script {
    pub kind: ScriptKind,
    pub process: ProcessSpec,
    pub streams: Streams,
    pub own_files: Option<Mount>,
    pub interpreters: Arc<dyn Interpreters>,
    /// With this it is a command that runs on the machine's own programs, in the jail.
    pub native: Option<Native>,
}

#[derive(Clone)]
pub struct Native {
    /// A virtual environment, which the jail has at [`VENV`].
    pub python: Option<PathBuf>,
}

#[derive(Clone)]
pub enum Streams {
    /// With this as its stdin.
    Captured(Bytes),
    Attached(Arc<dyn Stdio>),
}

/// A person's own standard streams.
#[async_trait]
pub trait Stdio: Send + Sync {
    /// Starts the streams over, since a call runs again after a conflict. Fails if it is too late for that.
    fn rewind(&self) -> Result<(), Failure>;
    fn stdin_is_a_terminal(&self) -> bool;
    /// Nothing is left at the end.
    async fn read(&self) -> Bytes;
    fn write_stdout(&self, bytes: &[u8]);
    fn write_stderr(&self, bytes: &[u8]);
}

#[async_trait]
pub trait Interpreters: Send + Sync {
    /// Loads one into the sandbox, fetching it if need be, and gives the libraries that this script has with it.
    async fn prepare(&self, interpreter: Interpreter) -> Result<Vec<Mount>, Failure>;
    /// What to tell a person who would otherwise wonder at the wait for [`Self::prepare`].
    fn first_use(&self, interpreter: Interpreter) -> Option<String>;
}
