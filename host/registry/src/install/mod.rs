//! Brings a stranger's neuro in, and sends one's own out. Nothing here builds or runs one.

mod agent_skill;
mod artifact;
mod download;
mod fetched;
mod lock;
mod oci;
mod source;
mod store;

pub use download::Progress;
pub use fetched::{Expected, Fetched, signed_by};
pub use lock::read_lock;
pub use source::Source;
pub use store::InstallStore;
