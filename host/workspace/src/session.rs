//! Serves one call's file operations, and holds what it has open. Whoever uses it need not be trusted.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::ErrorKind;
use std::sync::Arc;

use cap_std::fs::{FileType, Metadata, MetadataExt};
use neo_policy::host_api::{
    FileAnswer, FileError, FileHost, FileKind, FileOp, GuestPath, OpenId, OpenOp, PathOp, Stat,
};
use neo_policy::sandbox::Call;
use neo_policy::{Access, AccessLog, Grant};
use neo_protocol::{Failure, FailureKind, limits};
use parking_lot::Mutex;
use rustix::io::Errno;

use crate::error::{Error, Result};
use crate::file::{Handle, OpenFile};
use crate::resolve::RelativePath;
use crate::undo::CommandSnapshot;
use crate::view::{Files, Listing};

const ENTRIES_AT_ONCE: usize = 256;
const NAME_BYTES: usize = 1024;

pub struct FileSession {
    grant: Arc<Grant>,
    access_log: Arc<AccessLog>,
    /// `None` if it was granted no files, or has been shut.
    state: Mutex<Option<Box<SessionState>>>,
}

struct SessionState {
    files: Files,
    /// The quota on open files bounds it.
    open: HashMap<OpenId, OpenEntry>,
    last_id: OpenId,
}

enum OpenEntry {
    File(OpenFile),
    Listing(Listing),
}

impl FileSession {
    pub fn new(
        Call { grant, env, .. }: &Call,
        access_log: Arc<AccessLog>,
    ) -> Result<Self, Failure> {
        let workspace = env.workspace.as_ref().filter(|_| grant.touches_files());
        let files = workspace
            .map(|path| Files::new(path, env, grant.clone(), access_log.clone()))
            .transpose()?;
        let state = files.map(|files| {
            Box::new(SessionState {
                files,
                open: HashMap::new(),
                last_id: 0,
            })
        });
        Ok(Self {
            grant: grant.clone(),
            access_log,
            state: state.into(),
        })
    }

    /// Makes ready for a command, which is `what` in the log. Hold the result until the command has ended.
    pub fn command_snapshot(&self, what: &str) -> Result<Option<CommandSnapshot>, Failure> {
        let state = self.state.lock();
        state
            .as_ref()
            .ok_or_else(|| Failure::failed("a command needs a workspace"))?
            .files
            .snapshot(what)
    }

    /// A guest's library may pass on only "I/O error", so a fault of the machine's is also noted here.
    fn report(&self, error: Error) -> FileError {
        if let Error::Io(error) = &error
            && let Some(remedy) = Errno::from_io_error(error).and_then(remedy)
        {
            self.access_log
                .refuse(Failure::failed(format!("the workspace failed: {error}")).remedy(remedy));
        }
        named(error)
    }

    /// Waits for an operation that is under way. After it, nothing more is changed.
    pub fn shut(&self) {
        self.state.lock().take();
    }
}

impl FileHost for FileSession {
    fn apply(&self, operation: FileOp) -> Result<FileAnswer, FileError> {
        match (self.state.lock().as_mut(), operation) {
            (Some(state), FileOp::At(guest_path, operation)) => state
                .at(&guest_path, operation)
                .map_err(|error| self.report(error)),
            (Some(state), FileOp::On(id, operation)) => {
                state.on(id, operation).map_err(|error| self.report(error))
            }
            (None, FileOp::At(guest_path, operation)) => {
                self.access_log
                    .refuse(self.grant.refuse_file(&guest_path.path, access(&operation)));
                Err(FileError::Access)
            }
            (None, FileOp::On(..)) => Err(FileError::BadHandle),
        }
    }

    fn close(&self, open: OpenId) {
        self.state
            .lock()
            .iter_mut()
            .for_each(|state| _ = state.open.remove(&open));
    }
}

impl SessionState {
    fn at(&mut self, guest_path: &GuestPath, operation: PathOp) -> Result<FileAnswer> {
        let (files, at) = (&self.files, checked(guest_path)?);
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

    fn on(&mut self, id: OpenId, operation: OpenOp) -> Result<FileAnswer> {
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

/// Only for wording a refusal.
fn access(operation: &PathOp) -> Access {
    match operation {
        PathOp::Open(options) if !options.write => Access::Read,
        PathOp::Stat { .. } | PathOp::ReadLink | PathOp::List | PathOp::SyncFolder => Access::Read,
        _ => Access::Write,
    }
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

fn remedy(error: Errno) -> Option<&'static str> {
    match error {
        Errno::NOSPC | Errno::DQUOT => Some("free some space on its disk"),
        Errno::MFILE | Errno::NFILE => Some("raise the limit on open files with `ulimit -n`"),
        Errno::FBIG => {
            Some("raise the limit on a file's size with `ulimit -f`, or use another file system")
        }
        Errno::ROFS => Some("mount it for writing"),
        Errno::IO => Some("check its disk"),
        _ => None,
    }
}

fn named(error: Error) -> FileError {
    let error = match error {
        Error::Refused(FailureKind::Quota) => return FileError::Quota,
        Error::Refused(FailureKind::Denied) => return FileError::Access,
        Error::Refused(_) => return FileError::Io,
        Error::Io(error) => error,
    };
    match (Errno::from_io_error(&error), error.kind()) {
        (Some(Errno::ACCESS), _) => FileError::Access,
        (Some(Errno::LOOP), _) => FileError::Loop,
        (Some(Errno::BADF), _) => FileError::BadHandle,
        (Some(Errno::MFILE | Errno::NFILE), _) => FileError::Quota,
        (Some(Errno::ILSEQ), _) => FileError::NotUnicode,
        (_, ErrorKind::PermissionDenied) => FileError::NotPermitted,
        (_, ErrorKind::QuotaExceeded) => FileError::Quota,
        (_, ErrorKind::NotFound) => FileError::NotFound,
        (_, ErrorKind::AlreadyExists) => FileError::Exists,
        (_, ErrorKind::IsADirectory) => FileError::IsFolder,
        (_, ErrorKind::NotADirectory) => FileError::NotFolder,
        (_, ErrorKind::DirectoryNotEmpty) => FileError::NotEmpty,
        (_, ErrorKind::InvalidFilename) => FileError::NameTooLong,
        (_, ErrorKind::InvalidInput) => FileError::Invalid,
        (_, ErrorKind::StorageFull) => FileError::NoSpace,
        (_, ErrorKind::ReadOnlyFilesystem) => FileError::ReadOnly,
        (_, ErrorKind::CrossesDevices) => FileError::CrossDevice,
        (_, ErrorKind::ResourceBusy | ErrorKind::ExecutableFileBusy) => FileError::Busy,
        (_, ErrorKind::FileTooLarge) => FileError::TooLarge,
        (_, ErrorKind::TooManyLinks) => FileError::TooManyLinks,
        (_, ErrorKind::Unsupported) => FileError::Unsupported,
        _ => FileError::Io,
    }
}
