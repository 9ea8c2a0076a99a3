//! One turn's events on their way to the database and to readers.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use neo_protocol::{ConversationId, Event, Failure, TurnId, TurnStatus, topic};
use neo_store::{NewEvent, PendingWrites};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::hub::DeltaPlace;
use crate::resume::Past;
use crate::state::Opening;
use crate::{Authority, Runtime, TurnEnd};

pub(crate) struct Journal {
    pub runtime: Runtime,
    pub cid: ConversationId,
    pub turn: TurnId,
    /// Who sent its message.
    pub from: Authority,
    pub opening: Opening,
    /// Only for a turn that was taken up after its process died.
    pub past: Option<Past>,
    pub alongside: Arc<Mutex<PendingWrites>>,
    pub calls_ended: AtomicU64,
    /// An effect may or may not have happened, and the person did not want it tried again.
    pub is_interrupted: AtomicBool,
    /// One of its calls has committed a change.
    pub has_changed: AtomicBool,
    /// How many calls there have been with each stem.
    stems: Mutex<HashMap<String, u32>>,
    seq: AtomicU64,
    /// Each `assistant` event's text, and whether it was a notice.
    said: Mutex<Vec<(String, bool)>>,
    /// The first write that failed. The turn cannot count as done after that.
    lost: Mutex<Option<Failure>>,
}

impl Journal {
    pub fn new(runtime: Runtime, cid: ConversationId, turn: TurnId, seq: u64, from: Authority) -> Self {
        let (alongside, calls_ended, is_interrupted, stems, said, lost) = Default::default();
        Self {
            runtime,
            cid,
            turn,
            from,
            opening: Opening::default(),
            past: None,
            alongside,
            calls_ended,
            is_interrupted,
            has_changed: false.into(),
            stems,
            seq: seq.into(),
            said,
            lost,
        }
    }

    pub fn resuming(self, past: Past) -> Self {
        Self {
            opening: past.begun.opening.clone(),
            calls_ended: past.calls_ended.into(),
            past: Some(past),
            ..self
        }
    }

    /// The key of the next call with this stem. With `takes`, the one after it gets another.
    pub fn key(&self, stem: &str, takes: bool) -> String {
        let mut stems = self.stems.lock();
        let count = stems.entry(stem.to_owned()).or_default();
        format!("{stem} {}", std::mem::replace(count, *count + u32::from(takes)))
    }

    pub fn is_storing(&self) -> bool {
        self.lost.lock().is_none() && !self.runtime.0.queue.is_suspended()
    }

    /// Returns once the events are committed. Readers see them only then.
    pub async fn record(&self, mut events: Vec<NewEvent>) -> Result<(), Failure> {
        let said = events.iter().filter(|event| event.topic == topic::ASSISTANT);
        self.said
            .lock()
            .extend(said.filter_map(|event| Some((event.data.as_str()?.to_owned(), event.notice))));
        events.retain(|event| !self.past.as_ref().is_some_and(|past| past.has_stored(event)));
        if self.runtime.0.queue.is_suspended() {
            // How it is being cut off is no part of the turn, which the next process goes on with.
            return Err(Failure::cancelled());
        }
        if events.is_empty() { Ok(()) } else { self.store(events).await }
    }

    async fn store(&self, events: Vec<NewEvent>) -> Result<(), Failure> {
        let (runtime, cid) = (self.runtime.clone(), self.cid.clone());
        let publish =
            move |stored: &Vec<Event>| stored.iter().for_each(|event| runtime.0.hub.stored(&cid, event));
        let stored = self
            .runtime
            .0
            .store
            .append(self.cid.as_str(), self.turn, events, self.alongside.clone(), publish)
            .await;
        let stored = stored.map_err(|error| self.lost.lock().get_or_insert(error.into()).clone())?;
        self.seq.fetch_max(stored.last().map_or(0, |event| event.seq), Ordering::Relaxed);
        Ok(())
    }

    /// Sends an event to today's readers without storing it.
    pub fn pass(&self, topic: &str, data: Value) {
        self.pass_at(self.seq.load(Ordering::Relaxed), topic, data);
    }

    /// Likewise for the next piece of a reply.
    pub fn pass_delta(&self, place: DeltaPlace, data: Value) {
        let (topic, seq) = (topic::ASSISTANT_DELTA.to_owned(), self.seq.load(Ordering::Relaxed));
        self.runtime.0.hub.delta(&self.cid, place, Event { topic, data, seq, turn: self.turn });
    }

    fn pass_at(&self, seq: u64, topic: &str, data: Value) {
        self.runtime.0.hub.passing(&self.cid, Event { topic: topic.to_owned(), data, seq, turn: self.turn });
    }

    /// Leaves the turn open, with all that it has finished.
    pub async fn suspend(&self) -> TurnEnd {
        // If this fails, the next process makes those calls again, or asks.
        let _ = self.store(Vec::new()).await;
        TurnEnd {
            status: TurnStatus::Interrupted,
            reply: "⚠️ Neo is stopping. This turn goes on when it starts again.".into(),
        }
    }

    /// Ends the turn with its one `task.done`, after a last word to the person if there is one.
    pub async fn close(&self, status: TurnStatus, notice: Option<String>) -> TurnEnd {
        let stale = self.past.as_ref().map(Past::stale_questions).unwrap_or_default();
        let stale = stale.into_iter().inspect(|id| self.runtime.0.questions.close(id));
        let mut stale: Vec<_> = stale
            .map(|id| NewEvent::new(topic::APPROVAL_DONE, json!({ "id": id, "answer": "cancelled" })))
            .collect();
        if self.runtime.0.queue.is_suspended() {
            return self.suspend().await;
        }
        for what in self.past.iter().flat_map(Past::unclaimed_intents) {
            self.is_interrupted.store(true, Ordering::Relaxed);
            stale.push(NewEvent::notice(format!(
                "⚠️ Neo had stopped during {what}, which may or may not have happened."
            )));
        }
        let status =
            if self.is_interrupted.load(Ordering::Relaxed) { TurnStatus::Interrupted } else { status };
        let lost = self.lost.lock().clone();
        let (mut status, notice) =
            lost.map_or((status, notice), |lost| (TurnStatus::Failed, Some(format!("⚠️ {lost}"))));
        let done = |status| json!({ "status": status });
        let events = stale
            .into_iter()
            .chain(notice.map(NewEvent::notice))
            .chain([NewEvent::new(topic::TASK_DONE, done(status))]);
        if let Err(failure) = self.record(events.collect()).await {
            let mut notice = format!("⚠️ {failure}");
            if self.has_changed.load(Ordering::Relaxed) {
                notice += ". The calls that had finished keep their changes, which /log shows";
            }
            status = TurnStatus::Failed;
            if self.runtime.close_later(&self.cid, self.turn, notice.clone()).is_err() {
                status = TurnStatus::Interrupted;
                notice += ". The turn's end could not be recorded, so it may go on when Neo starts again";
            }
            // Readers must not wait for ever.
            self.pass_at(u64::MAX, topic::ASSISTANT, notice.as_str().into());
            self.pass_at(u64::MAX, topic::TASK_DONE, done(status));
            self.said.lock().push((notice, true));
        }
        self.runtime.0.metrics.turn(self.turn, done(status)["status"].as_str().unwrap_or_default());
        let mut said = std::mem::take(&mut *self.said.lock());
        // A failure that the planner got round is no part of the answer.
        if status == TurnStatus::Completed && said.iter().any(|(_, notice)| !notice) {
            said.retain(|(_, notice)| !notice);
        }
        said.dedup();
        TurnEnd { status, reply: said.into_iter().map(|(text, _)| text).collect::<Vec<_>>().join("\n\n") }
    }
}
