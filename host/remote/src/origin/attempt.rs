//! One remote call, from its ticket to its outcome, over as many workers as it takes.

use std::sync::Arc;

use async_nats::{Message, Subject};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use neo_policy::recorder::{READING_BYTES, RecordedIo};
use neo_policy::sandbox::{Call, EntryPoint, Outcome, Report};
use neo_policy::{AccessLog, GrantSpec};
use neo_protocol::task::blocking;
use neo_protocol::{Failure, FailureKind, limits, text};
use neo_workspace::{Pending, UndoStore};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::MissedTickBehavior;

use super::component::Component;
use super::context::OriginContext;
use super::dispatcher::Unclaimed;
use super::request_handler::RequestHandler;
use super::routes::ReplySubject;
use crate::broker::{Broker, is_connection_loss};
use crate::wire::{
    self, CallSpec, ClaimRequest, Claimed, Clocks, Done, HEARTBEAT, MISSED_HEARTBEATS, OriginReply,
    WorkerRequest,
};

pub struct RemoteCall<'a> {
    context: &'a OriginContext,
    component: &'a Component,
    entry: &'a EntryPoint,
    call: &'a Call,
    grant_spec: GrantSpec,
    /// As they were before any attempt.
    clocks: Option<Clocks>,
    access_log: Arc<AccessLog>,
    /// What the latest worker has sent of its log.
    logs: Mutex<String>,
}

enum AttemptEnd {
    Done(Box<Done>),
    Failed(Failure),
    Lost,
}

/// One worker's go at the call.
struct Attempt<'a> {
    remote_call: &'a RemoteCall<'a>,
    broker: &'a Broker,
    handler: RequestHandler<'a>,
    /// The beat that has not been answered yet.
    beat: Mutex<Option<Subject>>,
    /// Large messages are fetched one at a time.
    fetching: Semaphore,
}

impl<'a> RemoteCall<'a> {
    pub(super) fn new(
        context: &'a OriginContext,
        component: &'a Component,
        entry: &'a EntryPoint,
        call: &'a Call,
        grant_spec: GrantSpec,
    ) -> Self {
        let clocks = call.env.recorder.as_deref().map(Clocks::of);
        Self {
            context,
            component,
            entry,
            call,
            grant_spec,
            clocks,
            access_log: Arc::default(),
            logs: Mutex::default(),
        }
    }

    /// `None` if it is to run here after all.
    pub async fn run(self) -> Option<Outcome> {
        let mut report = Report::default();
        let result = match self.run_attempts().await.transpose()? {
            Ok(done) => self.accept(*done, &mut report),
            Err(failure) => {
                report.logs = std::mem::take(&mut self.logs.lock());
                Err(failure)
            }
        };
        report.touched = self.access_log.take();
        Some(Outcome { result, report })
    }

    async fn run_attempts(&self) -> Result<Option<Box<Done>>, Failure> {
        let dispatcher = &self.context.dispatcher;
        let mut claims = dispatcher.routes.open()?;
        let ticket = claims.subject.clone();
        for _ in 0..limits::WORKER_ATTEMPTS {
            let (worker, claim) = tokio::select! {
                biased;
                () = self.call.cancel.cancelled() => return Err(Failure::cancelled()),
                claimed = next_claim(&mut claims) => claimed,
                unclaimed = dispatcher.offer(&ticket) => return match unclaimed {
                    Unclaimed::Failed(failure) => Err(failure),
                    Unclaimed::RunsLocally => Ok(None),
                },
            };
            self.access_log.ran_on(&worker);
            let attempt = Attempt {
                remote_call: self,
                broker: &dispatcher.connection().await?.broker,
                handler: RequestHandler::new(self.call, &self.access_log, &self.context.pools)?,
                beat: None.into(),
                fetching: Semaphore::new(1),
            };
            let mut asks = dispatcher.routes.open()?;
            let end = self
                .call
                .cancel
                .run_until_cancelled(attempt.run(claim, &mut claims, &mut asks))
                .await;
            let effect = attempt.finish(asks).await?;
            match (
                end.unwrap_or(AttemptEnd::Failed(Failure::cancelled())),
                effect,
            ) {
                (AttemptEnd::Done(done), _) => return Ok(Some(done)),
                (AttemptEnd::Failed(failure), _) => return Err(failure),
                (AttemptEnd::Lost, Some(effect)) => {
                    let told = format!(
                        "the worker {worker} was lost after {effect}, so the call was not repeated"
                    );
                    return Err(Failure::new(FailureKind::Interrupted, told)
                        .remedy("check what it did, and if need be run it again"));
                }
                (AttemptEnd::Lost, None) => self.roll_back(&worker).await?,
            }
        }
        Err(Failure::failed(format!(
            "{} workers were lost while they ran it",
            limits::WORKER_ATTEMPTS
        ))
        .remedy("see whether they run out of memory, or lose the broker"))
    }

    /// Takes back all that a lost worker did.
    async fn roll_back(&self, worker: &str) -> Result<(), Failure> {
        tracing::info!(worker, "worker lost");
        self.logs.lock().clear();
        if let Some(recorder) = &self.call.env.recorder {
            recorder.rewind();
        }
        if let Some(transaction) = &self.call.env.transaction {
            transaction.discard_values();
        }
        let Some(place) = self.call.env.journal.clone() else {
            return Ok(());
        };
        let lost = Failure::failed(format!("the worker {worker} was lost"));
        // Left open, the journal is rolled back as any failed call's is, and the person is told what was kept.
        let is_clean =
            blocking(move || Pending::discard(&UndoStore::new(place.folder), &place.name)).await?;
        if is_clean { Ok(()) } else { Err(lost) }
    }

    /// Holds what a worker says to the bounds that its sandbox would have.
    fn accept(&self, done: Done, report: &mut Report) -> Result<String, Failure> {
        let budget = self.call.grant.limits();
        (report.fuel, report.peak_memory) = (
            done.fuel.min(budget.fuel),
            done.peak_memory.min(budget.memory),
        );
        report.logs = text::start_of(&done.logs, 4 * limits::LOG_BYTES).into();
        done.refusals.into_iter().for_each(|refusal| {
            self.access_log
                .refuse_if_there_is_room(truncated(refusal.into()))
        });
        if let Some((recorder, clocks)) = self.call.env.recorder.as_ref().zip(done.recorder) {
            let bytes = if clocks.is_cut {
                usize::MAX
            } else {
                (clocks.wall.len() + clocks.monotonic.len()) * READING_BYTES
            };
            let put = |recorded: &mut RecordedIo| {
                (recorded.wall_clock, recorded.monotonic_clock) = (clocks.wall, clocks.monotonic)
            };
            if recorder.is_playing() {
                recorder.with(put)
            } else {
                _ = recorder.record(bytes, put)
            }
        }
        done.result.map_err(|failure| truncated(failure.into()))
    }

    fn add_to_the_log(&self, more: &str) {
        let mut logs = self.logs.lock();
        let more = text::start_of(more, limits::LOG_BYTES.saturating_sub(logs.len()));
        *logs += more;
        self.call
            .services
            .iter()
            .filter(|_| !more.is_empty())
            .for_each(|services| services.stream_log(more));
    }
}

impl Attempt<'_> {
    async fn run(
        &self,
        claim: Message,
        claims: &mut ReplySubject,
        asks: &mut ReplySubject,
    ) -> AttemptEnd {
        if let Err(end) = self.accept_claim(claim, &asks.subject).await {
            return end;
        }
        let budget = self.remote_call.call.grant.limits();
        // The worker keeps the real deadline. This one is for a worker that does not.
        let mut beats_left =
            (budget.timeout + limits::COMPILE_TIME * 2).as_millis() / HEARTBEAT.as_millis();
        let mut serving = FuturesUnordered::new();
        let mut missed_heartbeats = 0;
        let mut ticks =
            tokio::time::interval_at(tokio::time::Instant::now() + HEARTBEAT, HEARTBEAT);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                ask = asks.next(), if serving.len() < limits::HANDLES => {
                    missed_heartbeats = 0;
                    serving.push(self.serve(ask));
                }
                Some(served) = serving.next() => {
                    if let Err(end) = served {
                        return end;
                    }
                }
                claim = claims.next() => drop(self.tell(claim.reply, &None::<Claimed>).await),
                _ = ticks.tick() => {
                    missed_heartbeats += 1;
                    beats_left -= u128::from(!self.handler.waits_for_the_model());
                    if missed_heartbeats > MISSED_HEARTBEATS {
                        return AttemptEnd::Lost;
                    } else if beats_left == 0 {
                        let late = format!("it ran for longer than its {}, and its worker did not end it", budget.timeout_text());
                        return AttemptEnd::Failed(Failure::new(FailureKind::Timeout, late));
                    }
                    let beat = self.beat.lock().take();
                    if beat.is_some() {
                        _ = self.tell(beat, &self.broker.connections()).await;
                    }
                }
            }
        }
    }

    async fn accept_claim(&self, claim: Message, subject: &str) -> Result<(), AttemptEnd> {
        let Call { params, prompt, .. } = self.remote_call.call;
        let is_playing = self
            .remote_call
            .clocks
            .as_ref()
            .is_some_and(|clocks| clocks.is_playing);
        let is_small = !is_playing
            && self
                .broker
                .fits(2 * (params.len() + prompt.as_deref().map_or(0, str::len)));
        let job = if is_small {
            Some(self.job().await.map_err(AttemptEnd::Failed)?)
        } else {
            None
        };
        let claimed = Claimed {
            subject: subject.into(),
            connections: self.broker.connections(),
            job,
        };
        self.tell(claim.reply, &Some(claimed)).await
    }

    async fn job(&self) -> Result<CallSpec, Failure> {
        let RemoteCall {
            component,
            entry,
            call,
            grant_spec,
            clocks,
            ..
        } = self.remote_call;
        Ok(CallSpec {
            digest: component.digest().await?.clone(),
            entry: (*entry).clone(),
            params: call.params.clone(),
            prompt: call.prompt.clone(),
            grant_spec: grant_spec.clone(),
            recorder: clocks.clone(),
        })
    }

    async fn serve(&self, message: Message) -> Result<(), AttemptEnd> {
        let turn = if Broker::is_large(&message) {
            self.fetching.acquire().await.ok()
        } else {
            None
        };
        let content = self
            .broker
            .unpack(&message)
            .await
            .map_err(|_| AttemptEnd::Lost)?;
        drop(turn);
        let (result, refusal) = match wire::decode(&content).map_err(AttemptEnd::Failed)? {
            WorkerRequest::Beat { logs } => {
                self.remote_call.add_to_the_log(&logs);
                *self.beat.lock() = message.reply;
                return Ok(());
            }
            WorkerRequest::Done(done) => {
                // Unheard, the worker hands the ticket back, and the next to claim it is told that it is gone.
                _ = self.tell(message.reply, &()).await;
                return Err(AttemptEnd::Done(done));
            }
            WorkerRequest::Job => (self.job().await.and_then(|job| wire::encode(&job)), None),
            WorkerRequest::GiveUp => {
                self.broker.say_gone(message.reply).await;
                return Err(AttemptEnd::Lost);
            }
            WorkerRequest::Component => (
                self.remote_call
                    .component
                    .upload(self.broker)
                    .await
                    .and_then(|()| wire::encode(&())),
                None,
            ),
            WorkerRequest::Outside(want) => {
                self.remote_call
                    .access_log
                    .watching(self.handler.serve(want))
                    .await
            }
        };
        self.tell(
            message.reply,
            &OriginReply {
                result: result.map_err(Into::into),
                refusal: refusal.map(Into::into),
            },
        )
        .await
    }

    async fn tell(
        &self,
        to: Option<Subject>,
        what: &impl serde::Serialize,
    ) -> Result<(), AttemptEnd> {
        let sent = self
            .broker
            .answer(to, wire::encode(what).map_err(AttemptEnd::Failed)?)
            .await;
        sent.map_err(|failure| {
            if is_connection_loss(&failure) {
                AttemptEnd::Lost
            } else {
                AttemptEnd::Failed(failure)
            }
        })
    }

    /// Stops the worker and closes its files. Returns what it did that cannot be taken back, if anything.
    async fn finish(self, asks: ReplySubject) -> Result<Option<String>, Failure> {
        drop(asks);
        self.broker.say_gone(self.beat.into_inner()).await;
        self.handler.shut().await
    }
}

async fn next_claim(claims: &mut ReplySubject) -> (String, Message) {
    loop {
        let message = claims.next().await;
        if let Ok(ClaimRequest { worker }) = wire::decode(&message.payload)
            && wire::check_worker_name(&worker).is_ok()
        {
            return (worker, message);
        }
    }
}

fn truncated(
    Failure {
        kind,
        message,
        remedy,
    }: Failure,
) -> Failure {
    let cut = |words: String| text::shorten(&words, 2 * limits::FAILURE_MESSAGE_CHARS).into_owned();
    Failure {
        kind,
        message: cut(message),
        remedy: remedy.map(cut),
    }
}
