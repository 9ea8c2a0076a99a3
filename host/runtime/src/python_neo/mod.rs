//! The adapter for the Python Neo: importing an installation, and the names that its plans use.

mod aliases;
mod conversations;
mod import;
mod neuros;
mod profiles;
mod report;

pub(crate) use aliases::resolve_aliases;
pub(crate) use import::import;
pub use report::{ImportOutcome, Imported, Item};
