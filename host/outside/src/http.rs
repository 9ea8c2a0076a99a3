//! One call's HTTP: each request is checked against the grant, the address rules and the quotas.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future, stream};
use http::header::HOST;
use neo_policy::host_api::{Body, HttpHost};
use neo_policy::recorder::{self, IoRecorder};
use neo_policy::sandbox::{CallEnv, HttpReply, MockIo, Services, Transaction};
use neo_policy::{AccessLog, Action, Clock, Grant, HostAccess, HostPattern, NetRights, Secret};
use neo_protocol::{Failure, limits};
use tokio::sync::SemaphorePermit;
use url::{Host, Url};

use crate::address::{AddressRule, BlockedAddress};
use crate::download::is_loopback;
use crate::scrub::Scrubber;
use crate::secrets::SecretInjector;
use crate::{Pools, root_cause};

/// These describe one connection, and are not passed on to another.
pub const TRANSPORT_HEADERS: [&str; 10] = [
    "connection",
    "content-length",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub struct HttpSession {
    pools: Arc<Pools>,
    rights: NetRights,
    own_ports: Vec<u16>,
    secrets: Vec<Secret>,
    mock_io: Option<Arc<dyn MockIo>>,
    recorder: Option<Arc<IoRecorder>>,
    transaction: Option<Arc<dyn Transaction>>,
    access_log: Arc<AccessLog>,
    services: Option<Arc<dyn Services>>,
    /// It stands still while the person is asked.
    clock: Option<Arc<Clock>>,
    most_requests: u64,
    most_received: u64,
    requests: AtomicU64,
    sent: AtomicU64,
    received: AtomicU64,
}

#[async_trait]
impl HttpHost for HttpSession {
    async fn send(
        self: Arc<Self>,
        request: http::Request<Body>,
    ) -> Result<http::Response<Body>, Failure> {
        let (head, body) = request.into_parts();
        // From here on only the parsed URL is used, so what is checked is what is sent.
        let url = Url::parse(&head.uri.to_string())
            .map_err(|error| Failure::failed(format!("its URL is not valid: {error}")))?;
        let method = head.method.to_string();
        let (target, rule) = self
            .admit(&method, &url)
            .await
            .map_err(|refusal| self.access_log.refuse(refusal))?;
        let (body, _held) = self.upload(&head.method, body).await?;
        if let Some(mock_io) = &self.mock_io {
            let sent: Vec<&[u8]> = head
                .headers
                .values()
                .map(|value| value.as_bytes())
                .chain([&*body])
                .collect();
            return mock_io.http(&method, url.as_str(), &sent).and_then(canned);
        }
        let Some(recorder) = self
            .recorder
            .clone()
            .filter(|recorder| recorder.is_recording())
        else {
            return self.transmit(head, url, body, (target, rule)).await;
        };
        let asked = recorder::RecordedHttp {
            method,
            url: url.to_string(),
            sent: digest(&body),
            ..recorder::RecordedHttp::default()
        };
        record_response(
            recorder,
            asked,
            self.transmit(head, url, body, (target, rule)).await,
        )
    }
}

impl HttpSession {
    pub fn new(
        pools: Arc<Pools>,
        grant: Arc<Grant>,
        env: &CallEnv,
        services: Option<Arc<dyn Services>>,
        access_log: Arc<AccessLog>,
    ) -> Self {
        Self {
            pools,
            rights: NetRights(grant),
            own_ports: env.own_ports.clone(),
            secrets: env.secrets.clone(),
            mock_io: env.mock_io.clone(),
            recorder: env.recorder.clone(),
            transaction: env.transaction.clone(),
            access_log,
            services,
            clock: None,
            most_requests: limits::HTTP_REQUESTS,
            most_received: limits::HTTP_RESPONSE_BYTES,
            requests: 0.into(),
            sent: 0.into(),
            received: 0.into(),
        }
    }

    pub fn with_clock(self, clock: Arc<Clock>) -> Self {
        Self {
            clock: Some(clock),
            ..self
        }
    }

    /// With room for installing packages. A command is recorded by its output, and not by its requests.
    pub fn for_a_command(self) -> Self {
        Self {
            recorder: None,
            most_requests: limits::COMMAND_HTTP_REQUESTS,
            most_received: limits::COMMAND_DISK_BYTES,
            ..self
        }
    }

    async fn transmit(
        self: &Arc<Self>,
        mut head: http::request::Parts,
        mut url: Url,
        body: Vec<u8>,
        (target, rule): (HostPattern, AddressRule),
    ) -> Result<http::Response<Body>, Failure> {
        let method = head.method.to_string();
        head.headers.remove(HOST);
        let swap = SecretInjector {
            all: &self.secrets,
            grant: &self.rights.0,
            target: &target,
        };
        let scrubber = swap
            .apply(&mut url, &mut head.headers)
            .map_err(|refusal| self.access_log.refuse(refusal))?;

        let client = self
            .pools
            .client(rule, url.scheme() == "https")
            .map_err(broke)?;
        let is_safe = matches!(method.as_str(), "GET" | "HEAD");
        let mut request = client
            .request(head.method, url.clone())
            .headers(head.headers);
        if !body.is_empty() || !is_safe {
            request = request.body(body);
        }
        if !is_safe {
            let what = format!("{method} to {target}");
            if let Some(transaction) = &self.transaction {
                transaction.about_to(&what).await?;
            }
            self.access_log.did_the_irreversible(&what);
        }
        self.access_log.contacted(&target.to_string());
        let response =
            request
                .send()
                .await
                .map_err(|error| match root_cause(&error).downcast_ref() {
                    Some(barred) => self.access_log.refuse(self.refusal(&method, &url, *barred)),
                    None => broke(error),
                })?;

        self.clone().relay(response, scrubber)
    }

    fn relay(
        self: Arc<Self>,
        response: reqwest::Response,
        scrubber: Option<Scrubber>,
    ) -> Result<http::Response<Body>, Failure> {
        let mut answer = http::Response::new(());
        *answer.status_mut() = response.status();
        *answer.headers_mut() = match &scrubber {
            Some(scrubber) => scrubber
                .headers(response.headers())
                .map_err(|refusal| self.access_log.refuse(refusal))?,
            None => response.headers().clone(),
        };
        let body = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(broke)?;
            self.spend(&self.received, chunk.len(), self.most_received, |limit| {
                format!("receive {}", limits::size(limit))
            })?;
            Ok(chunk)
        });
        let Some(scrubber) = scrubber else {
            return Ok(answer.map(|()| body.boxed()));
        };
        // After an error, what is held back is dropped: it may be the start of a value.
        let scrubbed = stream::try_unfold(Some((body.boxed(), scrubber)), |state| async {
            let Some((mut body, mut scrubber)) = state else {
                return Ok(None);
            };
            let chunk = body.try_next().await?;
            Ok(Some((
                Bytes::from(scrubber.body(chunk.as_deref())),
                chunk.map(|_| (body, scrubber)),
            )))
        });
        Ok(answer.map(|()| {
            scrubbed
                .try_filter(|chunk| future::ready(!chunk.is_empty()))
                .boxed()
        }))
    }

    /// By the grant, and then by the person or their standing answers.
    async fn authorize(&self, method: &str, url: &Url) -> Result<(), Failure> {
        let (ask, access) = self.rights.access(method, url)?;
        let is_decided = access == HostAccess::Preflighted && ask.action == Action::Get;
        let Some(services) = self.services.as_ref().filter(|_| !is_decided) else {
            return access.unasked();
        };
        let needs_a_yes = matches!(access, HostAccess::NeedsAYes(_));
        let admitting = services.admit_request(ask, access, self.access_log.files_read());
        let admitted = match &self.clock {
            Some(clock) => clock.stopped_for(admitting).await,
            None => admitting.await,
        };
        if needs_a_yes {
            self.rights.note_answer(method, url, admitted.is_ok());
        }
        admitted
    }

    async fn admit(&self, method: &str, url: &Url) -> Result<(HostPattern, AddressRule), Failure> {
        let port = url.port_or_known_default().unwrap_or_default();
        // No yes could allow it, so nobody is asked.
        if self.own_ports.contains(&port) && url.host_str().is_some_and(is_loopback) {
            return Err(self.refusal(method, url, BlockedAddress::OwnPort));
        }
        self.authorize(method, url).await?;
        let target =
            HostPattern::of_url(url).ok_or_else(|| Failure::bug("a request has no host"))?;
        let rule = AddressRule {
            named: self.rights.named_addresses(method, port),
            own_port: self.own_ports.contains(&port),
        };
        // An address in the URL never reaches the resolver.
        let address: Option<IpAddr> = match url.host() {
            Some(Host::Ipv4(address)) => Some(address.into()),
            Some(Host::Ipv6(address)) => Some(address.into()),
            _ => None,
        };
        if let Some(address) = address {
            rule.check(address)
                .map_err(|barred| self.refusal(method, url, barred))?;
        }
        self.spend(&self.requests, 1, self.most_requests, |limit| {
            format!("make {limit} HTTP requests")
        })?;
        Ok((target, rule))
    }

    /// The whole body, so that a guest that fails half-way has sent nothing.
    async fn upload(
        &self,
        method: &http::Method,
        mut body: Body,
    ) -> Result<(Vec<u8>, SemaphorePermit<'_>), Failure> {
        let hold = |bytes: usize| {
            let too_many = |_| {
                self.access_log.refuse(Failure::quota(
                    "too much is being sent at once; try again shortly",
                ))
            };
            self.pools
                .uploads
                .try_acquire_many(bytes.try_into().unwrap_or(u32::MAX))
                .map_err(too_many)
        };
        let mut whole = Vec::new();
        let mut held = hold(0)?;
        while let Some(chunk) = body.try_next().await? {
            if matches!(method.as_str(), "GET" | "HEAD") && !chunk.is_empty() {
                return Err(self.access_log.refuse(Failure::denied(format!(
                    "a {method} request may not carry a body"
                ))));
            }
            self.spend(
                &self.sent,
                chunk.len(),
                limits::HTTP_UPLOAD_BYTES,
                |limit| format!("send {}", limits::size(limit)),
            )?;
            held.merge(hold(chunk.len())?);
            whole.extend_from_slice(&chunk);
        }
        Ok((whole, held))
    }

    fn refusal(&self, method: &str, url: &Url, barred: BlockedAddress) -> Failure {
        match barred {
            BlockedAddress::Private(address) => self.rights.refuse_private(method, url, address),
            BlockedAddress::OwnPort => Failure::denied("no neuro may reach Neo's own port"),
        }
    }

    fn spend(
        &self,
        used: &AtomicU64,
        amount: usize,
        limit: u64,
        call_usage: impl FnOnce(u64) -> String,
    ) -> Result<(), Failure> {
        if used.fetch_add(amount as u64, Ordering::Relaxed) + amount as u64 <= limit {
            return Ok(());
        }
        Err(self.access_log.refuse(Failure::quota(format!(
            "one call may {} at most",
            call_usage(limit)
        ))))
    }
}

/// How a recording knows a request's body.
pub fn digest(body: &[u8]) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(body))
}

/// Takes down a response as the guest reads it, which is after secrets have been taken out.
fn record_response(
    recorder: Arc<IoRecorder>,
    mut http: recorder::RecordedHttp,
    response: Result<http::Response<Body>, Failure>,
) -> Result<http::Response<Body>, Failure> {
    http.failure = response
        .as_ref()
        .err()
        .map(|failure| failure.clone().into());
    if let Ok(response) = &response {
        let kept = response
            .headers()
            .iter()
            .filter(|(name, _)| *name != http::header::SET_COOKIE);
        http.headers = kept
            .map(|(name, value)| {
                (
                    name.to_string(),
                    String::from_utf8_lossy(value.as_bytes()).into(),
                )
            })
            .collect();
        http.status = response.status().as_u16();
    }
    let bytes = http.url.len()
        + http
            .headers
            .iter()
            .map(|(name, value)| name.len() + value.len())
            .sum::<usize>();
    let place = recorder.record(bytes, |recorded| {
        recorded.http.push(http);
        recorded.http.len() - 1
    });
    let note = move |chunk: &Result<Bytes, Failure>| match (chunk, place) {
        (Ok(chunk), Some(place)) => {
            _ = recorder.record(chunk.len(), |recorded| {
                recorded.http[place].body.0.extend_from_slice(chunk)
            })
        }
        _ => recorder.with(|recorded| {
            _ = recorded
                .gap
                .get_or_insert_with(|| "a response broke off".into())
        }),
    };
    Ok(response?.map(|body| body.inspect(note).boxed()))
}

fn canned(
    HttpReply {
        status,
        headers,
        body,
    }: HttpReply,
) -> Result<http::Response<Body>, Failure> {
    let head = http::Response::builder().status(status);
    let head = headers
        .into_iter()
        .fold(head, |head, (name, value)| head.header(name, value));
    head.body(stream::iter([Ok(body.into())]).boxed())
        .map_err(|error| Failure::failed(format!("its canned reply is not valid: {error}")))
}

/// Without the URL, which may hold a secret by now.
fn broke(error: reqwest::Error) -> Failure {
    Failure::failed(root_cause(&error.without_url()).to_string())
}
