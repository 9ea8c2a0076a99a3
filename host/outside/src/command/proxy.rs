//! A jailed command's one way to the network. It hands each request to the same code that a neuro's goes through.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt};
use http::uri::Authority as HostAndPort;
use http::{HeaderMap, Method, Request, Response, StatusCode, Uri, header};
use http_body::Frame;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Bytes, Incoming};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use neo_jail::Jail;
use neo_policy::host_api::HttpHost;
use neo_protocol::{Failure, FailureKind, limits, task};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::certificates::CertificateAuthority;
use crate::TRANSPORT_HEADERS;

/// The first byte of a TLS handshake.
const HANDSHAKE: u8 = 0x16;

type Error = Box<dyn std::error::Error + Send + Sync>;
type Answer = Response<UnsyncBoxBody<Bytes, Error>>;
type JailCheck = Box<dyn Fn(&Jail) -> io::Result<()> + Send + Sync>;

pub(super) struct Proxy {
    pub web: Arc<dyn HttpHost>,
    pub jail: Arc<Jail>,
    pub authority: CertificateAuthority,
    /// Runs before each request that would leave the jail. It may block.
    pub before_a_request: JailCheck,
    /// Ends all of its work.
    pub closing: CancellationToken,
}

/// One of the command's connections.
#[derive(Clone)]
struct Connection {
    proxy: Arc<Proxy>,
    /// After a `CONNECT`, the start of each request's URL.
    origin: Option<String>,
    _permit: Arc<OwnedSemaphorePermit>,
}

impl Proxy {
    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        let open = Arc::new(Semaphore::new(limits::COMMAND_CONNECTIONS));
        while let Ok(permit) = open.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                return;
            };
            let _ = stream.set_nodelay(true);
            let connection = Connection {
                proxy: self.clone(),
                origin: None,
                _permit: permit.into(),
            };
            self.spawn(connection.serve(Box::new(stream)));
        }
    }

    fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<Option<T>> {
        task::spawn(self.closing.clone().run_until_cancelled_owned(work))
    }

    /// A loopback address means the jail's own, if something listens there. An error means that nothing does on the
    /// machine either, as while a test waits for its server, and then there is nothing to ask the person about.
    async fn connect_inside(
        &self,
        to: &HostAndPort,
        port: u16,
    ) -> Result<Option<TcpStream>, Error> {
        let addresses: Vec<IpAddr> = match (
            to.host(),
            to.host().trim_matches(['[', ']']).parse::<IpAddr>(),
        ) {
            ("localhost", _) => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
            (_, Ok(address)) if address.is_loopback() || address.is_unspecified() => vec![address],
            _ => return Ok(None),
        };
        let addresses: Vec<_> = addresses
            .into_iter()
            .map(|address| SocketAddr::new(address, port))
            .collect();
        let jail = self.jail.clone();
        let connecting = move || {
            addresses
                .into_iter()
                .find_map(|address| jail.connect(address).ok())
        };
        if let Some(stream) = task::spawn_blocking(connecting).await? {
            stream.set_nonblocking(true)?;
            return Ok(Some(TcpStream::from_std(stream)?));
        }
        if !has_a_listener(port) {
            return Err("nothing listens there".into());
        }
        Ok(None)
    }

    async fn send(self: Arc<Self>, request: Request<Incoming>) -> Result<Answer, Failure> {
        let proxy = self.clone();
        let before = task::spawn_blocking(move || (proxy.before_a_request)(&proxy.jail)).await;
        before
            .map_err(Failure::bug)?
            .map_err(|_| Failure::cancelled())?;
        let (mut head, body) = request.into_parts();
        drop_transport_headers(&mut head.headers);
        let body = body
            .into_data_stream()
            .map_err(|_| Failure::failed("the request's body was left unfinished"));
        let (mut head, body) = self
            .web
            .clone()
            .send(Request::from_parts(head, body.boxed()))
            .await?
            .into_parts();
        let length = head.headers.remove(header::CONTENT_LENGTH);
        drop_transport_headers(&mut head.headers);
        head.headers
            .extend(length.map(|length| (header::CONTENT_LENGTH, length)));
        let body = StreamBody::new(body.map_ok(Frame::data).map_err(Error::from));
        Ok(Response::from_parts(head, body.boxed_unsync()))
    }
}

/// Plain, tunnelled or TLS. As one type, they share one copy of hyper's server.
trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

impl Connection {
    /// Boxed, since a tunnel is served in turn.
    fn serve(self, stream: Box<dyn Stream>) -> BoxFuture<'static, Result<(), Error>> {
        let service = service_fn(move |request| self.clone().answer(request));
        let serving = hyper::server::conn::http1::Builder::new()
            .title_case_headers(true)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades();
        Box::pin(async move { Ok(serving.await?) })
    }

    /// An error closes the connection with no answer.
    async fn answer(self, mut request: Request<Incoming>) -> Result<Answer, Error> {
        let path = request
            .uri()
            .path_and_query()
            .map_or("/", |path| path.as_str())
            .to_owned();
        if let Some(origin) = &self.origin {
            *request.uri_mut() = format!("{origin}{path}").parse()?;
        } else {
            let to = request.uri().authority().ok_or("it names no host")?.clone();
            let usual_port = if request.uri().scheme_str() == Some("http") {
                80
            } else {
                443
            };
            let inside = self
                .proxy
                .connect_inside(&to, to.port_u16().unwrap_or(usual_port))
                .await?;
            if request.method() == Method::CONNECT {
                self.proxy.spawn(self.clone().tunnel(request, to, inside));
                return Ok(plain(StatusCode::OK, String::new()));
            } else if let Some(inside) = inside {
                *request.uri_mut() = path.parse::<Uri>()?;
                return self.pass_on(request, inside).await;
            }
        }
        // A task of its own, so that a question stays open if the command gives up and tries again.
        let sent = self
            .proxy
            .spawn(self.proxy.clone().send(request))
            .await?
            .ok_or("the command has ended")?;
        Ok(sent.unwrap_or_else(|failure| {
            let status = match failure.kind {
                FailureKind::Denied | FailureKind::Quota => StatusCode::FORBIDDEN,
                _ => StatusCode::BAD_GATEWAY,
            };
            plain(status, format!("neo: {}\n", failure.message))
        }))
    }

    async fn tunnel(
        self,
        request: Request<Incoming>,
        to: HostAndPort,
        inside: Option<TcpStream>,
    ) -> Result<(), Error> {
        let mut stream = BufReader::new(TokioIo::new(hyper::upgrade::on(request).await?));
        if let Some(mut inside) = inside {
            return Ok(tokio::io::copy_bidirectional(&mut stream, &mut inside)
                .await
                .map(drop)?);
        }
        let to_origin = |scheme: &str| Self {
            origin: Some(format!("{scheme}://{to}")),
            ..self.clone()
        };
        // Some clients use a tunnel for plain HTTP too.
        if stream.fill_buf().await?.first() != Some(&HANDSHAKE) {
            return to_origin("http").serve(Box::new(stream)).await;
        }
        let acceptor = self.proxy.authority.acceptor_for(to.host())?;
        to_origin("https")
            .serve(Box::new(acceptor.accept(stream).await?))
            .await
    }

    async fn pass_on(
        self,
        mut request: Request<Incoming>,
        inside: TcpStream,
    ) -> Result<Answer, Error> {
        let mut client = hyper::client::conn::http1::Builder::new();
        let (mut sender, connection) = client
            .title_case_headers(true)
            .handshake(TokioIo::new(inside))
            .await?;
        self.proxy.spawn(connection);
        request.headers_mut().remove("proxy-connection");
        Ok(sender
            .send_request(request)
            .await?
            .map(|body| body.map_err(Error::from).boxed_unsync()))
    }
}

/// Whether a program of the machine's listens on a port. Trying to connect would be a contact that nobody granted.
fn has_a_listener(port: u16) -> bool {
    const LISTENING: &str = "0A";
    let port = format!(":{port:04X}");
    let listens = |row: &str| {
        let columns: Vec<&str> = row.split_whitespace().collect();
        matches!(columns[..], [_, local, _, LISTENING, ..] if local.ends_with(&port))
    };
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(std::fs::read_to_string);
    tables
        .iter()
        .flatten()
        .any(|table| table.lines().any(listens))
}

fn drop_transport_headers(headers: &mut HeaderMap) {
    for name in TRANSPORT_HEADERS.into_iter().chain(["expect"]) {
        headers.remove(name);
    }
}

fn plain(status: StatusCode, text: String) -> Answer {
    let mut answer = Response::new(Full::from(text).map_err(Error::from).boxed_unsync());
    *answer.status_mut() = status;
    answer
}
