//! The table on disk: rows of one size, of which a free one is all zeros.
//!
//! Rows never move, so a process that is killed while it writes can harm only its own. Freeing a row
//! takes no new space, so it works on a full disk. Nothing is synced: a power cut ends every holder.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use crate::set::Modes;

const ROW_BYTES: usize = 32;
/// The file is not shortened below this, which spares most calls a change of its size.
const KEPT_ROWS: usize = 128;

/// One holder's lock on one key.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Row {
    /// Names the holder, and gives its place in the queue. Never 0.
    pub ticket: u64,
    pub owner: u64,
    pub key: u64,
    pub modes: Modes,
    pub is_granted: bool,
}

impl Row {
    pub fn is_free(&self) -> bool {
        self.ticket == 0
    }

    fn from_bytes(bytes: &[u8; ROW_BYTES]) -> Self {
        let words = bytes.as_chunks().0;
        Self {
            ticket: u64::from_le_bytes(words[0]),
            owner: u64::from_le_bytes(words[1]),
            key: u64::from_le_bytes(words[2]),
            modes: words[3][0],
            is_granted: words[3][1] != 0,
        }
    }

    fn to_bytes(self) -> [[u8; 8]; 4] {
        let flags = [self.modes, self.is_granted.into(), 0, 0, 0, 0, 0, 0];
        [
            self.ticket.to_le_bytes(),
            self.owner.to_le_bytes(),
            self.key.to_le_bytes(),
            flags,
        ]
    }
}

pub(crate) struct TableFile(File);

impl TableFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(path)
            .map(Self)
    }

    /// Reads the rows, and writes back those that `change` alters, with no other process in between.
    pub fn update<T>(&mut self, change: impl FnOnce(&mut Vec<Row>) -> T) -> io::Result<T> {
        self.0.lock()?;
        let result = self.read().and_then(|before| {
            let mut after = before.clone();
            let value = change(&mut after);
            self.write(&before, &after).map(|()| value)
        });
        self.0.unlock().and(result)
    }

    fn read(&self) -> io::Result<Vec<Row>> {
        let mut bytes = vec![0; self.0.metadata()?.len() as usize];
        self.0.read_exact_at(&mut bytes, 0)?;
        Ok(bytes.as_chunks().0.iter().map(Row::from_bytes).collect())
    }

    fn write(&self, before: &[Row], after: &[Row]) -> io::Result<()> {
        let differs = |index: &usize| before.get(*index) != after.get(*index);
        let Some((first, last)) = (0..after.len())
            .find(differs)
            .zip((0..after.len()).rfind(differs))
        else {
            return Ok(());
        };
        let changed: Vec<_> = after[first..=last]
            .iter()
            .map(|row| row.to_bytes())
            .collect();
        self.0.write_all_at(
            changed.as_flattened().as_flattened(),
            (first * ROW_BYTES) as u64,
        )?;
        let used = after
            .iter()
            .rposition(|row| !row.is_free())
            .map_or(0, |last| last + 1)
            .max(KEPT_ROWS);
        if used < after.len() {
            self.0.set_len((used * ROW_BYTES) as u64)?;
        }
        Ok(())
    }
}
