//! Brings a stranger's neuro in, and sends one's own out. Nothing here builds or runs one.

mod artifact;
mod collection;
mod fetched;
mod folder;
mod git;
mod identity_token;
mod lock;
mod oci;
mod source;
mod store;

pub use collection::Collection;
pub use fetched::{ExpectedPackage, Fetched, signed_by};
pub use lock::read_lock;
pub use neo_outside::download::DownloadProgress;
pub use source::InstallSource;
pub use store::InstallStore;
