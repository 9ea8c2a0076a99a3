//! Reads, checks and schedules plans, given a [`Runner`] that can call one neuro.

mod check;
mod direct;
mod draft;
mod ledger;
mod order;
mod original;
mod read;
mod reference;
mod schedule;
mod template;
#[cfg(test)]
mod tests;

pub use check::{Context, Node, Plan, check};
pub use direct::DirectCall;
pub use draft::{Draft, Fault, OnError};
pub use ledger::{Effects, NodeResult, NodeResults};
pub use read::{Reading, read};
pub use schedule::{Attempt, Ending, Runner, run};
