//! The format of a journal's log.

use std::path::PathBuf;

use neo_protocol::FileState;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum JournalLine {
    /// The first.
    Began {
        workspace: PathBuf,
        title: String,
        /// In nanoseconds since 1970.
        at: Option<u64>,
    },
    /// The nth of these has the nth slot.
    Before { path: String, state: FileState },
    /// A small file's content, in base64. It is synced with the log, which spares syncing its own copy.
    Content(String),
    /// Something that cannot be undone is about to happen.
    Lasting(String),
}
