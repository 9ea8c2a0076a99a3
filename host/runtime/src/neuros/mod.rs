//! The neuros that this home has: finding and describing them, consent, installing, and MCP servers' tools.

mod catalog;
mod consent;
mod installer;
pub(crate) mod mcp;
mod origins;
mod review;
mod secrets;
pub(crate) mod source_folder;
mod tools;
pub(crate) mod untrusted_text;

pub(crate) use catalog::Catalog;
pub use catalog::{Described, Installed};
pub(crate) use consent::{change_to, denials, own_space};
pub(crate) use installer::Installer;
pub use review::{Need, Review};
pub use secrets::SecretBinding;
pub use tools::Tool;
pub(crate) use tools::{check_tool, tools};
