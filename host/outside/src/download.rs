//! Fetches one URL, within a size and a time.

use futures::{Stream, TryStreamExt};

use neo_protocol::limits;
pub use reqwest::RequestBuilder;
use reqwest::redirect::Policy;
use reqwest::{StatusCode, Url};

use crate::root_cause;

/// Told the bytes so far, and how many there are to be.
pub type DownloadProgress<'a> = &'a (dyn Fn(u64, Option<u64>) + Sync);

const REDIRECTS: usize = 8;

pub fn is_loopback(host: &str) -> bool {
    matches!(host, "localhost" | "127.0.0.1" | "[::1]")
}

/// Plain HTTP could be changed on the way, unless it never leaves this machine.
pub fn is_safe(url: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && url.host_str().is_some_and(is_loopback)
}

/// Sends the request, and follows any redirect that is safe.
pub async fn start(
    url: &Url,
    prepare: impl FnOnce(RequestBuilder) -> RequestBuilder,
) -> Result<reqwest::Response, String> {
    let is_local = url.host_str().is_some_and(is_loopback);
    let redirects = Policy::custom(move |next| match next.url() {
        _ if next.previous().len() > REDIRECTS => next.error("it redirects too many times"),
        to if is_safe(to) && (is_local || !to.host_str().is_some_and(is_loopback)) => next.follow(),
        _ => next.error("it redirects to this machine, or to an address that is not HTTPS"),
    });
    let builder = crate::client_builder(url.scheme() == "https").redirect(redirects);
    let builder = builder
        .connect_timeout(limits::DOWNLOAD_SILENCE)
        .read_timeout(limits::DOWNLOAD_SILENCE);
    let client = if is_local {
        builder.no_proxy()
    } else {
        builder
    }
    .build()
    .map_err(|error| unreachable(&error))?;
    prepare(client.get(url.clone()))
        .send()
        .await
        .map_err(|error| unreachable(&error))
}

pub async fn get(
    url: &Url,
    prepare: impl FnOnce(RequestBuilder) -> RequestBuilder,
    limit: usize,
    progress: DownloadProgress<'_>,
) -> Result<Vec<u8>, String> {
    let response = start(url, prepare).await?;
    match response.status() {
        StatusCode::OK => {
            collect(
                response.content_length(),
                response.bytes_stream(),
                limit,
                progress,
            )
            .await
        }
        StatusCode::NOT_FOUND => Err(NOT_FOUND.into()),
        status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
            Err(format!("the server answered {status}; {LOG_IN}"))
        }
        status => Err(format!("the server answered {status}; try again later")),
    }
}

pub const NOT_FOUND: &str = "the server has no such thing; check its name and its tag";
pub const LOG_IN: &str = "for a registry, log in with `docker login`";

pub fn unreachable(error: &(dyn std::error::Error + 'static)) -> String {
    format!("{}; check the address and your network", root_cause(error))
}

pub async fn collect<B: AsRef<[u8]>, E: std::error::Error + 'static>(
    length: Option<u64>,
    chunks: impl Stream<Item = Result<B, E>>,
    limit: usize,
    progress: DownloadProgress<'_>,
) -> Result<Vec<u8>, String> {
    let too_large = || format!("it is larger than the limit of {}", limits::size(limit));
    if length.is_some_and(|length| length > limit as u64) {
        return Err(too_large());
    }
    let reading = async {
        let mut chunks = std::pin::pin!(chunks);
        let mut bytes = Vec::new();
        while let Some(chunk) = chunks.try_next().await.map_err(|error| {
            format!(
                "the download was cut short or damaged ({}); try again",
                root_cause(&error)
            )
        })? {
            bytes.extend_from_slice(chunk.as_ref());
            if bytes.len() > limit {
                return Err(too_large());
            }
            progress(bytes.len() as u64, length);
        }
        Ok(bytes)
    };
    tokio::time::timeout(limits::DOWNLOAD_TIME, reading)
        .await
        .map_err(|_| "the download took too long; try again")?
}
