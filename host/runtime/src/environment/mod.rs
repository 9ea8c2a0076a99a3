//! The world outside a call: live, live and recorded, or in a test or a replay not real at all.

mod intercepted;
mod interface;
mod live;
mod recording;

pub(crate) use intercepted::{
    GOAL, HISTORY, Intercepted, MODEL, STORE_GET, STORE_SET, model_question,
};
pub(crate) use interface::{Environment, HostServices};
pub(crate) use live::LiveEnv;
pub(crate) use recording::RecordingEnv;
