//! Neuros that are made in a chat: a model's drafts of scripts, and plans that are saved as workflows.

pub(crate) mod drafts;
mod workflow_files;
mod workflow_run;
mod workflows;

pub(crate) use workflow_run::{check_ahead, run_workflow};
pub use workflows::Workflow;
pub(crate) use workflows::Workflows;
