//! A change to one path in a workspace. Stored as JSON, so these are part of the database's format.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum FileState {
    Absent,
    File {
        hash: String,
        size: u64,
        mode: u32,
    },
    Folder {
        mode: u32,
    },
    Link {
        target: String,
    },
    /// A pipe, a socket, a device, or a file that Neo may not read.
    Other,
}

impl FileState {
    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// Of its content.
    pub fn size(&self) -> u64 {
        if let Self::File { size, .. } = self { *size } else { 0 }
    }

    pub fn is_same_kind(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileChange {
    pub path: String,
    pub before: FileState,
    pub after: FileState,
    /// Someone else's work is mixed into it, so undoing it takes force.
    pub contested: bool,
}

impl FileChange {
    pub fn reversed(self) -> Self {
        Self { before: self.after, after: self.before, ..self }
    }
}
