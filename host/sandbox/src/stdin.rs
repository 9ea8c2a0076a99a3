//! A person's own stdin, read only when the guest asks, so that one which never does need not wait for it.

use std::sync::Arc;

use bytes::Bytes;
use neo_policy::script::Stdio;
use tokio::io::AsyncRead;
use wasmtime_wasi::cli::{IsTerminal, StdinStream};
use wasmtime_wasi::p2::{InputStream, Pollable, StreamError, StreamResult};

#[derive(Clone)]
pub(crate) struct AttachedStdin {
    stdio: Arc<dyn Stdio>,
    ahead: Bytes,
    has_ended: bool,
}

impl AttachedStdin {
    pub fn new(stdio: Arc<dyn Stdio>) -> Self {
        Self {
            stdio,
            ahead: Bytes::new(),
            has_ended: false,
        }
    }
}

impl IsTerminal for AttachedStdin {
    fn is_terminal(&self) -> bool {
        self.stdio.stdin_is_a_terminal()
    }
}

impl StdinStream for AttachedStdin {
    fn p2_stream(&self) -> Box<dyn InputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 calls this, and it is not linked.
    fn async_stream(&self) -> Box<dyn AsyncRead + Send + Sync> {
        Box::new(tokio::io::empty())
    }
}

#[async_trait::async_trait]
impl Pollable for AttachedStdin {
    async fn ready(&mut self) {
        if self.ahead.is_empty() && !self.has_ended {
            self.ahead = self.stdio.read().await;
            self.has_ended = self.ahead.is_empty();
        }
    }
}

impl InputStream for AttachedStdin {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        if self.has_ended {
            return Err(StreamError::Closed);
        }
        Ok(self.ahead.split_to(size.min(self.ahead.len())))
    }
}
