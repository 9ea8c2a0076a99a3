//! A turn that this process owns.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use neo_events::{EventData, NewEvent, QuestionOutcome};
use neo_protocol::TurnStatus;

use crate::approvals::Questions;
use crate::checkpoints::{CallKeys, PastRun};
use crate::events::{TurnEnd, TurnLog};
use crate::settings::{Authority, StateOverrides, TurnSettings};

pub(crate) struct ActiveTurn {
    pub log: Arc<TurnLog>,
    /// Who sent its message.
    pub from: Authority,
    pub overrides: StateOverrides,
    pub resumed: Option<Resumed>,
    pub keys: CallKeys,
    calls_ended: AtomicU64,
}

/// What a turn brings with it from the process that died.
pub(crate) struct Resumed {
    pub settings: TurnSettings,
    pub changeset: Option<i64>,
    pub past: PastRun,
}

impl ActiveTurn {
    pub fn new(
        log: TurnLog,
        from: Authority,
        overrides: StateOverrides,
        resumed: Option<Resumed>,
    ) -> Arc<Self> {
        let calls_ended = resumed
            .as_ref()
            .map_or(0, |resumed| resumed.past.calls_ended)
            .into();
        Arc::new(Self {
            log: Arc::new(log),
            from,
            overrides,
            resumed,
            keys: CallKeys::default(),
            calls_ended,
        })
    }

    pub fn past(&self) -> Option<&PastRun> {
        self.resumed.as_ref().map(|resumed| &resumed.past)
    }

    /// Numbers its calls as they end.
    pub fn next_order(&self) -> u64 {
        self.calls_ended.fetch_add(1, Ordering::Relaxed)
    }

    /// Also closes what its earlier run left open, and this one did not come back to.
    pub async fn close(
        &self,
        questions: &Questions,
        status: TurnStatus,
        notice: Option<String>,
    ) -> TurnEnd {
        let mut events = Vec::new();
        if let Some(past) = self.past() {
            for id in past.stale_questions() {
                questions.close(&id);
                events.push(NewEvent::new(EventData::ApprovalDone {
                    id,
                    answer: QuestionOutcome::Cancelled,
                }));
            }
            for what in past.unclaimed_intents() {
                self.log.mark_interrupted();
                events.push(NewEvent::notice(format!(
                    "⚠️ Neo had stopped during {what}, which may or may not have happened."
                )));
            }
        }
        self.log.close(events, status, notice).await
    }
}
