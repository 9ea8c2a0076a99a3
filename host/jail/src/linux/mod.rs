//! The jail on Linux.

mod channel;
mod entry;
mod handle;
mod init;
mod memory;
mod mounts;
mod renames;
mod runner;
mod seccomp;
mod sys;
mod usage;
mod watch;

pub use handle::{Jail, Starting};
pub use memory::total_memory;
