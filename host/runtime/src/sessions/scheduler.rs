//! Stores messages, queues their turns, resumes those of dead processes, and stops.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, Stream};
use neo_plan::DirectCall;
use neo_policy::flow::Labels;
use neo_protocol::{
    ConversationId, Event, Failure, Message, Sampling, Sender, TurnId, TurnStatus, limits, task,
};
use neo_store::JobClaim;
use serde_json::json;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::turn;
use crate::agent::Stop;
use crate::conversations::Conversations;
use crate::events::{self, EventLog, TurnEnd, TurnLog};
use crate::exec::{ActiveTurn, Executor};
use crate::flow::stored;
use crate::queue::{QueuePlace, TurnQueue};
use crate::recovery::Recovery;
use crate::settings::{Authority, StateOverrides, TurnSettings};
use crate::slash;

/// How often to look for what gives no signal, such as the end of another process's turn.
const POLL: Duration = Duration::from_millis(100);
const INTERRUPTED: &str = "⚠️ Neo stopped before this turn was finished.";

/// What may come with a message.
#[derive(Default)]
pub struct MessageOptions {
    /// For a conversation that starts with it.
    pub profile: Option<String>,
    /// What was said before it, elsewhere.
    pub earlier: Vec<Message>,
    /// A program has put other text into it, such as documents or earlier replies.
    pub holds_other_text: bool,
    /// For the model calls of its turn.
    pub sampling: Sampling,
}

/// A message that is stored. Its turn runs whether or not anyone waits for it.
pub struct Submitted {
    pub turn: TurnId,
    ended: oneshot::Receiver<TurnEnd>,
}

impl Submitted {
    pub async fn wait(self) -> TurnEnd {
        self.ended.await.unwrap_or_else(|_| TurnEnd {
            status: TurnStatus::Interrupted,
            reply: INTERRUPTED.into(),
        })
    }
}

pub(crate) struct Scheduler {
    pub executor: Executor,
    pub conversations: Conversations,
    pub queue: Arc<TurnQueue>,
    /// The clock's time at the last look for what is due, in seconds.
    pub(super) schedules_seen_at: AtomicI64,
    events: Arc<EventLog>,
    recovery: Arc<Recovery>,
    /// Held until resumed turns are queued, so that no new message gets ahead of them.
    resuming: tokio::sync::Mutex<()>,
}

impl Scheduler {
    pub fn new(executor: Executor) -> Arc<Self> {
        let host = executor.host.clone();
        let events = EventLog::new(
            host.home.clone(),
            host.store.clone(),
            host.process.clone(),
            host.metrics.clone(),
        );
        let queue = Arc::<TurnQueue>::default();
        let recovery = Arc::new(Recovery {
            host: host.clone(),
            events: events.clone(),
            queue: queue.clone(),
        });
        let conversations = Conversations {
            host,
            recovery: recovery.clone(),
        };
        Arc::new(Self {
            executor,
            conversations,
            queue,
            schedules_seen_at: i64::MAX.into(),
            events,
            recovery,
            resuming: Default::default(),
        })
    }

    /// With `may_steer`, a running turn may take the message in, unless it is a command or a direct call.
    pub async fn submit(
        self: &Arc<Self>,
        cid: &ConversationId,
        text: &str,
        from: Authority,
        may_steer: bool,
        overrides: StateOverrides,
    ) -> Result<Submitted, Failure> {
        self.submit_claiming(cid, text, from, may_steer, overrides, None)
            .await
    }

    /// Nothing is stored if the claim fails.
    pub(super) async fn submit_claiming(
        self: &Arc<Self>,
        cid: &ConversationId,
        text: &str,
        from: Authority,
        may_steer: bool,
        overrides: StateOverrides,
        claim: Option<JobClaim>,
    ) -> Result<Submitted, Failure> {
        let host = &self.executor.host;
        check_message(text)?;
        let admitted = self.queue.admit(cid)?;
        if slash::is_a_rewind(text) {
            self.recovery
                .give_up_all(cid, "it is being rewound")
                .await?;
        }
        self.resume(Some(cid)).await?;
        let settings = TurnSettings {
            workspace: host.workspace.key(),
            launch: host.settings.current().launch.clone(),
            assume_yes: host.settings.current().assume_yes,
            is_the_owners: from == Authority::Owner,
            overrides: overrides.clone(),
            is_a_copy: false,
        };
        let steers = (may_steer && self.is_for_a_planner(text)).then(|| text.to_owned());
        let (end, ended) = oneshot::channel();
        // Queued by the writer as it commits, so turns run in the order of their numbers, and a
        // caller that hangs up cannot leave a stored message without its turn.
        let enqueue = {
            let scheduler = self.clone();
            let cid = cid.clone();
            let message = text.to_owned();
            let tasks = tokio::runtime::Handle::current();
            move |event: &Event| {
                scheduler.events.hub.stored(&cid, event);
                let place = scheduler.queue.join(&cid, event.turn, steers);
                let log = TurnLog::new(scheduler.events.clone(), cid, event.turn, event.seq, &[]);
                let turn = ActiveTurn::new(log, from, overrides, None);
                let running = scheduler.run(place, turn, message);
                tasks.spawn(async move {
                    let _ = end.send(running.await);
                    drop(admitted);
                });
            }
        };
        let stored = host
            .store
            .open_turn(
                cid,
                &host.process.name()?,
                text,
                json!(settings).to_string(),
                claim,
                enqueue,
            )
            .await?;
        Ok(Submitted {
            turn: stored.turn,
            ended,
        })
    }

    pub async fn submit_with(
        self: &Arc<Self>,
        cid: &ConversationId,
        text: &str,
        from: Authority,
        options: MessageOptions,
    ) -> Result<Submitted, Failure> {
        let MessageOptions {
            profile,
            earlier,
            holds_other_text,
            sampling,
        } = options;
        let host = &self.executor.host;
        if let Some(profile) = &profile {
            host.settings.current().profiles.get(profile)?;
        }
        // Nothing shows what those replies were made from.
        let has_replies = earlier.iter().any(|own| own.sender == Sender::Assistant);
        if has_replies || holds_other_text {
            let mut memory = stored::memory(&host.store, cid)?;
            memory.say(&Labels::unknown());
            stored::save_memory(&host.store, cid, || memory).await?;
        }
        if !earlier.is_empty() {
            host.store.merge_transcript(cid, earlier).await?;
        }
        self.submit(
            cid,
            text,
            from,
            false,
            StateOverrides {
                profile,
                holds_other_text,
                sampling,
                ..StateOverrides::default()
            },
        )
        .await
    }

    /// Goes on with the turns that a dead process left open: one conversation's, or all in this workspace.
    /// Returns those that now run here, oldest first.
    pub fn resume<'a>(
        self: &'a Arc<Self>,
        cid: Option<&'a ConversationId>,
    ) -> BoxFuture<'a, Result<Vec<TurnId>, Failure>> {
        self.resume_if(cid, |_| true)
    }

    /// Only in the conversations whose ids are `wanted`.
    pub(super) fn resume_if<'a>(
        self: &'a Arc<Self>,
        cid: Option<&'a ConversationId>,
        wanted: fn(&str) -> bool,
    ) -> BoxFuture<'a, Result<Vec<TurnId>, Failure>> {
        Box::pin(async move {
            let _first = self.resuming.lock().await;
            let mut abandoned = self.recovery.abandoned_turns(cid)?;
            abandoned.retain(|open| wanted(&open.cid));
            if abandoned.is_empty() || self.queue.is_draining() || self.queue.is_stopping() {
                return Ok(Vec::new());
            }
            // What a rerun finds must not be half of what the first run wrote.
            self.executor.host.undo.recover().await?;
            let mut resumed = Vec::new();
            for open in abandoned {
                if let Some((turn, message)) = self.recovery.take_over(open, cid.is_none()).await? {
                    resumed.push(turn.log.turn);
                    self.spawn_resumed(turn, message);
                }
            }
            Ok(resumed)
        })
    }

    pub fn events(
        self: &Arc<Self>,
        cid: ConversationId,
        after: Option<u64>,
    ) -> Result<impl Stream<Item = Result<Arc<Event>, Failure>> + Send + use<>, Failure> {
        let scheduler = self.clone();
        let followed = cid.clone();
        let resume = move || {
            let scheduler = scheduler.clone();
            let cid = followed.clone();
            async move { scheduler.resume(Some(&cid)).await.map(drop) }.boxed()
        };
        events::follow(self.events.clone(), cid, after, Box::new(resume))
    }

    pub async fn stop(&self) {
        let host = &self.executor.host;
        self.queue.stop().await;
        // Only calls that touched nothing can be waiting, and there is nobody left to tell.
        let _ = host.audit.flush().await;
        host.tool_servers.close().await;
    }

    pub async fn drain(&self, timeout: Duration) {
        self.queue.start_draining();
        let only_questions_are_left = || {
            let questions = self.executor.host.questions.list();
            let is_asking = |cid: &ConversationId| {
                questions
                    .iter()
                    .any(|question| question.cid.as_ref() == Some(cid))
            };
            self.queue.busy_conversations().iter().all(is_asking)
        };
        // A question that opens gives the queue no signal.
        let waiting = async {
            while tokio::time::timeout(POLL, self.queue.until(only_questions_are_left))
                .await
                .is_err()
            {}
        };
        let _ = tokio::time::timeout(timeout, waiting).await;
        self.events.suspend();
    }

    fn is_for_a_planner(&self, text: &str) -> bool {
        let host = &self.executor.host;
        let names_a_neuro = |call: DirectCall| {
            call.neuros()
                .next()
                .is_some_and(|name| host.catalog.registry.knows(name))
        };
        let is_a_command = text.trim_start().starts_with('/')
            || crate::agent::command_in(text).is_some()
            || slash::is_for_a_person(&host.settings.current(), text);
        !is_a_command && !DirectCall::parse(text).is_some_and(names_a_neuro)
    }

    fn spawn_resumed(self: &Arc<Self>, turn: Arc<ActiveTurn>, message: String) {
        let place = self.queue.join(&turn.log.cid, turn.log.turn, None);
        task::spawn(self.clone().run(place, turn, message));
    }

    fn run(
        self: Arc<Self>,
        mut place: QueuePlace,
        turn: Arc<ActiveTurn>,
        message: String,
    ) -> BoxFuture<'static, TurnEnd> {
        if slash::is_a_setting(&message) {
            place.mark_as_a_setting();
        }
        Box::pin(async move {
            let end = match place.wait().await {
                Some(shared) => shared,
                None if self.queue.is_draining() => turn.log.suspend().await,
                None => {
                    self.run_to_its_end(&turn, message, place.cancel.clone())
                        .await
                }
            };
            // If this fails, the next turn tries again.
            let _ = self.executor.host.recordings.trim().await;
            place.leave(end.clone());
            end
        })
    }

    async fn run_to_its_end(
        self: &Arc<Self>,
        turn: &Arc<ActiveTurn>,
        message: String,
        cancel: CancellationToken,
    ) -> TurnEnd {
        let scheduler = self.clone();
        let own = turn.clone();
        // A task of its own, so that even a panic is followed by task.done.
        let answering = task::spawn(async move {
            cancel
                .run_until_cancelled(scheduler.wait_for_other_processes(&own.log))
                .await
                .ok_or(Stop::Cancelled)??;
            turn::answer(
                &scheduler.executor,
                &scheduler.conversations,
                &scheduler.queue,
                own,
                message,
                cancel,
            )
            .await
        });
        let (status, notice) = match answering.await {
            Ok(Ok(())) => (TurnStatus::Completed, None),
            Ok(Err(Stop::Cancelled)) if self.queue.is_stopping() => {
                (TurnStatus::Interrupted, Some(INTERRUPTED.into()))
            }
            Ok(Err(Stop::Cancelled)) => (TurnStatus::Cancelled, None),
            Ok(Err(Stop::Failed(notice))) => (TurnStatus::Failed, notice),
            Err(panic) => (
                TurnStatus::Failed,
                Some(format!("⚠️ {}", Failure::bug(panic))),
            ),
        };
        turn.close(&self.executor.host.questions, status, notice)
            .await
    }

    async fn wait_for_other_processes(self: &Arc<Self>, log: &TurnLog) -> Result<(), Failure> {
        let host = &self.executor.host;
        loop {
            let mut ahead = host.store.open_turns(Some(&log.cid))?;
            ahead.retain(|open| open.turn < log.turn && !host.process.is_named(&open.owner));
            let Some(first) = ahead.first() else {
                return Ok(());
            };
            if !host.process.is_alive(&first.owner) {
                self.resume(Some(&log.cid)).await?;
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

fn check_message(text: &str) -> Result<(), Failure> {
    if text.trim().is_empty() {
        return Err(Failure::invalid_input(
            "the message is empty; write something in it",
        ));
    }
    if text.len() > limits::MESSAGE_BYTES {
        let limit = limits::size(limits::MESSAGE_BYTES);
        return Err(Failure::invalid_input(format!(
            "the message is over {limit}; put long text in a file"
        )));
    }
    Ok(())
}
