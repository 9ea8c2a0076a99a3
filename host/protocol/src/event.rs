//! The one vocabulary of the terminal, the server, the database and the tests.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::TurnId;

/// The topics that Neo sends. `docs/http.md` gives the shape of each one's data.
pub mod topic {
    pub const SYSTEM: &str = "system";
    pub const USER: &str = "user";
    pub const DEBUG: &str = "debug";
    pub const ASSISTANT: &str = "assistant";
    pub const ASSISTANT_DELTA: &str = "assistant.delta";
    pub const THINKING: &str = "thinking";
    pub const WARNING: &str = "warning";
    pub const STEER: &str = "steer";
    pub const HOOK: &str = "hook";
    pub const COMPACTION: &str = "compaction";
    pub const STEPS_COMPACTION: &str = "compaction.steps";
    pub const LANE_START: &str = "lane.start";
    pub const LANE_SAID: &str = "lane.said";
    pub const LANE_DONE: &str = "lane.done";
    pub const USAGE: &str = "usage";
    pub const NODE_START: &str = "node.start";
    pub const NODE_LOG: &str = "node.log";
    pub const NODE_SKIPPED: &str = "node.skipped";
    pub const NODE_LOG_DELTA: &str = "node.log.delta";
    pub const NODE_DONE: &str = "node.done";
    pub const APPROVAL_REQUEST: &str = "approval.request";
    pub const APPROVAL_DONE: &str = "approval.done";
    pub const NODE_INTERRUPTED: &str = "node.interrupted";
    pub const RESUMED: &str = "resumed";
    pub const REWOUND: &str = "rewound";
    pub const FORK: &str = "fork";
    pub const STATE: &str = "state";
    pub const TASK_DONE: &str = "task.done";
}

/// One step of a turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Event {
    pub topic: String,
    pub data: Value,
    /// Counts a conversation's stored events from 1. One that is not stored, such as a delta, repeats
    /// the number before it, so the last number seen is always a safe place to resume.
    pub seq: u64,
    pub turn: TurnId,
}

/// How a turn ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum TurnStatus {
    Completed,
    Failed,
    Cancelled,
    Interrupted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Sender {
    User,
    Assistant,
}

/// One line of a transcript.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Message {
    pub sender: Sender,
    pub text: String,
    /// UTC, to the second.
    pub ts: String,
}
