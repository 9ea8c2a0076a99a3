//! Names for conversations and turns.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Failure, limits};

/// A conversation's name. Clients may choose it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
pub struct ConversationId(String);

impl ConversationId {
    pub fn generate() -> Result<Self, Failure> {
        random_hex::<16>().map(Self)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for ConversationId {
    type Err = Failure;

    fn from_str(id: &str) -> Result<Self, Failure> {
        let fits_a_route =
            !matches!(id, "" | "." | "..") && !id.contains(|c: char| c == '/' || c.is_control());
        if fits_a_route && id.chars().count() <= limits::CONVERSATION_ID_CHARS {
            return Ok(Self(id.to_owned()));
        }
        Err(Failure::invalid_input(format!(
            "a conversation id has 1 to {} characters, no `/` or control character, and is not `.` or `..`",
            limits::CONVERSATION_ID_CHARS
        )))
    }
}

impl TryFrom<String> for ConversationId {
    type Error = Failure;

    fn try_from(id: String) -> Result<Self, Failure> {
        id.parse()
    }
}

impl fmt::Display for ConversationId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A turn's number, unique in its home and rising.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
pub struct TurnId(pub i64);

/// `BYTES` bytes from the system's secure generator.
pub fn random_hex<const BYTES: usize>() -> Result<String, Failure> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes)
        .map_err(|error| Failure::failed(format!("the system gave no random bytes: {error}")))?;
    Ok(hex::encode(bytes))
}

impl fmt::Display for TurnId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl FromStr for TurnId {
    type Err = Failure;

    fn from_str(number: &str) -> Result<Self, Failure> {
        number.parse().map(Self).map_err(|_| {
            Failure::invalid_input("a turn is named by its number, which /tasks gives")
        })
    }
}
