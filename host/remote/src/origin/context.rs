//! What all of an origin's calls share.

use std::sync::Arc;

use neo_outside::Pools;
use neo_policy::NeuroGlobs;

use super::dispatcher::Dispatcher;

pub struct OriginContext {
    /// The neuros that run on workers.
    pub remote: NeuroGlobs,
    pub dispatcher: Dispatcher,
    pub pools: Arc<Pools>,
}
