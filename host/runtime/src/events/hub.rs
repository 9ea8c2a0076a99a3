//! Hands each new event to the readers of its conversation in this process.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use neo_protocol::{ConversationId, Event, TurnId, json, limits};
use parking_lot::Mutex;
use tokio::sync::broadcast;

/// Events that a reader may trail by before it loses deltas.
const BACKLOG: usize = 512;

/// A larger event stays out of the channel, where a reader that stalls would keep it in memory.
const HELD_BYTES: usize = 32 * limits::KIB;

#[derive(Clone)]
pub(super) enum HubMessage {
    Stored(Arc<Event>),
    /// Readers are to fetch it.
    StoredButLarge,
    /// Its seq is that of its turn's last stored event.
    Passing(Arc<Event>),
    Delta(Delta),
}

/// A piece of a reply, without its text, since each reader may lack a different part.
#[derive(Clone)]
pub(super) struct Delta {
    pub place: DeltaPlace,
    pub node: String,
    pub turn: TurnId,
    /// That of its turn's last stored event.
    pub seq: u64,
}

/// Which reply a piece belongs to, and where in it the piece ends.
#[derive(Clone)]
pub(crate) struct DeltaPlace {
    pub(super) reply: u64,
    /// All of it so far, for a reader that has missed a piece.
    pub(super) text: Arc<Mutex<String>>,
    pub(super) end: usize,
}

impl DeltaPlace {
    pub fn start() -> Self {
        static REPLIES: AtomicU64 = AtomicU64::new(0);
        Self {
            reply: REPLIES.fetch_add(1, Ordering::Relaxed),
            text: Arc::default(),
            end: 0,
        }
    }

    /// Returns false, and adds nothing, once the reply is longer than any output can be.
    pub fn add(&mut self, piece: &str) -> bool {
        self.end = self.end.saturating_add(piece.len());
        let fits = self.end <= limits::OUTPUT_BYTES;
        if fits {
            self.text.lock().push_str(piece);
        }
        fits
    }
}

#[derive(Default)]
pub(crate) struct Hub {
    /// Only a conversation that is being read has one.
    channels: Mutex<HashMap<ConversationId, broadcast::Sender<HubMessage>>>,
    /// The latest piece of each reply that is still being streamed.
    open_replies: Mutex<HashMap<ConversationId, BTreeMap<u64, Delta>>>,
}

impl Hub {
    pub(super) fn join(&self, cid: &ConversationId) -> broadcast::Receiver<HubMessage> {
        self.channels
            .lock()
            .entry(cid.clone())
            .or_insert_with(|| broadcast::channel(BACKLOG).0)
            .subscribe()
    }

    pub(super) fn leave(
        &self,
        cid: &ConversationId,
        receiver: &mut broadcast::Receiver<HubMessage>,
    ) {
        let mut channels = self.channels.lock();
        // It leaves the channel under the lock, so that of two last readers one sees it empty.
        *receiver = broadcast::channel(1).1;
        if channels
            .get(cid)
            .is_some_and(|channel| channel.receiver_count() == 0)
        {
            channels.remove(cid);
        }
    }

    pub fn stored(&self, cid: &ConversationId, event: &Event) {
        self.send(cid, || {
            Some(if is_large(event) {
                HubMessage::StoredButLarge
            } else {
                HubMessage::Stored(Arc::new(event.clone()))
            })
        });
    }

    pub fn passing(&self, cid: &ConversationId, event: Event) {
        self.send(cid, || {
            (!is_large(&event)).then(|| HubMessage::Passing(Arc::new(event)))
        });
    }

    pub(super) fn delta(&self, cid: &ConversationId, delta: Delta) {
        let mut open = self.open_replies.lock();
        open.entry(cid.clone())
            .or_default()
            .insert(delta.place.reply, delta.clone());
        drop(open);
        self.send(cid, || Some(HubMessage::Delta(delta)));
    }

    /// Call it before the whole reply is stored, so that no reader gets a piece after that.
    pub fn end_reply(&self, cid: &ConversationId, place: &DeltaPlace) {
        let mut open = self.open_replies.lock();
        if let Some(replies) = open.get_mut(cid) {
            replies.remove(&place.reply);
            if replies.is_empty() {
                open.remove(cid);
            }
        }
    }

    pub(super) fn open_replies(&self, cid: &ConversationId) -> Vec<Delta> {
        let open = self.open_replies.lock();
        open.get(cid)
            .into_iter()
            .flat_map(BTreeMap::values)
            .cloned()
            .collect()
    }

    fn send(&self, cid: &ConversationId, live: impl FnOnce() -> Option<HubMessage>) {
        let channel = self.channels.lock().get(cid).cloned();
        let _ = channel.and_then(|channel| channel.send(live()?).ok());
    }
}

fn is_large(event: &Event) -> bool {
    json::weight(&event.data) > HELD_BYTES
}
