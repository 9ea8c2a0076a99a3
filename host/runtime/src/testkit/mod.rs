//! Calls that touch nothing real: a neuro's test cases, a trial among decoys, and the replay of a turn.

mod cases;
mod replay;
mod test_runtime;
mod trial;

pub(crate) use cases::run_case;
pub use cases::{Case, CaseFiles, CaseResult, ExpectedFiles, Suite};
pub use replay::{Replay, SavedCase};
pub(crate) use replay::{Replayer, save_case};
pub(crate) use trial::trial;
pub use trial::{Attempt, Trial};
