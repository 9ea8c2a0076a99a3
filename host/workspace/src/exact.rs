//! The host's own access to exact paths, which follows no link and asks no grant.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Metadata, OpenOptions, Permissions, PermissionsExt};
use neo_protocol::{decode_name, encode_name};
use rustix::io::Errno;

use crate::resolve::{ResolvedPath, Root, join};

impl Root {
    /// The place for exactly this path. `None` if what should be its folder is missing, a file or a link.
    pub(crate) fn exactly(&self, path: &str) -> io::Result<Option<ResolvedPath>> {
        let is_absent = |error: &io::Error| {
            matches!(
                Errno::from_io_error(error),
                Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP)
            )
        };
        let mut names = (if path.is_empty() { "." } else { path })
            .split('/')
            .map(decode_name);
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

    pub(crate) fn metadata(&self, path: &str) -> io::Result<Option<Metadata>> {
        Ok(self.exactly(path)?.and_then(|place| place.metadata))
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        matches!(self.metadata(path), Ok(Some(_)))
    }

    /// The paths in a folder, and none if it is no folder.
    pub(crate) fn children(&self, folder: &str) -> io::Result<Vec<String>> {
        let Some(place) = self.exactly(folder)?.filter(ResolvedPath::is_folder) else {
            return Ok(Vec::new());
        };
        let entries = place.parent.open_dir_nofollow(&place.name)?.entries()?;
        entries
            .map(|entry| Ok(join(folder, &encode_name(&entry?.file_name()))))
            .collect()
    }

    pub(crate) fn open_file(&self, path: &str) -> io::Result<File> {
        self.exactly(path)?.ok_or(io::ErrorKind::NotFound)?.open()
    }

    /// Fails if the file has more than `most` bytes.
    pub(crate) fn read(&self, path: &str, most: u64) -> io::Result<Vec<u8>> {
        let mut file = self.open_file(path)?;
        let mut content = Vec::new();
        if file.metadata()?.len() > most {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        file.read_to_end(&mut content).map(|_| content)
    }

    pub(crate) fn has_content_of(&self, path: &str, other: &Path) -> io::Result<bool> {
        let mut own = BufReader::new(self.open_file(path)?);
        let mut other = BufReader::new(File::open(other)?);
        loop {
            let a = own.fill_buf()?;
            let b = other.fill_buf()?;
            let length = a.len().min(b.len());
            if length == 0 || a[..length] != b[..length] {
                return Ok(a.is_empty() && b.is_empty());
            }
            own.consume(length);
            other.consume(length);
        }
    }
}

impl ResolvedPath {
    /// A file or a folder, for reading.
    pub(crate) fn open(&self) -> io::Result<File> {
        let mut options = OpenOptions::new();
        options.read(true).follow(FollowSymlinks::No).nonblock(true);
        Ok(self.parent.open_with(&self.name, &options)?.into_std())
    }

    /// A command may have left its folder read-only.
    pub(crate) fn in_a_writable_folder(
        &self,
        change: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let mode = self.parent.dir_metadata()?.permissions().mode() & 0o7777;
        if mode & 0o200 != 0 {
            return change();
        }
        let set_mode = |mode| {
            self.parent
                .set_permissions(".", Permissions::from_mode(mode))
        };
        set_mode(mode | 0o200)?;
        let changed = change();
        set_mode(mode).and(changed)
    }
}
