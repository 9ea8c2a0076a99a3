//! What is at a path: in full, or as a fingerprint that is cheap to take.

use std::io;

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Metadata, MetadataExt, OpenOptions};
use neo_protocol::FileState;
use serde::{Deserialize, Serialize};

use super::blobs::{Blobs, Keep};
use crate::resolve::{Place, Root, Stop};

/// Differs once a file has been written, replaced or removed. All zero where nothing is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    pub inode: u64,
    pub mode: u64,
    pub size: u64,
    pub modified: u64,
}

impl Fingerprint {
    pub fn of(metadata: Option<&Metadata>) -> Self {
        let Some(metadata) = metadata else { return Self::default() };
        let (inode, mode) = (metadata.ino(), metadata.mode().into());
        // A folder's size and time follow its entries, which have fingerprints of their own.
        if metadata.is_dir() {
            return Self { inode, mode, ..Self::default() };
        }
        Self {
            inode,
            mode,
            size: metadata.len(),
            modified: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
        }
    }
}

/// When its inode last changed, which no program can set back.
pub(super) fn changed_at(metadata: &Metadata) -> u64 {
    nanoseconds(metadata.ctime(), metadata.ctime_nsec())
}

fn nanoseconds(seconds: i64, nanoseconds: i64) -> u64 {
    seconds.wrapping_mul(1_000_000_000).wrapping_add(nanoseconds) as u64
}

impl Root {
    /// The place for exactly this path. `None` if what should be its folder is missing, a file or a link.
    pub(super) fn exactly(&self, path: &str) -> io::Result<Option<Place>> {
        match self.locate(path, false) {
            Ok(place) => Ok(Some(place).filter(|place| place.path == path)),
            Err(Stop::Io(error)) if error.kind() == io::ErrorKind::PermissionDenied => Err(error),
            Err(_) => Ok(None),
        }
    }

    pub(super) fn metadata(&self, path: &str) -> io::Result<Option<Metadata>> {
        Ok(self.exactly(path)?.and_then(|place| place.metadata))
    }

    pub(super) fn state(&self, path: &str, blobs: &Blobs, keep: Keep) -> io::Result<FileState> {
        self.exactly(path)?.map_or(Ok(FileState::Absent), |place| place.state(blobs, keep))
    }
}

impl Place {
    pub(super) fn state(&self, blobs: &Blobs, keep: Keep) -> io::Result<FileState> {
        let Some(metadata) = &self.metadata else { return Ok(FileState::Absent) };
        let mode = metadata.mode() & 0o7777;
        if metadata.is_dir() {
            return Ok(FileState::Folder { mode });
        }
        if metadata.is_symlink() {
            let target = self.parent.read_link_contents(&self.name)?.into_os_string().into_string();
            return Ok(target.map_or(FileState::Other, |target| FileState::Link { target }));
        }
        if !metadata.is_file() {
            return Ok(FileState::Other);
        }
        let file = match self
            .parent
            .open_with(&self.name, OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true))
        {
            // A result that cannot be read can still be taken away, though not put back.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied && keep != Keep::Durably => {
                return Ok(FileState::Other);
            }
            file => file?,
        };
        let (hash, size) = blobs.put(&mut file.into_std(), keep)?;
        Ok(FileState::File { hash, size, mode })
    }
}
