//! Answers what a remote guest wants from outside. Each check that a worker's sandbox makes is made again here.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, stream};
use neo_outside::{HttpSession, Pools};
use neo_policy::host_api::{Body, FileHost, HttpHost};
use neo_policy::sandbox::{Call, ModelStream, Services};
use neo_policy::{AccessLog, CallUsage, Capability};
use neo_protocol::model::{Entry, ModelRequest, Piece};
use neo_protocol::{Failure, json, limits, task};
use neo_workspace::FileSession;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::wire::{self, Pieces, Sending, StreamId, Want, WireHeaders, encode, garbled};

const PIECES_AT_ONCE: usize = 64;
/// A worker's sandbox drops these, since they belong to the connection and not to the request.
const CONNECTION_HEADERS: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "transfer-encoding",
    "upgrade",
    "host",
    "http2-settings",
];

type Chunk = Result<Option<Bytes>, Failure>;

pub struct RequestHandler<'a> {
    call: &'a Call,
    access_log: &'a AccessLog,
    session: Arc<FileSession>,
    web: Arc<HttpSession>,
    call_usage: Mutex<CallUsage>,
    /// The quotas on requests bound it. One that is being read is taken out meanwhile.
    streams: Mutex<HashMap<StreamId, Stream>>,
    last_stream: AtomicU64,
    model_waits: AtomicU64,
}

enum Stream {
    Upload(Exchange, oneshot::Sender<Chunk>),
    Download(Body),
    Model(ModelStream),
}

/// A request that is being sent, and its calls for each chunk of its body.
struct Exchange {
    sending: BoxFuture<'static, Result<http::Response<Body>, Failure>>,
    wants: mpsc::Receiver<oneshot::Sender<Chunk>>,
}

impl<'a> RequestHandler<'a> {
    pub fn new(
        call: &'a Call,
        access_log: &'a Arc<AccessLog>,
        pools: &Arc<Pools>,
    ) -> Result<Self, Failure> {
        Ok(Self {
            call,
            access_log,
            session: Arc::new(FileSession::new(call, access_log.clone())?),
            web: Arc::new(HttpSession::new(
                pools.clone(),
                call.grant.clone(),
                &call.env,
                call.services.clone(),
                access_log.clone(),
            )),
            call_usage: Mutex::default(),
            streams: Mutex::default(),
            last_stream: 0.into(),
            model_waits: 0.into(),
        })
    }

    pub fn waits_for_the_model(&self) -> bool {
        self.model_waits.load(Ordering::Relaxed) > 0
    }

    /// Returns what was done that cannot be taken back, if anything.
    pub async fn shut(self) -> Result<Option<String>, Failure> {
        if self.call.grant.touches_files() {
            let session = self.session.clone();
            let shutting = task::spawn_blocking(move || session.shut());
            shutting.await.map_err(Failure::bug)?;
        }
        Ok(self.access_log.first_irreversible())
    }

    pub async fn serve(&self, want: Want) -> Result<Bytes, Failure> {
        use Capability::{Conversation, Store};
        match want {
            Want::File { closed, operation } => {
                let session = self.session.clone();
                let apply = move || {
                    closed.into_iter().for_each(|open| session.close(open));
                    super::read_ahead::apply(&*session, operation)
                };
                task::blocking(move || encode(&apply())).await
            }
            Want::Http {
                method,
                uri,
                headers,
            } => encode(&self.send(self.exchange(&method, &uri, headers)?).await?),
            Want::Upload(id, chunk) => {
                let Stream::Upload(exchange, wanted) = self.take(id)? else {
                    return Err(no_stream());
                };
                _ = wanted.send(chunk.map_err(Into::into));
                encode(&self.send(exchange).await?)
            }
            Want::Download(id) => {
                let Stream::Download(mut body) = self.take(id)? else {
                    return Err(no_stream());
                };
                let chunk = body.try_next().await?;
                self.streams
                    .lock()
                    .extend(chunk.is_some().then_some((id, Stream::Download(body))));
                encode(&chunk)
            }
            Want::Model(request) => encode(
                &self
                    .pieces(self.new_id(), self.ask_model(*request)?)
                    .await?,
            ),
            Want::MorePieces(id) => {
                let Stream::Model(completion) = self.take(id)? else {
                    return Err(no_stream());
                };
                encode(&self.pieces(id, completion).await?)
            }
            Want::Close(id) => encode(&self.take(id).is_ok()),
            Want::StoreGet(key) => {
                encode(&self.granted(Store)?.store_get(key).await?.map(Bytes::from))
            }
            Want::StoreSet(key, value) => encode(
                &self
                    .keeping(Store)?
                    .store_set(key, value.map(Vec::from))
                    .await?,
            ),
            Want::StoreKeys(prefix) => encode(&self.granted(Store)?.store_keys(prefix).await?),
            Want::History(limit) => encode(&self.granted(Conversation)?.history(limit).await?),
            Want::Goal => encode(&self.granted(Conversation)?.goal()),
            Want::Results => encode(&self.granted(Conversation)?.results()),
            Want::Catalogue => encode(&self.granted(Conversation)?.catalogue()),
            Want::Variable(name) => encode(&self.granted(Conversation)?.variable(name).await?),
            Want::SetVariable(name, value) => {
                value
                    .as_deref()
                    .map(json::parse)
                    .transpose()
                    .map_err(|error| garbled(&error))?;
                encode(
                    &self
                        .keeping(Conversation)?
                        .set_variable(name, value)
                        .await?,
                )
            }
            Want::StreamReply(text) => {
                self.call_usage.lock().spend_on_reply(text.len())?;
                encode(
                    &self
                        .granted(Conversation)
                        .map(|services| services.stream_reply(&text))?,
                )
            }
            Want::OwnName => encode(&self.services()?.own_name()),
        }
    }

    fn services(&self) -> Result<&dyn Services, Failure> {
        self.call
            .services
            .as_deref()
            .ok_or_else(|| Failure::denied("this call may only compute"))
    }

    fn granted(&self, capability: Capability) -> Result<&dyn Services, Failure> {
        self.call
            .grant
            .check(capability)
            .map_err(|refusal| self.access_log.refuse(refusal))?;
        self.services()
    }

    fn keeping(&self, capability: Capability) -> Result<&dyn Services, Failure> {
        self.granted(capability)
            .and(self.granted(Capability::Keeping))
    }

    fn new_id(&self) -> StreamId {
        self.last_stream.fetch_add(1, Ordering::Relaxed)
    }

    fn take(&self, id: StreamId) -> Result<Stream, Failure> {
        self.streams.lock().remove(&id).ok_or_else(no_stream)
    }

    fn hold(&self, stream: Stream) -> StreamId {
        let id = self.new_id();
        self.streams.lock().insert(id, stream);
        id
    }

    fn exchange(&self, method: &str, uri: &str, headers: WireHeaders) -> Result<Exchange, Failure> {
        let header_bytes: usize = headers
            .iter()
            .map(|(name, value)| name.len() + value.len())
            .sum();
        if header_bytes > 2 * limits::HEADER_BYTES || uri.len() > 3 * limits::URL_BYTES {
            return Err(garbled(&"a request's head is too long"));
        }
        let (wanting, wants) = mpsc::channel(1);
        let body = stream::try_unfold(wanting, |wanting| async move {
            let (wanted, chunk) = oneshot::channel::<Chunk>();
            _ = wanting.send(wanted).await;
            Ok(chunk
                .await
                .map_err(|_| no_stream())??
                .map(|chunk| (chunk, wanting)))
        });
        let request = http::Request::builder()
            .method(method)
            .uri(uri)
            .body(body.boxed());
        let mut request = request.map_err(|error| garbled(&error))?;
        *request.headers_mut() = wire::read_headers(headers)?;
        CONNECTION_HEADERS
            .into_iter()
            .for_each(|name| _ = request.headers_mut().remove(name));
        Ok(Exchange {
            sending: self.web.clone().send(request),
            wants,
        })
    }

    /// Goes on with a request until it needs more of its body, or has its response.
    async fn send(&self, mut exchange: Exchange) -> Result<Sending, Failure> {
        tokio::select! {
                    response = &mut exchange.sending => {
                        let (head, body) = response?.into_parts();
                        let status = head.status.as_u16();
        let headers = wire::write_headers(&head.headers);
                        Ok(Sending::Answered { body: self.hold(Stream::Download(body)), status, headers })
                    }
                    Some(wanted) = exchange.wants.recv() => Ok(Sending::WantsBody(self.hold(Stream::Upload(exchange, wanted)))),
                }
    }

    fn ask_model(&self, request: ModelRequest) -> Result<ModelStream, Failure> {
        let services = self.granted(Capability::Model)?;
        // A payload of the worker's making could have the provider fetch an address.
        let bare = |entry| match entry {
            Entry::Exchange(answer, results) if answer.tool_calls.len() == results.len() => {
                Ok(Entry::Exchange(answer.bare(), results))
            }
            Entry::Exchange(..) => Err(garbled(&"an exchange lacks a result")),
            text => Ok(text),
        };
        let messages = request
            .messages
            .into_iter()
            .map(bare)
            .collect::<Result<_, _>>()?;
        let request = ModelRequest {
            messages,
            effort: None,
            ..request
        };
        self.call_usage.lock().spend_on_model(1, request.bytes())?;
        Ok(services.ask_model(request))
    }

    async fn pieces(&self, id: StreamId, mut completion: ModelStream) -> Result<Pieces, Failure> {
        // The piece that passes the limit still goes out, so that the worker's sandbox gives the usual refusal.
        self.call_usage.lock().spend_on_model(0, 0)?;
        self.model_waits.fetch_add(1, Ordering::Relaxed);
        let pieces = completion
            .by_ref()
            .ready_chunks(PIECES_AT_ONCE)
            .next()
            .await
            .unwrap_or_default();
        self.model_waits.fetch_sub(1, Ordering::Relaxed);
        _ = self
            .call_usage
            .lock()
            .spend_on_model(0, pieces.iter().flatten().map(Piece::bytes).sum());
        if matches!(
            pieces.last(),
            Some(Ok(Piece::Text(_) | Piece::Reasoning(_) | Piece::Warning(_)))
        ) {
            self.streams.lock().insert(id, Stream::Model(completion));
        }
        let bare = |piece| {
            if let Piece::Done(answer) = piece {
                Piece::Done(answer.bare())
            } else {
                piece
            }
        };
        Ok((
            id,
            pieces.into_iter().map(|piece| piece.map(bare)).collect(),
        ))
    }
}

fn no_stream() -> Failure {
    garbled(&"it names no open stream")
}
