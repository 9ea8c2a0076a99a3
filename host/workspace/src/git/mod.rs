//! What Neo must know of git's own files, to keep and to undo a command's changes to them.

pub(crate) mod config;
pub(crate) mod guard;
pub(crate) mod hooks;
pub(crate) mod index;
pub(crate) mod objects;
pub(crate) mod state;
