//! Tells whether files and folders have changed, from their metadata alone.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Changes whenever one of a neuro's files does.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Stamp(Vec<Option<FileStamp>>, Vec<PathBuf>);

#[derive(Debug, Clone, PartialEq)]
struct FileStamp {
    inode: u64,
    length: u64,
    /// The inode's change time, which no tool can set back.
    changed: Duration,
}

impl Stamp {
    /// The first file is its code.
    pub fn of(files: Vec<PathBuf>) -> Self {
        Self(
            files.iter().map(|file| FileStamp::at(file)).collect(),
            files,
        )
    }

    pub fn has_code(&self) -> bool {
        matches!(self.0.first(), Some(Some(_)))
    }

    /// How long ago the latest change was. `None` if the clocks disagree.
    pub fn age(&self) -> Option<Duration> {
        (SystemTime::UNIX_EPOCH + self.0.iter().flatten().map(|file| file.changed).max()?)
            .elapsed()
            .ok()
    }
}

impl FileStamp {
    fn at(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        Some(Self {
            inode: metadata.ino(),
            length: metadata.len(),
            changed: Duration::new(
                metadata.ctime().try_into().unwrap_or(0),
                metadata.ctime_nsec() as u32,
            ),
        })
    }
}

/// A folder's list of names, as it was at one moment. The folder need not exist.
#[derive(Clone)]
pub(crate) struct FolderStamp {
    pub path: PathBuf,
    stamp: Option<FileStamp>,
}

impl FolderStamp {
    pub fn of(path: &Path) -> Self {
        Self {
            path: path.into(),
            stamp: FileStamp::at(path),
        }
    }

    pub fn has_changed(&self) -> bool {
        FileStamp::at(&self.path) != self.stamp
    }
}
