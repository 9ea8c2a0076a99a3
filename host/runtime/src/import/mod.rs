//! `neo import`: copies into the home what the adapter reads from an installation of the Python Neo.

mod conversations;
mod installation;
mod neuros;
mod profiles;
mod report;

pub(crate) use installation::import;
pub use report::{ImportOutcome, Imported, Item};
