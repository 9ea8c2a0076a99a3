//! Why a turn did not complete.

use neo_protocol::Failure;

use crate::exec::RunContext;

pub(crate) enum Stop {
    Cancelled,
    /// With what to tell the person, unless that has been said.
    Failed(Option<String>),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(Some(format!("⚠️ {failure}")))
    }
}

pub(super) fn fail<T>(notice: impl Into<String>) -> Result<T, Stop> {
    Err(Stop::Failed(Some(notice.into())))
}

pub(super) async fn unless_cancelled<T>(
    run: &RunContext,
    work: impl Future<Output = T>,
) -> Result<T, Stop> {
    run.cancel
        .run_until_cancelled(work)
        .await
        .ok_or(Stop::Cancelled)
}
