//! A call in a resumed turn: answered from the record, put to the person, or left to be made.

use std::sync::atomic::Ordering;

use neo_protocol::{Failure, FailureKind, Object, topic};
use neo_store::NewEvent;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::Past;
use crate::call::{Part, Voice};
use crate::permission::Clearance;
use crate::recording::{Kept, Slot};
use crate::scope::Scope;
use crate::{AskedNode, CallResult};

impl Scope {
    pub fn past(&self) -> Option<&Past> {
        self.journal.as_ref()?.past.as_ref()
    }

    /// Whether the next such call has been made already.
    pub fn has_made(&self, neuro: &str, params: &Object, voice: &Voice) -> bool {
        let journal = self.journal.as_ref().zip(self.past());
        journal.is_some_and(|(journal, past)| {
            past.has_outcome(&journal.key(&self.stem(neuro, params, voice), false))
        })
    }

    /// See [`Past::end_of`].
    pub fn earlier_end(&self, id: &str, takes: bool) -> Option<Option<Failure>> {
        self.past()?.end_of(self.lane.as_ref().map_or("", |lane| &lane.name), id, takes)
    }

    /// `None` if it is to be made.
    pub async fn recall(
        &self,
        slot: &Slot,
        params: &Object,
        clearance: &Clearance,
        cancel: &CancellationToken,
    ) -> Option<CallResult> {
        let (past, key) = (self.past()?, &slot.intent.key);
        if let Some(kept) = past.outcome(key).await {
            return Some(self.restore(kept));
        }
        let interruption = past.intent(key);
        if let Some(failure) = &clearance.ended_with {
            slot.intent.journal.is_interrupted.fetch_or(
                interruption.is_some() && failure.kind == FailureKind::Interrupted,
                Ordering::Relaxed,
            );
            return Some(CallResult { is_spent: interruption.is_some(), ..failure.clone().into() });
        }
        if interruption.is_none()
            && slot.voice.part == Part::Role
            && past.has_passed_over_an_effect(self.within())
        {
            return Some(self.gone_another_way().into());
        }
        let (interruption, id, neuro) =
            (interruption?, slot.voice.id.clone(), slot.neuro.manifest.name.clone());
        let told = format!(
            "Neo stopped during {}, which may or may not have happened, so it was not repeated",
            interruption.what
        );
        let event =
            json!({ "id": id, "neuro": neuro, "what": interruption.what, "tries": interruption.tries });
        let asking = async {
            self.record(vec![NewEvent::new(topic::NODE_INTERRUPTED, event)]).await?;
            let node = AskedNode {
                id,
                neuro,
                params: params.clone().into(),
                interrupted: Some(interruption),
                ..AskedNode::default()
            };
            if self.can_ask() {
                self.ask(vec![node], cancel).await
            } else {
                Err(Failure::denied("there is nobody to ask"))
            }
        };
        let failure = match asking.await.err()? {
            refusal if refusal.kind == FailureKind::Cancelled => refusal,
            _ => {
                slot.intent.journal.is_interrupted.store(true, Ordering::Relaxed);
                Failure::new(FailureKind::Interrupted, told)
                    .remedy("check whether it did, and if not, send the message again")
            }
        };
        Some(CallResult { is_spent: true, ..failure.into() })
    }

    /// A new plan could repeat, under another id, what the record knows only by its first.
    pub fn gone_another_way(&self) -> Failure {
        self.journal.iter().for_each(|journal| journal.is_interrupted.store(true, Ordering::Relaxed));
        Failure::new(
            FailureKind::Interrupted,
            "the turn cannot go on as it did before Neo stopped, and a new plan might repeat what was done",
        )
        .remedy("/trace shows how far it got")
    }

    fn restore(
        &self,
        Kept { neuro, result, fuel, logs, output, reach, is_spent, has_changed, state, answers, .. }: Kept,
    ) -> CallResult {
        self.meter.burn(fuel);
        self.answers.lock().extend(answers.into_iter().map(|answer| (neuro.clone(), answer)));
        state.into_iter().for_each(|state| self.put_state(state));
        let mut called = CallResult {
            result: result.map_err(Into::into),
            output,
            is_spent,
            has_changed,
            ..Failure::cancelled().into()
        };
        let report = &mut called.report;
        (report.fuel, report.logs) = (fuel, logs);
        let touched = &mut report.touched;
        (touched.read, touched.written, touched.hosts, touched.workers) =
            (reach.read, reach.written, reach.hosts, reach.workers);
        called
    }
}
