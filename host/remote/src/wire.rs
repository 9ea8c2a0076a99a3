//! What an origin and a worker say to each other, in MessagePack. An empty answer means that the call is gone.
//!
//! Neos of different releases share a broker, so a change here needs new names in `broker`.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use neo_policy::GrantSpec;
use neo_policy::host_api::{FileOp, OpenId};
use neo_policy::recorder::RecordedIo;
use neo_policy::sandbox::EntryPoint;
use neo_protocol::model::{ModelError, ModelRequest, Piece};
use neo_protocol::{Failure, StoredFailure, limits};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// How often a worker shows that it is alive.
pub const HEARTBEAT: Duration = Duration::from_millis(500);
/// Silence is counted in beats and not by the clock, so that a machine that slept blames nobody.
pub const MISSED_HEARTBEATS: u128 = limits::WORKER_SILENCE.as_millis() / HEARTBEAT.as_millis();

/// Sent to the subject that a ticket names. The answer is [`Claimed`], or `None` while another worker has the call.
#[derive(Serialize, Deserialize)]
pub struct ClaimRequest {
    pub worker: String,
}

#[derive(Serialize, Deserialize)]
pub struct Claimed {
    /// Where this attempt's asks go.
    pub subject: String,
    /// The origin's count of its connections. When that changes, asks may have been lost.
    pub connections: u64,
    /// A large one is asked for, so that a claim is answered at once.
    pub job: Option<CallSpec>,
}

#[derive(Serialize, Deserialize)]
pub struct CallSpec {
    pub digest: String,
    pub entry: EntryPoint,
    pub params: Arc<str>,
    pub prompt: Option<Arc<str>>,
    #[serde(rename = "terms")]
    pub grant_spec: GrantSpec,
    #[serde(rename = "tape")]
    pub recorder: Option<Clocks>,
}

/// The part of a recording that is made or played where the guest runs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Clocks {
    pub is_playing: bool,
    pub seed: String,
    pub wall: VecDeque<u64>,
    pub monotonic: VecDeque<u64>,
    pub is_cut: bool,
}

impl Clocks {
    pub fn of(recorder: &neo_policy::recorder::IoRecorder) -> Self {
        recorder.with(
            |RecordedIo {
                 seed,
                 wall_clock,
                 monotonic_clock,
                 gap,
                 ..
             }| Self {
                is_playing: recorder.is_playing(),
                seed: seed.clone(),
                wall: wall_clock.clone(),
                monotonic: monotonic_clock.clone(),
                is_cut: gap.is_some(),
            },
        )
    }
}

pub type StreamId = u64;
pub type WireHeaders = Vec<(String, Bytes)>;

#[derive(Serialize, Deserialize)]
pub enum WorkerRequest {
    /// The answer waits for the next beat, or comes at once when the call is gone. It is the origin's `connections`.
    Beat {
        logs: String,
    },
    Job,
    Done(Box<Done>),
    /// The worker will not finish it.
    GiveUp,
    /// The object store lacks the component, or has something else under its digest.
    Component,
    Outside(Want),
}

/// What a guest wants from outside.
#[derive(Serialize, Deserialize)]
pub enum Want {
    File {
        closed: Vec<OpenId>,
        operation: FileOp,
    },
    /// This and `Upload` are answered with a [`Sending`].
    Http {
        method: String,
        uri: String,
        headers: WireHeaders,
    },
    Upload(StreamId, Result<Option<Bytes>, StoredFailure>),
    Download(StreamId),
    /// This and `MorePieces` are answered with [`Pieces`].
    Model(Box<ModelRequest>),
    MorePieces(StreamId),
    Close(StreamId),
    StoreGet(String),
    StoreSet(String, Option<Bytes>),
    StoreKeys(String),
    History(u32),
    Goal,
    Results,
    Catalogue,
    Variable(String),
    SetVariable(String, Option<String>),
    StreamReply(String),
    OwnName,
}

#[derive(Serialize, Deserialize)]
pub enum Sending {
    WantsBody(StreamId),
    Answered {
        body: StreamId,
        status: u16,
        headers: WireHeaders,
    },
}

/// There are none after the last.
pub type Pieces = (StreamId, Vec<Result<Piece, ModelError>>);

#[derive(Serialize, Deserialize)]
pub struct OriginReply {
    /// Encoded in its turn, as the type that goes with the ask.
    pub result: Result<Bytes, StoredFailure>,
    /// What the origin noted meanwhile, so that the worker can explain a guest that then fails.
    pub refusal: Option<StoredFailure>,
}

#[derive(Serialize, Deserialize)]
pub struct Done {
    pub result: Result<String, StoredFailure>,
    pub fuel: u64,
    pub peak_memory: u64,
    pub logs: String,
    pub refusals: Vec<StoredFailure>,
    #[serde(rename = "tape")]
    pub recorder: Option<Clocks>,
}

impl From<Failure> for Done {
    fn from(failure: Failure) -> Self {
        Self {
            result: Err(failure.into()),
            fuel: 0,
            peak_memory: 0,
            logs: String::new(),
            refusals: Vec::new(),
            recorder: None,
        }
    }
}

pub fn encode(value: &impl Serialize) -> Result<Bytes, Failure> {
    rmp_serde::to_vec_named(value)
        .map(Bytes::from)
        .map_err(Failure::bug)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Failure> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
    reader.set_max_depth(limits::JSON_DEPTH + 20);
    T::deserialize(&mut reader).map_err(|error| garbled(&error))
}

pub fn garbled(error: &impl ToString) -> Failure {
    let why = error.to_string();
    Failure::failed(format!(
        "a message between Neo and a worker is garbled: {}",
        neo_protocol::text::shorten(&why, 200)
    ))
}

pub fn write_headers(headers: &HeaderMap) -> WireHeaders {
    headers
        .iter()
        .map(|(name, value)| (name.to_string(), Bytes::copy_from_slice(value.as_bytes())))
        .collect()
}

pub fn read_headers(headers: WireHeaders) -> Result<HeaderMap, Failure> {
    headers
        .into_iter()
        .try_fold(HeaderMap::new(), |mut read, (name, value)| {
            let name = HeaderName::try_from(name).map_err(|error| garbled(&error))?;
            let value = HeaderValue::from_maybe_shared(value).map_err(|error| garbled(&error))?;
            read.try_append(name, value)
                .map(|_| read)
                .map_err(|error| garbled(&error))
        })
}

/// It goes into traces and metrics as it is.
pub fn check_worker_name(name: &str) -> Result<(), Failure> {
    let is_plain = name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if is_plain && (1..=limits::WORKER_NAME_CHARS).contains(&name.len()) {
        return Ok(());
    }
    let most = limits::WORKER_NAME_CHARS;
    Err(Failure::invalid_input(format!(
        "a worker's name may have 1 to {most} ASCII letters, digits, `-`, `_` and `.`"
    )))
}
