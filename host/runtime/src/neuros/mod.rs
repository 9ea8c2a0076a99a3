//! The neuros that this home has: finding and describing them, consent, installing, and MCP servers' tools.

mod catalog;
mod consent;
mod editing;
mod installer;
pub(crate) mod mcp;
mod origins;
mod review;
mod secrets;
mod signatures;
pub(crate) mod source_folder;
mod tools;
pub(crate) mod untrusted_text;

pub(crate) use catalog::Catalog;
pub use catalog::{Described, Installed};
pub(crate) use consent::{change_to, denials, own_space};
pub use editing::SourceFiles;
pub(crate) use editing::{save_source, source};
pub(crate) use installer::Installer;
pub use review::{Need, Review};
pub use secrets::SecretBinding;
pub use tools::Tool;
pub(crate) use tools::{check_tool, tools};
