//! The real world, with nothing in between.

use std::sync::Arc;

use neo_policy::sandbox::Services;

use super::interface::{Environment, HostServices};

pub(crate) struct LiveEnv;

impl Environment for LiveEnv {
    fn services(self: Arc<Self>, live: Arc<dyn HostServices>) -> Arc<dyn Services> {
        live
    }
}
