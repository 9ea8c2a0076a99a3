//! The commands that a program can give as values. Each is stored as the message that a person would type.

use std::fmt;

use neo_protocol::Failure;
use serde::Deserialize;
use utoipa::ToSchema;

#[derive(Debug, Clone, PartialEq)]
pub enum SlashCommand {
    Rewind { force: bool },
    Goal { action: GoalAction, text: String },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum GoalAction {
    Set,
    Milestone,
    Evidence,
    Check,
    Uncheck,
    Done,
    Clear,
}

impl SlashCommand {
    pub fn goal(action: GoalAction, text: String) -> Result<Self, Failure> {
        let ends_the_goal = matches!(action, GoalAction::Done | GoalAction::Clear);
        if ends_the_goal && !matches!(text.as_str(), "" | "--force") {
            return Err(Failure::invalid_input(
                "`done` and `clear` take no text but --force",
            ));
        }
        Ok(Self::Goal { action, text })
    }
}

impl fmt::Display for SlashCommand {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rewind { force: false } => write!(formatter, "/rewind"),
            Self::Rewind { force: true } => write!(formatter, "/rewind --force"),
            Self::Goal { action, text } => write!(formatter, "/goal {} {text}", action.verb()),
        }
    }
}

impl GoalAction {
    fn verb(self) -> &'static str {
        match self {
            Self::Set => "set",
            Self::Milestone => "milestone",
            Self::Evidence => "evidence",
            Self::Check => "check",
            Self::Uncheck => "uncheck",
            Self::Done => "done",
            Self::Clear => "clear",
        }
    }
}
