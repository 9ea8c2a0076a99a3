//! How the database can fail, and what a person can do about it.

use std::path::PathBuf;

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
    /// Another process, or an earlier request, was there first.
    #[error("{0}")]
    Taken(&'static str),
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

pub(crate) fn with_remedy(error: &rusqlite::Error) -> String {
    use rusqlite::ErrorCode::{
        CannotOpen, DatabaseBusy, DatabaseLocked, DiskFull, PermissionDenied, ReadOnly,
        SystemIoFailure,
    };
    let remedy = match error.sqlite_error_code() {
        Some(DatabaseBusy | DatabaseLocked) => {
            "another process holds neo.db; resume or end it, as it may have been stopped with Ctrl-Z"
        }
        Some(DiskFull) => "free some space on the disk that holds Neo's home",
        Some(ReadOnly | PermissionDenied) => "make Neo's home and neo.db writable",
        Some(CannotOpen) => {
            "check that Neo's home is writable, and that `ulimit -n` allows more open files"
        }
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
