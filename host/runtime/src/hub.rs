//! Hands a conversation's events to any number of readers, in order and without gaps.
//!
//! The database is the record, and the channel only a shortcut. A reader that falls behind delays
//! nobody: it drops out of the channel and catches up from the database. Once it has missed a piece of a
//! reply it gets no more of them, so what it has is always the reply's start.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::{Stream, stream};
use neo_protocol::{ConversationId, Event, Failure, TurnId, json, limits, topic};
use parking_lot::Mutex;
use tokio::sync::broadcast;

use crate::Runtime;

/// Events that a reader may trail by before it loses deltas.
const BACKLOG: usize = 512;
/// A larger event stays out of the channel, where a reader that stalls would keep it in memory.
const HELD_BYTES: usize = 32 * limits::KIB;
/// How often an idle reader looks for events that another process stored.
const POLL: Duration = Duration::from_secs(1);

#[derive(Clone)]
enum Live {
    Stored(Arc<Event>),
    /// Readers are to fetch it.
    StoredButLarge,
    /// Its seq is that of its turn's last stored event.
    Passing(Arc<Event>),
    /// Likewise, for a piece of a reply.
    Delta(DeltaPlace, Arc<Event>),
}

/// Which reply a piece belongs to, and how many came before it.
#[derive(Clone, Copy)]
pub(crate) struct DeltaPlace {
    reply: u64,
    index: u64,
}

impl DeltaPlace {
    pub fn first() -> Self {
        static REPLIES: AtomicU64 = AtomicU64::new(0);
        Self { reply: REPLIES.fetch_add(1, Ordering::Relaxed), index: 0 }
    }

    pub fn next(self) -> Self {
        Self { index: self.index + 1, ..self }
    }
}

/// Has a channel only for a conversation that is being read.
#[derive(Default)]
pub(crate) struct Hub(Mutex<HashMap<ConversationId, broadcast::Sender<Live>>>);

impl Hub {
    pub fn stored(&self, cid: &ConversationId, event: &Event) {
        self.send(cid, || {
            Some(if is_large(event) { Live::StoredButLarge } else { Live::Stored(Arc::new(event.clone())) })
        });
    }

    pub fn passing(&self, cid: &ConversationId, event: Event) {
        self.send(cid, || (!is_large(&event)).then(|| Live::Passing(Arc::new(event))));
    }

    pub fn delta(&self, cid: &ConversationId, place: DeltaPlace, event: Event) {
        self.send(cid, || (!is_large(&event)).then(|| Live::Delta(place, Arc::new(event))));
    }

    fn send(&self, cid: &ConversationId, live: impl FnOnce() -> Option<Live>) {
        let channel = self.0.lock().get(cid).cloned();
        let _ = channel.and_then(|channel| channel.send(live()?).ok());
    }
}

fn is_large(event: &Event) -> bool {
    json::weight(&event.data) > HELD_BYTES
}

struct Reader {
    runtime: Runtime,
    cid: ConversationId,
    live: broadcast::Receiver<Live>,
    /// The last stored event that it has taken.
    seq: u64,
    /// The last one that it took from the database. Deltas from before that are stale.
    caught_up_to: u64,
    behind: bool,
    page: VecDeque<Event>,
    /// How many pieces it has had of each reply in an open turn.
    pieces: HashMap<(TurnId, u64), u64>,
}

pub(crate) fn follow(
    runtime: Runtime,
    cid: ConversationId,
    after: u64,
) -> impl Stream<Item = Result<Arc<Event>, Failure>> {
    // Joins the channel before the first read of the database, so that nothing falls between them.
    let live = runtime
        .0
        .hub
        .0
        .lock()
        .entry(cid.clone())
        .or_insert_with(|| broadcast::channel(BACKLOG).0)
        .subscribe();
    let (page, pieces) = Default::default();
    let reader = Reader { runtime, cid, live, seq: after, caught_up_to: 0, behind: true, page, pieces };
    stream::try_unfold(reader, |mut reader| async {
        let event = reader.next().await?;
        if event.topic == topic::TASK_DONE {
            reader.pieces.retain(|(turn, _), _| *turn != event.turn);
        }
        Ok(Some((event, reader)))
    })
}

impl Reader {
    async fn next(&mut self) -> Result<Arc<Event>, Failure> {
        let store = &self.runtime.0.store;
        loop {
            if let Some(event) = self.page.pop_front() {
                (self.seq, self.caught_up_to) = (event.seq, event.seq);
                return Ok(Arc::new(event));
            }
            if self.behind && store.last_seq(&self.cid)? > self.seq {
                self.page = store.events_after(&self.cid, self.seq).await?.into();
                continue;
            }
            self.behind = false;
            match tokio::time::timeout(POLL, self.live.recv()).await {
                Ok(Ok(Live::Stored(event))) if event.seq == self.seq + 1 => {
                    self.seq = event.seq;
                    return Ok(event);
                }
                Ok(Ok(Live::Stored(event))) => self.behind = event.seq > self.seq,
                Ok(Ok(Live::Passing(event))) if event.seq >= self.caught_up_to => {
                    return Ok(Arc::new(Event { seq: self.seq, ..Arc::unwrap_or_clone(event) }));
                }
                Ok(Ok(Live::Delta(place, event))) if event.seq >= self.caught_up_to => {
                    let pieces = self.pieces.entry((event.turn, place.reply)).or_default();
                    if *pieces == place.index {
                        *pieces += 1;
                        return Ok(Arc::new(Event { seq: self.seq, ..Arc::unwrap_or_clone(event) }));
                    }
                }
                Ok(Ok(Live::Passing(_) | Live::Delta(..))) => {}
                Ok(Ok(Live::StoredButLarge) | Err(_)) => self.behind = true,
                Err(_) => {
                    // The silence may be a process that died in the middle of a turn.
                    self.runtime.take_up(Some(&self.cid)).await?;
                    self.behind = true;
                }
            }
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let mut channels = self.runtime.0.hub.0.lock();
        // Leaves the channel under the lock, so that of two last readers one sees it empty.
        self.live = broadcast::channel(1).1;
        if channels.get(&self.cid).is_some_and(|channel| channel.receiver_count() == 0) {
            channels.remove(&self.cid);
        }
    }
}
