//! Puts paths back into an earlier state.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use cap_std::fs::{OpenOptions, OpenOptionsExt, Permissions, PermissionsExt};
use neo_protocol::{Attributes, Failure, FileChange, FileState, decode_name, display_name};

use super::blobs::{Blobs, Keep};
use super::disk::open_root;
use super::{Journal, UndoStore, attributes};
use crate::git::{index, objects};
use crate::resolve::{ResolvedPath, Root, parent_of};

/// An undo that has been thought through, and has changed nothing yet. A redo is the undo of the
/// reversed changes.
pub struct Restore {
    root: Root,
    store: UndoStore,
    /// Each `after` is what is there now.
    pub changes: Vec<FileChange>,
    /// The paths where it would destroy, or run into, later work.
    pub conflicts: Vec<String>,
    /// Those of the changes that are left out, since later work may depend on them.
    spared: HashSet<String>,
}

impl Restore {
    /// With `force`, it also plans to overwrite later work, which is stored first.
    pub fn prepare(
        store: &UndoStore,
        workspace: &Path,
        changes: Vec<FileChange>,
        force: bool,
    ) -> Result<Self, Failure> {
        let mut restore = Self {
            root: open_root(workspace)?,
            store: store.clone(),
            changes: Vec::new(),
            conflicts: Vec::new(),
            spared: HashSet::new(),
        };
        restore.spared = objects::still_needed(&restore.root, &changes);
        let mut planned: HashSet<String> =
            changes.iter().map(|change| change.path.clone()).collect();
        for change in changes {
            if restore.spared.contains(&change.path) {
                restore.changes.push(change);
                continue;
            }
            let path = display_name(&change.path);
            restore.plan(change, &mut planned, force).map_err(|error| {
                Failure::failed(format!("nothing was changed: `{path}`: {error}"))
            })?;
        }
        restore.conflicts.sort();
        Ok(restore)
    }

    fn plan(
        &mut self,
        mut change: FileChange,
        planned: &mut HashSet<String>,
        force: bool,
    ) -> io::Result<()> {
        let blobs = self.store.blobs();
        let now = self.root.state(
            &change.path,
            &blobs,
            if force { Keep::Durably } else { Keep::No },
        )?;
        if now == change.before {
            return Ok(());
        }
        if (now != change.after || change.contested) && !self.is_no_ones_work(&change) {
            self.conflicts.push(display_name(&change.path));
        }
        if let FileState::File { hash, .. } = &change.before {
            blobs.open(hash)?;
        }
        (change.after, change.contested) = (now, false);

        // Later work can also be a new file in a folder that is to go, or a folder that has gone.
        let mut in_the_way = Vec::new();
        if change.after.is_folder() && !change.before.is_folder() {
            let inside = self.root.children(&change.path)?;
            in_the_way.extend(inside.into_iter().map(|path| (path, FileState::Absent)));
        }
        let parent = parent_of(&change.path);
        if change.before != FileState::Absent
            && !parent.is_empty()
            && !self.root.state(parent, &blobs, Keep::No)?.is_folder()
        {
            in_the_way.push((
                parent.to_owned(),
                FileState::Folder {
                    mode: 0o755,
                    attributes: Attributes::default(),
                },
            ));
        }
        self.changes.push(change);
        for (path, before) in in_the_way {
            if planned.insert(path.clone()) {
                self.plan(
                    FileChange {
                        path,
                        before,
                        after: FileState::Absent,
                        contested: true,
                    },
                    planned,
                    force,
                )?;
            }
        }
        Ok(())
    }

    /// Running the tests or `git status` rewrites files too.
    fn is_no_ones_work(&self, change: &FileChange) -> bool {
        let is_only_refreshed = || {
            let then = self.store.content(&change.after, u64::MAX).ok()??;
            Some(index::stage_the_same(
                &then,
                &self.root.read(&change.path, u64::MAX).ok()?,
            ))
        };
        self.root.is_in_a_cache(&change.path)
            || index::is_an_index(&change.path)
                && !change.contested
                && is_only_refreshed() == Some(true)
    }

    /// Does it, under a journal of this name, so that one which fails half-way can be rolled back.
    pub fn apply(&self, journal: &str, title: &str) -> Result<(), Failure> {
        let mut journal = Journal::new(
            self.store.clone(),
            journal.to_owned(),
            title.to_owned(),
            self.root.clone(),
        );
        journal.is_restoring = true;
        for step in steps(&self.changes)
            .into_iter()
            .filter(|step| !self.spared.contains(step.path))
        {
            let taken = journal.changing(&[step.path.to_owned()], || {
                step.take(&self.root, &self.store.blobs())
            })?;
            let path = display_name(step.path);
            taken.map_err(|error| {
                Failure::failed(format!("nothing was changed: `{path}`: {error}"))
            })?;
        }
        Ok(())
    }
}

pub(super) struct RestoreStep<'a> {
    pub path: &'a str,
    /// `Absent` removes what is there. Anything else finds the place empty, or holding its own kind.
    state: &'a FileState,
}

/// Removals from the deepest path up, and then what is to be there from the top down.
pub(super) fn steps(changes: &[FileChange]) -> Vec<RestoreStep<'_>> {
    let mut changes: Vec<&FileChange> = changes.iter().collect();
    changes.sort_by_key(|change| &change.path);
    let in_the_way = changes.iter().rev().filter(|change| {
        change.after != FileState::Absent && !change.after.is_same_kind(&change.before)
    });
    let wanted = changes
        .iter()
        .filter(|change| change.before != FileState::Absent);
    let removals = in_the_way.map(|change| RestoreStep {
        path: &change.path,
        state: &FileState::Absent,
    });
    removals
        .chain(wanted.map(|change| RestoreStep {
            path: &change.path,
            state: &change.before,
        }))
        .collect()
}

impl RestoreStep<'_> {
    pub fn take(&self, root: &Root, blobs: &Blobs) -> io::Result<()> {
        let place = root
            .exactly(self.path)?
            .ok_or_else(|| io::Error::other("its folder is gone"))?;
        place.in_a_writable_folder(|| self.take_at(root, &place, blobs))
    }

    fn take_at(&self, root: &Root, place: &ResolvedPath, blobs: &Blobs) -> io::Result<()> {
        let folder = &place.parent;
        let name = &place.name;
        // Made anew rather than overwritten, so that its other hard links stay as they are.
        let make_room = || {
            if place.metadata.is_some() {
                folder.remove_file(name)
            } else {
                Ok(())
            }
        };
        match self.state {
            FileState::Absent if place.is_folder() => folder.remove_dir(name),
            FileState::Absent => folder.remove_file(name),
            FileState::Folder { mode, attributes } => {
                if !place.is_folder() {
                    folder.create_dir(name)?;
                }
                folder.set_permissions(name, Permissions::from_mode(mode | 0o700))?;
                attributes::write(&place.open()?, attributes)?;
                folder.set_permissions(name, Permissions::from_mode(*mode))
            }
            FileState::Link { target } => {
                make_room().and_then(|()| folder.symlink_contents(decode_name(target), name))
            }
            FileState::File {
                hash,
                mode,
                attributes,
                ..
            } => {
                let mut content = blobs.open(hash)?;
                make_room()?;
                let mut file = folder
                    .open_with(
                        name,
                        OpenOptions::new().write(true).create_new(true).mode(0o600),
                    )?
                    .into_std();
                io::copy(&mut content, &mut file)?;
                attributes::write(&file, attributes)?;
                if root.is_in_a_cache(self.path) {
                    // With today's date, a build tool would take it for newer than its sources.
                    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1))?;
                }
                file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(*mode))
            }
            FileState::Other => Err(io::Error::other(
                "Neo could not read it, and so has no copy",
            )),
        }
    }
}
