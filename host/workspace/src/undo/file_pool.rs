//! Journal files that are used again. Syncing a new file also syncs its inode, its blocks and its folder, which takes
//! ten times as long as syncing a write into one that is on disk already. And ext4 can take longer over each new
//! file, the more files were just deleted.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use neo_protocol::limits;
use rustix::fs::{CWD, RenameFlags, renameat_with};

const SPARES: usize = limits::QUICK_WRITERS;
/// A log reads as lines, so a blank one is all newlines.
static BLANK_LOG: [u8; 32 << 10] = [b'\n'; 32 << 10];
/// A slot of zeros reads as one that was never written.
static BLANK_SLOTS: [u8; 4 << 10] = [0; 4 << 10];

/// The spare files of one kind, in the folder of journals.
pub(super) struct FilePool {
    folder: PathBuf,
    prefix: &'static str,
    blank: &'static [u8],
    /// Whether a new file must survive a power cut.
    is_synced: bool,
}

impl FilePool {
    pub fn of_logs(folder: PathBuf) -> Self {
        Self {
            folder,
            prefix: "spare",
            blank: &BLANK_LOG,
            is_synced: true,
        }
    }

    pub fn of_slots(folder: PathBuf) -> Self {
        Self {
            folder,
            prefix: "spare-slots",
            blank: &BLANK_SLOTS,
            is_synced: false,
        }
    }

    /// A blank file at this path, to be written from its start.
    pub fn take(&self, path: &Path) -> io::Result<File> {
        if self.paths().any(|spare| fs::rename(spare, path).is_ok()) {
            return File::options().write(true).open(path);
        }
        super::disk::make_folder(&self.folder)?;
        let mut file = File::create_new(path)?;
        file.write_all(self.blank)?;
        if self.is_synced {
            file.sync_all()?;
            super::disk::sync_folder(&self.folder)?;
        }
        file.rewind().map(|()| file)
    }

    /// Takes the file away from this path, and keeps it if there is room.
    pub fn give_back(&self, path: &Path) {
        if !self.keep(path).unwrap_or(false) {
            // This needs no descriptor.
            let _ = fs::remove_file(path);
        }
    }

    fn keep(&self, path: &Path) -> io::Result<bool> {
        let mut file = File::options().write(true).open(path)?;
        if file.metadata()?.len() != self.blank.len() as u64 {
            return Ok(false);
        }
        file.write_all(self.blank)?;
        // A plain rename could replace a spare that another call has just given back.
        let becomes = |spare| renameat_with(CWD, path, CWD, spare, RenameFlags::NOREPLACE).is_ok();
        Ok(self.paths().any(becomes))
    }

    /// The spares that are not blank. Taking a spare is not synced, so after a power cut a file that was in use
    /// can be found under a spare's name.
    pub fn used(&self) -> impl Iterator<Item = PathBuf> {
        self.paths()
            .filter(|spare| fs::read(spare).is_ok_and(|bytes| bytes != self.blank))
    }

    fn paths(&self) -> impl Iterator<Item = PathBuf> {
        (0..SPARES).map(|index| self.folder.join(format!("{}-{index}", self.prefix)))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn calls_that_run_at_once_keep_using_the_same_blank_files() {
        let folder = tempfile::tempdir().unwrap();
        let pool = FilePool::of_slots(folder.path().into());
        let paths = Vec::from_iter((0..SPARES).map(|call| folder.path().join(call.to_string())));
        let round = || {
            let take = |path: &PathBuf| {
                let mut file = pool.take(path).unwrap();
                assert_eq!(fs::read(path).unwrap(), BLANK_SLOTS);
                file.write_all(b"used").unwrap();
                file
            };
            let files = Vec::from_iter(paths.iter().map(take));
            std::thread::scope(|scope| {
                for path in &paths {
                    scope.spawn(|| pool.give_back(path));
                }
            });
            files
        };
        let inodes = |files: &[File]| {
            BTreeSet::from_iter(files.iter().map(|file| file.metadata().unwrap().ino()))
        };
        // They stay open, so that no new file can get one of their inodes.
        let first = round();
        for _ in 0..20 {
            assert_eq!(inodes(&round()), inodes(&first));
        }
    }
}
