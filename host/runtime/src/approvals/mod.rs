//! What a call needs a yes for, and the questions that are open.

mod earlier;
pub(crate) mod elsewhere;
pub(crate) mod keys;
mod questions;
mod required;
pub(crate) mod standing;

pub(crate) use earlier::EarlierAnswers;
pub(crate) use questions::{Questions, answer_or_refusal};
pub(crate) use required::{Permit, PostCover, RequiredApprovals};
