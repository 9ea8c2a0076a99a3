//! Neo's home and the workspace on disk, and the processes that share them.

mod attachments;
mod config;
mod edit;
mod files;
mod layout;
pub(crate) mod memories;
mod process;
mod workspace;

pub use edit::Edit;
pub(crate) use files::{absolute, invalid_file, read_text, real_folder};
pub use layout::Home;
pub use memories::ShownMemory;
pub(crate) use process::Process;
pub use process::ProcessLock;
pub(crate) use workspace::Workspace;
