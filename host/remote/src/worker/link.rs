//! A running call's line to its origin. Nothing is sent twice: if an ask may be lost, the attempt is given up,
//! and the queue delivers the call again.

use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::{AckKind, Message};
use bytes::Bytes;
use neo_policy::AccessLog;
use neo_protocol::Failure;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::broker::{Broker, RequestError};
use crate::wire::{self, Claimed, Done, HEARTBEAT, MISSED_HEARTBEATS, OriginReply, WorkerRequest};

/// Most calls have ended by then, and need no beat.
const FIRST_HEARTBEAT: Duration = Duration::from_millis(50);
const HEARTBEATS_FOR_AN_ANSWER: u32 = 4;

pub struct Link {
    pub broker: Arc<Broker>,
    pub subject: String,
    pub access_log: Arc<AccessLog>,
    /// The attempt has ended, one way or another.
    pub over: CancellationToken,
    origins_connections: watch::Sender<u64>,
    unsent_logs: Mutex<Vec<u8>>,
}

impl Link {
    pub fn new(broker: Arc<Broker>, claimed: &Claimed, over: CancellationToken) -> Self {
        let subject = claimed.subject.clone();
        let origins_connections = watch::Sender::new(claimed.connections);
        Self {
            broker,
            subject,
            access_log: Arc::default(),
            over,
            origins_connections,
            unsent_logs: Mutex::default(),
        }
    }

    pub fn log(&self, bytes: &[u8]) {
        self.unsent_logs.lock().extend_from_slice(bytes);
    }

    pub async fn ask<T: DeserializeOwned>(&self, ask: WorkerRequest) -> Result<T, Failure> {
        let OriginReply { result, refusal } = wire::decode(&self.send(&ask).await?)?;
        if let Some(refusal) = refusal {
            _ = self.access_log.refuse(refusal.into());
        }
        wire::decode(&result?)
    }

    /// Returns whether the origin has taken it.
    pub async fn finish(&self, done: Done) -> bool {
        let mut sent = self.send(&WorkerRequest::Done(Box::new(done))).await;
        if let Err(unsent) = sent.clone() {
            sent = self
                .send(&WorkerRequest::Done(Box::new(Done::from(unsent))))
                .await;
        }
        self.over.cancel();
        sent.is_ok()
    }

    async fn send(&self, ask: &WorkerRequest) -> Result<Bytes, Failure> {
        let ask = wire::encode(ask)?;
        let mut origins_connections = self.origins_connections.subscribe();
        // The answer comes first, since the one to `Done` arrives together with word that the call is gone.
        tokio::select! {
            biased;
            answer = self.broker.request(&self.subject, ask, None), if !self.over.is_cancelled() => match answer {
                Ok(answer) => return Ok(answer),
                Err(RequestError::Refused(failure)) => return Err(failure),
                Err(_) => {}
            },
            () = self.over.cancelled() => {}
            () = reconnection(&self.broker) => {}
            _ = origins_connections.changed() => {}
        }
        self.over.cancel();
        Err(Failure::cancelled())
    }

    /// Until the attempt is over, shows the broker and the origin that it goes on, and hears of a cancel.
    pub async fn beat(&self, ticket: &Message) {
        let beating = async {
            sleep(FIRST_HEARTBEAT).await;
            let mut missed_heartbeats = 0;
            while missed_heartbeats <= MISSED_HEARTBEATS {
                let sent = Instant::now();
                _ = ticket.ack_with(AckKind::Progress).await;
                let Ok(beat) = wire::encode(&WorkerRequest::Beat {
                    logs: self.take_logs(),
                }) else {
                    break;
                };
                match self
                    .broker
                    .request(
                        &self.subject,
                        beat,
                        Some(HEARTBEAT * HEARTBEATS_FOR_AN_ANSWER),
                    )
                    .await
                {
                    Ok(answer) => {
                        let now = wire::decode(&answer).unwrap_or_default();
                        self.origins_connections
                            .send_if_modified(|known| std::mem::replace(known, now) != now);
                        missed_heartbeats = 0;
                    }
                    Err(RequestError::Gone) => break,
                    Err(_) => {
                        missed_heartbeats += (sent.elapsed().as_millis() / HEARTBEAT.as_millis())
                            .clamp(1, HEARTBEATS_FOR_AN_ANSWER.into());
                        sleep_until(sent + HEARTBEAT).await;
                    }
                }
            }
        };
        self.over.run_until_cancelled(beating).await;
        self.over.cancel();
    }

    /// A character that is not whole yet waits for the next.
    fn take_logs(&self) -> String {
        let mut unsent = self.unsent_logs.lock();
        let partial = unsent
            .utf8_chunks()
            .last()
            .map_or(0, |chunk| chunk.invalid().len());
        let whole = unsent.len() - partial;
        String::from_utf8_lossy(unsent.drain(..whole).as_slice()).into_owned()
    }
}

/// Returns once this process has had to connect to the broker anew.
fn reconnection(broker: &Broker) -> impl Future<Output = ()> {
    let connections = broker.connections();
    async move {
        while broker.connections() == connections {
            sleep(HEARTBEAT / 2).await;
        }
    }
}
