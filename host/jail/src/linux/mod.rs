//! The jail on Linux.

mod channel;
mod entry;
mod handle;
mod init;
mod mounts;
mod renames;
mod runner;
mod seccomp;
mod sys;
mod usage;
mod watch;

pub use handle::Jail;
pub use usage::total_memory;
