//! The exit status of a command.

use neo_protocol::{Failure, FailureKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done = 0,
    /// The work failed.
    Failed = 1,
    /// The request was invalid.
    Invalid = 2,
}

impl Exit {
    pub fn of(failure: &Failure) -> Self {
        if failure.kind == FailureKind::InvalidInput {
            Self::Invalid
        } else {
            Self::Failed
        }
    }
}
