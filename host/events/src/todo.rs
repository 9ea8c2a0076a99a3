//! The list that an agent keeps of what is left to do. It is part of the conversation's state.

use neo_protocol::{Failure, limits, text};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const TEXT_CHARS: usize = 300;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Todo {
    pub text: String,
    #[serde(default)]
    pub status: TodoStatus,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum TodoStatus {
    #[default]
    Open,
    Doing,
    Done,
    Dropped,
}

impl Todo {
    pub fn is_open(&self) -> bool {
        matches!(self.status, TodoStatus::Open | TodoStatus::Doing)
    }

    pub fn line(&self) -> String {
        let mark = match self.status {
            TodoStatus::Open => '☐',
            TodoStatus::Doing => '▸',
            TodoStatus::Done => '✓',
            TodoStatus::Dropped => '✗',
        };
        format!("{mark} {}", self.text)
    }

    pub fn read_all(json: &str) -> Result<Vec<Self>, Failure> {
        let all: Vec<Self> = serde_json::from_str(json)
            .map_err(|error| Failure::invalid_input(format!("`items`: {error}")))?;
        if all.len() > limits::TODOS
            || all
                .iter()
                .any(|todo| todo.text.chars().count() > TEXT_CHARS)
        {
            return Err(Failure::invalid_input(format!(
                "give at most {} items of {TEXT_CHARS} characters",
                limits::TODOS
            )));
        }
        Ok(all
            .into_iter()
            .map(|todo| Self {
                text: text::one_line(&todo.text),
                ..todo
            })
            .collect())
    }
}
