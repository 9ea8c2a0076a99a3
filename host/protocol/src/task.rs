//! Work that must not run on, or end with, the task that wants it done.
//!
//! Tokio's task code is compiled again for each type of work and of result. These box the work, and those that wait
//! for it box the result too, which shortens the build.

use std::any::Any;
use std::pin::Pin;

use tokio::task::{JoinError, JoinHandle};

use crate::Failure;

type Output = Box<dyn Any + Send>;

/// As `tokio::spawn`.
pub fn spawn<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    tokio::spawn(Box::pin(work) as Pin<Box<dyn Future<Output = T> + Send>>)
}

/// As `tokio::task::spawn_blocking`.
pub fn spawn_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    tokio::task::spawn_blocking(Box::new(work) as Box<dyn FnOnce() -> T + Send>)
}

/// Runs it off the async threads. Its panic is reported as a bug.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    unbox(spawn_blocking(move || Box::new(work()) as Output).await)
}

/// It runs to its end even if the caller is cancelled or hangs up, so it is never left half done.
pub async fn uninterrupted<T: Send + 'static>(
    work: impl Future<Output = Result<T, Failure>> + Send + 'static,
) -> Result<T, Failure> {
    unbox(spawn(async move { Box::new(work.await) as Output }).await)
}

fn unbox<T: 'static>(joined: Result<Output, JoinError>) -> Result<T, Failure> {
    let output = joined.map_err(Failure::bug)?.downcast();
    *output.map_err(|_| Failure::bug("a task gave another type of result"))?
}
