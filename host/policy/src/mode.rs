//! How much may happen without asking.

use std::fmt;
use std::str::FromStr;

use neo_protocol::text;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", try_from = "String")]
pub enum Mode {
    ReadOnly,
    Strict,
    #[default]
    Balanced,
    Autonomous,
}

/// The things that a mode rules on. Reading files is always allowed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Write,
    /// GET and HEAD.
    Get,
    /// Any other method.
    Post,
    Command,
    /// A call of an MCP server's tool.
    Mcp,
}

impl Action {
    pub fn is_irreversible(self) -> bool {
        matches!(self, Self::Post | Self::Command | Self::Mcp)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Decision {
    Yes,
    Ask,
    No,
}

impl Mode {
    pub const ALL: [Self; 4] = [
        Self::ReadOnly,
        Self::Strict,
        Self::Balanced,
        Self::Autonomous,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::Strict => "strict",
            Self::Balanced => "balanced",
            Self::Autonomous => "autonomous",
        }
    }

    /// Whether it allows more in any respect. `read-only` and `strict` are each looser than the other.
    pub fn is_looser_than(self, other: Self) -> bool {
        [Action::Write, Action::Get, Action::Post]
            .into_iter()
            .any(|action| self.rule(action) < other.rule(action))
    }

    /// If not, a risky flow of data is refused unasked.
    pub fn asks_about_flows(self) -> bool {
        matches!(self, Self::Balanced | Self::Autonomous)
    }

    pub(crate) fn rule(self, action: Action) -> Decision {
        use Decision::{Ask, No, Yes};
        let (write_files, http_get, irreversible) = match self {
            Self::ReadOnly => (No, Yes, No),
            Self::Strict => (Ask, Ask, No),
            Self::Balanced => (Yes, Yes, Ask),
            Self::Autonomous => (Yes, Yes, Yes),
        };
        match action {
            Action::Write => write_files,
            Action::Get => http_get,
            Action::Post | Action::Command | Action::Mcp => irreversible,
        }
    }
}

impl FromStr for Mode {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|mode| mode.name() == name);
        found.ok_or_else(|| {
            format!(
                "unknown mode `{name}`; {}",
                text::suggest(name, Self::ALL.map(Self::name))
            )
        })
    }
}

impl TryFrom<String> for Mode {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
