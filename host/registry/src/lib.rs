//! Finds, watches, swaps, installs and verifies neuros.
//!
//! Listing reads manifests only. A call looks at the neuro's files first, so a save is live on the
//! next call even if the watcher has not reported it yet. Nothing is read until it is asked for.

mod agent_skill;
mod bundled;
mod contents;
pub mod files;
mod foreign;
mod index;
pub mod install;
mod last_good;
mod loader;
mod location;
mod manifest_format;
mod neuro;
mod package;
mod pin;
mod registry;
mod sections;
mod signature;
mod slot;
mod sources;
mod staleness;
mod stamp;
mod verify;
mod watch;

pub use agent_skill::FrontMatter;
pub use bundled::roles as bundled_roles;
pub use location::default_name;
pub use manifest_format::ManifestFormat;
pub use neuro::{Change, Listing, Neuro, Origin, Problem, Unavailable};
pub use package::Package;
pub use pin::Pin;
pub use registry::{Registry, version_at};
pub use signature::Key;
pub use sources::Sources;
