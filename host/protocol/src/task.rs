//! Work that must not run on, or end with, the task that wants it done.
//!
//! Tokio's task code is compiled again for each type of work and of result. These box both, which shortens the build.

use std::any::Any;
use std::pin::Pin;

use tokio::task::JoinError;

use crate::Failure;

type Output = Box<dyn Any + Send>;

/// Runs it off the async threads. Its panic is reported as a bug.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let work: Box<dyn FnOnce() -> Output + Send> = Box::new(move || Box::new(work()));
    unbox(tokio::task::spawn_blocking(work).await)
}

/// It runs to its end even if the caller is cancelled or hangs up, so it is never left half done.
pub async fn uninterrupted<T: Send + 'static>(
    work: impl Future<Output = Result<T, Failure>> + Send + 'static,
) -> Result<T, Failure> {
    let work: Pin<Box<dyn Future<Output = Output> + Send>> =
        Box::pin(async move { Box::new(work.await) as Output });
    unbox(tokio::spawn(work).await)
}

fn unbox<T: 'static>(joined: Result<Output, JoinError>) -> Result<T, Failure> {
    let output = joined.map_err(Failure::bug)?.downcast();
    *output.map_err(|_| Failure::bug("a task gave another type of result"))?
}
