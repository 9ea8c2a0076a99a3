//! Why a call did not yield an output.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};
use utoipa::ToSchema;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    InvalidInput,
    InvalidOutput,
    Denied,
    OutOfFuel,
    OutOfMemory,
    Timeout,
    Quota,
    Trap,
    Failed,
    Cancelled,
    Interrupted,
}

impl FailureKind {
    pub const ALL: [Self; 11] = [
        Self::InvalidInput,
        Self::InvalidOutput,
        Self::Denied,
        Self::OutOfFuel,
        Self::OutOfMemory,
        Self::Timeout,
        Self::Quota,
        Self::Trap,
        Self::Failed,
        Self::Cancelled,
        Self::Interrupted,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::InvalidInput => "invalid-input",
            Self::InvalidOutput => "invalid-output",
            Self::Denied => "denied",
            Self::OutOfFuel => "out-of-fuel",
            Self::OutOfMemory => "out-of-memory",
            Self::Timeout => "timeout",
            Self::Quota => "quota",
            Self::Trap => "trap",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Interrupted => "interrupted",
        }
    }
}

/// Serialises as `{error, message}`, with the remedy at the end of the message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    /// How a person can widen a right or a limit. Kept from models and guests, which might push for it.
    pub remedy: Option<String>,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            remedy: None,
        }
    }

    pub fn invalid_input(message: impl Into<String>) -> Self {
        Self::new(FailureKind::InvalidInput, message)
    }

    pub fn denied(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Denied, message)
    }

    pub fn quota(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Quota, message)
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Failed, message)
    }

    /// For a task that panicked.
    pub fn bug(panic: impl fmt::Display) -> Self {
        Self::failed(format!("Neo hit a bug ({panic}); please report it"))
    }

    pub fn cancelled() -> Self {
        Self::new(FailureKind::Cancelled, "it was cancelled")
    }

    pub fn remedy(mut self, remedy: impl Into<String>) -> Self {
        self.remedy = Some(remedy.into());
        self
    }

    pub fn adding(mut self, more: &str) -> Self {
        self.message += &format!("; {more}");
        self
    }

    pub fn to_json(&self) -> Value {
        json!({ "error": self.kind.as_str(), "message": self.to_string() })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.remedy {
            Some(remedy) => write!(formatter, "{}; {remedy}", self.message),
            None => formatter.write_str(&self.message),
        }
    }
}

impl std::error::Error for Failure {}

impl From<Failure> for String {
    fn from(failure: Failure) -> Self {
        failure.to_string()
    }
}

impl Serialize for Failure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

/// A failure as it is stored, with its remedy still apart.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredFailure(FailureKind, String, Option<String>);

impl From<Failure> for StoredFailure {
    fn from(
        Failure {
            kind,
            message,
            remedy,
        }: Failure,
    ) -> Self {
        Self(kind, message, remedy)
    }
}

impl From<StoredFailure> for Failure {
    fn from(StoredFailure(kind, message, remedy): StoredFailure) -> Self {
        Self {
            kind,
            message,
            remedy,
        }
    }
}
