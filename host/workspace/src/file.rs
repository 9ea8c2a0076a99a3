//! Opening files, and using them once open.

use std::fs::{File, FileTimes};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::SystemTime;

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Metadata, MetadataExt};
use neo_policy::Access;
use neo_policy::host_api::OpenOptions;
use neo_policy::sandbox::LockMode;
use neo_protocol::Failure;
use rustix::io::Errno;

use crate::error::Result;
use crate::quota::OpenPermit;
use crate::resolve::{RelativePath, ResolvedPath};
use crate::undo::Journal;
use crate::view::Files;
use parking_lot::Mutex;

pub enum Handle {
    Folder(Arc<str>),
    File(OpenFile),
}

pub struct OpenFile {
    file: File,
    /// `None` if it is open only for reading.
    journal: Option<Arc<Mutex<Journal>>>,
    permit: OpenPermit,
}

impl Files {
    pub fn open(&self, at: RelativePath<'_>, options: OpenOptions) -> Result<Handle> {
        let changes = options.write || options.create || options.truncate;
        let follow =
            (options.follow || at.path.ends_with('/')) && !(options.create && options.exclusive);
        let place = self.find(
            at,
            follow,
            if changes { Access::Write } else { Access::Read },
        )?;
        if changes {
            self.may_change(&place.path, false)?;
        } else {
            self.permit_reading(&place)?;
        }
        match &place.metadata {
            Some(_) if options.create && options.exclusive => Err(Errno::EXIST.into()),
            Some(metadata) if metadata.is_dir() && changes => Err(Errno::ISDIR.into()),
            Some(metadata) if metadata.is_dir() => Ok(Handle::Folder(place.path.into())),
            Some(metadata) if metadata.is_symlink() => Err(Errno::LOOP.into()),
            None if !options.create => Err(Errno::NOENT.into()),
            _ if options.folder || place.must_be_folder => Err(Errno::NOTDIR.into()),
            _ => self.open_file(&place, options, changes).map(Handle::File),
        }
    }

    fn open_file(
        &self,
        place: &ResolvedPath,
        options: OpenOptions,
        changes: bool,
    ) -> Result<OpenFile> {
        if let Some(metadata) = &place.metadata {
            self.require_plain_file(&place.path, metadata, changes)?;
        }
        let permit = self.quota.open()?;
        self.note_content(place);
        let mut how = cap_std::fs::OpenOptions::new();
        how.read(true)
            .write(changes)
            .create(options.create)
            .create_new(options.create && options.exclusive);
        // Someone may have put a link or a FIFO here since the walk, so neither follow nor wait, and look again.
        how.follow(FollowSymlinks::No).nonblock(true);
        let open = || place.parent.open_with(&place.name, &how);
        let mode = if place.metadata.is_some() {
            LockMode::Write
        } else {
            LockMode::Replace
        };
        let file = if changes {
            self.change(&[place], mode, Vec::new(), open)?
        } else {
            open()?
        };
        self.require_plain_file(&place.path, &file.metadata()?, changes)?;
        let mut file = OpenFile {
            file: file.into_std(),
            journal: self.journal.clone().filter(|_| changes),
            permit,
        };
        if options.truncate {
            file.set_size(0)?;
        }
        if !options.write {
            file.journal = None;
            self.access_log.read(&place.path);
        }
        Ok(file)
    }

    pub(crate) fn require_plain_file(
        &self,
        path: &str,
        metadata: &Metadata,
        changes: bool,
    ) -> Result<()> {
        let refusal = if !metadata.is_file() {
            Failure::denied(format!(
                "`{path}` is a pipe, socket or device, which no neuro may open"
            ))
        } else if changes && metadata.nlink() > 1 {
            Failure::denied(format!(
                "`{path}` has other hard links, so changing it would change other files"
            ))
            .remedy("replace it with a copy of itself")
        } else {
            return Ok(());
        };
        Err(self.refuse(refusal))
    }
}

impl OpenFile {
    pub fn is_writable(&self) -> bool {
        self.journal.is_some()
    }

    pub fn metadata(&self) -> Result<Metadata> {
        Ok(Metadata::from_file(&self.file)?)
    }

    /// Reads up to `length` bytes. None are left at the end of the file.
    pub fn read_at(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        // Filling it with zeros first would take longer than reading a small file.
        let mut bytes = Vec::with_capacity(length);
        rustix::io::pread(
            &self.file,
            rustix::buffer::spare_capacity(&mut bytes),
            offset,
        )?;
        bytes.truncate(length);
        Ok(bytes)
    }

    /// Writes at `offset`, or else at the end. A hole that it leaves counts as written.
    pub fn write_at(&self, offset: Option<u64>, bytes: &[u8]) -> Result<()> {
        let before = self.metadata()?;
        let size = before.len();
        let length = bytes.len() as u64;
        let offset = offset.unwrap_or(size);
        let written = offset.saturating_sub(size).saturating_add(length);
        self.change(
            &before,
            written,
            offset.saturating_add(length).max(size),
            || self.file.write_all_at(bytes, offset),
        )
    }

    pub fn set_size(&self, size: u64) -> Result<()> {
        let before = self.metadata()?;
        self.change(&before, size.saturating_sub(before.len()), size, || {
            self.file.set_len(size)
        })
    }

    pub fn set_times(
        &self,
        accessed: Option<SystemTime>,
        modified: Option<SystemTime>,
    ) -> Result<()> {
        let times = accessed
            .into_iter()
            .fold(FileTimes::new(), FileTimes::set_accessed);
        let times = modified.into_iter().fold(times, FileTimes::set_modified);
        let before = self.metadata()?;
        self.change(&before, 0, before.len(), || self.file.set_times(times))
    }

    pub fn sync(&self) -> Result<()> {
        if self.is_writable() {
            self.file.sync_all()?;
        }
        Ok(())
    }

    /// The gate's other half, for a file that came through it. `size` is what it will have.
    fn change(
        &self,
        before: &Metadata,
        written: u64,
        size: u64,
        operation: impl FnOnce() -> std::io::Result<()>,
    ) -> Result<()> {
        let journal = self.journal.as_ref().ok_or(Errno::BADF)?;
        self.permit.0.write(written)?;
        let journalled = journal.lock().writing(&self.file, before, size, operation);
        Ok(journalled.map_err(|failure| self.permit.0.refuse(failure))??)
    }
}
