//! The transport of 2024: one stream of events from the server, whose first names the address to post to.

use std::collections::VecDeque;

use neo_protocol::limits;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Client, RequestBuilder, Response, Url};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;

use crate::sse::{Frame, Frames};

pub(super) struct LegacySse {
    http: Client,
    token: Option<String>,
    endpoint: Url,
    events: Events,
}

struct Events {
    response: Response,
    frames: Frames,
    ready: VecDeque<Frame>,
    /// Since the last whole frame.
    bytes: usize,
}

impl Events {
    async fn next(&mut self) -> Option<String> {
        loop {
            while let Some(frame) = self.ready.pop_front() {
                self.bytes = 0;
                if let Frame::Data(data) = frame {
                    return Some(data);
                }
            }
            let chunk = self.response.chunk().await.ok()??;
            self.bytes += chunk.len();
            if self.bytes > limits::REQUEST_BYTES {
                return None;
            }
            self.ready.extend(self.frames.push(&chunk));
        }
    }
}

impl LegacySse {
    /// `None` if the server is of no such kind.
    pub async fn open(http: Client, url: &str, token: Option<String>) -> Option<Self> {
        let request = with(&token, http.get(url).header(ACCEPT, "text/event-stream"));
        let response = request.send().await.ok()?.error_for_status().ok()?;
        let kind = response.headers().get(CONTENT_TYPE)?.to_str().ok()?;
        let url = kind
            .starts_with("text/event-stream")
            .then(|| response.url().clone())?;
        let mut events = Events {
            response,
            frames: Frames::default(),
            ready: VecDeque::new(),
            bytes: 0,
        };
        let endpoint = url.join(&events.next().await?).ok()?;
        // The headers must go to no other host.
        (endpoint.origin() == url.origin()).then_some(Self {
            http,
            token,
            endpoint,
            events,
        })
    }
}

fn with(token: &Option<String>, request: RequestBuilder) -> RequestBuilder {
    match token {
        Some(token) => request.bearer_auth(token),
        None => request,
    }
}

impl Transport<RoleClient> for LegacySse {
    type Error = reqwest::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        let request = self.http.post(self.endpoint.clone()).json(&message);
        let request = with(&self.token, request);
        async { request.send().await?.error_for_status().map(drop) }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            if let Ok(message) = serde_json::from_str(&self.events.next().await?) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), Self::Error> {
        Ok(())
    }
}
