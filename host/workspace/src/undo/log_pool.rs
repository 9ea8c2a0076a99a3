//! Log files that are used again. Syncing a new file also syncs its inode, its blocks and its folder,
//! which takes ten times as long as syncing a write into one that is on disk already.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

const SPARES: usize = 8;
/// A log reads as lines, so a blank one is all newlines.
static BLANK: [u8; 32 << 10] = [b'\n'; 32 << 10];

/// The folder of journals.
pub(super) struct LogPool(pub PathBuf);

impl LogPool {
    /// An empty log at this path, to be written from its start.
    pub fn take(&self, log: &Path) -> io::Result<File> {
        if self.paths().any(|spare| fs::rename(spare, log).is_ok()) {
            return File::options().write(true).open(log);
        }
        super::disk::make_folder(&self.0)?;
        let mut file = File::create_new(log)?;
        file.write_all(&BLANK)?;
        file.sync_all()?;
        super::disk::sync_folder(&self.0)?;
        file.rewind().map(|()| file)
    }

    /// Removes a log, keeping its file if there is room.
    pub fn give_back(&self, log: &Path) -> io::Result<()> {
        let mut file = File::options().write(true).open(log)?;
        if file.metadata()?.len() == BLANK.len() as u64
            && let Some(spare) = self.paths().find(|spare| !spare.exists())
        {
            file.write_all(&BLANK)?;
            return fs::rename(log, spare);
        }
        fs::remove_file(log)
    }

    /// Taking a spare is not synced, so after a power cut a log can be found under a spare's name.
    /// This makes each such file a log again, of no living process.
    pub fn rescue(&self) {
        for (index, spare) in self.paths().enumerate() {
            if fs::read(&spare).is_ok_and(|bytes| bytes != BLANK) {
                let _ = fs::rename(
                    spare,
                    self.0.join(format!(
                        "lost-{:020}-{index}.log",
                        super::progress::now() / 1000
                    )),
                );
            }
        }
    }

    fn paths(&self) -> impl Iterator<Item = PathBuf> {
        (0..SPARES).map(|index| self.0.join(format!("spare-{index}")))
    }
}
