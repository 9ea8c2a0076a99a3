//! Runs scripted conversations through a real [`neo_runtime::Runtime`], and checks what each turn does.

mod format;
mod junit;
mod observer;
mod report;
mod run;
mod step;

pub use format::{Scenario, read_timeout};
pub use junit::junit;
pub use observer::Observer;
pub use report::{ScenarioReport, StepReport, Verdict};
pub use run::ScenarioSetup;
