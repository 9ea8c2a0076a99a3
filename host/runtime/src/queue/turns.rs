//! Each conversation's turns, which run one after another.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use neo_protocol::{ConversationId, Failure, FailureKind, TurnId, limits};
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, oneshot};
use tokio_util::sync::CancellationToken;

use super::admission::AdmissionLimiter;
use crate::events::TurnEnd;

#[derive(Default)]
pub(crate) struct TurnQueue {
    /// Only conversations with a turn that is running or waiting.
    conversations: Mutex<HashMap<ConversationId, ConversationQueue>>,
    emptied: Notify,
    limiter: AdmissionLimiter,
    /// Every turn is cancelled.
    is_stopping: AtomicBool,
    /// No turn starts any more.
    is_draining: AtomicBool,
}

#[derive(Default)]
struct ConversationQueue {
    turns: BTreeMap<TurnId, QueuedTurn>,
    /// Tells how its last turn has ended.
    tail: Option<oneshot::Receiver<TurnEnd>>,
}

struct QueuedTurn {
    cancel: CancellationToken,
    /// It changes a setting, such as the mode. To stop the work before it must not take that back.
    is_a_setting: bool,
    /// Its message, if the turn before it may take that in.
    steers: Option<String>,
    /// That has happened, so it does not run by itself.
    is_absorbed: bool,
}

/// One turn's place in the queue.
pub(crate) struct QueuePlace {
    pub cancel: CancellationToken,
    queue: Arc<TurnQueue>,
    cid: ConversationId,
    turn: TurnId,
    previous: Option<oneshot::Receiver<TurnEnd>>,
    next: oneshot::Sender<TurnEnd>,
}

impl TurnQueue {
    /// Room for one more turn, until the result is dropped.
    pub fn admit(&self, cid: &ConversationId) -> Result<OwnedSemaphorePermit, Failure> {
        if self
            .conversations
            .lock()
            .get(cid)
            .is_some_and(|own| own.turns.len() >= limits::QUEUED_TURNS)
        {
            let most = limits::QUEUED_TURNS;
            return Err(Failure::quota(format!(
                "{most} turns are waiting in this conversation; let some finish"
            )));
        }
        if self.is_draining() {
            let message = "Neo is stopping, so the message was not stored; send it again later";
            return Err(Failure::new(FailureKind::Interrupted, message));
        }
        self.limiter.admit("turns")
    }

    pub fn join(
        self: &Arc<Self>,
        cid: &ConversationId,
        turn: TurnId,
        steers: Option<String>,
    ) -> QueuePlace {
        let cancel = CancellationToken::new();
        let (next, tail) = oneshot::channel();
        let mut conversations = self.conversations.lock();
        let own = conversations.entry(cid.clone()).or_default();
        own.turns.insert(
            turn,
            QueuedTurn {
                cancel: cancel.clone(),
                is_a_setting: false,
                steers,
                is_absorbed: false,
            },
        );
        if self.is_stopping() {
            cancel.cancel();
        }
        QueuePlace {
            cancel,
            queue: self.clone(),
            cid: cid.clone(),
            turn,
            previous: own.tail.replace(tail),
            next,
        }
    }

    /// Cancels a conversation's running turn and those that wait, but for its settings. Returns how many there were.
    pub fn cancel(&self, cid: &ConversationId) -> usize {
        let conversations = self.conversations.lock();
        let turns = conversations
            .get(cid)
            .into_iter()
            .flat_map(|own| own.turns.values());
        turns
            .filter(|queued| !queued.is_absorbed && (!queued.is_a_setting || self.is_stopping()))
            .map(|queued| queued.cancel.cancel())
            .count()
    }

    /// Cancels every turn, those that join later too, and waits until none is left.
    pub async fn stop(&self) {
        self.is_stopping.store(true, Ordering::SeqCst);
        for cid in self.busy_conversations() {
            self.cancel(&cid);
        }
        self.until(|| self.conversations.lock().is_empty()).await;
    }

    pub fn start_draining(&self) {
        self.is_draining.store(true, Ordering::SeqCst);
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::SeqCst)
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::SeqCst)
    }

    pub fn busy_conversations(&self) -> Vec<ConversationId> {
        self.conversations.lock().keys().cloned().collect()
    }

    pub async fn until_idle(&self, cid: &ConversationId) {
        self.until(|| !self.conversations.lock().contains_key(cid))
            .await;
    }

    /// The condition is looked at again each time that a conversation falls idle.
    pub async fn until(&self, condition: impl Fn() -> bool) {
        loop {
            let emptied = self.emptied.notified();
            if condition() {
                return;
            }
            emptied.await;
        }
    }

    pub fn has_a_turn_after(&self, cid: &ConversationId, turn: TurnId) -> bool {
        let conversations = self.conversations.lock();
        conversations
            .get(cid)
            .and_then(|own| own.turns.last_key_value())
            .is_some_and(|(last, _)| *last > turn)
    }

    /// The message that is next after a running turn, if it is meant to steer.
    pub fn next_to_steer(&self, cid: &ConversationId, running: TurnId) -> Option<(TurnId, String)> {
        let conversations = self.conversations.lock();
        let mut behind = conversations.get(cid)?.turns.range(running..).skip(1);
        let (turn, queued) = behind.find(|(_, queued)| !queued.is_absorbed)?;
        Some((
            *turn,
            queued
                .steers
                .clone()
                .filter(|_| !queued.cancel.is_cancelled())?,
        ))
    }

    pub fn mark_absorbed(&self, cid: &ConversationId, turn: TurnId) {
        if let Some(queued) = self
            .conversations
            .lock()
            .get_mut(cid)
            .and_then(|own| own.turns.get_mut(&turn))
        {
            queued.is_absorbed = true;
        }
    }
}

impl QueuePlace {
    pub fn mark_as_a_setting(&self) {
        let mut conversations = self.queue.conversations.lock();
        let own = conversations.get_mut(&self.cid);
        if let Some(queued) = own.and_then(|own| own.turns.get_mut(&self.turn)) {
            queued.is_a_setting = true;
        }
    }

    /// Waits for the turn before it. If that took its message in, this gives the end that they share.
    pub async fn wait(&mut self) -> Option<TurnEnd> {
        let end = self.previous.take()?.await.ok()?;
        self.queue
            .conversations
            .lock()
            .get(&self.cid)?
            .turns
            .get(&self.turn)?
            .is_absorbed
            .then_some(end)
    }

    /// Lets the next turn start.
    pub fn leave(self, end: TurnEnd) {
        let mut conversations = self.queue.conversations.lock();
        if let Some(own) = conversations.get_mut(&self.cid) {
            own.turns.remove(&self.turn);
            if own.turns.is_empty() {
                conversations.remove(&self.cid);
                self.queue.emptied.notify_waiters();
            }
        }
        let _ = self.next.send(end);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use neo_protocol::TurnStatus;

    use super::*;

    fn cid(name: &str) -> ConversationId {
        name.parse().unwrap()
    }

    fn end(reply: &str) -> TurnEnd {
        TurnEnd {
            status: TurnStatus::Completed,
            reply: reply.into(),
        }
    }

    #[tokio::test]
    async fn a_turn_waits_only_for_its_own_conversation() {
        let queue = Arc::new(TurnQueue::default());
        let first = queue.join(&cid("a"), TurnId(1), None);
        let mut second = queue.join(&cid("a"), TurnId(2), None);
        assert!(
            queue
                .join(&cid("b"), TurnId(3), None)
                .wait()
                .now_or_never()
                .is_some()
        );
        let mut waiting = std::pin::pin!(second.wait());
        assert!(futures::poll!(&mut waiting).is_pending());
        first.leave(end("one"));
        assert!(waiting.await.is_none());
    }

    #[tokio::test]
    async fn a_steering_message_that_was_taken_in_shares_the_end_of_that_turn() {
        let queue = Arc::new(TurnQueue::default());
        let running = queue.join(&cid("a"), TurnId(1), None);
        let mut steering = queue.join(&cid("a"), TurnId(2), Some("and this".into()));
        assert_eq!(
            queue.next_to_steer(&cid("a"), TurnId(1)),
            Some((TurnId(2), "and this".into()))
        );
        queue.mark_absorbed(&cid("a"), TurnId(2));
        assert_eq!(queue.next_to_steer(&cid("a"), TurnId(1)), None);
        assert_eq!(queue.cancel(&cid("a")), 1);
        running.leave(end("both"));
        assert_eq!(steering.wait().await.unwrap().reply, "both");
    }

    #[tokio::test]
    async fn stopping_cancels_later_turns_too_and_waits_for_all() {
        let queue = Arc::new(TurnQueue::default());
        let first = queue.join(&cid("a"), TurnId(1), None);
        let mut stopping = std::pin::pin!(queue.stop());
        assert!(futures::poll!(&mut stopping).is_pending());
        let late = queue.join(&cid("b"), TurnId(2), None);
        assert!(first.cancel.is_cancelled() && late.cancel.is_cancelled());
        first.leave(end(""));
        assert!(futures::poll!(&mut stopping).is_pending());
        late.leave(end(""));
        stopping.await;
    }

    #[test]
    fn a_full_or_draining_queue_refuses_at_once() {
        let queue = Arc::new(TurnQueue::default());
        let _places: Vec<_> = (0..limits::QUEUED_TURNS)
            .map(|turn| queue.join(&cid("a"), TurnId(turn as i64), None))
            .collect();
        assert_eq!(queue.admit(&cid("a")).unwrap_err().kind, FailureKind::Quota);
        assert!(queue.admit(&cid("b")).is_ok());
        queue.start_draining();
        assert_eq!(
            queue.admit(&cid("b")).unwrap_err().kind,
            FailureKind::Interrupted
        );
    }
}
