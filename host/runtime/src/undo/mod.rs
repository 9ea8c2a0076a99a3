//! Changes to the workspace: their locks, their rollback after a failure or a crash, and the log that undo reads.

pub(crate) mod diff;
mod entries;
mod locks;
mod log;
mod restore;
#[cfg(test)]
mod tests;
mod waiting;

pub(crate) use diff::DIFF_TIME;
pub use entries::{Diff, Direction, LogEntry, LoggedFile, Restored};
pub(crate) use locks::cannot_lock;
pub(crate) use log::UndoLog;
