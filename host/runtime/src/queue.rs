//! Takes messages in, runs each conversation's turns in order, and sees that each one ends.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use neo_protocol::{ConversationId, Event, Failure, FailureKind, TurnId, TurnStatus, limits};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use crate::journal::Journal;
use crate::scope::Scope;
use crate::state::Opening;
use crate::turn::{self, Stop};
use crate::{AdmissionLimiter, Authority, ProcessLock, Runtime};

/// How often to look for what gives no signal, such as the end of another process's turn.
const POLL: Duration = Duration::from_millis(100);
const INTERRUPTED: &str = "⚠️ Neo stopped before this turn was finished.";

#[derive(Default)]
pub(crate) struct Queue {
    /// Only conversations with a turn that is running or waiting.
    lanes: Mutex<HashMap<ConversationId, Lane>>,
    emptied: Notify,
    admitted: AdmissionLimiter,
    stopping: AtomicBool,
    /// No turn starts any more.
    draining: AtomicBool,
    /// No turn stores anything any more.
    suspended: AtomicBool,
    pub taking_up: tokio::sync::Mutex<()>,
    /// Claimed with the first turn.
    presence: Mutex<Option<ProcessLock>>,
}

#[derive(Default)]
struct Lane {
    turns: BTreeMap<TurnId, Waiting>,
    /// Tells how the lane's last turn has ended.
    tail: Option<oneshot::Receiver<TurnEnd>>,
}

struct Waiting {
    cancel: CancellationToken,
    /// Its message, if the turn before it may take that in.
    steers: Option<String>,
    /// That has happened, so it has no turn of its own.
    is_absorbed: bool,
}

impl Queue {
    pub fn busy_conversations(&self) -> usize {
        self.lanes.lock().len()
    }

    pub async fn until_idle(&self, cid: &ConversationId) {
        loop {
            let emptied = self.emptied.notified();
            if !self.lanes.lock().contains_key(cid) {
                return;
            }
            emptied.await;
        }
    }

    pub fn is_closing(&self) -> bool {
        self.draining.load(Ordering::SeqCst) || self.stopping.load(Ordering::SeqCst)
    }

    pub fn is_suspended(&self) -> bool {
        self.suspended.load(Ordering::SeqCst)
    }

    /// Whether this process owns turns under that name.
    pub fn is_named(&self, owner: &str) -> bool {
        self.presence.lock().as_ref().is_some_and(|presence| presence.name() == owner)
    }

    pub fn has_a_turn_after(&self, cid: &ConversationId, turn: TurnId) -> bool {
        self.lanes
            .lock()
            .get(cid)
            .and_then(|lane| lane.turns.last_key_value())
            .is_some_and(|(last, _)| *last > turn)
    }

    /// The message that is next after a running turn, if it is meant to steer.
    pub fn next_to_steer(&self, journal: &Journal) -> Option<(TurnId, String)> {
        let lanes = self.lanes.lock();
        let mut behind = lanes.get(&journal.cid)?.turns.range(journal.turn..).skip(1);
        let (turn, waiting) = behind.find(|(_, waiting)| !waiting.is_absorbed)?;
        Some((*turn, waiting.steers.clone().filter(|_| !waiting.cancel.is_cancelled())?))
    }

    pub fn mark_absorbed(&self, cid: &ConversationId, turn: TurnId) {
        if let Some(waiting) = self.lanes.lock().get_mut(cid).and_then(|lane| lane.turns.get_mut(&turn)) {
            waiting.is_absorbed = true;
        }
    }

    fn is_absorbed(&self, journal: &Journal) -> bool {
        let lanes = self.lanes.lock();
        lanes
            .get(&journal.cid)
            .and_then(|lane| lane.turns.get(&journal.turn))
            .is_some_and(|waiting| waiting.is_absorbed)
    }
}

/// A message that is stored. Its turn runs whether or not anyone waits for it.
pub struct Submitted {
    pub turn: TurnId,
    ended: oneshot::Receiver<TurnEnd>,
}

#[derive(Debug, Clone)]
pub struct TurnEnd {
    pub status: TurnStatus,
    /// What was said to the person. After a failure, it says why.
    pub reply: String,
}

impl Submitted {
    pub async fn wait(self) -> TurnEnd {
        self.ended
            .await
            .unwrap_or_else(|_| TurnEnd { status: TurnStatus::Interrupted, reply: INTERRUPTED.into() })
    }
}

impl Runtime {
    /// Stores a message and queues its turn. A `quota` failure means that the queue is full.
    pub async fn submit(
        &self,
        cid: &ConversationId,
        text: &str,
        from: Authority,
    ) -> Result<Submitted, Failure> {
        self.queue_up(cid, text, from, false, Opening::default()).await
    }

    pub(crate) async fn queue_up(
        &self,
        cid: &ConversationId,
        text: &str,
        from: Authority,
        steers: bool,
        opening: Opening,
    ) -> Result<Submitted, Failure> {
        if text.trim().is_empty() {
            return Err(Failure::invalid_input("the message is empty; write something in it"));
        }
        if text.len() > limits::MESSAGE_BYTES {
            let limit = limits::size(limits::MESSAGE_BYTES);
            return Err(Failure::invalid_input(format!(
                "the message is over {limit}; put long text in a file"
            )));
        }
        if self.0.queue.lanes.lock().get(cid).is_some_and(|lane| lane.turns.len() >= limits::QUEUED_TURNS) {
            return Err(Failure::quota(format!(
                "{} turns are waiting in this conversation; let some finish",
                limits::QUEUED_TURNS
            )));
        }
        if self.0.queue.draining.load(Ordering::SeqCst) {
            return Err(Failure::new(
                FailureKind::Interrupted,
                "Neo is stopping, so the message was not stored; send it again later",
            ));
        }
        let admitted = self.0.queue.admitted.admit("turns")?;
        if crate::slash::is_a_rewind(text) {
            self.give_up_all(cid, "it is being rewound").await?;
        }
        self.take_up(Some(cid)).await?;
        let (owner, begun) = (self.owner()?, self.begun(from, opening.clone()));
        let (end, ended) = oneshot::channel();
        let (runtime, tasks, lane) = (self.clone(), tokio::runtime::Handle::current(), cid.clone());
        // Queued by the writer as it commits, so turns run in the order of their numbers, and a
        // caller that hangs up cannot leave a stored message without its turn.
        let enqueue = move |event: &Event| {
            runtime.0.hub.stored(&lane, event);
            let mut journal = Journal::new(runtime.clone(), lane, event.turn, event.seq, from);
            journal.opening = opening;
            let turn = runtime.enqueue(journal, event.data.as_str().unwrap_or_default().into(), steers, end);
            tasks.spawn(async move { (turn.await, drop(admitted)) });
        };
        Ok(Submitted { turn: self.0.store.open_turn(cid, &owner, text, begun, enqueue).await?.turn, ended })
    }

    /// Cancels a conversation's running turn and those that wait. Returns how many there were.
    pub fn cancel(&self, cid: &ConversationId) -> usize {
        let lanes = self.0.queue.lanes.lock();
        let turns = lanes.get(cid).map(|lane| &lane.turns);
        let open = turns.into_iter().flat_map(BTreeMap::values).filter(|waiting| !waiting.is_absorbed);
        open.map(|waiting| waiting.cancel.cancel()).count()
    }

    /// Ends every turn as `interrupted`, and waits until all is stored. Call it before the program exits.
    pub async fn stop(&self) {
        let queue = &self.0.queue;
        queue.stopping.store(true, Ordering::SeqCst);
        loop {
            let emptied = queue.emptied.notified();
            let busy: Vec<ConversationId> = queue.lanes.lock().keys().cloned().collect();
            if busy.is_empty() {
                break;
            }
            busy.iter().for_each(|cid| _ = self.cancel(cid));
            emptied.await;
        }
        // Only calls that touched nothing can be waiting, and there is nobody left to tell.
        let _ = self.flush_audit().await;
        futures::future::join_all(self.0.mcp.iter().map(|own| own.server.close()).collect::<Vec<_>>()).await;
    }

    /// Takes no more messages, and lets the running turns go on for a while. Any that are left then stay
    /// open for the next process, as do those that wait for an answer or have not begun.
    pub async fn drain(&self, patience: Duration) {
        let queue = &self.0.queue;
        queue.draining.store(true, Ordering::SeqCst);
        let is_busy = || {
            let asking: Vec<_> =
                self.open_questions().iter().filter_map(|question| question.cid.clone()).collect();
            queue.lanes.lock().keys().any(|cid| !asking.contains(cid))
        };
        let waiting = async {
            while is_busy() {
                let _ = tokio::time::timeout(POLL, queue.emptied.notified()).await;
            }
        };
        let _ = tokio::time::timeout(patience, waiting).await;
        queue.suspended.store(true, Ordering::SeqCst);
    }

    pub(crate) fn enqueue_resumed(&self, journal: Journal, goal: String) {
        tokio::spawn(self.clone().enqueue(journal, goal, false, oneshot::channel().0));
    }

    pub(crate) fn owner(&self) -> Result<String, Failure> {
        let mut presence = self.0.queue.presence.lock();
        let claimed = presence.take().map_or_else(|| ProcessLock::of_process(&self.0.home), Ok)?;
        Ok(presence.insert(claimed).name().to_owned())
    }

    fn enqueue(
        self,
        journal: Journal,
        goal: String,
        steers: bool,
        end: oneshot::Sender<TurnEnd>,
    ) -> impl Future<Output = ()> + use<> {
        let (cancel, (release, tail)) = (CancellationToken::new(), oneshot::channel());
        let previous = {
            let mut lanes = self.0.queue.lanes.lock();
            let lane = lanes.entry(journal.cid.clone()).or_default();
            lane.turns.insert(
                journal.turn,
                Waiting { cancel: cancel.clone(), steers: steers.then(|| goal.clone()), is_absorbed: false },
            );
            lane.tail.replace(tail)
        };
        if self.0.queue.stopping.load(Ordering::SeqCst) {
            cancel.cancel();
        }
        let journal = Arc::new(journal);
        async move {
            let before = match previous {
                Some(previous) => previous.await.ok(),
                None => None,
            };
            let ended = match before.filter(|_| self.0.queue.is_absorbed(&journal)) {
                Some(shared) => shared,
                None if self.0.queue.draining.load(Ordering::SeqCst) => journal.suspend().await,
                None => self.run_turn(&journal, goal, cancel).await,
            };
            // If this fails, the next turn tries again.
            let _ = self.trim_recordings().await;
            self.leave_lane(&journal);
            let _ = release.send(ended.clone());
            let _ = end.send(ended);
        }
    }

    async fn run_turn(&self, journal: &Arc<Journal>, goal: String, cancel: CancellationToken) -> TurnEnd {
        let (runtime, own_journal) = (self.clone(), journal.clone());
        // A task of its own, so that even a panic is followed by task.done.
        let conducting = tokio::spawn(async move {
            cancel
                .run_until_cancelled(runtime.wait_for_other_processes(&own_journal))
                .await
                .ok_or(Stop::Cancelled)??;
            own_journal.announce().await?;
            let state = runtime.state_at_the_start(&own_journal).await?;
            if let Some(events) = runtime.command(&state, &goal, &own_journal, &cancel).await {
                return Ok(own_journal.record(events?).await?);
            }
            own_journal.alongside.lock().goal = state.goal.as_ref().map(|goal| goal.turn);
            let goal = runtime.workflow_call(&goal).await?.unwrap_or(goal);
            let scope = Scope::new(runtime, Some(own_journal), state, goal, cancel);
            turn::conduct(
                &scope.map_err(|failure| failure.remedy("or choose another profile with /profile"))?,
            )
            .await
        });
        let (status, notice) = match conducting.await {
            Ok(Ok(())) => (TurnStatus::Completed, None),
            Ok(Err(Stop::Cancelled)) if self.0.queue.stopping.load(Ordering::SeqCst) => {
                (TurnStatus::Interrupted, Some(INTERRUPTED.into()))
            }
            Ok(Err(Stop::Cancelled)) => (TurnStatus::Cancelled, None),
            Ok(Err(Stop::Failed(notice))) => (TurnStatus::Failed, notice),
            Err(panic) => (TurnStatus::Failed, Some(format!("⚠️ {}", Failure::bug(panic)))),
        };
        journal.close(status, notice).await
    }

    async fn wait_for_other_processes(&self, journal: &Journal) -> Result<(), Failure> {
        loop {
            let mut ahead = self.0.store.open_turns(Some(&journal.cid))?;
            ahead.retain(|open| open.turn < journal.turn && !self.0.queue.is_named(&open.owner));
            match ahead.first() {
                None => return Ok(()),
                Some(open) if self.is_alive(&open.owner) => {}
                Some(_) => _ = self.take_up(Some(&journal.cid)).await?,
            }
            tokio::time::sleep(POLL).await;
        }
    }

    fn leave_lane(&self, journal: &Journal) {
        let mut lanes = self.0.queue.lanes.lock();
        let Some(lane) = lanes.get_mut(&journal.cid) else { return };
        lane.turns.remove(&journal.turn);
        if lane.turns.is_empty() {
            lanes.remove(&journal.cid);
            self.0.queue.emptied.notify_waiters();
        }
    }
}
