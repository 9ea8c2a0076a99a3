//! The one path to a neuro. `stages.rs` has it from start to end.

mod checkpoint;
mod commit;
mod delegate;
mod file_labels;
mod gate;
mod internal_api;
mod invoke;
mod lost_updates;
mod memory;
mod model_request;
mod near_misses;
mod pauses;
mod prepare;
mod request;
mod restore;
mod running;
mod services;
mod stages;
mod transaction;
mod validate;

pub(crate) use checkpoint::was_made;
pub(crate) use request::{Authorization, CallRequest, CallSite};
pub(crate) use restore::has_diverged;
pub(crate) use stages::call;
