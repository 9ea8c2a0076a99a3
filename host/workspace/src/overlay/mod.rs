//! The workspace as a jailed command sees it, and the way from what the command changed to the real folder.
//!
//! There are three layers. The lowest is the workspace. The mask hides files in it. The upper takes every change.

mod changes;
mod commit;
mod layers;
mod mask;
mod repositories;
mod secret_names;
mod step;

pub use changes::CommandChanges;
pub use layers::Overlay;
