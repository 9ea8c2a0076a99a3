//! Undo. Changes go to the real folder, and a journal keeps what was there before.
//!
//! A call writes its [`Journal`] to disk as it goes. Whoever reads it back as a [`Pending`] then
//! keeps the changes or rolls them back, so a failed call and a killed process take the same path.

mod attributes;
mod blobs;
mod disk;
mod file_pool;
mod journal;
mod line;

mod pending;
mod progress;
mod restore;
mod snapshot;
mod state;
mod store;

pub(crate) use blobs::hash_of;
pub(crate) use journal::Journal;
pub use pending::{Pending, Rollback};
pub(crate) use progress::now;
pub use restore::Restore;
pub use snapshot::CommandSnapshot;
pub use store::UndoStore;
