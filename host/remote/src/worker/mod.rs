//! Takes tickets from the queue, and runs their calls in this machine's sandbox.

mod components;
mod files;
mod link;
mod relay;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::jetstream::{AckKind, Message};
use async_nats::service::Service;
use bytes::Bytes;
use futures::StreamExt;
use futures::future::BoxFuture;
use neo_policy::recorder::{IoRecorder, RecordedIo};
use neo_policy::sandbox::{Call, CallEnv, Outcome, Sandbox};
use neo_protocol::Failure;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::components::Components;
use self::link::Link;
use self::relay::OriginProxy;
use crate::RemoteSettings;
use crate::broker::{ASKS, Broker, REPLY_TIMEOUT, RequestError};
use crate::wire::{self, CallSpec, ClaimRequest, Claimed, Clocks, Done, HEARTBEAT, WorkerRequest};

/// One request for tickets stays open this long. One that a restart of the broker lost is made again.
const PULL_TIME: Duration = Duration::from_secs(2);
const HAND_BACK_DELAY: Duration = Duration::from_secs(1);

type Warn = fn(&str);

pub struct Worker {
    runner: Arc<CallRunner>,
    service: Service,
    slots: Arc<Semaphore>,
}

struct CallRunner {
    name: String,
    broker: Arc<Broker>,
    components: Components,
    /// Origins that have just left a claim unanswered, and when. Their tickets must not hold up everyone else's.
    silent: Mutex<HashMap<String, Instant>>,
    /// It gives up the calls that it still has.
    closed: CancellationToken,
}

impl Worker {
    pub async fn join(
        sandbox: Arc<dyn Sandbox>,
        settings: &RemoteSettings,
        name: String,
        slots: u32,
    ) -> Result<Self, Failure> {
        wire::check_worker_name(&name)?;
        let broker = Arc::new(Broker::connect(settings).await?);
        let service = broker.announce(&name, slots).await?;
        // Only a broker that lets it write to origins says that there is none here. By then it knows of the worker too.
        if !matches!(
            broker
                .request(
                    &format!("{ASKS}.0.0"),
                    Bytes::new(),
                    Some(REPLY_TIMEOUT * 3)
                )
                .await,
            Err(RequestError::Absent)
        ) {
            return Err(broker
                .error("it passes on no claims")
                .remedy(format!("let this NATS user publish to {ASKS}.>")));
        }
        let runner = CallRunner {
            name,
            broker,
            components: Components::new(sandbox),
            silent: Mutex::default(),
            closed: CancellationToken::new(),
        };
        Ok(Self {
            runner: Arc::new(runner),
            service,
            slots: Arc::new(Semaphore::new(slots as usize)),
        })
    }

    /// Its address, with no password.
    pub fn broker(&self) -> &str {
        &self.runner.broker.address
    }

    /// Works until `stop`, then gives its calls `drain` to end. `warn` hears of each new problem with the broker.
    pub fn run(
        self,
        stop: CancellationToken,
        drain: Duration,
        warn: Warn,
    ) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let mut calls = JoinSet::new();
            let mut last_error = None;
            while let Some(pulled) = stop.run_until_cancelled(self.pull(&mut calls)).await {
                while calls.try_join_next().is_some() {}
                let now = pulled.err();
                if let Some(failure) = &now {
                    last_error
                        .is_none()
                        .then(|| warn(&format!("{}; trying again", failure.message)));
                    stop.run_until_cancelled(async {
                        (
                            sleep(HEARTBEAT / 2).await,
                            self.runner.broker.reprovision().await,
                        )
                    })
                    .await;
                }
                last_error = now;
            }
            _ = self.service.stop().await;
            _ = timeout(drain, async { while calls.join_next().await.is_some() {} }).await;
            self.runner.closed.cancel();
            _ = timeout(REPLY_TIMEOUT, async {
                (
                    calls.join_all().await,
                    self.runner.broker.client.flush().await,
                )
            })
            .await;
        })
    }

    /// Asks for a ticket for each free slot, and starts the calls.
    async fn pull(&self, calls: &mut JoinSet<()>) -> Result<(), Failure> {
        let broker = &self.runner.broker;
        let mut free = vec![
            self.slots
                .clone()
                .acquire_owned()
                .await
                .map_err(Failure::bug)?,
        ];
        free.extend(std::iter::from_fn(|| {
            self.slots.clone().try_acquire_owned().ok()
        }));
        broker.check()?;
        let tickets = broker
            .queue
            .batch()
            .max_messages(free.len())
            .expires(PULL_TIME)
            .messages()
            .await;
        let mut tickets = tickets.map_err(|error| broker.error(error))?;
        let taking = async {
            while let Some((ticket, slot)) = tickets.next().await.zip(free.pop()) {
                calls.spawn(
                    self.runner
                        .clone()
                        .take(ticket.map_err(|error| broker.error(error))?, slot),
                );
            }
            Ok(())
        };
        timeout(PULL_TIME + HEARTBEAT * 2, taking)
            .await
            .unwrap_or_else(|_| Err(broker.error("its queue does not answer")))
    }
}

impl CallRunner {
    async fn take(self: Arc<Self>, ticket: Message, slot: OwnedSemaphorePermit) {
        let ack = match self.closed.run_until_cancelled(self.claim(&ticket)).await {
            Some(Ok(Some(claimed))) => self.work(claimed, &ticket, slot).await,
            // An origin that still wants it done posts the ticket again.
            Some(Err(_)) => AckKind::Ack,
            Some(Ok(None)) | None => AckKind::Nak(Some(HAND_BACK_DELAY)),
        };
        // Unheard, the broker delivers it again by itself.
        _ = ticket.ack_with(ack).await;
    }

    async fn claim(&self, ticket: &Message) -> Result<Option<Claimed>, RequestError> {
        let subject = str::from_utf8(&ticket.payload)
            .ok()
            .filter(|subject| is_an_origins(subject));
        let (subject, (origin, _)) = subject
            .and_then(|subject| Some((subject, subject.rsplit_once('.')?)))
            .ok_or(RequestError::Gone)?;
        if self
            .silent
            .lock()
            .get(origin)
            .is_some_and(|since| since.elapsed() < REPLY_TIMEOUT)
        {
            return Err(RequestError::Silence);
        }
        let claim = wire::encode(&ClaimRequest {
            worker: self.name.clone(),
        })
        .map_err(RequestError::Refused)?;
        let answer = self
            .broker
            .request(subject, claim, Some(REPLY_TIMEOUT))
            .await;
        if let Err(RequestError::Silence) = answer {
            let mut silent = self.silent.lock();
            silent.retain(|_, since| since.elapsed() < REPLY_TIMEOUT);
            silent.insert(origin.into(), Instant::now());
        }
        let claimed: Option<Claimed> = wire::decode(&answer?).map_err(RequestError::Refused)?;
        Ok(claimed.filter(|claimed| is_an_origins(&claimed.subject)))
    }

    async fn work(
        &self,
        claimed: Claimed,
        ticket: &Message,
        slot: OwnedSemaphorePermit,
    ) -> AckKind {
        let link = Arc::new(Link::new(
            self.broker.clone(),
            &claimed,
            self.closed.child_token(),
        ));
        let working = async {
            let job = match claimed.job {
                Some(job) => Ok(job),
                None => link.ask(WorkerRequest::Job).await,
            };
            let done = match job {
                Ok(job) => self.call(job, &link).await,
                Err(failure) => failure.into(),
            };
            drop(slot);
            link.finish(done).await
        };
        let (is_accepted, ()) = tokio::join!(working, link.beat(ticket));
        if is_accepted {
            return AckKind::Ack;
        } else if let Ok(giving_up) = wire::encode(&WorkerRequest::GiveUp) {
            _ = self
                .broker
                .request(&link.subject, giving_up, Some(HEARTBEAT))
                .await;
        }
        AckKind::Nak(None)
    }

    async fn call(&self, job: CallSpec, link: &Arc<Link>) -> Done {
        let recorder = job.recorder.map(
            |Clocks {
                 is_playing,
                 seed,
                 wall,
                 monotonic,
                 ..
             }| {
                Arc::new(match is_playing {
                    true => IoRecorder::playing(RecordedIo {
                        seed,
                        wall_clock: wall,
                        monotonic_clock: monotonic,
                        ..RecordedIo::default()
                    }),
                    false => IoRecorder::recording(seed),
                })
            },
        );
        let origin = OriginProxy::new(link);
        let call = Call {
            params: job.params,
            prompt: job.prompt,
            grant: Arc::new(job.grant_spec.into()),
            env: Arc::new(CallEnv {
                recorder: recorder.clone(),
                relay: Some(origin.relay()),
                ..CallEnv::default()
            }),
            services: Some(origin.clone()),
            cancel: link.over.clone(),
        };
        let grant = call.grant.clone();
        let loading = self.components.program(&job.digest, &job.entry, link);
        let Outcome { result, mut report } = match link.over.run_until_cancelled(loading).await {
            Some(Ok(program)) => program.call(call).await,
            Some(Err(failure)) => Failure {
                message: format!("on the worker {}: {}", self.name, failure.message),
                ..failure
            }
            .into(),
            None => Failure::cancelled().into(),
        };
        let result = match result {
            Ok(output) => origin
                .flush_writes()
                .await
                .map(|()| output)
                .map_err(|lost| {
                    report
                        .touched
                        .refusals
                        .extend(link.access_log.take().refusals);
                    report.touched.refusals.last().cloned().unwrap_or(lost)
                }),
            failed => failed,
        };
        let outcome = result
            .as_ref()
            .map_or_else(|failure| failure.kind.as_str(), |_| "ok");
        tracing::info!(neuro = grant.name(), outcome, fuel = report.fuel, "call");
        Done {
            result: result.map_err(Into::into),
            fuel: report.fuel,
            peak_memory: report.peak_memory,
            logs: report.logs,
            refusals: report
                .touched
                .refusals
                .into_iter()
                .map(Into::into)
                .collect(),
            recorder: recorder.as_deref().map(Clocks::of),
        }
    }
}

/// Whoever wrote it must not get this process to publish elsewhere in its name.
fn is_an_origins(subject: &str) -> bool {
    subject.strip_prefix(ASKS).is_some_and(|rest| {
        rest.starts_with('.') && rest.chars().all(|c| c == '.' || c.is_ascii_hexdigit())
    })
}
