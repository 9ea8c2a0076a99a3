//! The turns that run or wait in this process, in order for each conversation.

mod admission;
mod turns;

pub use admission::AdmissionLimiter;
pub(crate) use turns::{QueuePlace, TurnQueue};
