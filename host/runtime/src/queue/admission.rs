//! A bound on work that is running or waiting. Past it, more is refused at once.

use std::sync::Arc;

use neo_protocol::{Failure, limits};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

#[derive(Clone)]
pub struct AdmissionLimiter(Arc<Semaphore>);

impl Default for AdmissionLimiter {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(limits::OPEN_TURNS)))
    }
}

impl AdmissionLimiter {
    /// A place, until it is dropped. `what` names those who have the others.
    pub fn admit(&self, what: &str) -> Result<OwnedSemaphorePermit, Failure> {
        self.0.clone().try_acquire_owned().map_err(|_| {
            Failure::quota(format!(
                "{} {what} are running or waiting; try again shortly",
                limits::OPEN_TURNS
            ))
        })
    }
}
