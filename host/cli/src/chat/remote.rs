//! A conversation on a server, over the routes that any client has.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use neo_outside::root_cause;
use neo_outside::sse::{Frame, Frames};
use neo_protocol::{ConversationId, Event, Failure, Message, TurnId};
use neo_runtime::{Answer, Home, Overview};
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::events::{EventStream, StreamItem};
use crate::keyboard;

/// The server sends a keep-alive every 15 seconds.
const SILENCE: Duration = Duration::from_secs(45);
const CONNECT_TIME: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// How long a script waits for a server to come back. A person decides that with Ctrl-C.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Remote {
    pub url: Url,
    client: Client,
    home: Home,
}

pub enum RemoteError {
    /// Trying again may help.
    Unreachable(String),
    Refused(Failure),
}

impl From<RemoteError> for Failure {
    fn from(error: RemoteError) -> Self {
        match error {
            RemoteError::Unreachable(why) => Self::failed(format!(
                "{why}; start it with `neo serve`, or correct the address"
            )),
            RemoteError::Refused(failure) => failure,
        }
    }
}

/// The waits between tries.
pub struct Backoff {
    since: Instant,
    pause: Duration,
}

impl Backoff {
    pub fn new() -> Self {
        Self {
            since: Instant::now(),
            pause: FIRST_PAUSE,
        }
    }

    /// Says what is being waited for, or gives the failure if it is time to give up.
    pub fn after(&self, error: RemoteError) -> Result<String, Failure> {
        match error {
            RemoteError::Unreachable(why)
                if keyboard::is_a_terminal() || self.since.elapsed() < PATIENCE =>
            {
                Ok(format!("{why}; trying again"))
            }
            error => Err(error.into()),
        }
    }

    pub async fn wait(&mut self) {
        tokio::time::sleep(self.pause).await;
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
    }
}

impl Remote {
    pub fn new(url: Url, home: Home) -> Result<Self, Failure> {
        let mut builder = neo_outside::client_builder(url.scheme() == "https");
        if is_loopback(&url) {
            builder = builder.no_proxy();
        }
        let client = builder
            .connect_timeout(CONNECT_TIME)
            .read_timeout(SILENCE)
            .build();
        let client = client.map_err(|error| {
            Failure::failed(format!("cannot set up HTTP: {}", root_cause(&error)))
        })?;
        Ok(Self { url, client, home })
    }

    /// Without what may hold the token.
    pub fn address(&self) -> String {
        self.url.origin().ascii_serialization() + self.url.path().trim_end_matches('/')
    }

    pub async fn overview(&self, cid: &ConversationId) -> Result<Overview, RemoteError> {
        self.json(self.client.get(self.at(&["conversations", cid.as_str()])))
            .await
    }

    pub async fn conversations(&self) -> Result<Vec<neo_runtime::Conversation>, RemoteError> {
        self.json(self.client.get(self.at(&["conversations"])))
            .await
    }

    pub async fn messages(&self, cid: &ConversationId) -> Result<Vec<Message>, RemoteError> {
        self.json(
            self.client
                .get(self.at(&["conversations", cid.as_str(), "messages"])),
        )
        .await
    }

    /// Never tried twice, since the first may have been stored.
    pub async fn submit(
        &self,
        cid: &ConversationId,
        text: &str,
        steers: bool,
    ) -> Result<TurnId, RemoteError> {
        let body = json!({ "cid": cid, "text": text, "steer": steers });
        let mut answer: Value = self
            .json(self.client.post(self.at(&["chat"])).json(&body))
            .await?;
        serde_json::from_value(answer["turn"].take()).map_err(|_| self.not_neo())
    }

    pub async fn cancel(&self, cid: &ConversationId) -> Result<(), RemoteError> {
        self.send(
            self.client
                .post(self.at(&["chat", cid.as_str(), "cancel"]))
                .timeout(CONNECT_TIME),
        )
        .await
        .map(drop)
    }

    pub async fn answer(&self, id: &str, answer: Answer) -> Result<(), RemoteError> {
        let body = if answer == Answer::No {
            json!({ "allow": false })
        } else {
            json!({ "allow": true, "scope": answer })
        };
        self.send(self.client.post(self.at(&["approvals", id])).json(&body))
            .await
            .map(drop)
    }

    /// The events after a seq, or else from the start of the running turn. A lost connection is made again.
    pub async fn follow(
        &self,
        cid: &ConversationId,
        after: Option<u64>,
    ) -> Result<EventStream, RemoteError> {
        let mut reader = EventReader {
            remote: self.clone(),
            cid: cid.clone(),
            after,
            open: None,
            ready: VecDeque::new(),
            backoff: Backoff::new(),
        };
        reader.connect().await?;
        Ok(stream::try_unfold(reader, |mut reader| async {
            Ok(Some((reader.next().await?, reader)))
        })
        .boxed())
    }

    fn at(&self, names: &[&str]) -> Url {
        let mut url = self.url.clone();
        url.set_fragment(None);
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(names);
        }
        url
    }

    /// The home's own token goes only to a port that a Neo on that home holds.
    fn token(&self) -> Option<String> {
        let in_address = self
            .url
            .fragment()
            .and_then(|fragment| fragment.strip_prefix("token="));
        let given = in_address.map(str::to_owned).or_else(|| {
            std::env::var("NEO_TOKEN")
                .ok()
                .filter(|token| !token.is_empty())
        });
        let is_own = || {
            is_loopback(&self.url)
                && self
                    .url
                    .port()
                    .is_some_and(|port| self.home.serves_on(port))
        };
        given.or_else(|| {
            Some(
                is_own()
                    .then(|| std::fs::read_to_string(self.home.token()))?
                    .ok()?
                    .trim()
                    .to_owned(),
            )
        })
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, RemoteError> {
        let request = self
            .token()
            .into_iter()
            .fold(request, RequestBuilder::bearer_auth);
        let response = request
            .send()
            .await
            .map_err(|error| self.unreachable(root_cause(&error)))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let said = response.json::<Value>().await.unwrap_or_default();
        Err(match (said["message"].as_str(), status) {
            (_, StatusCode::UNAUTHORIZED) => RemoteError::Refused(Failure::denied(format!(
                "{} wants its token for that; set NEO_TOKEN to it, or give --url the whole address that `neo serve` printed",
                self.address()
            ))),
            (Some(message), StatusCode::BAD_REQUEST) => {
                RemoteError::Refused(Failure::invalid_input(message))
            }
            (Some(message), _) => RemoteError::Refused(Failure::failed(message)),
            // A proxy, with Neo gone from behind it.
            (None, _) if status.is_server_error() => self.unreachable(status),
            (None, _) => self.not_neo(),
        })
    }

    async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, RemoteError> {
        let body = self
            .send(request)
            .await?
            .bytes()
            .await
            .map_err(|error| self.unreachable(root_cause(&error)))?;
        serde_json::from_slice(&body).map_err(|_| self.not_neo())
    }

    fn unreachable(&self, why: impl std::fmt::Display) -> RemoteError {
        let why = why.to_string();
        RemoteError::Unreachable(format!(
            "cannot reach {}: {}",
            self.address(),
            why.split(" (os error").next().unwrap_or_default()
        ))
    }

    fn not_neo(&self) -> RemoteError {
        RemoteError::Refused(Failure::failed(format!(
            "{} does not answer as Neo does; correct the address",
            self.address()
        )))
    }
}

fn is_loopback(url: &Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

struct EventReader {
    remote: Remote,
    cid: ConversationId,
    after: Option<u64>,
    open: Option<(Response, Frames)>,
    ready: VecDeque<Event>,
    backoff: Backoff,
}

impl EventReader {
    async fn connect(&mut self) -> Result<(), RemoteError> {
        let mut url = self
            .remote
            .at(&["conversations", self.cid.as_str(), "events"]);
        url.set_query(self.after.map(|seq| format!("after={seq}")).as_deref());
        self.open = Some((
            self.remote.send(self.remote.client.get(url)).await?,
            Frames::default(),
        ));
        Ok(())
    }

    async fn reconnect(&mut self) -> Result<(), RemoteError> {
        if Some(self.remote.overview(&self.cid).await?.seq) < self.after {
            return Err(RemoteError::Refused(Failure::failed(
                "the server is back, but without this turn; send the message again",
            )));
        }
        self.connect().await
    }

    async fn next(&mut self) -> Result<StreamItem, Failure> {
        loop {
            if let Some(event) = self.ready.pop_front() {
                self.after = Some(event.seq);
                return Ok(Arc::new(event).into());
            }
            let Some((response, frames)) = &mut self.open else {
                self.backoff.wait().await;
                let error = self.reconnect().await.err();
                return Ok(StreamItem::Stalled(
                    error.map(|error| self.backoff.after(error)).transpose()?,
                ));
            };
            let Ok(Some(chunk)) = response.chunk().await else {
                (self.open, self.backoff) = (None, Backoff::new());
                return Ok(StreamItem::Stalled(Some(format!(
                    "lost {}; trying again",
                    self.remote.address()
                ))));
            };
            for frame in frames.push(&chunk) {
                let Frame::Data(data) = frame else { continue };
                self.ready
                    .push_back(serde_json::from_str(&data).map_err(|_| self.remote.not_neo())?);
            }
        }
    }
}
