//! The adapter for the Python Neo. It turns that program's forms into Neo's, and does no I/O.

pub mod code;
pub mod conf;
pub mod conversation;
pub mod plan;
pub mod profile;
pub mod stock;

/// The folders of an installation.
pub const CONVERSATIONS: &str = "conversations";
pub const PROFILES: &str = "profiles";
pub const NEUROS: &str = "neuros";
