//! The writing end: records each path's earlier state before a call first changes it.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use cap_std::fs::Metadata;
use neo_protocol::{Failure, FileState, limits};

use super::UndoStore;
use super::blobs::Keep;
use super::disk::with_descriptors;
use super::line::JournalLine;
use super::progress::{PathProgress, now};
use super::state::Fingerprint;
use crate::resolve::{ResolvedPath, Root};

const INLINE_BYTES: u64 = 16 << 10;
const ANY_SIZE: (u64, u64) = (0, u64::MAX);

pub(crate) struct Journal {
    pub(super) store: UndoStore,
    pub(super) name: String,
    pub(super) root: Root,
    title: String,
    /// The log and the slots. A call that changes nothing never makes them.
    files: Option<(File, File)>,
    slots: Vec<PathProgress>,
    by_path: HashMap<String, usize>,
    /// An open file's path may have changed, so its writes find their slots by inode.
    by_inode: HashMap<u64, BTreeSet<usize>>,
    kept_bytes: u64,
    /// It is an undo's. What that replaces is stored already, and it must not be stopped half-way.
    pub(super) is_restoring: bool,
}

impl Journal {
    pub fn new(store: UndoStore, name: String, title: String, root: Root) -> Self {
        let (by_path, by_inode) = Default::default();
        Self {
            store,
            name,
            root,
            title,
            files: None,
            slots: Vec::new(),
            by_path,
            by_inode,
            kept_bytes: 0,
            is_restoring: false,
        }
    }

    /// Runs an operation that changes these paths, and no others.
    pub fn changing<T>(
        &mut self,
        paths: &[String],
        operation: impl FnOnce() -> T,
    ) -> Result<T, Failure> {
        let found = self.keep_earlier_states(paths)?;
        found
            .iter()
            .try_for_each(|(slot, print)| self.begin(*slot, *print, ANY_SIZE))?;
        let result = operation();
        for (path, (slot, _)) in paths.iter().zip(found) {
            let metadata = with_descriptors(|| self.root.metadata(path))
                .map_err(|error| cannot_keep(path, &error))?;
            self.end(slot, Fingerprint::of(metadata.as_ref()))?;
        }
        Ok(result)
    }

    /// Records how each path is, unless that has been done, with one sync for all. Gives each one's slot and fingerprint.
    pub fn keep_earlier_states(
        &mut self,
        paths: &[String],
    ) -> Result<Vec<(usize, Fingerprint)>, Failure> {
        // Before any content is stored, so that a collection knows to spare it.
        self.on_disk(|_, _| Ok(()))?;
        let mut found = Vec::new();
        let mut must_sync = false;
        for path in paths {
            let place = self
                .root
                .exactly(path)
                .map_err(|error| cannot_keep(path, &error))?;
            let metadata = place.as_ref().and_then(|place| place.metadata.as_ref());
            let print = Fingerprint::of(metadata);
            if !self.by_path.contains_key(path) {
                let state = self.earlier_state(path, place.as_ref(), print.size)?;
                // After a power cut, a new file that is left behind does no harm. A lost one does.
                must_sync |= state != FileState::Absent && !self.is_restoring;
                self.record(path, state, print)?;
            }
            found.push((self.by_path[path], print));
        }
        if must_sync {
            self.sync()?;
        }
        Ok(found)
    }

    /// Runs an operation on a file that was opened inside [`Self::changing`]. It is now as `before`
    /// says, and will have a size between that and `size`.
    pub fn writing<T>(
        &mut self,
        file: &File,
        before: &Metadata,
        size: u64,
        operation: impl FnOnce() -> T,
    ) -> Result<T, Failure> {
        let before = Fingerprint::of(Some(before));
        let slots = self
            .by_inode
            .get(&before.inode)
            .cloned()
            .unwrap_or_default();
        slots.iter().try_for_each(|slot| {
            self.begin(
                *slot,
                before,
                (before.size.min(size), before.size.max(size)),
            )
        })?;
        let result = operation();
        let after = Metadata::from_file(file).map_err(|error| self.store.failure(&error))?;
        slots
            .iter()
            .try_for_each(|slot| self.end(*slot, Fingerprint::of(Some(&after))))?;
        Ok(result)
    }

    /// Records a change that was made while an unconfined command ran. `was` and `is` are from before and after it ran.
    pub(super) fn adopt(
        &mut self,
        path: &str,
        state: FileState,
        (was, is): (Fingerprint, Fingerprint),
        contested: bool,
    ) -> Result<(), Failure> {
        if !self.by_path.contains_key(path) {
            self.record(path, state, was)?;
        }
        let slot = &mut self.slots[self.by_path[path]];
        slot.contested |= contested;
        slot.is_unattributed = true;
        self.begin(self.by_path[path], was, ANY_SIZE)?;
        self.end(self.by_path[path], is)
    }

    pub fn note_lasting(&mut self, what: &str) -> Result<(), Failure> {
        self.append(&JournalLine::Lasting(what.to_owned()))
    }

    fn earlier_state(
        &mut self,
        path: &str,
        place: Option<&ResolvedPath>,
        bytes: u64,
    ) -> Result<FileState, Failure> {
        let Some(place) = place else {
            return Ok(FileState::Absent);
        };
        let state = |keep| {
            place
                .state(&self.store.blobs(), keep)
                .map_err(|error| cannot_keep(path, &error))
        };
        if self.is_restoring {
            return state(Keep::Copy);
        }
        let total = self.kept_bytes.saturating_add(bytes);
        if total > limits::JOURNAL_BYTES {
            let limit = limits::size(limits::JOURNAL_BYTES);
            return Err(Failure::quota(format!(
                "`{path}` could not be put back: one call may change {limit} of existing files at most"
            )));
        }
        let state = state(if bytes <= INLINE_BYTES {
            Keep::Copy
        } else {
            Keep::Durably
        })?;
        match &state {
            FileState::Other => {
                return Err(Failure::denied(format!(
                    "`{path}` is not a file that Neo can read, so it could not be put back"
                )));
            }
            FileState::File { hash, .. } if bytes <= INLINE_BYTES => {
                let content = std::fs::read(self.store.blobs().path(hash))
                    .map_err(|error| cannot_keep(path, &error))?;
                self.append(&JournalLine::Content(STANDARD.encode(content)))?;
            }
            _ => {}
        }
        self.kept_bytes = total;
        Ok(state)
    }

    fn record(&mut self, path: &str, state: FileState, print: Fingerprint) -> Result<(), Failure> {
        // The slot first, so that no line is ever without one.
        let slot = self.slots.len();
        self.slots.push(PathProgress::default());
        let recorded = self.end(slot, print).and_then(|()| {
            self.append(&JournalLine::Before {
                path: path.to_owned(),
                state,
            })
        });
        match recorded {
            Ok(()) => _ = self.by_path.insert(path.to_owned(), slot),
            Err(_) => {
                _ = (
                    self.slots.pop(),
                    self.by_inode.entry(print.inode).or_default().remove(&slot),
                )
            }
        }
        recorded
    }

    fn begin(&mut self, slot: usize, found: Fingerprint, sizes: (u64, u64)) -> Result<(), Failure> {
        let contested = self.slots[slot].contested || found != self.slots[slot].left_as;
        self.put(
            slot,
            PathProgress {
                busy_since: now(),
                sizes,
                contested,
                ..self.slots[slot]
            },
        )
    }

    fn end(&mut self, slot: usize, left_as: Fingerprint) -> Result<(), Failure> {
        if let Some(slots) = self.by_inode.get_mut(&self.slots[slot].left_as.inode) {
            slots.remove(&slot);
        }
        self.by_inode.entry(left_as.inode).or_default().insert(slot);
        self.put(
            slot,
            PathProgress {
                left_as,
                busy_since: 0,
                ..self.slots[slot]
            },
        )
    }

    fn put(&mut self, position: usize, slot: PathProgress) -> Result<(), Failure> {
        self.slots[position] = slot;
        self.on_disk(|_, slots| {
            slots.write_all_at(&slot.to_bytes(), (position * PathProgress::BYTES) as u64)
        })
    }

    fn append(&mut self, line: &JournalLine) -> Result<(), Failure> {
        self.on_disk(|log, _| append(log, line))
    }

    pub(super) fn sync(&mut self) -> Result<(), Failure> {
        self.on_disk(|log, _| log.sync_data())
    }

    fn on_disk(
        &mut self,
        work: impl FnOnce(&mut File, &File) -> io::Result<()>,
    ) -> Result<(), Failure> {
        let files = self.files.take().map_or_else(|| self.create(), Ok);
        let worked = files.and_then(|files| {
            let (log, slots) = self.files.insert(files);
            work(log, slots)
        });
        worked.map_err(|error| self.store.failure(&error))
    }

    fn create(&self) -> io::Result<(File, File)> {
        let file = |kind| self.store.journal_file(&self.name, kind);
        let mut log = self.store.log_pool().take(&file("log"))?;
        let slots = self.store.slots_pool().take(&file("slots"))?;
        append(
            &mut log,
            &JournalLine::Began {
                workspace: self.root.path().to_owned(),
                title: self.title.clone(),
                at: Some(now()),
            },
        )?;
        Ok((log, slots))
    }
}

/// Each line also starts with a newline, so that a torn one cannot spoil the next.
fn append(log: &mut File, line: &JournalLine) -> io::Result<()> {
    log.write_all(format!("\n{}\n", serde_json::to_string(line)?).as_bytes())
}

fn cannot_keep(path: &str, error: &io::Error) -> Failure {
    let path = neo_protocol::display_name(path);
    Failure::failed(format!(
        "`{path}` was not changed, since Neo could not keep a copy to undo that with: {error}"
    ))
}
