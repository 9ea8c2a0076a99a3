//! Slash commands, which need no model.
//!
//! A command is a row in `table.rs`, and an arm in the file for its subject.

mod context;
mod conversation;
mod dispatch;
mod files;
mod request;
mod settings;
mod table;

pub(crate) use context::CommandContext;
pub(crate) use dispatch::{is_for_a_person, run};
pub use request::{GoalAction, SlashCommand};
pub(crate) use table::is_a_setting;
pub use table::{COMMANDS, is_a_rewind, unknown_command};
