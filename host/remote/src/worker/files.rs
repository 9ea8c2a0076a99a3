//! Saves a remote guest's files some round trips: a C library writes 4 KiB at a time.
//!
//! Once a write has gone well, those that continue it are held back and sent as one, before anything else is.
//! A small file comes whole as it is opened, and is read from here until anything else is sent.

use bytes::Bytes;
use neo_policy::host_api::{FileAnswer, FileError, FileOp, OpenId, OpenOp, Stat};
use neo_protocol::{Failure, limits};

use super::link::Link;
use crate::wire::{Want, WorkerRequest};

const HELD_BYTES: usize = 256 * limits::KIB;

#[derive(Default)]
pub struct BufferedFiles {
    /// The origin hears of these with the next operation.
    closed: Vec<OpenId>,
    run: Option<WriteBatch>,
    opened_last: Option<(OpenId, Box<(Stat, Bytes)>)>,
    /// A write failed after the guest was told that it had not.
    has_lost_a_write: bool,
}

/// Writes that follow one another in one file.
struct WriteBatch {
    file: OpenId,
    /// Where the held bytes go. `None` appends.
    offset: Option<u64>,
    held: Vec<u8>,
}

impl WriteBatch {
    fn end(&self) -> Option<u64> {
        self.offset
            .map(|offset| offset.saturating_add(self.held.len() as u64))
    }
}

impl BufferedFiles {
    pub fn close(&mut self, open: OpenId) {
        self.closed.push(open);
    }

    /// Its answer, if the origin need not be asked now.
    pub fn answer(&mut self, operation: &FileOp) -> Option<FileAnswer> {
        match (&self.opened_last, operation) {
            (Some((own, whole)), FileOp::On(id, OpenOp::Stat)) if own == id => {
                Some(FileAnswer::Stat(whole.0.clone()))
            }
            (Some((own, whole)), FileOp::On(id, OpenOp::Read { offset, length })) if own == id => {
                let start = (*offset).min(whole.1.len() as u64) as usize;
                let end = start.saturating_add(*length).min(whole.1.len());
                Some(FileAnswer::Bytes(whole.1.slice(start..end)))
            }
            _ => self.hold(operation).then_some(FileAnswer::Done),
        }
    }

    /// Returns whether it has taken the operation, to send later.
    fn hold(&mut self, operation: &FileOp) -> bool {
        let (Some(run), FileOp::On(file, OpenOp::Write { offset, bytes })) =
            (&mut self.run, operation)
        else {
            return false;
        };
        let fits =
            (run.file, run.end()) == (*file, *offset) && run.held.len() + bytes.len() <= HELD_BYTES;
        fits.then(|| run.held.extend_from_slice(bytes)).is_some()
    }

    pub async fn apply(&mut self, link: &Link, operation: FileOp) -> Result<FileAnswer, FileError> {
        self.opened_last = None;
        self.flush(link).await?;
        let next = match &operation {
            FileOp::On(file, OpenOp::Write { offset, bytes }) => {
                let offset = offset.map(|offset| offset.saturating_add(bytes.len() as u64));
                Some(WriteBatch {
                    file: *file,
                    offset,
                    held: Vec::new(),
                })
            }
            _ => None,
        };
        let mut answer = send(link, std::mem::take(&mut self.closed), operation).await?;
        if let FileAnswer::Opened { id, whole, .. } = &mut answer {
            self.opened_last = whole.take().map(|whole| (*id, whole));
        }
        self.run = next;
        Ok(answer)
    }

    /// After a failure here the call fails, whatever the guest makes of it, and so is rolled back.
    pub async fn flush_writes(&mut self, link: &Link) -> Result<(), Failure> {
        _ = self.flush(link).await;
        if self.has_lost_a_write {
            Err(Failure::failed("a write to one of its files failed"))
        } else {
            Ok(())
        }
    }

    async fn flush(&mut self, link: &Link) -> Result<(), FileError> {
        let Some(WriteBatch { file, offset, held }) =
            self.run.take().filter(|run| !run.held.is_empty())
        else {
            return Ok(());
        };
        let sent = send(
            link,
            Vec::new(),
            FileOp::On(
                file,
                OpenOp::Write {
                    offset,
                    bytes: held.into(),
                },
            ),
        )
        .await;
        self.has_lost_a_write |= sent.is_err();
        sent.map(drop)
    }
}

async fn send(
    link: &Link,
    closed: Vec<OpenId>,
    operation: FileOp,
) -> Result<FileAnswer, FileError> {
    link.ask(WorkerRequest::Outside(Want::File { closed, operation }))
        .await
        .unwrap_or(Err(FileError::Io))
}
