//! A remote guest's files, web, model, store and conversation, all of which are the origin's.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use neo_policy::host_api::{
    Body, FileAnswer, FileError, FileHost, FileOp, HttpHost, OpenId, Relay,
};
use neo_policy::sandbox::{InternalApi, ModelStream, Services};
use neo_protocol::model::{ModelError, ModelRequest};
use neo_protocol::{Failure, Message};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::Mutex;

use super::files::BufferedFiles;
use super::link::Link;
use crate::wire::{self, Pieces, Sending, StreamId, Want, WorkerRequest};

#[derive(Clone)]
pub struct OriginProxy {
    link: Arc<Link>,
    files: Arc<Mutex<BufferedFiles>>,
    tasks: Handle,
}

/// One of the origin's streams. Dropped before its end, it has the origin drop that too.
struct RemoteStream {
    origin: OriginProxy,
    id: Option<StreamId>,
}

impl OriginProxy {
    pub fn new(link: &Arc<Link>) -> Arc<Self> {
        Arc::new(Self {
            link: link.clone(),
            files: Arc::default(),
            tasks: Handle::current(),
        })
    }

    pub fn relay(self: &Arc<Self>) -> Relay {
        let link = self.link.clone();
        let access_log = self.link.access_log.clone();
        Relay {
            files: self.clone(),
            web: self.clone(),
            access_log,
            log: Arc::new(move |bytes| link.log(bytes)),
        }
    }

    /// Sends the writes that are held back. It fails if any write was lost.
    pub async fn flush_writes(&self) -> Result<(), Failure> {
        // In a task, since a guest may drop the request that waits for this.
        let own = self.clone();
        self.tasks
            .spawn(async move { own.files.lock().await.flush_writes(&own.link).await })
            .await
            .map_err(Failure::bug)?
    }

    async fn ask<T: DeserializeOwned>(&self, want: Want) -> Result<T, Failure> {
        self.flush_writes().await?;
        self.link.ask(WorkerRequest::Outside(want)).await
    }

    /// A relayed call has a thread of its own, which may block.
    fn block_on<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> F,
    ) -> Option<T> {
        let (answer, answered) = std::sync::mpsc::sync_channel(1);
        let work = work(self.clone());
        self.tasks.spawn(async move { _ = answer.send(work.await) });
        answered.recv().ok()
    }

    fn wait_for<T: DeserializeOwned + Send + 'static>(&self, want: Want) -> Option<T> {
        self.block_on(|own| async move { own.ask(want).await })?
            .ok()
    }

    fn hold(&self, id: StreamId) -> RemoteStream {
        RemoteStream {
            origin: self.clone(),
            id: Some(id),
        }
    }
}

impl Drop for RemoteStream {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            let origin = self.origin.clone();
            self.origin
                .tasks
                .spawn(async move { origin.ask::<bool>(Want::Close(id)).await });
        }
    }
}

impl FileHost for OriginProxy {
    fn apply(&self, operation: FileOp) -> Result<FileAnswer, FileError> {
        let files = self.files.try_lock().ok();
        if let Some(answer) = files.and_then(|mut files| files.answer(&operation)) {
            return Ok(answer);
        }
        let applied =
            self.block_on(
                |own| async move { own.files.lock().await.apply(&own.link, operation).await },
            );
        applied.unwrap_or(Err(FileError::Io))
    }

    fn close(&self, open: OpenId) {
        match self.files.try_lock() {
            Ok(mut files) => files.close(open),
            Err(_) => _ = self.block_on(|own| async move { own.files.lock().await.close(open) }),
        }
    }
}

#[async_trait]
impl HttpHost for OriginProxy {
    async fn send(
        self: Arc<Self>,
        request: http::Request<Body>,
    ) -> Result<http::Response<Body>, Failure> {
        let (head, mut body) = request.into_parts();
        let headers = wire::write_headers(&head.headers);
        let mut want = Want::Http {
            method: head.method.to_string(),
            uri: head.uri.to_string(),
            headers,
        };
        loop {
            match self.ask(want).await? {
                Sending::WantsBody(id) => {
                    let mut held = self.hold(id);
                    want = Want::Upload(id, body.try_next().await.map_err(Into::into));
                    held.id = None;
                }
                Sending::Answered {
                    body,
                    status,
                    headers,
                } => {
                    let chunks = stream::try_unfold(self.hold(body), move |mut held| async move {
                        let chunk: Option<Bytes> = held.origin.ask(Want::Download(body)).await?;
                        held.id = held.id.filter(|_| chunk.is_some());
                        Ok(chunk.map(|chunk| (chunk, held)))
                    });
                    let mut response = http::Response::new(chunks.boxed());
                    *response.status_mut() =
                        status.try_into().map_err(|error| wire::garbled(&error))?;
                    *response.headers_mut() = wire::read_headers(headers)?;
                    return Ok(response);
                }
            }
        }
    }
}

#[async_trait]
impl Services for OriginProxy {
    fn own_name(&self) -> String {
        self.wait_for(Want::OwnName).unwrap_or_default()
    }

    fn internal_api(self: Arc<Self>) -> Option<Arc<dyn InternalApi>> {
        None
    }

    fn ask_model(&self, request: ModelRequest) -> ModelStream {
        let held = RemoteStream {
            origin: self.clone(),
            id: None,
        };
        let batches = stream::try_unfold(
            (Want::Model(Box::new(request)), held),
            |(want, mut held)| async move {
                let (id, pieces): Pieces = held
                    .origin
                    .ask(want)
                    .await
                    .map_err(|failure| ModelError::Failed(failure.message))?;
                held.id = Some(id);
                Ok((!pieces.is_empty())
                    .then(|| (stream::iter(pieces), (Want::MorePieces(id), held))))
            },
        );
        batches.try_flatten().boxed()
    }

    async fn store_get(&self, key: String) -> Result<Option<Vec<u8>>, Failure> {
        Ok(self
            .ask::<Option<Bytes>>(Want::StoreGet(key))
            .await?
            .map(Vec::from))
    }

    async fn store_set(&self, key: String, value: Option<Vec<u8>>) -> Result<(), Failure> {
        self.ask(Want::StoreSet(key, value.map(Bytes::from))).await
    }

    async fn store_keys(&self, prefix: String) -> Result<Vec<String>, Failure> {
        self.ask(Want::StoreKeys(prefix)).await
    }

    async fn history(&self, limit: u32) -> Result<Vec<Message>, Failure> {
        self.ask(Want::History(limit)).await
    }

    fn goal(&self) -> String {
        self.wait_for(Want::Goal).unwrap_or_default()
    }

    fn results(&self) -> Value {
        self.wait_for(Want::Results).unwrap_or_default()
    }

    fn catalogue(&self) -> Value {
        self.wait_for(Want::Catalogue).unwrap_or_default()
    }

    async fn variable(&self, name: String) -> Result<Option<String>, Failure> {
        self.ask(Want::Variable(name)).await
    }

    async fn set_variable(&self, name: String, json: Option<String>) -> Result<(), Failure> {
        self.ask(Want::SetVariable(name, json)).await
    }

    fn stream_reply(&self, text: &str) {
        self.wait_for::<()>(Want::StreamReply(text.into()));
    }
}
