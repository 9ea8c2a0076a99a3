//! What a conversation remembers between turns. Each change is a `state` event, and the latest one holds.

use neo_policy::Mode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::goal::Goal;
use crate::todo::Todo;

/// It is a stored format: add only optional keys.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct ConversationState {
    pub profile: String,
    /// A real path in the workspace.
    pub project: Option<String>,
    /// What `/mode` chose.
    pub mode: Option<Mode>,
    /// Neuros that were saved here, which every profile then allows.
    pub saved: Vec<String>,
    /// Where `/dev off` goes.
    pub before_dev: Option<String>,
    /// The last `--profile` that it followed. A different one overrides the conversation's choice.
    pub given_profile: Option<String>,
    /// Neo's own mode when a mode or a profile was last chosen. A looser choice holds only under that one.
    pub chosen_in: Option<Mode>,
    /// That mode came from `--mode`. If not, a later `--mode` ends the choice even if it is the same.
    pub chosen_under_a_flag: bool,
    /// What `/model` chose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<ChosenModel>,
    /// What `/effort` chose: a level, or `off`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub todos: Vec<Todo>,
    /// The `start` hooks that have run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub started: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal: Option<Goal>,
    /// The folder that a background task keeps to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ChosenModel {
    pub name: String,
    /// Neo's own at the time. Starting Neo with another one ends the choice.
    pub over: Option<String>,
}
