//! Conversations, events, consent and key-value data, in one SQLite file that several processes share.

mod audit;
mod backup;
mod changes;
mod chunks;
mod columns;
mod commit;
mod consent;
mod conversations;
mod error;
mod event_rows;
mod events;
mod file_labels;
mod intents;
mod jobs;
mod messages;
mod origins;
mod pending_writes;
mod pictures;
mod questions;
mod readers;
mod recordings;
mod schema;
mod store;
#[cfg(test)]
mod tests;
mod tool_lists;
mod transcripts;
mod turns;
mod values;
mod writer;

pub use changes::{Addition, Changeset, ChangesetSelector, ChangesetState};
pub use commit::Commit;
pub use consent::{ConsentChange, SavedAnswer};
pub use conversations::{Conversation, Hit};
pub use error::{Error, Result};
pub use events::Window;
pub use file_labels::LabelledFile;
pub use jobs::{JobClaim, JobRow};
pub use messages::{EarlierCall, History};
pub use pending_writes::PendingWrites;
pub use recordings::{NewRecording, Recording};
pub use store::Store;
pub use transcripts::Merged;
pub use turns::{OpenTurn, TurnRow};
pub use values::{Space, ValueChanges, check_entry, check_space};
