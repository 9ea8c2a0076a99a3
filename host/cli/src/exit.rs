//! The exit status of a command.

use neo_protocol::{Failure, FailureKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done,
    /// The work failed.
    Failed,
    /// The request was invalid.
    Invalid,
    /// A script's own status.
    Script(u8),
}

impl Exit {
    pub fn status(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Failed => 1,
            Self::Invalid => 2,
            Self::Script(status) => status,
        }
    }

    pub fn of(failure: &Failure) -> Self {
        if failure.kind == FailureKind::InvalidInput {
            Self::Invalid
        } else {
            Self::Failed
        }
    }
}
