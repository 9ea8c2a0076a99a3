//! What a jail is made of, and how it ended.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// On the jail's own loopback. It is above the ports that Linux hands out.
pub const PROXY_PORT: u16 = 61080;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Spec {
    /// Any folder. The jail's root is put together over it, where nobody else sees that.
    pub staging: PathBuf,
    /// Each goes over those that are above it. `/dev` and `/proc` are always there.
    pub mounts: Vec<JailMount>,
    pub cwd: PathBuf,
    /// With none, the jail is only set up.
    pub argv: Vec<String>,
    /// Where a program is looked for, if its name has no `/`.
    pub search_path: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
    /// Files inside the jail. It tells which of them the program has opened, moved or linked.
    pub watched: Vec<PathBuf>,
    /// The folders, all on one file system, that hold whatever the program writes.
    pub written: Vec<PathBuf>,
    pub limits: JailLimits,
}

/// Every `target` is a path in the jail, and every other path is outside it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum JailMount {
    ReadOnly {
        source: PathBuf,
        target: PathBuf,
    },
    Writable {
        source: PathBuf,
        target: PathBuf,
    },
    /// The first of `lower` wins. Changes go to `upper`, and `work` is an empty folder beside that.
    Overlay {
        lower: Vec<PathBuf>,
        upper: PathBuf,
        work: PathBuf,
        target: PathBuf,
    },
    /// Covers a file or a folder, if it is there, with one that cannot be read.
    Hidden {
        target: PathBuf,
    },
    Link {
        to: PathBuf,
        target: PathBuf,
    },
}

impl JailMount {
    pub fn target(&self) -> &Path {
        match self {
            Self::ReadOnly { target, .. }
            | Self::Writable { target, .. }
            | Self::Overlay { target, .. }
            | Self::Hidden { target }
            | Self::Link { target, .. } => target,
        }
    }
}

/// For all of the jail's processes together.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct JailLimits {
    pub memory: u64,
    pub disk: u64,
    pub processes: u64,
    pub threads: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Limit {
    Memory,
    Disk,
    Processes,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Exited(i32),
    Signalled,
    CannotRun(String),
    Exceeded(Limit),
}

/// It is made once every process of the program is gone.
#[derive(Debug, Serialize, Deserialize)]
pub struct JailReport {
    pub ending: Ending,
    /// Positions in [`Spec::watched`].
    pub opened: Vec<usize>,
}
