//! Why a file operation failed: a rule refused it, or the system did.

use std::io;

use neo_protocol::FailureKind;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub(crate) enum Error {
    /// The reason is in the call's access log.
    Refused(FailureKind),
    Io(io::Error),
}

impl<E: Into<io::Error>> From<E> for Error {
    fn from(error: E) -> Self {
        Self::Io(error.into())
    }
}
