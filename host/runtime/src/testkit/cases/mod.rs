//! A neuro's own test cases.

mod files;
mod format;
mod mock;
mod suite;

pub use files::{CaseFiles, ExpectedFiles};
pub use format::Case;
pub(crate) use suite::run_case;
pub use suite::{CaseResult, Suite};
