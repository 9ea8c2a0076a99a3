//! The one layer in front of every route: `Host`, `Origin`, the user and the token.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use neo_protocol::{Failure, text};
use neo_runtime::Authority;
use subtle::ConstantTimeEq;

use crate::error::ApiError;
use crate::peer::Peer;

pub(crate) struct Guard {
    pub address: SocketAddr,
    pub token: String,
    require_token: bool,
    allowed_hosts: Vec<String>,
}

pub(crate) async fn check(
    State(guard): State<Arc<Guard>>,
    ConnectInfo(peer): ConnectInfo<Peer>,
    mut request: Request,
    next: Next,
) -> Response {
    let began = std::time::Instant::now();
    let method = request.method().clone();
    let route = request
        .extensions()
        .get::<axum::extract::MatchedPath>()
        .cloned();
    // A webhook has a secret of its own.
    let is_a_delivery = route.iter().any(|route| route.as_str() == "/hooks/{name}");
    let is_public = is_a_delivery || crate::page::is_a_file(request.uri().path());
    let mut response = match guard.admit(request.headers(), peer, is_public) {
        Ok(()) => {
            let from = if guard.has_token(request.headers()) {
                Authority::Owner
            } else {
                Authority::Anyone
            };
            request.extensions_mut().insert(from);
            next.run(request).await
        }
        Err(refusal) => refusal.into_response(),
    };
    let route = route.as_ref().map(|route| route.as_str());
    let ms = began.elapsed().as_secs_f64() * 1000.0;
    tracing::info!(%method, route, status = response.status().as_u16(), ms, "request");
    let headers = response.headers_mut();
    headers
        .entry(header::CONTENT_SECURITY_POLICY)
        .or_insert(HeaderValue::from_static(
            "default-src 'none'; frame-ancestors 'none'",
        ));
    headers.insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// A route that takes this needs the token.
pub(crate) struct Owner;

impl<S: Send + Sync> FromRequestParts<S> for Owner {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        match parts.extensions.get() {
            Some(Authority::Owner) => Ok(Self),
            _ => Err(needs_the_token()),
        }
    }
}

pub(crate) fn needs_the_token() -> ApiError {
    let message = "this needs the server's token, from NEO_TOKEN or the file `token` in its home; send \
                   `Authorization: Bearer TOKEN`, or on a WebSocket offer it as a subprotocol";
    ApiError(StatusCode::UNAUTHORIZED, Failure::denied(message))
}

/// The subprotocols that a WebSocket offers. A browser can send its token only as one of these.
pub(crate) fn subprotocols(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    values(headers, header::SEC_WEBSOCKET_PROTOCOL)
        .flat_map(|list| list.split(','))
        .map(str::trim)
}

/// A value that is not ASCII reads as empty, which matches nothing.
fn values(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    headers
        .get_all(name)
        .into_iter()
        .map(|value| value.to_str().unwrap_or_default())
}

impl Guard {
    pub fn new(
        address: SocketAddr,
        token: String,
        require_token: bool,
        allowed_hosts: Vec<String>,
    ) -> Self {
        // Another name means a proxy, which brings requests from off this machine.
        let require_token = require_token
            || !address.ip().to_canonical().is_loopback()
            || !allowed_hosts.is_empty();
        Self {
            address,
            token,
            require_token,
            allowed_hosts,
        }
    }

    fn admit(&self, headers: &HeaderMap, peer: Peer, is_public: bool) -> Result<(), ApiError> {
        let hosts: Vec<&str> = values(headers, header::HOST).collect();
        let host = match hosts[..] {
            [host] if self.allows_host(host) => host,
            _ => {
                let refusal = Failure::denied(format!(
                    "the Host `{}` is not this server",
                    text::shorten(&hosts.join(", "), 100)
                ));
                return Err(refusal
                    .remedy(format!(
                        "use http://{}, or start Neo with --allow-host",
                        self.address
                    ))
                    .into());
            }
        };
        let is_own = |origin: &str| {
            let proxied = origin
                .strip_prefix("https://")
                .filter(|_| !self.allowed_hosts.is_empty());
            origin
                .strip_prefix("http://")
                .or(proxied)
                .is_some_and(|rest| rest.eq_ignore_ascii_case(host))
        };
        if !values(headers, header::ORIGIN).all(is_own) {
            return Err(Failure::denied(
                "requests from another site's pages are refused; send none or Neo's own as Origin",
            )
            .into());
        }
        if (self.require_token || !peer.is_our_user) && !is_public && !self.has_token(headers) {
            return Err(needs_the_token());
        }
        Ok(())
    }

    /// A page that rebinds its own name to this machine still sends that name, so only addresses,
    /// `localhost` and names that the person listed pass.
    fn allows_host(&self, host: &str) -> bool {
        let Some(authority) = host
            .parse::<axum::http::uri::Authority>()
            .ok()
            .filter(|_| !host.contains('@'))
        else {
            return false;
        };
        let name = authority.host();
        if self
            .allowed_hosts
            .iter()
            .any(|allowed| allowed.eq_ignore_ascii_case(name) || allowed.eq_ignore_ascii_case(host))
        {
            return true;
        }
        let own = self.address.ip();
        let is_this_machine = match name.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => address.is_loopback() || address == own || own.is_unspecified(),
            Err(_) => name.eq_ignore_ascii_case("localhost"),
        };
        is_this_machine && authority.port_u16().unwrap_or(80) == self.address.port()
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        let bearers = values(headers, header::AUTHORIZATION).filter_map(|value| {
            value
                .split_once(' ')
                .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
                .map(|(_, token)| token.trim())
        });
        bearers
            .chain(subprotocols(headers))
            .any(|offered| offered.as_bytes().ct_eq(self.token.as_bytes()).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(listen: &str, allowed: &[&str], headers: &[(&'static str, &str)]) -> u16 {
        let guard = Guard::new(
            listen.parse().unwrap(),
            "t0ken".into(),
            false,
            allowed.iter().map(|host| host.to_string()).collect(),
        );
        let headers = headers
            .iter()
            .map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap()))
            .collect();
        guard
            .admit(&headers, Peer { is_our_user: true }, false)
            .map_or_else(|ApiError(status, _)| status.as_u16(), |()| 200)
    }

    #[test]
    fn only_this_machines_names_and_port_pass() {
        for host in ["localhost:8000", "127.0.0.1:8000", "[::1]:8000"] {
            assert_eq!(
                status("127.0.0.1:8000", &[], &[("host", host)]),
                200,
                "{host}"
            );
        }
        for host in [
            "evil.test:8000",
            "localhost.evil.test:8000",
            "localhost:1",
            "localhost",
            "a@localhost:8000",
            "",
        ] {
            assert_eq!(
                status("127.0.0.1:8000", &[], &[("host", host)]),
                403,
                "{host}"
            );
        }
        assert_eq!(status("127.0.0.1:8000", &[], &[]), 403);
    }

    #[test]
    fn off_loopback_or_behind_a_proxy_everything_needs_the_token() {
        let bearer = ("authorization", "Bearer t0ken");
        assert_eq!(
            status("0.0.0.0:8000", &[], &[("host", "127.0.0.1:8000")]),
            401
        );
        assert_eq!(
            status("0.0.0.0:8000", &[], &[("host", "192.0.2.7:8000"), bearer]),
            200
        );
        let proxied = [("host", "neo.test"), ("origin", "https://neo.test"), bearer];
        assert_eq!(status("127.0.0.1:8000", &["neo.test"], &proxied[..2]), 401);
        assert_eq!(status("127.0.0.1:8000", &["neo.test"], &proxied), 200);
    }
}
