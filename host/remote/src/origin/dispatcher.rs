//! An origin's one connection, and a call's wait for a worker.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::StreamExt;
use neo_protocol::{Failure, FailureKind, limits, task};
use tokio::sync::{Mutex, OnceCell};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::routes::Routes;
use crate::broker::{ASKS, Broker};
use crate::wire::HEARTBEAT;
use crate::{Fallback, RemoteSettings};

const POLLS_BETWEEN_POSTS: u32 = 10;
/// The most that one poll takes of a call's wait, so that a machine that slept polls again before it gives up.
const POLL_TIME: Duration = Duration::from_secs(4);
/// Times in a row that a ticket may leave the queue while nothing at all comes from a worker.
const LOST_TICKETS: u32 = 3;

pub struct Dispatcher {
    settings: RemoteSettings,
    address: String,
    pub routes: Arc<Routes>,
    connection: OnceCell<Connection>,
    /// The latest poll for workers, which all waiting calls share.
    last_poll: Mutex<Option<(Instant, Result<(), Failure>)>>,
    /// A call has waited in vain, and no worker has been seen since.
    has_no_workers: AtomicBool,
}

pub struct Connection {
    pub broker: Arc<Broker>,
    _listening: DropGuard,
}

/// Why no worker took a call.
pub enum Unclaimed {
    Failed(Failure),
    RunsLocally,
}

impl Dispatcher {
    pub fn new(settings: &RemoteSettings) -> Result<Self, Failure> {
        Ok(Self {
            settings: settings.clone(),
            address: settings.address()?,
            routes: Routes::new()?,
            connection: OnceCell::new(),
            last_poll: None.into(),
            has_no_workers: false.into(),
        })
    }

    pub async fn connection(&self) -> Result<&Connection, Failure> {
        self.connection.get_or_try_init(|| self.connect()).await
    }

    async fn connect(&self) -> Result<Connection, Failure> {
        let broker = Arc::new(Broker::connect(&self.settings).await?);
        let asks = broker
            .client
            .subscribe(format!("{}.*", self.routes.prefix))
            .await;
        let mut asks = asks.map_err(|error| broker.error(error))?;
        let routes = self.routes.clone();
        let own = broker.clone();
        let stop = CancellationToken::new();
        task::spawn(stop.clone().run_until_cancelled_owned(async move {
            loop {
                tokio::select! {
                    message = asks.next() => match message {
                        Some(message) => routes.deliver(message),
                        None => break,
                    },
                    unread = routes.unread() => for message in unread {
                        own.say_gone(message.reply).await;
                    },
                }
            }
        }));
        Ok(Connection {
            broker,
            _listening: stop.drop_guard(),
        })
    }

    /// Keeps a call's ticket in the queue. It returns only once there is no more point in waiting.
    pub async fn offer(&self, subject: &str) -> Unclaimed {
        let wait = self.settings.wait.unwrap_or(limits::WORKER_WAIT);
        let falls_back = self.settings.fallback == Fallback::Local;
        // Only the first call of many should have to wait to learn that nobody is there.
        let has_no_workers = falls_back && self.has_no_workers.load(Ordering::Relaxed);
        if has_no_workers && !matches!(timeout(POLL_TIME, self.poll_workers()).await, Ok(Ok(()))) {
            return Unclaimed::RunsLocally;
        }
        let began = Instant::now();
        let mut left = wait;
        let mut polls = 0;
        let mut posts = 0;
        let mut cause = None;
        let mut arrivals = self.routes.arrivals();
        while !left.is_zero() {
            let started = Instant::now();
            let time_limit = left.min(POLL_TIME);
            let round = async {
                if polls % POLLS_BETWEEN_POSTS == 0 {
                    let was_missing = self.connection().await?.broker.post_ticket(subject).await?;
                    let earlier = std::mem::replace(&mut arrivals, self.routes.arrivals());
                    posts = if was_missing && earlier == arrivals {
                        posts + 1
                    } else {
                        0
                    };
                }
                polls += 1;
                sleep(HEARTBEAT).await;
                self.poll_workers().await
            };
            match timeout(time_limit, round).await {
                _ if posts > LOST_TICKETS => {
                    let unheard = Failure::failed(
                        "workers take its ticket, but their claims do not arrive, so it was not run",
                    );
                    return Unclaimed::Failed(
                        unheard.remedy(format!("let this NATS user subscribe to {ASKS}.>")),
                    );
                }
                _ if began.elapsed() > limits::WORKER_QUEUE_TIME => {
                    let busy =
                        Failure::failed("every worker was busy for an hour, so it was not run");
                    return Unclaimed::Failed(busy.remedy("add workers"));
                }
                Ok(Ok(())) => {
                    (left, cause) = (wait, None);
                    continue;
                }
                Ok(Err(failure)) if failure.kind == FailureKind::InvalidInput => {
                    return Unclaimed::Failed(Failure {
                        kind: FailureKind::Failed,
                        ..failure
                    });
                }
                Ok(Err(failure)) => {
                    cause = Some(failure);
                    sleep(HEARTBEAT / 5).await;
                }
                Err(_) => {}
            }
            left -= started.elapsed().min(time_limit);
        }
        self.has_no_workers.store(true, Ordering::Relaxed);
        if falls_back {
            Unclaimed::RunsLocally
        } else {
            Unclaimed::Failed(self.no_worker_failure(cause, wait))
        }
    }

    fn no_worker_failure(&self, cause: Option<Failure>, wait: Duration) -> Failure {
        let cause = cause
            .unwrap_or_else(|| Failure::failed(format!("nothing answers at {}", self.address)));
        let message = format!(
            "no worker took it within {}, so it was not run: {}",
            humantime::format_duration(wait),
            cause.message
        );
        Failure { message, ..cause }
    }

    async fn poll_workers(&self) -> Result<(), Failure> {
        let mut last_poll = self.last_poll.lock().await;
        if let Some((_, found)) = last_poll
            .as_ref()
            .filter(|(then, _)| then.elapsed() < HEARTBEAT)
        {
            return found.clone();
        }
        let nobody = || {
            Failure::failed(format!("the broker at {} has no worker", self.address))
                .remedy("start one with `neo worker --nats URL`")
        };
        let workers = async { self.connection().await?.broker.workers(1).await }.await;
        let found = workers.and_then(|workers| workers.first().map(drop).ok_or_else(nobody));
        self.has_no_workers
            .fetch_and(found.is_err(), Ordering::Relaxed);
        *last_poll = Some((Instant::now(), found.clone()));
        found
    }
}
