//! Reads, checks and schedules plans, given a [`Runner`] that can call one neuro.

mod check;
mod direct;
mod draft;
mod graph;
mod order;
mod params;
mod read;
mod reference;
mod results;
mod schedule;
mod shown;
mod template;
#[cfg(test)]
mod tests;

pub use check::{Context, check};
pub use direct::DirectCall;
pub use draft::{Draft, Fault, OnError, PlanReading};
pub use graph::{Node, Plan};
pub use read::read;
pub use results::{Effects, NodeResult, NodeResults};
pub use schedule::{CallAttempt, PlanOutcome, Runner, run};
pub use shown::{PlanGraph, PlanNode};
