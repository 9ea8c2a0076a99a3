//! A whole HTTP exchange, through the same guard as `wasi:http`.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use neo_outside::TRANSPORT_HEADERS;
use neo_protocol::{Failure, limits, text};
use url::Url;

use super::message::{BridgeRequest, Response};
use crate::state::InstanceState;

pub(super) enum SendError {
    Failed(String),
    TimedOut(String),
    Invalid(String),
}

pub(super) async fn send(
    state: &mut InstanceState,
    request: BridgeRequest,
    timeout_ms: i64,
) -> Result<Response, SendError> {
    let what = format!(
        "{} {}",
        text::shorten(&request.method, 20),
        text::shorten(&request.url, 200)
    );
    let outgoing = outgoing(request).map_err(|why| SendError::Invalid(format!("{what}: {why}")))?;
    let web = state.web();
    let clock = state.clock.clone();
    let exchange = async {
        let (head, body) = web.send(outgoing).await?.into_parts();
        let header = |(name, value): (&http::HeaderName, &http::HeaderValue)| {
            (name.to_string(), text::read_loosely(value.as_bytes()))
        };
        Ok::<_, Failure>(Response {
            status: head.status.as_u16(),
            headers: head.headers.iter().map(header).collect(),
            body: body.map_ok(Vec::from).try_concat().await?,
        })
    };
    let time_limit =
        u64::try_from(timeout_ms).map_or(limits::LONGEST_TIMEOUT, Duration::from_millis);
    clock
        .within(time_limit.min(limits::LONGEST_TIMEOUT), exchange)
        .await
        .ok_or_else(|| SendError::TimedOut(format!("{what} timed out")))?
        .map_err(|failure| SendError::Failed(format!("{what} failed: {}", failure.message)))
}

fn outgoing(request: BridgeRequest) -> Result<http::Request<neo_policy::host_api::Body>, String> {
    let header_bytes: usize = request
        .headers
        .iter()
        .map(|(name, value)| name.len() + value.len())
        .sum();
    if request.url.len() + request.method.len() > limits::URL_BYTES
        || header_bytes > limits::HEADER_BYTES
    {
        return Err(format!(
            "a URL may have {} at most, and headers {}",
            limits::size(limits::URL_BYTES),
            limits::size(limits::HEADER_BYTES)
        ));
    }
    let mut url = Url::parse(&request.url).map_err(|error| error.to_string())?;
    url.set_fragment(None);
    let mut head = http::Request::builder()
        .method(request.method.as_str())
        .uri(url.as_str());
    for (name, value) in request.headers {
        if !TRANSPORT_HEADERS.contains(&name.to_ascii_lowercase().as_str()) {
            head = head.header(name, value);
        }
    }
    let body = stream::iter([Ok(request.body)]).boxed();
    head.body(body).map_err(|error| error.to_string())
}
