//! One turn's events on their way to the database and to readers.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use neo_events::{EventData, LaneEvent, NewEvent};
use neo_protocol::{ConversationId, Event, Failure, TurnId, TurnStatus, task};
use neo_store::PendingWrites;
use parking_lot::Mutex;
use serde_json::json;

use super::hub::{Delta, DeltaPlace};
use super::log::EventLog;

/// How long deferred events wait for a commit that is made anyway.
const DEFERRAL: Duration = Duration::from_millis(1);
/// Past this many, the turn waits for the writer.
const DEFERRED_EVENTS: usize = 512;

#[derive(Debug, Clone)]
pub struct TurnEnd {
    pub status: TurnStatus,
    /// What was said to the person. After a failure, it says why.
    pub reply: String,
}

pub(crate) struct TurnLog {
    pub cid: ConversationId,
    pub turn: TurnId,
    /// What goes into its next commit.
    pub pending: Arc<Mutex<PendingWrites>>,
    log: Arc<EventLog>,
    seq: AtomicU64,
    /// In a resumed turn, how often each event was stored before, by [`identity`].
    stored_before: Mutex<HashMap<String, usize>>,
    /// Each `assistant` event's text, and whether it was a notice.
    said: Mutex<Vec<(String, bool)>>,
    /// The first write that failed. The turn cannot count as done after that.
    lost: Mutex<Option<Failure>>,
    /// Held while deferred events are stored by themselves.
    flushing: tokio::sync::Mutex<()>,
    is_interrupted: AtomicBool,
    has_changed: AtomicBool,
}

impl TurnLog {
    /// `earlier` is what a resumed turn has stored already, which it will not store twice.
    pub fn new(
        log: Arc<EventLog>,
        cid: ConversationId,
        turn: TurnId,
        seq: u64,
        earlier: &[LaneEvent],
    ) -> Self {
        let mut stored_before = HashMap::new();
        for key in earlier
            .iter()
            .filter_map(|event| identity(&event.data, &event.lane))
        {
            *stored_before.entry(key).or_default() += 1;
        }
        Self {
            cid,
            turn,
            pending: Arc::default(),
            log,
            seq: seq.into(),
            stored_before: stored_before.into(),
            said: Mutex::default(),
            lost: Mutex::default(),
            flushing: Default::default(),
            is_interrupted: false.into(),
            has_changed: false.into(),
        }
    }

    /// An effect may or may not have happened, and is not to be tried again. The turn will end as `interrupted`.
    pub fn mark_interrupted(&self) {
        self.is_interrupted.store(true, Ordering::Relaxed);
    }

    pub fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }

    /// One of its calls has committed a change.
    pub fn mark_changed(&self) {
        self.has_changed.store(true, Ordering::Relaxed);
    }

    pub fn was_stored_before(&self, event: &NewEvent) -> bool {
        identity(&event.data, &event.lane)
            .is_some_and(|key| self.stored_before.lock().contains_key(&key))
    }

    /// Returns once the events are committed. Readers see them only then.
    pub async fn record(&self, events: Vec<NewEvent>) -> Result<(), Failure> {
        match self.admit(events)? {
            none if none.is_empty() => self.flush().await?,
            events => self.store(events).await?,
        }
        // Nothing may go on as if what was deferred before these had been stored.
        drop(self.flushing.lock().await);
        self.check_nothing_is_lost()
    }

    fn check_nothing_is_lost(&self) -> Result<(), Failure> {
        self.lost.lock().clone().map_or(Ok(()), Err)
    }

    /// Leaves events to the next commit, or to one of their own in a moment. Every effect and every question starts
    /// with a commit. So what a crash loses of them, nobody has seen and nothing has come of.
    pub async fn defer(self: &Arc<Self>, events: Vec<NewEvent>) -> Result<(), Failure> {
        let events = self.admit(events)?;
        let (before, now) = {
            let waiting = &mut self.pending.lock().events;
            let before = waiting.len();
            waiting.extend(events);
            (before, waiting.len())
        };
        if now > DEFERRED_EVENTS {
            // Or else each node that had queued here would commit the few events that came since.
            self.flush_if_more_than(DEFERRED_EVENTS).await?;
        }
        if before == 0 && now > 0 {
            let log = self.clone();
            task::spawn(async move {
                tokio::time::sleep(DEFERRAL).await;
                // A failure is remembered, and fails the turn.
                log.flush().await
            });
        }
        self.check_nothing_is_lost()
    }

    /// Returns once all that was deferred is committed.
    pub async fn flush(&self) -> Result<(), Failure> {
        self.flush_if_more_than(0).await
    }

    async fn flush_if_more_than(&self, events: usize) -> Result<(), Failure> {
        let _one_at_a_time = self.flushing.lock().await;
        if self.pending.lock().events.len() <= events {
            return Ok(());
        }
        self.store_pending().await
    }

    /// Commits the outcomes of its calls too, even if no event waits.
    pub async fn store_pending(&self) -> Result<(), Failure> {
        self.store(Vec::new()).await
    }

    /// Those that are to be stored.
    fn admit(&self, mut events: Vec<NewEvent>) -> Result<Vec<NewEvent>, Failure> {
        for event in &events {
            if let EventData::Assistant(text) = &event.data {
                self.said.lock().push((text.clone(), event.notice));
            }
        }
        events.retain(|event| !self.take_stored_before(event));
        if self.log.is_suspended() {
            // How it is being cut off is no part of the turn, which the next process goes on with.
            return Err(Failure::cancelled());
        }
        Ok(events)
    }

    /// Stores that the call with this key is about to do something irreversible.
    pub async fn record_intent(&self, key: &str, what: &str, syncs: bool) -> Result<(), Failure> {
        // It commits the outcomes that wait, and a model call's must not come before its usage.
        self.flush().await?;
        Ok(self
            .log
            .store
            .intend(
                self.turn,
                key.into(),
                what.into(),
                self.pending.clone(),
                syncs,
            )
            .await?)
    }

    /// For events of its conversation that were stored by other means.
    pub fn publish(&self, events: &[Event]) {
        for event in events {
            self.log.hub.stored(&self.cid, event);
        }
    }

    /// Sends an event to today's readers without storing it.
    pub fn send(&self, data: EventData) {
        self.log.hub.passing(
            &self.cid,
            self.unstored(self.seq.load(Ordering::Relaxed), &data),
        );
    }

    /// Likewise for the next piece of a reply.
    pub fn send_delta(&self, place: DeltaPlace, node: String) {
        let delta = Delta {
            place,
            node,
            turn: self.turn,
            seq: self.seq.load(Ordering::Relaxed),
        };
        self.log.hub.delta(&self.cid, delta);
    }

    pub fn end_reply(&self, place: &DeltaPlace) {
        self.log.hub.end_reply(&self.cid, place);
    }

    /// Leaves the turn open, with all that it has finished.
    pub async fn suspend(&self) -> TurnEnd {
        // If this fails, the next process makes those calls again, or asks.
        let _ = self.store_pending().await;
        TurnEnd {
            status: TurnStatus::Interrupted,
            reply: "⚠️ Neo is stopping. This turn goes on when it starts again.".into(),
        }
    }

    /// Ends the turn with its one `task.done`, after `events` and a last word to the person if there is one.
    pub async fn close(
        &self,
        mut events: Vec<NewEvent>,
        status: TurnStatus,
        notice: Option<String>,
    ) -> TurnEnd {
        if self.log.is_suspended() {
            return self.suspend().await;
        }
        // So that no deferred write can fail after this look.
        let _flushed = self.flushing.lock().await;
        let lost = self.lost.lock().clone();
        let (mut status, notice) = match lost {
            Some(lost) => (TurnStatus::Failed, Some(format!("⚠️ {lost}"))),
            None if self.is_interrupted() => (TurnStatus::Interrupted, notice),
            None => (status, notice),
        };
        events.extend(notice.map(NewEvent::notice));
        events.push(NewEvent::new(EventData::TaskDone {
            status,
            steered: None,
        }));
        let storing = async { self.store(self.admit(events)?).await };
        if let Err(failure) = storing.await {
            status = self.close_unstored(&failure);
        }
        self.log
            .metrics
            .turn(self.turn, json!(status).as_str().unwrap_or_default());
        TurnEnd {
            status,
            reply: self.reply(status == TurnStatus::Completed),
        }
    }

    /// What has been said to the person so far.
    pub fn reply(&self, has_gone_well: bool) -> String {
        let mut said = self.said.lock().clone();
        // A failure that the planner got round is no part of the answer.
        if has_gone_well && said.iter().any(|(_, notice)| !notice) {
            said.retain(|(_, notice)| !notice);
        }
        said.dedup();
        let texts: Vec<String> = said.into_iter().map(|(text, _)| text).collect();
        texts.join("\n\n")
    }

    fn close_unstored(&self, failure: &Failure) -> TurnStatus {
        let mut status = TurnStatus::Failed;
        let mut notice = format!("⚠️ {failure}");
        if self.has_changed.load(Ordering::Relaxed) {
            notice += ". The calls that had finished keep their changes, which /log shows";
        }
        if self
            .log
            .close_later(self.cid.to_string(), self.turn, notice.clone())
            .is_err()
        {
            status = TurnStatus::Interrupted;
            notice +=
                ". The turn's end could not be recorded, so it may go on when Neo starts again";
        }
        // Readers must not wait for ever.
        for data in [
            EventData::Assistant(notice.clone()),
            EventData::TaskDone {
                status,
                steered: None,
            },
        ] {
            self.log
                .hub
                .passing(&self.cid, self.unstored(u64::MAX, &data));
        }
        self.said.lock().push((notice, true));
        status
    }

    async fn store(&self, events: Vec<NewEvent>) -> Result<(), Failure> {
        let log = self.log.clone();
        let cid = self.cid.clone();
        let publish =
            move |stored: &Vec<Event>| stored.iter().for_each(|event| log.hub.stored(&cid, event));
        let stored = self
            .log
            .store
            .append(
                self.cid.as_str(),
                self.turn,
                events,
                self.pending.clone(),
                publish,
            )
            .await;
        let stored =
            stored.map_err(|error| self.lost.lock().get_or_insert(error.into()).clone())?;
        self.seq.fetch_max(
            stored.last().map_or(0, |event| event.seq),
            Ordering::Relaxed,
        );
        Ok(())
    }

    fn unstored(&self, seq: u64, data: &EventData) -> Event {
        let (topic, data) = data.to_wire(None);
        Event {
            topic,
            data,
            seq,
            turn: self.turn,
        }
    }

    /// Each stored event stands for one that is made again.
    fn take_stored_before(&self, event: &NewEvent) -> bool {
        let mut stored = self.stored_before.lock();
        if stored.is_empty() {
            return false;
        }
        let count = identity(&event.data, &event.lane).and_then(|key| stored.get_mut(&key));
        count
            .filter(|count| **count > 0)
            .map(|count| *count -= 1)
            .is_some()
    }
}

/// What two runs of a turn have in common in an event, which its times are not. `None` if it is never made again.
fn identity(data: &EventData, lane: &Option<String>) -> Option<String> {
    let parts = match data {
        EventData::Usage(_) | EventData::Steer(_) | EventData::Resumed {} => return None,
        EventData::ApprovalRequest(_) | EventData::ApprovalDone { .. } => return None,
        EventData::NodeStart { id, neuro, .. } => json!(["start", id, neuro]),
        EventData::NodeLog { id, neuro, .. } => json!(["log", id, neuro]),
        EventData::NodeDone(done) => json!(["done", done.id, done.neuro]),
        EventData::Hook {
            hook, id, neuro, ..
        } => json!(["hook", id, neuro, hook]),
        other => json!(other),
    };
    Some(format!("{lane:?} {parts}"))
}
