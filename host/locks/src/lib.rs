//! Hierarchical locks that several processes share through one file.
//!
//! A holder either takes a lock at once or is refused. To wait, it first gives up all that it holds,
//! so there is no deadlock. Waiters are served in order, so none starves. The locks of a process that
//! died stay until [`LockTable::release_owners`], which gives others the time to roll its work back.

mod file;
mod set;
mod table;

pub use set::{LockMode, LockSet, Resource};
pub use table::{Blocker, LockTable, Locks};
