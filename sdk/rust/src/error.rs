//! The one error type of a neuro.

use crate::bindings::neo::skill::types::Failure;
pub use crate::bindings::neo::skill::types::FailureKind as ErrorKind;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a neuro failed. `?` makes one from any standard error.
#[derive(Debug, Clone, PartialEq)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

impl Error {
    pub fn failed(message: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Failed,
            message: message.into(),
        }
    }

    /// Tells the caller, often a planner, that other params may work.
    pub fn invalid_input(message: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::InvalidInput,
            message: message.into(),
        }
    }

    // Not a `From`, which would clash with the one for every standard error.
    pub(crate) fn from_host(Failure { kind, message }: Failure) -> Self {
        Self { kind, message }
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::failed(error.to_string())
    }
}

impl From<Error> for Failure {
    fn from(Error { kind, message }: Error) -> Self {
        Self { kind, message }
    }
}

/// Natively, the generated imports would panic.
pub(crate) fn require_neo() -> Result<()> {
    if cfg!(target_arch = "wasm32") {
        return Ok(());
    }
    Err(Error::failed(
        "capabilities exist only inside Neo; try this with `neo skill run`",
    ))
}

/// Calls an import, keeping the kind of its failure.
pub(crate) fn host<T>(import: impl FnOnce() -> Result<T, Failure>) -> Result<T> {
    require_neo()?;
    import().map_err(Error::from_host)
}
