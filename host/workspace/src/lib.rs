//! One call's view of the workspace: path rules and quotas over real folders.
//!
//! Every path is walked one name at a time and judged by where it really leads, so links and `..`
//! give no way round a rule. Every change passes through `Files::change`, which journals it.

mod change;
mod error;
mod file;
mod host_reads;
mod protected;
mod quota;
mod recording;
mod resolve;
mod session;
mod undo;
mod view;

pub use host_reads::{read_markdown, real_path};
pub use recording::restore_files;
pub use session::FileSession;
pub use undo::{CommandSnapshot, Pending, Restore, Rollback, UndoStore};
