//! Stored conversations as a person manages them: listing, searching, tracing, forking, rewinding and backing up.

mod archive;
mod backup;
mod export;
mod overview;
mod tasks;
mod trace;
mod tree;
mod usage;

pub(crate) use archive::Conversations;
pub use backup::Backup;
pub(crate) use backup::backup;
pub use export::{Export, Format};
pub use overview::Overview;
pub(crate) use overview::overview;
pub use tasks::Task;
pub use trace::Trace;
pub use tree::Tree;
pub use usage::{Spending, Total};
