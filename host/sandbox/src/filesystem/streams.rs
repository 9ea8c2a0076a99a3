//! An open file, and streams over it. They are always ready, since the call has a thread that may block.

use std::sync::Arc;

use bytes::Bytes;
use neo_policy::host_api::{FileAnswer, FileHost, FileOp, OpenId, OpenOp};
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use super::convert::error_code;

/// One write fits in one message from a worker.
const WRITE_BYTES: usize = 256 * neo_protocol::limits::KIB;

/// A file or a listing. Dropping it closes it.
pub(super) struct GuestFile {
    pub host: Arc<dyn FileHost>,
    pub id: OpenId,
    pub is_writable: bool,
}

impl GuestFile {
    pub fn apply(&self, operation: OpenOp) -> Result<FileAnswer, ErrorCode> {
        self.host
            .apply(FileOp::On(self.id, operation))
            .map_err(error_code)
    }

    pub fn read(&self, offset: u64, length: usize) -> Result<Bytes, ErrorCode> {
        match self.apply(OpenOp::Read { offset, length })? {
            FileAnswer::Bytes(bytes) => Ok(bytes),
            _ => Err(ErrorCode::Io),
        }
    }
}

impl Drop for GuestFile {
    fn drop(&mut self) {
        self.host.close(self.id);
    }
}

pub(super) struct FileInput {
    pub file: Arc<GuestFile>,
    pub offset: u64,
}

pub(super) struct FileOutput {
    pub file: Arc<GuestFile>,
    /// `None` appends.
    pub offset: Option<u64>,
}

fn failed(error: ErrorCode) -> StreamError {
    StreamError::LastOperationFailed(error.into())
}

impl InputStream for FileInput {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let bytes = self.file.read(self.offset, size).map_err(failed)?;
        if bytes.is_empty() && size > 0 {
            return Err(StreamError::Closed);
        }
        self.offset += bytes.len() as u64;
        Ok(bytes)
    }
}

impl OutputStream for FileOutput {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let length = bytes.len() as u64;
        self.file
            .apply(OpenOp::Write {
                offset: self.offset,
                bytes,
            })
            .map_err(failed)?;
        self.offset = self.offset.map(|offset| offset.saturating_add(length));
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
