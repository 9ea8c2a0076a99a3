//! Serves file operations in the workspace, and holds what is open there.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use cap_std::fs::{FileType, Metadata, MetadataExt};
use neo_policy::host_api::{FileAnswer, FileKind, GuestPath, OpenId, OpenOp, PathOp, Stat};
use neo_protocol::limits;
use rustix::io::Errno;

use crate::error::Result;
use crate::file::{Handle, OpenFile};
use crate::resolve::RelativePath;
use crate::view::{Files, OpenFolder};

const ENTRIES_AT_ONCE: usize = 256;
const NAME_BYTES: usize = 1024;

pub(crate) struct OpenWorkspace {
    pub files: Files,
    /// The quota on open files bounds it.
    open: HashMap<OpenId, OpenEntry>,
    last_id: OpenId,
}

enum OpenEntry {
    File(OpenFile),
    Listing(OpenFolder),
}

impl OpenWorkspace {
    pub fn new(files: Files) -> Self {
        Self {
            files,
            open: HashMap::new(),
            last_id: 0,
        }
    }

    pub fn close(&mut self, id: OpenId) {
        self.open.remove(&id);
    }

    pub fn at(&mut self, guest_path: &GuestPath, operation: PathOp) -> Result<FileAnswer> {
        let files = &self.files;
        let at = checked(guest_path)?;
        match operation {
            PathOp::Open(options) => {
                return Ok(match files.open(at, options)? {
                    Handle::Folder(path) => FileAnswer::Folder(path),
                    Handle::File(file) => self.hold(OpenEntry::File(file)),
                });
            }
            PathOp::List => {
                return files
                    .list(at)
                    .map(|listing| self.hold(OpenEntry::Listing(listing)));
            }
            PathOp::Stat { follow } => return files.metadata(at, follow).map(stat),
            PathOp::ReadLink => return files.read_link(at).map(FileAnswer::Target),
            PathOp::Permissions => {
                return Ok(FileAnswer::Permissions(
                    files.metadata(at, true)?.mode() & 0o777,
                ));
            }
            PathOp::SetPermissions(wanted) => files.set_permissions(at, wanted),
            PathOp::SyncFolder => files.sync_folder(at),
            PathOp::CreateFolder => files.create_folder(at),
            PathOp::RemoveFolder => files.remove_folder(at),
            PathOp::RemoveFile => files.remove_file(at),
            PathOp::RenameTo(to) => files.rename(at, checked(&to)?),
            PathOp::HardLinkAs(new) => files.hard_link(at, checked(&new)?),
            PathOp::SymlinkTo(target) => files.symlink(&target, at),
            PathOp::SetTimes { times, follow } => {
                files.set_times(at, follow, times.accessed, times.modified)
            }
        }
        .map(|()| FileAnswer::Done)
    }

    pub fn on(&mut self, id: OpenId, operation: OpenOp) -> Result<FileAnswer> {
        match (self.open.get_mut(&id), operation) {
            (Some(OpenEntry::Listing(listing)), OpenOp::NextEntries) => {
                let entries = std::iter::from_fn(|| self.files.next_entry(listing).transpose());
                let entries = entries
                    .take(ENTRIES_AT_ONCE)
                    .map(|entry| entry.map(|(name, of)| (name, kind(of))));
                return entries.collect::<Result<_>>().map(FileAnswer::Entries);
            }
            (Some(OpenEntry::File(file)), OpenOp::Stat) => return file.metadata().map(stat),
            (Some(OpenEntry::File(file)), OpenOp::Read { offset, length }) => {
                return Ok(FileAnswer::Bytes(
                    file.read_at(offset, length.min(limits::READ_BYTES))?.into(),
                ));
            }
            (Some(OpenEntry::File(file)), OpenOp::Write { offset, bytes }) => {
                file.write_at(offset, &bytes)
            }
            (Some(OpenEntry::File(file)), OpenOp::SetSize(size)) => file.set_size(size),
            (Some(OpenEntry::File(file)), OpenOp::SetTimes(times)) => {
                file.set_times(times.accessed, times.modified)
            }
            (Some(OpenEntry::File(file)), OpenOp::Sync) => file.sync(),
            _ => Err(Errno::BADF.into()),
        }
        .map(|()| FileAnswer::Done)
    }

    fn hold(&mut self, open: OpenEntry) -> FileAnswer {
        let is_writable = matches!(&open, OpenEntry::File(file) if file.is_writable());
        self.last_id += 1;
        self.open.insert(self.last_id, open);
        FileAnswer::Opened {
            whole: None,
            id: self.last_id,
            is_writable,
        }
    }
}

/// A base is one that an `Open` gave out, unless a worker made it up. It is walked and judged either way.
fn checked(GuestPath { base, path }: &GuestPath) -> Result<RelativePath<'_>> {
    let is_plain = |name: &str| !matches!(name, "" | "." | "..") && name.len() <= NAME_BYTES;
    if base.is_empty()
        || base.split('/').all(is_plain) && base.split('/').count() <= limits::PATH_DEPTH
    {
        return Ok(RelativePath { base, path });
    }
    Err(Errno::INVAL.into())
}

fn kind(of: FileType) -> FileKind {
    match of {
        _ if of.is_dir() => FileKind::Folder,
        _ if of.is_file() => FileKind::File,
        _ if of.is_symlink() => FileKind::Link,
        _ => FileKind::Other,
    }
}

fn stat(metadata: Metadata) -> FileAnswer {
    let mut identity = DefaultHasher::new();
    (metadata.dev(), metadata.ino()).hash(&mut identity);
    FileAnswer::Stat(Stat {
        kind: kind(metadata.file_type()),
        links: metadata.nlink(),
        size: metadata.len(),
        accessed: (metadata.atime(), metadata.atime_nsec()),
        modified: (metadata.mtime(), metadata.mtime_nsec()),
        changed: (metadata.ctime(), metadata.ctime_nsec()),
        identity: identity.finish(),
    })
}
