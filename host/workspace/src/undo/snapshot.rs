//! Undo for an unconfined command, whose file calls Neo does not see. A snapshot is taken before and after it.
//!
//! Each snapshot is remembered, so only the first has to copy every file.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use neo_protocol::{Failure, FileState, display_name, encode_name, limits};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::blobs::Keep;
use super::disk::{open_root, with_descriptors};
use super::progress::{PathProgress, SLACK, now};
use super::state::Fingerprint;
use super::{Journal, UndoStore};
use crate::resolve::{ResolvedPath, Root, join, parent_of};
use crate::times::changed_at;

#[derive(Default, Serialize, Deserialize)]
struct Snapshot {
    taken: u64,
    /// A state of `None` is a folder or a file that was passed over.
    paths: BTreeMap<String, PathSnapshot>,
}

#[derive(Clone, Serialize, Deserialize)]
struct PathSnapshot {
    print: Fingerprint,
    changed: u64,
    /// When the file was made, or where the file system does not say, last written.
    born: u64,
    state: Option<FileState>,
}

/// Lasts while a command runs. Dropping it records what changed meanwhile.
pub struct CommandSnapshot {
    journal: Arc<Mutex<Journal>>,
    before: Snapshot,
    file: PathBuf,
}

impl CommandSnapshot {
    /// `None` if the workspace is too large, which the journal then notes.
    pub(crate) fn begin(shared: &Arc<Mutex<Journal>>) -> Result<Option<Self>, Failure> {
        let mut journal = shared.lock();
        journal.sync()?;
        let store = journal.store.clone();
        let file = journal.store.journal_file(&journal.name, "sweep");
        let remembered = store.0.join(format!(
            "survey-{}",
            hex::encode(&Sha256::digest(journal.root.path().as_os_str().as_encoded_bytes())[..16])
        ));
        let earlier = fs::read(&remembered)
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok())
            .unwrap_or_default();
        let before = match SnapshotBuilder::take(&journal.root, &store, &earlier, true) {
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                journal.note_lasting(
                    "that command's changes to files, since the workspace is too large to copy first",
                )?;
                return Ok(None);
            }
            snapshot => snapshot.map_err(|error| store.failure(&error))?,
        };
        let save = || {
            let json = serde_json::to_vec(&before)?;
            fs::write(&file, &json)?;
            // If two race, a torn one only means that the next snapshot copies again.
            fs::write(remembered, json)
        };
        save().map_err(|error| store.failure(&error))?;
        Ok(Some(Self {
            journal: shared.clone(),
            before,
            file,
        }))
    }

    /// Shows that the command still runs. After a crash, later changes are taken for someone else's.
    pub fn pulse(&self) {
        let _ = fs::File::open(&self.file).and_then(|file| file.set_modified(SystemTime::now()));
    }

    fn end(&self) -> Result<(), Failure> {
        let mut journal = self.journal.lock();
        let after = with_descriptors(|| {
            SnapshotBuilder::take(&journal.root, &journal.store, &self.before, false)
        })
        .map_err(|error| journal.store.failure(&error))?;
        let mut passed_over = Vec::new();
        let is_only_copy = only_copies(&self.before, &after);
        for (path, was, is) in differences(&self.before, &after) {
            match was.state {
                Some(ref state) => journal.adopt(
                    path,
                    state.clone(),
                    (was.print, is.print),
                    is_only_copy(&was, &is),
                )?,
                None => passed_over.push(format!("`{}`", display_name(path))),
            }
        }
        if !passed_over.is_empty() {
            passed_over.truncate(10);
            journal.note_lasting(&format!(
                "changes to {}, of which no copy was kept",
                passed_over.join(", ")
            ))?;
        }
        fs::remove_file(&self.file).map_err(|error| journal.store.failure(&error))
    }
}

impl Drop for CommandSnapshot {
    fn drop(&mut self) {
        self.pulse();
        // If this fails the snapshot stays on disk, and whoever opens the journal finishes the work.
        let _ = self.end();
    }
}

/// Adds what a command changed, if its process died while it ran.
pub(super) fn adopt_unfinished(
    store: &UndoStore,
    name: &str,
    workspace: &Path,
    entries: &mut BTreeMap<String, (FileState, PathProgress)>,
) -> Result<(), Failure> {
    let file = store.journal_file(name, "sweep");
    let json = super::disk::read_if_there(&file).map_err(|error| store.failure(&error))?;
    // A torn snapshot means that the command was never started.
    let Some(before) = json.and_then(|json| serde_json::from_slice::<Snapshot>(&json).ok()) else {
        return Ok(());
    };
    let last_pulse = file
        .metadata()
        .and_then(|file| file.modified())
        .ok()
        .and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    let ended = (last_pulse.unwrap_or_default() + SLACK).as_nanos() as u64;
    let root = open_root(workspace)?;
    let after = with_descriptors(|| SnapshotBuilder::take(&root, store, &before, false))
        .map_err(|error| store.failure(&error))?;
    let is_only_copy = only_copies(&before, &after);
    // A folder that was moved later brings old files with it.
    let came_later = |path: &str| {
        let mut folders =
            std::iter::successors(Some(parent_of(path)), |folder| Some(parent_of(folder)))
                .take_while(|folder| !folder.is_empty());
        folders.any(|folder| {
            !before.paths.contains_key(folder)
                && after
                    .paths
                    .get(folder)
                    .is_some_and(|seen| seen.changed > ended)
        })
    };
    for (path, was, is) in differences(&before, &after) {
        let is_not_its_own = is.changed > ended || came_later(path) || is_only_copy(&was, &is);
        if let Some(state) = was.state {
            let (_, slot) = entries
                .entry(path.to_owned())
                .or_insert((state, PathProgress::default()));
            let contested = slot.contested || is_not_its_own;
            *slot = PathProgress {
                left_as: is.print,
                contested,
                is_unattributed: true,
                ..PathProgress::default()
            };
        }
    }
    Ok(())
}

/// Tells the files that may be all that is left of something which was not copied: ones that were moved
/// out of it, and any new one if it has gone. Taking those away would lose it for good.
fn only_copies(
    before: &Snapshot,
    after: &Snapshot,
) -> impl Fn(&PathSnapshot, &PathSnapshot) -> bool + use<> {
    let copied: HashSet<u64> = before
        .paths
        .values()
        .filter(|seen| seen.state.is_some())
        .map(|seen| seen.print.inode)
        .collect();
    let something_went = before
        .paths
        .iter()
        .any(|(path, seen)| seen.state.is_none() && !after.paths.contains_key(path));
    let began = before.racy_since();
    move |was, is| {
        let is_another = is.print != Fingerprint::default()
            && is.print.inode != was.print.inode
            && !copied.contains(&is.print.inode);
        is_another && (something_went || is.born < began)
    }
}

/// Each path that differs, as it was and as it is.
fn differences<'a>(
    before: &'a Snapshot,
    after: &'a Snapshot,
) -> impl Iterator<Item = (&'a str, PathSnapshot, PathSnapshot)> {
    let absent = || PathSnapshot {
        print: Fingerprint::default(),
        changed: 0,
        born: 0,
        state: Some(FileState::Absent),
    };
    let new = after
        .paths
        .keys()
        .filter(|path| !before.paths.contains_key(*path));
    before.paths.keys().chain(new).filter_map(move |path| {
        let was = before.paths.get(path).cloned().unwrap_or_else(absent);
        let is = after.paths.get(path).cloned().unwrap_or_else(absent);
        // Within one tick of the clock, a write can leave no trace but its content.
        let is_file = matches!(was.state, Some(FileState::File { .. }));
        let may_be_written = is_file && is.changed >= before.racy_since();
        // A change of attributes shows only in this time.
        let is_touched = was.state.is_some() && was.changed != is.changed;
        (was.print != is.print || may_be_written || is_touched).then_some((path.as_str(), was, is))
    })
}

impl Snapshot {
    fn racy_since(&self) -> u64 {
        self.taken.saturating_sub(20_000_000)
    }
}

struct SnapshotBuilder<'a> {
    store: &'a UndoStore,
    earlier: &'a Snapshot,
    /// The snapshot before a command copies contents. The one after only looks.
    copies: bool,
    snapshot: Snapshot,
    rules: Vec<Gitignore>,
    bytes: u64,
}

impl SnapshotBuilder<'_> {
    fn take(
        root: &Root,
        store: &UndoStore,
        earlier: &Snapshot,
        copies: bool,
    ) -> io::Result<Snapshot> {
        let snapshot = Snapshot {
            taken: now(),
            paths: BTreeMap::new(),
        };
        let mut builder = SnapshotBuilder {
            store,
            earlier,
            copies,
            snapshot,
            rules: Vec::new(),
            bytes: 0,
        };
        builder.walk(root.dir(), "")?;
        Ok(builder.snapshot)
    }

    fn walk(&mut self, dir: &Arc<Dir>, folder: &str) -> io::Result<()> {
        self.rules.push(ignore_rules(dir, folder));
        for entry in dir.entries()? {
            let name = entry?.file_name();
            // It may vanish while it is being looked at.
            let Ok(metadata) = dir.symlink_metadata(&name) else {
                continue;
            };
            let print = Fingerprint::of(Some(&metadata));
            let changed = changed_at(&metadata);
            let is_folder = metadata.is_dir();
            let born = metadata
                .created()
                .ok()
                .and_then(|time| time.into_std().duration_since(SystemTime::UNIX_EPOCH).ok());
            let born = born.map_or(print.modified, |since| since.as_nanos() as u64);
            let place = ResolvedPath {
                parent: dir.clone(),
                path: join(folder, &encode_name(&name)),
                name,
                metadata: Some(metadata),
                must_be_folder: false,
            };
            let inside = (is_folder && !self.passes_over(&place))
                .then(|| dir.open_dir_nofollow(&place.name));
            let inside = match inside.transpose() {
                Err(error) if is_out_of_reach(&error) => None,
                inside => inside?,
            };
            let state = match &inside {
                None if is_folder => None,
                _ if self.copies => self.state(&place, print, changed)?,
                _ => Some(FileState::Other),
            };
            // A new folder that is passed over is left out, since undo could not empty it.
            if state.is_some() || self.copies || self.earlier.paths.contains_key(&place.path) {
                self.snapshot.paths.insert(
                    place.path.clone(),
                    PathSnapshot {
                        print,
                        changed,
                        born,
                        state,
                    },
                );
            }
            if self.copies
                && (self.bytes > limits::JOURNAL_BYTES
                    || self.snapshot.paths.len() > limits::SNAPSHOT_PATHS)
            {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            if let Some(inside) = inside {
                self.walk(&Arc::new(inside), &place.path)?;
            }
        }
        self.rules.pop();
        Ok(())
    }

    /// After the command, a folder is treated as it was before, whatever the rules now say.
    fn passes_over(&self, folder: &ResolvedPath) -> bool {
        if let Some(seen) = self
            .earlier
            .paths
            .get(&folder.path)
            .filter(|_| !self.copies)
        {
            return seen.state.is_none();
        }
        // Undo must be able to empty a new folder, and so must know all that is in it.
        if !self.copies
            && !self.earlier.paths.contains_key(parent_of(&folder.path))
            && folder.path.contains('/')
        {
            return folder.path.matches('/').count() + 1 >= limits::PATH_DEPTH;
        }
        let ruling = self
            .rules
            .iter()
            .rev()
            .map(|rules| rules.matched(format!("/{}", folder.path), true))
            .find(|ruling| !ruling.is_none());
        folder.name == ".git"
            || folder.path.matches('/').count() + 1 >= limits::PATH_DEPTH
            || ruling.is_some_and(|ruling| ruling.is_ignore())
    }

    fn state(
        &mut self,
        place: &ResolvedPath,
        print: Fingerprint,
        changed: u64,
    ) -> io::Result<Option<FileState>> {
        if print.size > limits::SNAPSHOT_FILE_BYTES {
            return Ok(None);
        }
        self.bytes += print.size;
        let blobs = self.store.blobs();
        let unchanged = |seen: &&PathSnapshot| {
            (seen.print, seen.changed) == (print, changed) && changed < self.earlier.racy_since()
        };
        if let Some(Some(state @ FileState::File { hash, size, .. })) = self
            .earlier
            .paths
            .get(&place.path)
            .filter(unchanged)
            .map(|seen| &seen.state)
            && blobs.renew(hash, *size, Keep::Copy)
        {
            return Ok(Some(state.clone()));
        }
        match place.state(&blobs, Keep::Copy) {
            Err(error) if is_out_of_reach(&error) => Ok(None),
            state => Ok(Some(state?).filter(|state| *state != FileState::Other)),
        }
    }
}

/// It has vanished or been replaced since it was listed, or Neo may not read it.
fn is_out_of_reach(error: &io::Error) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    matches!(error.kind(), NotFound | NotADirectory | PermissionDenied)
}

fn ignore_rules(dir: &Dir, folder: &str) -> Gitignore {
    let mut text = String::new();
    if dir
        .symlink_metadata(".gitignore")
        .is_ok_and(|metadata| metadata.is_file())
    {
        let _ = dir.open(".gitignore").and_then(|file| {
            file.take(limits::TEXT_FILE_BYTES as u64)
                .read_to_string(&mut text)
        });
    }
    let mut rules = GitignoreBuilder::new(format!("/{folder}"));
    text.trim_start_matches('\u{feff}')
        .lines()
        .for_each(|line| _ = rules.add_line(None, line));
    rules.build().unwrap_or_else(|_| Gitignore::empty())
}
