//! Events on their way to the database, and from there to any number of readers.

mod hub;
mod log;
mod reader;
mod turn_log;

pub(crate) use hub::DeltaPlace;
pub(crate) use log::EventLog;
pub(crate) use reader::follow;
pub use turn_log::TurnEnd;
pub(crate) use turn_log::TurnLog;
