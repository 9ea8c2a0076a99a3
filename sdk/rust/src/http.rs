//! A small HTTP client over `wasi:http`. Needs the host under `hosts` or `post`.

use std::io::{Read, Write};

use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, FutureIncomingResponse, IncomingResponse, Method, OutgoingBody,
    OutgoingRequest, Scheme,
};
use wasip2::io::poll::Pollable;

use crate::error::require_neo;
use crate::{Error, ErrorKind, Result};

#[derive(Debug, Clone)]
pub struct Request {
    method: String,
    url: String,
    headers: Vec<(String, Vec<u8>)>,
    body: Vec<u8>,
}

#[derive(Debug, Clone)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, Vec<u8>)>,
    pub body: Vec<u8>,
}

/// A request that is on its way. Dropping it hangs up.
#[derive(Debug)]
pub struct Pending {
    request: Request,
    response: FutureIncomingResponse,
    /// Whether its whole body was taken.
    sent: Result<()>,
}

pub fn get(url: &str) -> Result<Response> {
    Request::new("GET", url).send()
}

impl Request {
    pub fn new(method: &str, url: &str) -> Self {
        Self {
            method: method.to_uppercase(),
            url: url.into(),
            headers: Vec::new(),
            body: Vec::new(),
        }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self
    }

    pub fn json(self, value: &impl serde::Serialize) -> Result<Self> {
        Ok(self
            .header("content-type", "application/json")
            .body(serde_json::to_vec(value)?))
    }

    /// Sends the request and waits. A redirect is returned, not followed.
    pub fn send(&self) -> Result<Response> {
        self.start()?.wait()
    }

    /// Sends the request without waiting, so that several can be on their way at once.
    pub fn start(&self) -> Result<Pending> {
        require_neo()?;
        let request = self.head()?;
        let body = request.body().map_err(|()| self.broken())?;
        let response =
            outgoing_handler::handle(request, None).map_err(|code| self.failure(code))?;
        let written = body
            .write()
            .map_err(|()| self.broken())
            .and_then(|mut stream| {
                stream.write_all(&self.body)?;
                Ok(Write::flush(&mut stream)?)
            });
        let finished = OutgoingBody::finish(body, None).map_err(|code| self.failure(code));
        let sent = if self.body.is_empty() {
            Ok(())
        } else {
            written.and(finished)
        };
        Ok(Pending {
            request: Self::new(&self.method, &self.url),
            response,
            sent,
        })
    }

    fn head(&self) -> Result<OutgoingRequest> {
        let bad_url = || {
            Error::invalid_input(format!(
                "`{}` is not a URL like https://example.com/page",
                self.url
            ))
        };
        let (scheme, authority, path) = split_url(&self.url).ok_or_else(bad_url)?;
        let mut headers = self.headers.clone();
        if !self.body.is_empty() {
            headers.push(("content-length".into(), self.body.len().to_string().into()));
        }
        let request = OutgoingRequest::new(Fields::from_list(&headers)?);
        request
            .set_method(&Method::Other(self.method.clone()))
            .map_err(|()| {
                Error::invalid_input(format!("`{}` is not an HTTP method", self.method))
            })?;
        request.set_scheme(Some(&scheme)).map_err(|()| bad_url())?;
        request
            .set_authority(Some(authority))
            .map_err(|()| bad_url())?;
        request
            .set_path_with_query(Some(&path))
            .map_err(|()| bad_url())?;
        Ok(request)
    }

    fn read(&self, response: &IncomingResponse) -> Result<Response> {
        let incoming = response.consume().map_err(|()| self.broken())?;
        let mut body = Vec::new();
        incoming
            .stream()
            .map_err(|()| self.broken())?
            .read_to_end(&mut body)
            .map_err(|_| self.broken())?;
        Ok(Response {
            status: response.status(),
            headers: response.headers().entries(),
            body,
        })
    }

    fn broken(&self) -> Error {
        Error::failed(format!("the connection to {} broke", self.url))
    }

    fn failure(&self, code: ErrorCode) -> Error {
        let (kind, cause) = match code {
            ErrorCode::HttpRequestDenied | ErrorCode::DestinationIpProhibited => {
                (ErrorKind::Denied, "it was denied".to_owned())
            }
            ErrorCode::InternalError(Some(cause)) => (ErrorKind::Failed, cause),
            other => (ErrorKind::Failed, other.to_string()),
        };
        Error {
            kind,
            message: format!("{} {} failed: {cause}", self.method, self.url),
        }
    }
}

impl Pending {
    /// Ready once the response has begun. It must be dropped before the request is.
    pub fn subscribe(&self) -> Pollable {
        self.response.subscribe()
    }

    pub fn wait(self) -> Result<Response> {
        self.subscribe().block();
        let response = self
            .response
            .get()
            .and_then(|once| once.ok())
            .ok_or_else(|| self.request.broken())?;
        // A refused request closes its body, and the response says why, so that error comes first.
        let response = response.map_err(|code| self.request.failure(code))?;
        if response.status() < 300 {
            self.sent?;
        }
        self.request.read(&response)
    }
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self
            .headers
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        std::str::from_utf8(value).ok()
    }

    /// The body as UTF-8, with U+FFFD for what is not.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_slice(&self.body)?)
    }
}

/// The scheme, the authority, and the path with its query, percent-encoded where it must be.
fn split_url(url: &str) -> Option<(Scheme, &str, String)> {
    let (scheme, rest) = url.split('#').next()?.split_once("://")?;
    let scheme = match scheme.to_ascii_lowercase().as_str() {
        "http" => Scheme::Http,
        "https" => Scheme::Https,
        _ => return None,
    };
    let (authority, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let mut path = String::from(if target.starts_with('/') { "" } else { "/" });
    for byte in target.bytes() {
        if byte.is_ascii_graphic() && !b"\"<>`".contains(&byte) {
            path.push(char::from(byte));
        } else {
            path.push_str(&format!("%{byte:02X}"));
        }
    }
    (!authority.is_empty()).then_some((scheme, authority, path))
}

#[cfg(test)]
mod tests {
    use super::split_url;

    #[test]
    fn a_url_splits_and_its_path_is_encoded() {
        let (_, authority, path) = split_url("https://example.com:8443?q=ä b#top").unwrap();
        assert_eq!(
            (authority, path.as_str()),
            ("example.com:8443", "/?q=%C3%A4%20b")
        );
        assert!(split_url("example.com").is_none());
        assert!(split_url("ftp://example.com").is_none());
    }
}
