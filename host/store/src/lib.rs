//! Conversations, events, consent and key-value data, in one SQLite file that several processes share.

mod audit;
mod changes;
mod commit;
mod consent;
mod conversations;
mod events;
mod messages;
mod origins;
mod readers;
mod recordings;
mod schema;
mod transcripts;
mod turns;
mod values;
mod writer;

use std::path::{Path, PathBuf};

pub use changes::{Addition, Changeset, Pick, State};
pub use commit::Commit;
pub use consent::ConsentChange;
pub use conversations::{Conversation, Hit};
pub use events::{NewEvent, PendingWrites};
pub use messages::History;
pub use recordings::{NewRecording, Recording};
pub use transcripts::Merged;
pub use turns::{OpenTurn, TurnRow};
pub use values::{Space, ValueChanges, check_entry, check_space};

use crate::readers::Readers;
use crate::writer::Writer;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("cannot open the database {path}: {cause}")]
    Open { path: PathBuf, cause: String },
    #[error("the database failed: {0}")]
    Database(String),
    #[error("the database is damaged: {0}; stop Neo, and restore neo.db from a backup")]
    Damaged(String),
    #[error("{0}")]
    Quota(String),
    #[error("{0}")]
    Copy(String),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::DatabaseCorrupt | rusqlite::ErrorCode::NotADatabase) => {
                Self::Damaged(error.to_string())
            }
            _ => Self::Database(with_remedy(&error)),
        }
    }
}

fn with_remedy(error: &rusqlite::Error) -> String {
    use rusqlite::ErrorCode::{
        CannotOpen, DatabaseBusy, DatabaseLocked, DiskFull, PermissionDenied, ReadOnly, SystemIoFailure,
    };
    let remedy = match error.sqlite_error_code() {
        Some(DatabaseBusy | DatabaseLocked) => {
            "another process holds neo.db; resume or end it, as it may have been stopped with Ctrl-Z"
        }
        Some(DiskFull) => "free some space on the disk that holds Neo's home",
        Some(ReadOnly | PermissionDenied) => "make Neo's home and neo.db writable",
        Some(CannotOpen) => "check that Neo's home is writable, and that `ulimit -n` allows more open files",
        Some(SystemIoFailure) => "check that the disk that holds Neo's home works and is not full",
        _ => return error.to_string(),
    };
    format!("{error}; {remedy}")
}

impl From<Error> for neo_protocol::Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Quota(message) => Self::quota(message),
            other => Self::failed(other.to_string()),
        }
    }
}

/// A write returns once it is committed, so what it acknowledged survives `kill -9`.
pub struct Store {
    // Dropped first, so that the writer's connection is the last and folds the log into the file.
    readers: Readers,
    writer: Writer,
}

impl Store {
    /// Opens the database, creating or migrating it. One from a newer Neo is refused untouched.
    pub fn open(path: &Path) -> Result<Self> {
        let cannot_open = |cause: String| Error::Open { path: path.to_owned(), cause };
        let writer = Writer::start(schema::open(path).map_err(cannot_open)?);
        Ok(Self {
            readers: Readers::new(path),
            writer: writer.map_err(|error| cannot_open(error.to_string()))?,
        })
    }

    /// Writes a copy of it as it is at one moment, while others go on writing, and checks that copy.
    /// Its open turns are marked, since they go on to do more than the copy knows of.
    /// Returns each path and content that its undo log refers to.
    pub async fn copy_to(&self, path: PathBuf) -> Result<Vec<(String, String)>> {
        let copy = move |db: &rusqlite::Connection| {
            db.execute("VACUUM INTO ?", [path.to_string_lossy()])?;
            let copy = rusqlite::Connection::open(path)?;
            copy.execute_batch(
                "UPDATE turns SET setting = json_set(setting, '$.is_a_copy', json('true')) WHERE owner IS NOT NULL",
            )?;
            let verdict: String = copy.query_row("PRAGMA integrity_check", [], |row| row.get(0))?;
            Ok((verdict, changes::contents(&copy)?))
        };
        // Its errors are about the copy's disk, so they get no remedy that names the home.
        let copied: rusqlite::Result<_> = self.readers.read(move |db| Ok(copy(db))).await?;
        match copied.map_err(|error| Error::Copy(error.to_string()))? {
            (verdict, contents) if verdict == "ok" => Ok(contents),
            (verdict, _) => Err(Error::Damaged(verdict)),
        }
    }
}

/// A column of milliseconds as the original wrote times: UTC, to the second.
macro_rules! timestamp {
    ($column:literal) => {
        concat!("strftime('%Y-%m-%dT%H:%M:%S+00:00', ", $column, " / 1000, 'unixepoch')")
    };
}
use timestamp;

/// A column that holds JSON text.
fn json<T: serde::de::DeserializeOwned>(row: &rusqlite::Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into())
    })
}

#[cfg(test)]
mod tests;
