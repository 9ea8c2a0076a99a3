//! The turn loop: a direct call, or else a planner's steps of plan, check, run and reply.

mod attachments;
mod compaction;
mod notes;
mod prompting;
mod reporting;
mod roles;
mod shortlist;
mod steering;
mod steps;
mod stop;
mod sub_agents;
mod tool_changes;
mod turn;

pub use attachments::command_in;
pub(crate) use stop::Stop;
pub(crate) use sub_agents::run_sub_agents;
pub(crate) use turn::{direct_call, run_directly, run_message, run_quietly, run_turn};
