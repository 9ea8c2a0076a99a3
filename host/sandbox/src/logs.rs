//! A guest's stdout and stderr. Past the limit they are dropped, not refused, since a failed
//! `println!` would end the guest.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use neo_policy::host_api::LogTap;
use neo_protocol::limits;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

#[derive(Clone)]
pub(crate) struct Logs(Arc<Mutex<LogBuffer>>);

struct LogBuffer {
    bytes: Vec<u8>,
    limit: usize,
    dropped: usize,
    tap: Option<LogTap>,
    /// With this, nothing is kept.
    forward_to: Option<LogTap>,
}

impl Logs {
    pub fn forwarding(to: impl Fn(&[u8]) + Send + Sync + 'static) -> Self {
        let logs = Self::keeping(0, None);
        logs.0.lock().forward_to = Some(Arc::new(to));
        logs
    }

    pub fn keeping(limit: usize, tap: Option<LogTap>) -> Self {
        Self(Arc::new(Mutex::new(LogBuffer {
            bytes: Vec::new(),
            limit,
            dropped: 0,
            tap,
            forward_to: None,
        })))
    }

    pub fn keep(&self, bytes: &[u8]) {
        let mut kept = self.0.lock();
        if let Some(forward) = &kept.forward_to {
            return forward(bytes);
        }
        let room = bytes.len().min(kept.limit - kept.bytes.len());
        kept.bytes.extend_from_slice(&bytes[..room]);
        if let Some(tap) = &kept.tap {
            tap(&bytes[..room]);
        }
        kept.dropped = kept.dropped.saturating_add(bytes.len() - room);
    }

    pub fn text(&self) -> String {
        let kept = self.0.lock();
        let mut text = String::from_utf8_lossy(&kept.bytes).into_owned();
        if kept.dropped > 0 {
            text += &format!("\n[{} more bytes were cut]\n", kept.dropped);
        }
        text
    }

    /// `None` if any was dropped.
    pub fn take_whole(&self) -> Option<Vec<u8>> {
        let mut kept = self.0.lock();
        (kept.dropped == 0).then(|| std::mem::take(&mut kept.bytes))
    }
}

impl IsTerminal for Logs {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Logs {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }
}

#[async_trait::async_trait]
impl Pollable for Logs {
    async fn ready(&mut self) {}
}

impl OutputStream for Logs {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.keep(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 * limits::KIB)
    }
}

impl AsyncWrite for Logs {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<std::io::Result<usize>> {
        self.keep(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
