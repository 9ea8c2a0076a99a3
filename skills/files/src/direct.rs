//! Lists folders and reads small files through WASI itself. The C library would look up every entry of a folder,
//! and make a stream for every file, which doubles the time of a search.

use std::io;
use std::path::Path;

use wasip2::filesystem::preopens;
use wasip2::filesystem::types::{
    Descriptor, DescriptorFlags, DirectoryEntry, ErrorCode, OpenFlags, PathFlags,
};

/// The most that the host gives in one read.
const SMALL_BYTES: u64 = 64 << 10;

pub struct Workspace(Descriptor);

impl Workspace {
    pub fn open() -> io::Result<Self> {
        let root = preopens::get_directories()
            .into_iter()
            .find(|(_, path)| path == "/");
        Ok(Self(root.ok_or(io::ErrorKind::NotFound)?.0))
    }

    pub(crate) fn entries(&self, folder: &Path) -> io::Result<Vec<DirectoryEntry>> {
        let path = format!(".{}", folder.display());
        let listing = self.open_at(&path)?.read_directory().map_err(error)?;
        std::iter::from_fn(|| listing.read_directory_entry().map_err(error).transpose()).collect()
    }

    /// `None` if the file is large.
    pub fn read_if_small(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        let file = self.open_at(path)?;
        let (bytes, _) = file.read(SMALL_BYTES, 0).map_err(error)?;
        let (_, is_at_its_end) = file.read(1, bytes.len() as u64).map_err(error)?;
        Ok(is_at_its_end.then_some(bytes))
    }

    fn open_at(&self, path: &str) -> io::Result<Descriptor> {
        let opened = self.0.open_at(
            PathFlags::SYMLINK_FOLLOW,
            path,
            OpenFlags::empty(),
            DescriptorFlags::READ,
        );
        opened.map_err(error)
    }
}

fn error(code: ErrorCode) -> io::Error {
    match code {
        ErrorCode::Access | ErrorCode::NotPermitted => io::ErrorKind::PermissionDenied.into(),
        ErrorCode::NoEntry => io::ErrorKind::NotFound.into(),
        other => io::Error::other(other.name()),
    }
}
