//! What is stored of each call in a conversation: its outcome, so that a resumed turn does not make it
//! again, and what it got from outside, so that a replay can.

mod format;
mod keys;
mod past_run;
mod retention;

pub(crate) use format::{CallKind, FilesLeft, StoredInputs, StoredOutcome, files_left};
pub(crate) use keys::{CallKeys, Intent, key_prefix};
pub(crate) use past_run::{EarlierQuestion, PastRun};
pub(crate) use retention::Retention;
