//! Turns as tasks, each with a status.

use std::fmt;

use neo_protocol::{ConversationId, Failure, TurnId, text};
use neo_store::TurnRow;
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::archive::Conversations;
use crate::render::{Listed, minute};

#[derive(Debug, Serialize, ToSchema)]
pub struct Task {
    pub turn: TurnId,
    pub cid: String,
    /// The start of its message.
    pub text: String,
    /// `queued`, `running`, `waiting` for an answer, `stopped` with its process, or how it ended.
    pub status: String,
    pub started: String,
    pub ms: u64,
    pub command: bool,
    pub rewound: bool,
    /// The turn that set the goal which it worked towards.
    pub goal: Option<TurnId>,
}

impl Conversations {
    /// The latest turns of one conversation or of all, newest first.
    pub async fn tasks(
        &self,
        cid: Option<&ConversationId>,
        limit: u32,
    ) -> Result<Vec<Task>, Failure> {
        Ok(self
            .host
            .store
            .turns(cid, limit)
            .await?
            .into_iter()
            .map(|row| self.task_of(row))
            .collect())
    }

    pub async fn task(&self, turn: TurnId) -> Result<Task, Failure> {
        let unknown = || {
            Failure::invalid_input(format!(
                "there is no turn {turn}; /tasks and `neo tasks` list them"
            ))
        };
        Ok(self.task_of(self.host.store.turn(turn).await?.ok_or_else(unknown)?))
    }

    fn task_of(
        &self,
        TurnRow {
            turn,
            cid,
            text,
            status,
            owner,
            is_queued,
            started,
            ms,
            is_command,
            rewound,
            goal,
        }: TurnRow,
    ) -> Task {
        let status = match owner {
            None => json!(status).as_str().unwrap_or("completed").to_owned(),
            Some(owner) if self.recovery.events.has_ended_unstored(&owner, turn) => "failed".into(),
            Some(owner) if !self.host.process.is_alive(&owner) => "stopped".into(),
            Some(_) if is_queued => "queued".into(),
            Some(_)
                if self
                    .host
                    .questions
                    .list()
                    .iter()
                    .any(|question| question.turn == Some(turn)) =>
            {
                "waiting".into()
            }
            Some(_) => "running".into(),
        };
        Task {
            turn,
            cid,
            text,
            status,
            started,
            ms,
            command: is_command,
            rewound,
            goal,
        }
    }
}

impl fmt::Display for Task {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = if self.rewound {
            "rewound"
        } else {
            &self.status
        };
        let message = text::one_line(&self.text);
        write!(
            formatter,
            "{:<4} {}  {status:<11} {}",
            self.turn,
            minute(&self.started),
            text::shorten(&message, 44)
        )?;
        self.goal
            .map_or(Ok(()), |goal| write!(formatter, "  (goal {goal})"))
    }
}

impl Listed for Task {
    const NONE: &str = "There are no tasks.";

    fn line(&self) -> String {
        self.to_string()
    }
}
