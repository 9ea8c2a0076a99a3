//! One call's view of the workspace: path rules and quotas over real folders.
//!
//! Every path is walked one name at a time and judged by where it really leads, so links and `..`
//! give no way round a rule. Every change passes through `Files::change`, which journals it.

mod caches;
mod change;
mod error;
mod exact;
mod file;
mod git;
mod host_reads;
#[cfg(target_os = "linux")]
mod local_disk;
mod mounts;
mod near_misses;
mod operations;
mod overlay;
mod protected;
mod quota;
mod recording;
mod resolve;
mod session;
mod times;
mod undo;
mod view;

pub use git::config::without_what_could_run as harmless_git_config;
pub use git::index::stage_the_same as git_indexes_stage_the_same;
pub use git::state::git_state;
pub use host_reads::{has_content, hash_of, read_markdown, real_path};
#[cfg(target_os = "linux")]
pub use local_disk::is_a_local_disk;
pub use near_misses::near_misses;
pub use overlay::{CommandChanges, Overlay};
pub use recording::restore_files;
pub use session::FileSession;
pub use undo::{CommandSnapshot, Pending, Restore, Rollback, UndoStore};
