//! Streams over an open file. They are always ready, since the call has a thread that may block.

use std::sync::Arc;

use bytes::Bytes;
use neo_workspace::OpenFile;
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use super::READ_BYTES;
use super::convert::error_code;

const WRITE_BYTES: usize = neo_protocol::limits::MIB;

pub(super) struct FileInput {
    pub file: Arc<OpenFile>,
    pub offset: u64,
}

pub(super) struct FileOutput {
    pub file: Arc<OpenFile>,
    /// `None` appends.
    pub offset: Option<u64>,
}

fn failed(error: neo_workspace::Error) -> StreamError {
    StreamError::LastOperationFailed(error_code(error).into())
}

impl InputStream for FileInput {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let bytes = self.file.read_at(self.offset, size.min(READ_BYTES)).map_err(failed)?;
        if bytes.is_empty() && size > 0 {
            return Err(StreamError::Closed);
        }
        self.offset += bytes.len() as u64;
        Ok(bytes.into())
    }
}

impl OutputStream for FileOutput {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.file.write_at(self.offset, &bytes).map_err(failed)?;
        self.offset = self.offset.map(|offset| offset.saturating_add(bytes.len() as u64));
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(WRITE_BYTES)
    }
}

#[async_trait::async_trait]
impl Pollable for FileInput {
    async fn ready(&mut self) {}
}

#[async_trait::async_trait]
impl Pollable for FileOutput {
    async fn ready(&mut self) {}
}
