//! Runs one call, and a plan of them.

mod active_turn;
pub(crate) mod ask;
mod authorize;
pub(crate) mod background;
mod budget;
mod call;
pub(crate) mod catalogue;
mod context;
mod emit;
pub(crate) mod excerpt;
pub(crate) mod hooks;
mod host;
pub(crate) mod labels;
mod patches;
mod pictures;
pub(crate) mod plan;
mod prompt_labels;
pub(crate) mod ranking;
mod result;
mod start;
mod values;

pub(crate) use active_turn::{ActiveTurn, Resumed};
pub(crate) use authorize::add_to_agreement;
pub(crate) use budget::money;
pub(crate) use call::{Authorization, CallRequest, CallSite, call, has_diverged, was_made};
pub use context::Caller;
pub(crate) use context::{Delegation, Executor, Extensions, RunContext, RunState, SubRunCaller};
pub(crate) use host::Host;
pub use result::CallResult;
pub(crate) use result::{SubRunResult, declared_params, log_event};
