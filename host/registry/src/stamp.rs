//! Tells whether files and folders have changed, from their metadata alone.

use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustix::fs::{Mode, OFlags};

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
        fs::metadata(path).ok().map(Self::from)
    }
}

impl From<Metadata> for FileStamp {
    fn from(metadata: Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            length: metadata.len(),
            changed: Duration::new(
                metadata.ctime().try_into().unwrap_or(0),
                metadata.ctime_nsec() as u32,
            ),
        }
    }
}

/// A folder's list of names, as it was at one moment. The folder need not exist.
#[derive(Clone)]
pub(crate) struct FolderStamp {
    path: PathBuf,
    handle: Option<Arc<File>>,
    stamp: Option<FileStamp>,
}

impl FolderStamp {
    pub fn of(path: &Path) -> Self {
        Self {
            path: path.into(),
            handle: None,
            stamp: FileStamp::at(path),
        }
    }

    /// Keeps the folder open, so that a check walks no path. Its own removal or renaming changes its stamp too.
    pub fn held_open(path: &Path) -> Self {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let handle = rustix::fs::open(path, flags, Mode::empty()).ok();
        Self {
            handle: handle.map(|handle| Arc::new(handle.into())),
            ..Self::of(path)
        }
    }

    pub fn has_changed(&self) -> bool {
        let now = match &self.handle {
            Some(handle) => handle.metadata().ok().map(FileStamp::from),
            None => FileStamp::at(&self.path),
        };
        now != self.stamp
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_is_held_open_still_shows_each_kind_of_change() {
        let changes: [fn(&Path); 3] = [
            |folder| fs::create_dir(folder.join("new")).unwrap(),
            |folder| fs::remove_dir(folder).unwrap(),
            |folder| fs::rename(folder, folder.with_file_name("moved")).unwrap(),
        ];
        for change in changes {
            let parent = tempfile::tempdir().unwrap();
            let (folder, clock) = (parent.path().join("skills"), parent.path().join("clock"));
            fs::create_dir(&folder).unwrap();
            let stamp = FolderStamp::held_open(&folder);
            // File times move in ticks.
            let changed = |path: &Path| FileStamp::at(path).map(|stamp| stamp.changed);
            while changed(&clock) <= changed(&folder) {
                fs::write(&clock, "tick").unwrap();
            }
            assert!(!stamp.has_changed());
            change(&folder);
            assert!(stamp.has_changed());
        }
    }
}
