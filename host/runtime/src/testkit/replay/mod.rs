//! Makes each call of a turn again, with what it got the first time.

mod case;
mod player;
mod replayer;
mod report;

pub use case::SavedCase;
pub(crate) use case::save_case;
pub(crate) use replayer::Replayer;
pub use report::Replay;
