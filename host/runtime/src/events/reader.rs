//! Reads a conversation's events in order and without gaps.
//!
//! The database is the record, and the channel only a shortcut. A reader that falls behind delays
//! nobody: it drops out of the channel and catches up from the database. If it has missed pieces of a
//! reply, they come once it has caught up, so what it has is always the reply's start.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{Stream, stream};
use neo_events::EventData;
use neo_protocol::{ConversationId, Event, Failure, TurnId, topic};
use tokio::sync::broadcast;

use super::hub::{Delta, HubMessage};
use super::log::EventLog;

/// How often an idle reader looks for events that another process stored.
const POLL: Duration = Duration::from_secs(1);

type OnSilence = Box<dyn Fn() -> BoxFuture<'static, Result<(), Failure>> + Send + Sync>;

struct Reader {
    log: Arc<EventLog>,
    on_silence: OnSilence,
    cid: ConversationId,
    live: broadcast::Receiver<HubMessage>,
    /// The last stored event that it has taken.
    seq: u64,
    /// The last one that it took from the database. Deltas from before that are stale.
    caught_up_to: u64,
    behind: bool,
    page: VecDeque<Event>,
    /// How many bytes it has had of each reply in an open turn.
    pieces: HashMap<(TurnId, u64), usize>,
}

/// The events after the given seq, or else from the start of the latest turn, and then each new one.
/// Silence may be a process that died in the middle of a turn, so `on_silence` is called now and then.
pub(crate) fn follow(
    log: Arc<EventLog>,
    cid: ConversationId,
    after: Option<u64>,
    on_silence: OnSilence,
) -> Result<impl Stream<Item = Result<Arc<Event>, Failure>>, Failure> {
    let seq = match after {
        Some(after) => after.min(log.store.last_seq(&cid)?),
        None => log.store.seq_before_latest_turn(&cid)?,
    };
    let reader = Reader {
        // Joins the channel before the first page is read, so that nothing falls between them.
        live: log.hub.join(&cid),
        log,
        on_silence,
        cid,
        seq,
        caught_up_to: 0,
        behind: true,
        page: VecDeque::new(),
        pieces: HashMap::new(),
    };
    Ok(stream::try_unfold(reader, |mut reader| async {
        let event = reader.next().await?;
        if event.topic == topic::TASK_DONE {
            reader.pieces.retain(|(turn, _), _| *turn != event.turn);
        }
        Ok(Some((event, reader)))
    }))
}

impl Reader {
    async fn next(&mut self) -> Result<Arc<Event>, Failure> {
        loop {
            let store = &self.log.store;
            if let Some(event) = self.page.pop_front() {
                (self.seq, self.caught_up_to) = (event.seq, event.seq);
                return Ok(Arc::new(event));
            }
            if self.behind && store.last_seq(&self.cid)? > self.seq {
                self.page = store.events_after(&self.cid, self.seq).await?.into();
                continue;
            }
            if self.behind {
                // A model may pause for long, so the reader must not have to wait for the next piece.
                for delta in self.log.hub.open_replies(&self.cid) {
                    if delta.seq <= self.seq
                        && let Some(event) = self.unseen_part(delta)
                    {
                        return Ok(event);
                    }
                }
            }
            self.behind = false;
            match tokio::time::timeout(POLL, self.live.recv()).await {
                Ok(Ok(HubMessage::Stored(event))) if event.seq == self.seq + 1 => {
                    self.seq = event.seq;
                    return Ok(event);
                }
                Ok(Ok(HubMessage::Stored(event))) => self.behind = event.seq > self.seq,
                Ok(Ok(HubMessage::Passing(event))) if event.seq >= self.caught_up_to => {
                    return Ok(Arc::new(Event {
                        seq: self.seq,
                        ..Arc::unwrap_or_clone(event)
                    }));
                }
                Ok(Ok(HubMessage::Delta(delta))) if delta.seq >= self.caught_up_to => {
                    if let Some(event) = self.unseen_part(delta) {
                        return Ok(event);
                    }
                }
                Ok(Ok(HubMessage::Passing(_) | HubMessage::Delta(..))) => {}
                Ok(Ok(HubMessage::StoredButLarge) | Err(_)) => self.behind = true,
                Err(_) => {
                    (self.on_silence)().await?;
                    self.behind = true;
                }
            }
        }
    }

    /// A delta with all of its reply that this reader lacks, up to the end of that piece.
    fn unseen_part(
        &mut self,
        Delta {
            place, node, turn, ..
        }: Delta,
    ) -> Option<Arc<Event>> {
        let had = self.pieces.entry((turn, place.reply)).or_default();
        let text = place.text.lock();
        let lacking = text.get(*had..place.end).filter(|part| !part.is_empty())?;
        *had = place.end;
        let delta = EventData::AssistantDelta {
            id: node,
            text: lacking.into(),
        };
        let (topic, data) = delta.to_wire(None);
        Some(Arc::new(Event {
            topic,
            data,
            seq: self.seq,
            turn,
        }))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.log.hub.leave(&self.cid, &mut self.live);
    }
}
