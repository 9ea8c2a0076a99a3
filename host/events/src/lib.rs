//! The data of every event, as types. `docs/http.md` describes them for clients.
//!
//! Events are stored, so each type here may gain only optional fields.

mod data;
mod goal;
mod node;
mod plan;
mod question;
mod state;
mod todo;

pub use data::{EventData, LaneEvent, NewEvent, QuestionOutcome};
pub use goal::{Goal, Point};
pub use neo_plan::{PlanGraph, PlanNode};
pub use node::{HookMoment, ModelCall, NodeDone, Reach, Remembered};
pub use plan::{DebugStage, PlanReport, Planned};
pub use question::{Answer, AskedNode, Flow, Interruption, Question, Saving};
pub use state::{ChosenModel, ConversationState};
pub use todo::{Todo, TodoStatus};
