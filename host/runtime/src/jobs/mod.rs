//! Jobs, which are schedules and webhooks: a text that runs while the person is away, with the rights agreed for it.

mod definition;
mod manage;
mod review;
mod run;
mod signature;
mod timetable;

pub(crate) use definition::{Definition, conversation_of, is_a_jobs};
pub use definition::{Job, JobKind, JobRequest, Trigger};
pub(crate) use manage::{Jobs, propose_a_schedule};
pub use review::JobReview;
pub(crate) use review::review;
pub(crate) use run::{notify, run_job};
pub(crate) use signature::{Headers, authenticate};
