//! What Neo keeps in NATS: a work queue of tickets, a store of components, and one of large messages.

use std::fmt::Display;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_nats::connection::State;
use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::object_store::{self, GetErrorKind, ObjectStore};
use async_nats::jetstream::stream::{self, RetentionPolicy};
use async_nats::jetstream::{self, Context};
use async_nats::service::{PingResponse, Service, ServiceExt};
use async_nats::{
    Client, ConnectErrorKind, HeaderMap, Message, Request, RequestErrorKind, Subject,
};
use bytes::Bytes;
use futures::StreamExt;
use neo_policy::sandbox::WorkerInfo;
use neo_protocol::{Failure, FailureKind, limits, random_hex, text};
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use crate::RemoteSettings;
use crate::wire::{self, HEARTBEAT};

const TICKETS: &str = "neo.v1.calls";
pub const ASKS: &str = "neo.v1.asks";
const QUEUE: &str = "neo-v1-calls";
const CONSUMER: &str = "workers";
const COMPONENTS: &str = "neo-v1-components";
const VALUES: &str = "neo-v1-values";
const SERVICE: &str = "neo-v1-worker";
/// Names the object that holds a message which was too large to send.
const OBJECT_HEADER: &str = "Neo-Object";

const COMPONENT_AGE: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const TRANSFER_TIME: Duration = Duration::from_secs(5 * 60);
/// For what the broker or a living process answers at once.
pub const REPLY_TIMEOUT: Duration = Duration::from_secs(3);
/// The list of workers is complete once none has answered for this long.
const DISCOVERY_TIME: Duration = Duration::from_millis(250);

pub struct Broker {
    pub client: Client,
    pub address: String,
    pub queue: PullConsumer,
    jetstream: Context,
    components: ObjectStore,
    values: ObjectStore,
}

/// Why a request has no answer.
pub enum RequestError {
    /// Whoever it was for is done with the call.
    Gone,
    /// Nobody listens there now.
    Absent,
    /// It or its answer was lost.
    Silence,
    /// The broker would not store it.
    Refused(Failure),
}

impl Broker {
    /// A failure that waiting cannot fix, such as a wrong password, is `Denied` or `InvalidInput`.
    pub async fn connect(settings: &RemoteSettings) -> Result<Self, Failure> {
        let address = settings.address()?;
        let (servers, options) = settings.connection()?;
        let options = options
            .connection_timeout(REPLY_TIMEOUT)
            .ping_interval(limits::WORKER_SILENCE);
        let options = options.reconnect_delay_callback(|tries| {
            HEARTBEAT.min(Duration::from_millis(50) * tries.min(10) as u32)
        });
        let client = options.connect(servers).await.map_err(|error| {
            let said = format!("cannot connect to the broker at {address}: {error}");
            match error.kind() {
                ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                    Failure::invalid_input(said).remedy(
                        "give USER:PASSWORD@ or TOKEN@ in its URL, or --nats-credentials FILE",
                    )
                }
                ConnectErrorKind::Tls => Failure::invalid_input(said).remedy(TLS_REMEDY),
                _ if said.contains("certificate") || said.contains("fatal alert") => {
                    Failure::invalid_input(said).remedy(TLS_REMEDY)
                }
                _ => Failure::failed(said)
                    .remedy("start `nats-server -js` there, or give another --nats"),
            }
        })?;
        let mut jetstream = jetstream::new(client.clone());
        jetstream.set_timeout(REPLY_TIMEOUT);
        let (queue, components, values) = provision(&jetstream).await.map_err(|error| {
            Failure::failed(format!(
                "cannot use JetStream on the broker at {address}: {error}"
            ))
            .remedy("start it as `nats-server -js`, and let this user reach JetStream")
        })?;
        Ok(Self {
            client,
            address,
            queue,
            jetstream,
            components,
            values,
        })
    }

    /// Makes again what a broker that restarted has lost.
    pub async fn reprovision(&self) -> Result<(), Failure> {
        self.check()?;
        provision(&self.jetstream)
            .await
            .map(drop)
            .map_err(|error| self.error(error))
    }

    pub fn check(&self) -> Result<(), Failure> {
        match self.client.connection_state() {
            State::Connected => Ok(()),
            _ => Err(self
                .error("the connection is lost")
                .remedy("see that it is running")),
        }
    }

    pub fn connections(&self) -> u64 {
        self.client.statistics().connects.load(Ordering::Relaxed)
    }

    pub fn error(&self, why: impl Display) -> Failure {
        Failure::failed(format!("cannot use the broker at {}: {why}", self.address))
    }

    /// Returns whether the queue lacked it. A ticket holds only the subject to claim its call at, so one that
    /// outlives its call runs nothing.
    pub async fn post_ticket(&self, claim_at: &str) -> Result<bool, Failure> {
        self.check()?;
        let post = async |ticket: PublishMessage| {
            let ticket = ticket.payload(claim_at.to_owned().into());
            self.jetstream
                .send_publish(claim_at.replacen(ASKS, TICKETS, 1), ticket)
                .await?
                .await
        };
        match post(PublishMessage::build().expected_last_subject_sequence(0)).await {
            Ok(_) => Ok(true),
            Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => {
                // A broker that was killed can keep a ticket which its consumer counts as done.
                let state = self.queue.get_info().await;
                if state.is_ok_and(|state| state.num_pending == 0 && state.num_ack_pending == 0) {
                    post(PublishMessage::build())
                        .await
                        .map_err(|error| self.error(error))?;
                }
                Ok(false)
            }
            Err(error) => self.reprovision().await.and(Err(self.error(error))),
        }
    }

    /// Makes a worker known to [`Self::workers`] and to `nats micro ls`.
    pub async fn announce(&self, name: &str, slots: u32) -> Result<Service, Failure> {
        let about = [
            ("name".into(), name.into()),
            ("slots".into(), slots.to_string()),
        ]
        .into();
        let service = self
            .client
            .service_builder()
            .description("Runs Neo's neuros")
            .metadata(about);
        service
            .start(SERVICE, env!("CARGO_PKG_VERSION"))
            .await
            .map_err(|error| self.error(error))
    }

    /// Those that answer, up to `most`.
    pub async fn workers(&self, most: usize) -> Result<Vec<WorkerInfo>, Failure> {
        self.check()?;
        let inbox = self.client.new_inbox();
        let mut workers = Vec::new();
        let mut answers = self
            .client
            .subscribe(inbox.clone())
            .await
            .map_err(|error| self.error(error))?;
        let asked =
            self.client
                .publish_with_reply(format!("$SRV.PING.{SERVICE}"), inbox, Bytes::new());
        asked.await.map_err(|error| self.error(error))?;
        while workers.len() < most {
            let time_limit = if workers.is_empty() {
                REPLY_TIMEOUT
            } else {
                DISCOVERY_TIME
            };
            let Some(worker) = timeout(time_limit, answers.next())
                .await
                .ok()
                .flatten()
                .and_then(worker_of)
            else {
                break;
            };
            workers.push(worker);
        }
        workers.sort();
        Ok(workers)
    }

    pub async fn put_component(&self, digest: &str, wasm: &[u8]) -> Result<(), Failure> {
        self.put((COMPONENTS, &self.components), digest, wasm).await
    }

    pub async fn component(&self, digest: &str) -> Result<Option<Vec<u8>>, Failure> {
        self.get(&self.components, digest, limits::COMPONENT_BYTES)
            .await
    }

    pub async fn request(
        &self,
        subject: &str,
        content: Bytes,
        time_limit: Option<Duration>,
    ) -> Result<Bytes, RequestError> {
        let unsent = |failure| {
            if is_connection_loss(&failure) {
                RequestError::Silence
            } else {
                RequestError::Refused(failure)
            }
        };
        let (headers, payload) = self.pack(content).await.map_err(unsent)?;
        let request = Request::new().payload(payload).timeout(time_limit);
        let request = headers.into_iter().fold(request, Request::headers);
        let answer = self
            .client
            .send_request(subject.to_owned(), request)
            .await
            .map_err(|error| {
                if error.kind() == RequestErrorKind::NoResponders {
                    RequestError::Absent
                } else {
                    RequestError::Silence
                }
            })?;
        let content = self
            .unpack(&answer)
            .await
            .map_err(|_| RequestError::Silence)?;
        if content.is_empty() {
            Err(RequestError::Gone)
        } else {
            Ok(content)
        }
    }

    pub async fn answer(&self, to: Option<Subject>, content: Bytes) -> Result<(), Failure> {
        // Whoever asks chooses the subject, and must not get this process to publish elsewhere in its name.
        let to = to
            .filter(|to| to.starts_with("_INBOX."))
            .ok_or_else(|| wire::garbled(&"it has no inbox"))?;
        let (headers, payload) = self.pack(content).await?;
        let sent = self
            .client
            .publish_with_headers(to, headers.unwrap_or_default(), payload)
            .await;
        sent.map_err(|error| self.error(error))
    }

    pub async fn say_gone(&self, to: Option<Subject>) {
        // A worker that does not hear it gives the call up for the silence.
        let _ = self.answer(to, Bytes::new()).await;
    }

    /// Whether so many bytes go in one message.
    pub fn fits(&self, bytes: usize) -> bool {
        bytes + limits::KIB <= self.client.max_payload()
    }

    async fn pack(&self, content: Bytes) -> Result<(Option<HeaderMap>, Bytes), Failure> {
        if self.fits(content.len()) {
            return Ok((None, content));
        }
        let name = random_hex::<16>()?;
        let mut headers = HeaderMap::new();
        self.put((VALUES, &self.values), &name, &content).await?;
        headers.insert(OBJECT_HEADER, name);
        Ok((Some(headers), Bytes::new()))
    }

    pub fn is_large(message: &Message) -> bool {
        object_of(message).is_some()
    }

    pub async fn unpack(&self, message: &Message) -> Result<Bytes, Failure> {
        let Some(name) = object_of(message) else {
            return Ok(message.payload.clone());
        };
        let content = self.get(&self.values, name, limits::RELAYED_BYTES).await;
        // If this fails, its age takes it away.
        let _ = self.values.delete(name).await;
        content?
            .map(Bytes::from)
            .ok_or_else(|| self.error("it has lost a large message"))
    }

    async fn put(
        &self,
        (bucket, store): (&str, &ObjectStore),
        name: &str,
        mut content: &[u8],
    ) -> Result<(), Failure> {
        let size = content.len();
        let connections = self.connections();
        let chunk_size = Some((self.client.max_payload() / 2).min(256 * limits::KIB));
        let about = object_store::ObjectMetadata {
            name: name.into(),
            chunk_size,
            ..Default::default()
        };
        let Err(error) = store.put(about, &mut content).await else {
            return Ok(());
        };
        if self.check().is_err() || self.connections() != connections {
            return Err(Failure {
                kind: FailureKind::Interrupted,
                ..self.error(error)
            });
        }
        // Its chunks have no name to delete them by, and would keep a full broker full. The rest can be sent again.
        if let Ok(stream) = self
            .jetstream
            .get_stream_no_info(format!("OBJ_{bucket}"))
            .await
        {
            _ = stream.purge().await;
        }
        Err(self
            .error(format!("it would not store {size} bytes: {error}"))
            .remedy("give its JetStream more room"))
    }

    async fn get(
        &self,
        store: &ObjectStore,
        name: &str,
        most: usize,
    ) -> Result<Option<Vec<u8>>, Failure> {
        let mut object = match store.get(name).await {
            Err(error) if error.kind() == GetErrorKind::NotFound => return Ok(None),
            object => object
                .map_err(|error| self.error(error))?
                .take(most as u64 + 1),
        };
        let mut content = Vec::new();
        let connections = self.connections();
        content.reserve(object.get_ref().info().size.min(most));
        // An object that is replaced while it is read never ends.
        loop {
            match timeout(limits::WORKER_SILENCE * 6, object.read_buf(&mut content)).await {
                Ok(Ok(0)) if content.len() > most => {
                    return Err(self.error(format!("an object is over {}", limits::size(most))));
                }
                Ok(Ok(0)) => return Ok(Some(content)),
                Ok(Ok(_)) if self.connections() == connections => {}
                Ok(Err(error)) => return Err(self.error(error)),
                _ => return Err(self.error("a transfer broke off")),
            }
        }
    }
}

const TLS_REMEDY: &str = "check that it offers TLS, and give its authority with --nats-ca, and any certificate that it wants with --nats-cert and --nats-key";

/// Whatever exists is left as it is, so that an operator can make it beforehand with replicas or limits.
async fn provision(
    jetstream: &Context,
) -> Result<(PullConsumer, ObjectStore, ObjectStore), async_nats::Error> {
    let tickets = stream::Config {
        name: QUEUE.into(),
        subjects: vec![format!("{TICKETS}.>")],
        retention: RetentionPolicy::WorkQueue,
        max_age: limits::WORKER_QUEUE_TIME,
        ..Default::default()
    };
    let workers = pull::Config {
        durable_name: Some(CONSUMER.into()),
        ack_policy: AckPolicy::Explicit,
        // By then the origin too has given up on the worker.
        ack_wait: limits::WORKER_SILENCE + HEARTBEAT * 2,
        max_ack_pending: -1,
        max_waiting: 65_536,
        ..Default::default()
    };
    let queue = jetstream
        .get_or_create_stream(tickets)
        .await?
        .get_or_create_consumer(CONSUMER, workers)
        .await?;
    let store = async |bucket: &str, max_age| match jetstream.get_object_store(bucket).await {
        Ok(store) => Ok(store),
        Err(_) => {
            jetstream
                .create_object_store(object_store::Config {
                    bucket: bucket.into(),
                    max_age,
                    ..Default::default()
                })
                .await
        }
    };
    Ok((
        queue,
        store(COMPONENTS, COMPONENT_AGE).await?,
        store(VALUES, TRANSFER_TIME).await?,
    ))
}

/// Whether a transfer failed only since the connection broke.
pub fn is_connection_loss(failure: &Failure) -> bool {
    failure.kind == FailureKind::Interrupted
}

fn object_of(message: &Message) -> Option<&str> {
    Some(message.headers.as_ref()?.get(OBJECT_HEADER)?.as_str())
}

fn worker_of(answer: Message) -> Option<WorkerInfo> {
    let PingResponse {
        mut metadata,
        version,
        ..
    } = serde_json::from_slice(&answer.payload).ok()?;
    let name = metadata
        .remove("name")
        .filter(|name| wire::check_worker_name(name).is_ok())?;
    Some(WorkerInfo {
        name,
        version: text::shorten(&version, 40).into(),
        slots: metadata.get("slots")?.parse().ok()?,
    })
}
