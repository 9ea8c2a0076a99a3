//! A plan of calls: checking it, finding what it will need a yes for, and running it.

mod blind_writes;
mod check;
mod done;
mod preflight;
mod runner;
mod written;

pub(crate) use check::{CheckedPlan, check};
pub(crate) use preflight::preflight;
pub(crate) use runner::{Executed, execute};
pub use written::{PlanCheck, PlanRun, Rejected};
pub(crate) use written::{check_written, run_written};
