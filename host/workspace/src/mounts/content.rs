//! The bytes of a file that is not in the workspace.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use bytes::Bytes;
use parking_lot::Mutex;
use rustix::io::Errno;

use crate::error::Result;
use crate::quota::Quota;

const BLOCK_BYTES: u64 = 4 << 10;

#[derive(Clone)]
pub(super) enum MountEntry {
    Folder,
    File(Content),
}

#[derive(Clone)]
pub(super) enum Content {
    Fixed(Bytes),
    Scratch(Arc<Mutex<ScratchFile>>),
    /// `/dev/null`.
    Null,
}

/// One nameless file holds the blocks of all of a call's scratch files. So they take no memory and one
/// descriptor, and nothing is left even if Neo is killed.
pub(super) struct Blocks {
    file: File,
    used: AtomicU64,
    quota: Arc<Quota>,
}

pub(super) struct ScratchFile {
    blocks: Arc<Blocks>,
    /// Where each of its blocks starts.
    starts: Vec<u64>,
    size: u64,
    pub modified: SystemTime,
    pub permissions: u32,
}

impl Blocks {
    pub fn new(quota: Arc<Quota>) -> Result<Self> {
        Ok(Self {
            file: tempfile::tempfile()?,
            used: 0.into(),
            quota,
        })
    }
}

impl ScratchFile {
    pub fn new(blocks: Arc<Blocks>) -> Self {
        Self {
            blocks,
            starts: Vec::new(),
            size: 0,
            modified: SystemTime::now(),
            permissions: 0o644,
        }
    }

    /// Where a position is kept, and how much of its block follows it.
    fn locate(&self, position: u64) -> (u64, usize) {
        let within = position % BLOCK_BYTES;
        let start = self.starts[(position / BLOCK_BYTES) as usize];
        (start + within, (BLOCK_BYTES - within) as usize)
    }

    fn read(&self, offset: u64, length: usize) -> Result<Bytes> {
        let mut bytes = vec![0; self.size.saturating_sub(offset).min(length as u64) as usize];
        let mut done = 0;
        while done < bytes.len() {
            let (place, room) = self.locate(offset + done as u64);
            let end = bytes.len().min(done + room);
            self.blocks
                .file
                .read_exact_at(&mut bytes[done..end], place)?;
            done = end;
        }
        Ok(bytes.into())
    }

    fn write(&mut self, offset: Option<u64>, bytes: &[u8]) -> Result<()> {
        let offset = offset.unwrap_or(self.size);
        let end = offset.saturating_add(bytes.len() as u64);
        self.blocks
            .quota
            .write(end.min(self.size).saturating_sub(offset))?;
        self.resize(end.max(self.size))?;
        let mut done = 0;
        while done < bytes.len() {
            let (place, room) = self.locate(offset + done as u64);
            let end = bytes.len().min(done + room);
            self.blocks.file.write_all_at(&bytes[done..end], place)?;
            done = end;
        }
        Ok(())
    }

    /// No block is used twice, so a new one reads as zeros, and counts whole towards the quota.
    fn resize(&mut self, size: u64) -> Result<()> {
        let Blocks { file, used, quota } = &*self.blocks;
        let count = size.div_ceil(BLOCK_BYTES);
        if size < self.size && !size.is_multiple_of(BLOCK_BYTES) {
            let (place, rest) = self.locate(size);
            file.write_all_at(&vec![0; rest], place)?;
        }
        let added = count
            .saturating_sub(self.starts.len() as u64)
            .saturating_mul(BLOCK_BYTES);
        if added > 0 {
            quota.write(added)?;
            let first = used.fetch_add(added, Ordering::Relaxed);
            file.set_len(first + added)?;
            self.starts
                .extend((first..first + added).step_by(BLOCK_BYTES as usize));
        }
        self.starts.truncate(count as usize);
        (self.size, self.modified) = (size, SystemTime::now());
        Ok(())
    }
}

impl Content {
    pub fn size(&self) -> u64 {
        match self {
            Self::Fixed(bytes) => bytes.len() as u64,
            Self::Scratch(file) => file.lock().size,
            Self::Null => 0,
        }
    }

    pub fn read(&self, offset: u64, length: usize) -> Result<Bytes> {
        match self {
            Self::Fixed(bytes) => {
                let start = offset.min(bytes.len() as u64) as usize;
                Ok(bytes.slice(start..bytes.len().min(start + length)))
            }
            Self::Scratch(file) => file.lock().read(offset, length),
            Self::Null => Ok(Bytes::new()),
        }
    }

    /// At `offset`, or else at the end.
    pub fn write(&self, offset: Option<u64>, bytes: &[u8]) -> Result<()> {
        match self {
            Self::Fixed(_) => Err(Errno::BADF.into()),
            Self::Scratch(file) => file.lock().write(offset, bytes),
            Self::Null => Ok(()),
        }
    }

    pub fn set_size(&self, size: u64) -> Result<()> {
        match self {
            Self::Fixed(_) => Err(Errno::BADF.into()),
            Self::Scratch(file) => file.lock().resize(size),
            Self::Null => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_scratch_files_behave_as_plain_bytes_do() {
        let blocks = Arc::new(Blocks::new(Arc::new(Quota::new(Arc::default()))).unwrap());
        let new = || Content::Scratch(Arc::new(ScratchFile::new(blocks.clone()).into()));
        let mut files = [(new(), Vec::new()), (new(), Vec::new())];
        let mut seed = 7_u64;
        let mut below = |bound: u64| {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
            ((seed >> 33) % bound) as usize
        };
        for step in 0..300 {
            let (file, model) = &mut files[below(2)];
            let offset = below(3 * BLOCK_BYTES);
            let length = below(2 * BLOCK_BYTES);
            if below(3) == 0 {
                file.set_size(offset as u64).unwrap();
                model.resize(offset, 0);
            } else {
                file.write(Some(offset as u64), &vec![step as u8; length])
                    .unwrap();
                model.resize(model.len().max(offset + length), 0);
                model[offset..offset + length].fill(step as u8);
            }
            assert!(file.read(0, 1 << 20).unwrap() == *model, "step {step}");
        }
    }
}
