//! Takes messages in, runs each conversation's turns in order, and sees that each one ends.

mod extensions;
mod scheduler;
mod threads;
mod triggers;
mod turn;

pub(crate) use extensions::Builtins;
pub(crate) use scheduler::Scheduler;
pub use scheduler::{MessageOptions, Submitted};
pub(crate) use threads::Threads;
pub use threads::{Thread, ThreadError, ThreadStatus};
pub use triggers::Started;
pub(crate) use triggers::Triggers;
