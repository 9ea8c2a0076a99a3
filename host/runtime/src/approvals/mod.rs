//! What a call needs a yes for, and the questions that are open.

mod questions;
mod required;

pub(crate) use questions::{Questions, answer_or_refusal};
pub(crate) use required::{AnswerKeys, Permit, RequiredApprovals};
