//! Host programs, in the jail or outside it.

mod caches;
mod certificates;
mod environment;
mod folders;
mod git;
mod jailed;
mod probe;
mod proxy;
mod streams;
mod tools;
mod unconfined;

pub use folders::{RunFolder, environments, remove_tree, workspace_state};
pub use jailed::{Finished, JailedCommand, Running};
pub use neo_jail::JailMount;
pub use probe::probe;
pub use streams::Captured;
pub use unconfined::UnconfinedCommand;
