//! Work that must not run on, or end with, the task that wants it done.

use crate::Failure;

/// Runs it off the async threads. Its panic is reported as a bug.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(Failure::bug)?
}

/// It runs to its end even if the caller is cancelled or hangs up, so it is never left half done.
pub async fn uninterrupted<T: Send + 'static>(
    work: impl Future<Output = Result<T, Failure>> + Send + 'static,
) -> Result<T, Failure> {
    tokio::spawn(work).await.map_err(Failure::bug)?
}
