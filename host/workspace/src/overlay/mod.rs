//! The workspace as a jailed command sees it, and the way from what the command changed to the real folder.
//!
//! There are three layers. The lowest is the workspace. The mask hides files in it. The upper takes every change.

mod changes;
mod commit;
mod layers;
mod listings;
mod mask;
mod repositories;
mod step;
#[cfg_attr(not(target_os = "linux"), path = "watch_unsupported.rs")]
mod watch;

pub use changes::CommandChanges;
pub use layers::Overlay;
