//! What is at a path: in full, or as a fingerprint that is cheap to take.

use std::io;

use cap_std::fs::{Metadata, MetadataExt};
use neo_protocol::{Attributes, FileState, encode_name};
use serde::{Deserialize, Serialize};

use super::attributes;
use super::blobs::{Blobs, Keep};
use crate::resolve::{ResolvedPath, Root};
use crate::times::modified_at;

/// Differs once a file has been written, replaced or removed. All zero where nothing is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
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
        let inode = metadata.ino();
        let mode = metadata.mode().into();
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
            modified: modified_at(metadata),
        }
    }
}

impl Root {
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
}
