//! The reading end: a journal whose call has ended, one way or another.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use neo_protocol::{Failure, FileChange, FileState, display_name, limits};
use std::sync::atomic::{AtomicU64, Ordering};

use super::blobs::Keep;
use super::disk::{open_root, read_if_there, with_descriptors};
use super::line::JournalLine;
use super::progress::{PathProgress, now};
use super::{UndoStore, restore, snapshot};
use crate::resolve::Root;

pub struct Pending {
    store: UndoStore,
    name: String,
    pub workspace: PathBuf,
    pub title: String,
    /// What it did that cannot be undone.
    pub lasting: Vec<String>,
    /// Each path's earlier state, and how the call left it.
    entries: BTreeMap<String, (FileState, PathProgress)>,
    /// Where each path's slot is on disk.
    positions: HashMap<String, usize>,
    copied: AtomicU64,
}

#[derive(Debug, Default)]
pub struct Rollback {
    /// What was taken back, where it could be kept.
    pub changes: Vec<FileChange>,
    /// Paths that were left as they are, each with why.
    pub kept: Vec<String>,
    /// The changes to those, so that a person can still have their earlier states.
    pub contested: Vec<FileChange>,
    /// What changed while a command ran. It may be the person's own work, so it was left as it is.
    pub unattributed: Vec<FileChange>,
}

impl Pending {
    /// `None` if the call changed nothing, and so wrote no journal.
    pub fn open(store: &UndoStore, name: &str) -> Result<Option<Self>, Failure> {
        let read = |kind| {
            read_if_there(&store.journal_file(name, kind)).map_err(|error| store.failure(&error))
        };
        let Some(log) = read("log")? else {
            return Ok(None);
        };
        let slots = read("slots")?.unwrap_or_default();
        let mut slots = slots.as_chunks().0.iter().map(PathProgress::from_bytes);
        let store = store.clone();
        let name = name.to_owned();
        let mut pending = Self {
            store,
            name,
            workspace: PathBuf::new(),
            title: String::new(),
            lasting: Vec::new(),
            entries: BTreeMap::new(),
            positions: HashMap::new(),
            copied: 0.into(),
        };
        // A torn line was never acted on.
        for line in log
            .trim_ascii_end()
            .split(|byte| *byte == b'\n')
            .filter(|line| !line.is_empty())
            .filter_map(|line| serde_json::from_slice(line).ok())
        {
            match line {
                JournalLine::Began {
                    workspace, title, ..
                } => (pending.workspace, pending.title) = (workspace, title),
                JournalLine::Before { path, state } => {
                    pending
                        .positions
                        .insert(path.clone(), pending.entries.len());
                    pending
                        .entries
                        .insert(path, (state, slots.next().unwrap_or_default()));
                }
                JournalLine::Content(content) => {
                    let content = STANDARD.decode(content).map_err(io::Error::other);
                    content
                        .and_then(|content| {
                            with_descriptors(|| pending.store.blobs().repair(&content))
                        })
                        .map_err(|error| pending.store.failure(&error))?;
                }
                JournalLine::Lasting(what) => pending.lasting.push(what),
            }
        }
        if pending.workspace != Path::new("") {
            snapshot::adopt_unfinished(
                &pending.store,
                &pending.name,
                &pending.workspace,
                &mut pending.entries,
            )?;
        }
        Ok(Some(pending))
    }

    /// What the call changed, with the new contents kept so that it can be redone.
    pub fn changes(&self) -> Result<Vec<FileChange>, Failure> {
        let mut changes = Vec::new();
        self.each(|root, path, before, slot| {
            let change = self
                .change(root, path, before, slot, Keep::Copy)
                .map_err(|error| self.store.failure(&error))?;
            changes.extend((change.before != change.after).then_some(change));
            Ok(())
        })?;
        Ok(changes)
    }

    /// Puts back each path that the call can be shown to have changed, and that is still as it left it.
    /// With `keep`, what the call wrote is stored first.
    pub fn roll_back(&self, keep: bool) -> Result<Rollback, Failure> {
        let mut rollback = Rollback::default();
        self.each(|root, path, before, slot| {
            let shown = display_name(path);
            // A full disk must not stop a rollback.
            let kept = (keep || slot.is_unattributed)
                .then(|| self.change(root, path, before, slot, Keep::Copy).ok())
                .flatten();
            match kept.map_or_else(|| self.change(root, path, before, slot, Keep::No), Ok) {
                Ok(change) if change.before == change.after => {}
                Ok(change) if slot.is_unattributed => rollback.unattributed.push(change),
                Ok(change) if change.contested => {
                    rollback
                        .kept
                        .push(format!("`{shown}`, which someone else has changed since"));
                    rollback.contested.push(change);
                }
                Ok(change) => rollback.changes.push(change),
                Err(error) => rollback.kept.push(format!("`{shown}`: {error}")),
            }
            Ok(())
        })?;
        if !rollback.changes.is_empty() {
            let root = open_root(&self.workspace)?;
            for step in restore::steps(&rollback.changes) {
                self.mark_busy(step.path);
                if let Err(error) = with_descriptors(|| step.take(&root, &self.store.blobs())) {
                    rollback
                        .kept
                        .push(format!("`{}`: {error}", display_name(step.path)));
                }
            }
        }
        rollback.kept.dedup();
        Ok(rollback)
    }

    /// Rolls a journal back and closes it, for a call that will run again. False, with the journal still
    /// open, if something could not be put back.
    pub fn discard(store: &UndoStore, name: &str) -> Result<bool, Failure> {
        let Some(pending) = Self::open(store, name)? else {
            return Ok(true);
        };
        let is_clean = pending.roll_back(false)?.kept.is_empty();
        if is_clean {
            pending.close();
        }
        Ok(is_clean)
    }

    pub fn close(self) {
        self.store.close(&self.name);
    }

    /// So that a rollback which is itself killed can be finished by the next.
    fn mark_busy(&self, path: &str) {
        let (Some(position), Some((_, slot))) = (self.positions.get(path), self.entries.get(path))
        else {
            return;
        };
        let slot = PathProgress {
            busy_since: now(),
            sizes: (0, u64::MAX),
            ..*slot
        };
        let file = self.store.journal_file(&self.name, "slots");
        let slots = with_descriptors(|| fs::File::options().write(true).open(&file));
        let _ = slots.and_then(|slots| {
            slots.write_all_at(&slot.to_bytes(), (position * PathProgress::BYTES) as u64)
        });
    }

    fn each(
        &self,
        mut visit: impl FnMut(&Root, &str, &FileState, &PathProgress) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        if self.entries.is_empty() {
            return Ok(());
        }
        let root = open_root(&self.workspace)?;
        self.entries
            .iter()
            .try_for_each(|(path, (before, slot))| visit(&root, path, before, slot))
    }

    fn change(
        &self,
        root: &Root,
        path: &str,
        before: &FileState,
        slot: &PathProgress,
        keep: Keep,
    ) -> io::Result<FileChange> {
        let now = with_descriptors(|| root.metadata(path))?;
        // Only a command can make more than this. It can still be undone, but not redone.
        let size = now.as_ref().map_or(0, |metadata| metadata.len());
        let fits =
            self.copied.fetch_add(size, Ordering::Relaxed) + size <= 2 * limits::JOURNAL_BYTES;
        let keep = if fits { keep } else { Keep::No };
        let after = with_descriptors(|| root.state(path, &self.store.blobs(), keep))?;
        let contested = !slot.explains(now.as_ref());
        Ok(FileChange {
            path: path.to_owned(),
            before: before.clone(),
            after,
            contested,
        })
    }
}
