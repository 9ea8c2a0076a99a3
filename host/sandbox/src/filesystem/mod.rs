//! `wasi:filesystem`, answered by a [`FileHost`] in place of wasmtime's own, whose preopens know
//! no globs or quotas. This module only translates: every rule is in `neo-workspace`.

mod convert;
mod streams;

use std::sync::Arc;

use neo_policy::host_api::{
    FileAnswer, FileHost, FileKind, FileOp, GuestPath, OpenOp, OpenOptions, PathOp, Stat,
};
use wasmtime::component::{HasData, Resource, ResourceTable};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, Descriptor, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry,
    DirectoryEntryStream, ErrorCode, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

use self::convert::{error_code, times};
use self::streams::{FileInput, FileOutput, GuestFile};

enum Handle {
    Folder(Arc<str>),
    File(Arc<GuestFile>),
}

struct Listing {
    opened: GuestFile,
    ahead: std::vec::IntoIter<(String, FileKind)>,
}

pub(crate) struct Filesystem<'a> {
    pub host: &'a Arc<dyn FileHost>,
    /// The guest's `/`, as a path in the workspace.
    pub root: &'a str,
    pub table: &'a mut ResourceTable,
}

pub(crate) struct HasFilesystem;

impl HasData for HasFilesystem {
    type Data<'a> = Filesystem<'a>;
}

type Fd = Resource<Descriptor>;

/// The bindings name wasmtime's types, while the table holds Neo's under the same numbers. The
/// table checks each entry's type.
fn recast<From: 'static, To: 'static>(resource: &Resource<From>) -> Resource<To> {
    Resource::new_own(resource.rep())
}

fn as_stat(answer: FileAnswer) -> FsResult<Stat> {
    match answer {
        FileAnswer::Stat(stat) => Ok(stat),
        _ => Err(ErrorCode::Io.into()),
    }
}

impl Filesystem<'_> {
    fn handle(&self, fd: &Fd) -> FsResult<&Handle> {
        Ok(self.table.get(&recast(fd))?)
    }

    fn file(&self, fd: &Fd) -> FsResult<&Arc<GuestFile>> {
        match self.handle(fd)? {
            Handle::File(file) => Ok(file),
            Handle::Folder(_) => Err(ErrorCode::IsDirectory.into()),
        }
    }

    fn guest_path(&self, fd: &Fd, path: impl Into<String>) -> FsResult<GuestPath> {
        match self.handle(fd)? {
            Handle::Folder(base) => Ok(GuestPath {
                base: base.clone(),
                path: path.into(),
            }),
            Handle::File(_) => Err(ErrorCode::NotDirectory.into()),
        }
    }

    fn at(&self, fd: &Fd, path: impl Into<String>, operation: PathOp) -> FsResult<FileAnswer> {
        Ok(self
            .host
            .apply(FileOp::At(self.guest_path(fd, path)?, operation))
            .map_err(error_code)?)
    }

    /// Does one thing if `fd` is a file, and the other if it is a folder.
    fn on_itself(&self, fd: &Fd, on_a_file: OpenOp, on_a_folder: PathOp) -> FsResult<FileAnswer> {
        match self.handle(fd)? {
            Handle::File(file) => Ok(file.apply(on_a_file)?),
            Handle::Folder(_) => self.at(fd, ".", on_a_folder),
        }
    }

    fn opened(&self, answer: FileAnswer) -> FsResult<GuestFile> {
        match answer {
            FileAnswer::Opened {
                id, is_writable, ..
            } => Ok(GuestFile {
                host: self.host.clone(),
                id,
                is_writable,
            }),
            _ => Err(ErrorCode::Io.into()),
        }
    }

    fn metadata(&self, fd: &Fd) -> FsResult<Stat> {
        self.on_itself(fd, OpenOp::Stat, PathOp::Stat { follow: false })
            .and_then(as_stat)
    }

    fn metadata_at(&self, fd: &Fd, flags: PathFlags, path: String) -> FsResult<Stat> {
        self.at(
            fd,
            path,
            PathOp::Stat {
                follow: flags.contains(PathFlags::SYMLINK_FOLLOW),
            },
        )
        .and_then(as_stat)
    }

    fn output(&mut self, fd: &Fd, offset: Option<u64>) -> FsResult<Resource<DynOutputStream>> {
        let file = self.file(fd)?.clone();
        if !file.is_writable {
            return Err(ErrorCode::BadDescriptor.into());
        }
        Ok(self
            .table
            .push(Box::new(FileOutput { file, offset }) as DynOutputStream)?)
    }
}

impl preopens::Host for Filesystem<'_> {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        Ok(vec![(
            recast(&self.table.push(Handle::Folder(self.root.into()))?),
            "/".to_owned(),
        )])
    }
}

impl types::Host for Filesystem<'_> {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(
        &mut self,
        error: Resource<wasmtime::Error>,
    ) -> wasmtime::Result<Option<ErrorCode>> {
        Ok(self.table.get(&error)?.downcast_ref().copied())
    }
}

impl types::HostDescriptor for Filesystem<'_> {
    async fn open_at(
        &mut self,
        fd: Fd,
        how: PathFlags,
        path: String,
        open: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let syncs = DescriptorFlags::FILE_INTEGRITY_SYNC | DescriptorFlags::DATA_INTEGRITY_SYNC;
        if flags.intersects(syncs) {
            return Err(ErrorCode::Unsupported.into());
        }
        let options = OpenOptions {
            write: flags.contains(DescriptorFlags::WRITE),
            create: open.contains(OpenFlags::CREATE),
            exclusive: open.contains(OpenFlags::EXCLUSIVE),
            truncate: open.contains(OpenFlags::TRUNCATE),
            folder: open.contains(OpenFlags::DIRECTORY),
            follow: how.contains(PathFlags::SYMLINK_FOLLOW),
        };
        let handle = match self.at(&fd, path, PathOp::Open(options))? {
            FileAnswer::Folder(path) => Handle::Folder(path),
            answer => Handle::File(Arc::new(self.opened(answer)?)),
        };
        Ok(recast(&self.table.push(handle)?))
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        Ok(self.table.delete::<Handle>(recast(&fd)).map(drop)?)
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let file = self.file(&fd)?.clone();
        Ok(self
            .table
            .push(Box::new(FileInput { file, offset }) as DynInputStream)?)
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        self.output(&fd, Some(offset))
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        self.output(&fd, None)
    }

    async fn read(&mut self, fd: Fd, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let bytes = self
            .file(&fd)?
            .read(offset, length.try_into().unwrap_or(usize::MAX))?;
        let at_end = bytes.is_empty() && length > 0;
        Ok((bytes.into(), at_end))
    }

    async fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        let length = bytes.len() as u64;
        self.file(&fd)?.apply(OpenOp::Write {
            offset: Some(offset),
            bytes: bytes.into(),
        })?;
        Ok(length)
    }

    async fn set_size(&mut self, fd: Fd, size: u64) -> FsResult<()> {
        Ok(self.file(&fd)?.apply(OpenOp::SetSize(size)).map(drop)?)
    }

    async fn set_times(
        &mut self,
        fd: Fd,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        let times = times(accessed, modified)?;
        self.on_itself(
            &fd,
            OpenOp::SetTimes(times),
            PathOp::SetTimes {
                times,
                follow: false,
            },
        )
        .map(drop)
    }

    async fn set_times_at(
        &mut self,
        fd: Fd,
        how: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        let follow = how.contains(PathFlags::SYMLINK_FOLLOW);
        self.at(
            &fd,
            path,
            PathOp::SetTimes {
                times: times(accessed, modified)?,
                follow,
            },
        )
        .map(drop)
    }

    /// Advice is only a hint, and a guest's should not steer the host's page cache.
    async fn advise(&mut self, fd: Fd, _: u64, _: u64, _: Advice) -> FsResult<()> {
        self.file(&fd).map(drop)
    }

    async fn sync(&mut self, fd: Fd) -> FsResult<()> {
        self.on_itself(&fd, OpenOp::Sync, PathOp::SyncFolder)
            .map(drop)
    }

    async fn sync_data(&mut self, fd: Fd) -> FsResult<()> {
        self.sync(fd).await
    }

    async fn get_flags(&mut self, fd: Fd) -> FsResult<DescriptorFlags> {
        Ok(match self.handle(&fd)? {
            Handle::File(file) if file.is_writable => {
                DescriptorFlags::READ | DescriptorFlags::WRITE
            }
            Handle::File(_) => DescriptorFlags::READ,
            // Each change is judged when it is tried.
            Handle::Folder(_) => DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY,
        })
    }

    async fn get_type(&mut self, fd: Fd) -> FsResult<DescriptorType> {
        Ok(match self.handle(&fd)? {
            Handle::File(_) => DescriptorType::RegularFile,
            Handle::Folder(_) => DescriptorType::Directory,
        })
    }

    async fn stat(&mut self, fd: Fd) -> FsResult<DescriptorStat> {
        self.metadata(&fd).map(convert::stat)
    }

    async fn stat_at(&mut self, fd: Fd, how: PathFlags, path: String) -> FsResult<DescriptorStat> {
        self.metadata_at(&fd, how, path).map(convert::stat)
    }

    async fn metadata_hash(&mut self, fd: Fd) -> FsResult<MetadataHashValue> {
        self.metadata(&fd).map(convert::identity)
    }

    async fn metadata_hash_at(
        &mut self,
        fd: Fd,
        how: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        self.metadata_at(&fd, how, path).map(convert::identity)
    }

    async fn is_same_object(&mut self, a: Fd, b: Fd) -> wasmtime::Result<bool> {
        let identity = |fd| self.metadata(fd).ok().map(|stat| stat.identity);
        Ok(identity(&a).is_some_and(|first| Some(first) == identity(&b)))
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        let opened = self.opened(self.at(&fd, ".", PathOp::List)?)?;
        Ok(recast(&self.table.push(Listing {
            opened,
            ahead: Default::default(),
        })?))
    }

    async fn readlink_at(&mut self, fd: Fd, path: String) -> FsResult<String> {
        match self.at(&fd, path, PathOp::ReadLink)? {
            FileAnswer::Target(target) => Ok(target),
            _ => Err(ErrorCode::Io.into()),
        }
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.at(&fd, path, PathOp::CreateFolder).map(drop)
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.at(&fd, path, PathOp::RemoveFolder).map(drop)
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.at(&fd, path, PathOp::RemoveFile).map(drop)
    }

    async fn rename_at(
        &mut self,
        fd: Fd,
        path: String,
        new_fd: Fd,
        new_path: String,
    ) -> FsResult<()> {
        self.at(
            &fd,
            path,
            PathOp::RenameTo(self.guest_path(&new_fd, new_path)?),
        )
        .map(drop)
    }

    async fn link_at(
        &mut self,
        fd: Fd,
        how: PathFlags,
        path: String,
        new_fd: Fd,
        new_path: String,
    ) -> FsResult<()> {
        if how.contains(PathFlags::SYMLINK_FOLLOW) {
            return Err(ErrorCode::Invalid.into());
        }
        self.at(
            &fd,
            path,
            PathOp::HardLinkAs(self.guest_path(&new_fd, new_path)?),
        )
        .map(drop)
    }

    async fn symlink_at(&mut self, fd: Fd, target: String, path: String) -> FsResult<()> {
        self.at(&fd, path, PathOp::SymlinkTo(target)).map(drop)
    }
}

impl types::HostDirectoryEntryStream for Filesystem<'_> {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let listing: &mut Listing = self.table.get_mut(&recast(&stream))?;
        if listing.ahead.len() == 0
            && let FileAnswer::Entries(entries) = listing.opened.apply(OpenOp::NextEntries)?
        {
            listing.ahead = entries.into_iter();
        }
        Ok(listing.ahead.next().map(|(name, kind)| DirectoryEntry {
            type_: convert::kind(kind),
            name,
        }))
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        Ok(self.table.delete::<Listing>(recast(&stream)).map(drop)?)
    }
}
