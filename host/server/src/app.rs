//! The state that every route shares.

use std::sync::Arc;

use neo_protocol::{Failure, task};
use neo_runtime::{AdmissionLimiter, CancellationToken, Runtime};

use crate::error::{ApiError, busy};
use crate::pending_reviews::PendingReviews;
use crate::transcript_index::TranscriptIndex;

#[derive(Clone)]
pub(crate) struct App {
    pub runtime: Runtime,
    /// Ends the streams and runs that would otherwise keep the server open.
    pub closing: CancellationToken,
    pub runs: AdmissionLimiter,
    pub deliveries: AdmissionLimiter,
    pub transcripts: Arc<TranscriptIndex>,
    pub reviews: Arc<PendingReviews>,
}

impl App {
    /// Runs work that a hang-up cancels rather than drops, so that it still ends in order and is recorded.
    pub(crate) async fn run_cancellable<F>(
        &self,
        work: impl FnOnce(Runtime, CancellationToken) -> F,
    ) -> Result<F::Output, ApiError>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let _place = self.runs.admit("runs").map_err(busy)?;
        let cancel = self.closing.child_token();
        let _on_hang_up = cancel.clone().drop_guard();
        let running = task::spawn(work(self.runtime.clone(), cancel));
        Ok(running.await.map_err(Failure::bug)?)
    }
}
