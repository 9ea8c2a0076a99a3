//! What is at a path: in full, or as a fingerprint that is cheap to take.

use std::io;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Metadata, MetadataExt, OpenOptions};
use neo_protocol::{Attributes, FileState, decode_name, encode_name};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::attributes;
use super::blobs::{Blobs, Keep};
use crate::resolve::{ResolvedPath, Root};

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
        let Some(metadata) = metadata else {
            return Self::default();
        };
        let (inode, mode) = (metadata.ino(), metadata.mode().into());
        // A folder's size and time follow its entries, which have fingerprints of their own.
        if metadata.is_dir() {
            return Self {
                inode,
                mode,
                ..Self::default()
            };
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
    seconds
        .wrapping_mul(1_000_000_000)
        .wrapping_add(nanoseconds) as u64
}

impl Root {
    /// The place for exactly this path. `None` if what should be its folder is missing, a file or a link.
    pub(super) fn exactly(&self, path: &str) -> io::Result<Option<ResolvedPath>> {
        let is_absent = |error: &io::Error| {
            matches!(
                Errno::from_io_error(error),
                Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP)
            )
        };
        let mut names = path.split('/').map(decode_name);
        let name = names.next_back().unwrap_or_default();
        let mut parent = self.dir().clone();
        for folder in names {
            parent = match parent.open_dir_nofollow(folder) {
                Err(error) if is_absent(&error) => return Ok(None),
                inside => inside?.into(),
            };
        }
        let metadata = match parent.symlink_metadata(&name) {
            Err(error) if is_absent(&error) => None,
            metadata => Some(metadata?),
        };
        Ok(Some(ResolvedPath {
            parent,
            name,
            path: path.to_owned(),
            metadata,
            must_be_folder: false,
        }))
    }

    pub(super) fn metadata(&self, path: &str) -> io::Result<Option<Metadata>> {
        Ok(self.exactly(path)?.and_then(|place| place.metadata))
    }

    pub(super) fn state(&self, path: &str, blobs: &Blobs, keep: Keep) -> io::Result<FileState> {
        self.exactly(path)?
            .map_or(Ok(FileState::Absent), |place| place.state(blobs, keep))
    }
}

impl ResolvedPath {
    pub(super) fn state(&self, blobs: &Blobs, keep: Keep) -> io::Result<FileState> {
        let Some(metadata) = &self.metadata else {
            return Ok(FileState::Absent);
        };
        let mode = metadata.mode() & 0o7777;
        if metadata.is_dir() {
            let attributes = match self.open() {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    Attributes::default()
                }
                folder => attributes::read(&folder?)?,
            };
            return Ok(FileState::Folder { mode, attributes });
        }
        if metadata.is_symlink() {
            let target = encode_name(self.parent.read_link_contents(&self.name)?.as_os_str());
            return Ok(FileState::Link { target });
        }
        if !metadata.is_file() {
            return Ok(FileState::Other);
        }
        let mut file = match self.open() {
            // A result that cannot be read can still be taken away, though not put back.
            Err(error)
                if error.kind() == io::ErrorKind::PermissionDenied && keep != Keep::Durably =>
            {
                return Ok(FileState::Other);
            }
            file => file?,
        };
        let (hash, size) = blobs.put(&mut file, keep)?;
        Ok(FileState::File {
            hash,
            size,
            mode,
            attributes: attributes::read(&file)?,
        })
    }

    /// A file or a folder, for reading.
    pub(super) fn open(&self) -> io::Result<std::fs::File> {
        let mut options = OpenOptions::new();
        options.read(true).follow(FollowSymlinks::No).nonblock(true);
        Ok(self.parent.open_with(&self.name, &options)?.into_std())
    }
}
