//! Makes a command's changes in the real workspace, under the call's locks and journal.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt as _};
use std::path::Path;

use cap_std::fs::{OpenOptions, OpenOptionsExt, Permissions, PermissionsExt};
use neo_policy::sandbox::LockMode;
use neo_protocol::{Failure, display_name, limits, text};
use rustix::fs::{CWD, renameat};
use rustix::io::Errno;

use super::changes::CommandChanges;
use super::layers::Overlay;
use super::step::{OverlayAction, OverlayStep};
use crate::git::{index, objects};
use crate::resolve::{ResolvedPath, Root};
use crate::times::changed_at;
use crate::view::Files;

impl CommandChanges {
    /// After a failure, the call's rollback takes back any that were made.
    pub(crate) fn commit(&self, files: &Files, overlay: &Overlay) -> Result<(), Failure> {
        if let Some(veto) = &self.veto {
            return Err(veto
                .clone()
                .adding("nor were its others, since they include git's index"));
        } else if self.steps.is_empty() {
            return Ok(());
        }
        for step in &self.steps {
            files.lock(&step.path, LockMode::Replace)?;
        }
        let journals_caches = self.has_small_caches(&files.root);
        let is_journalled = |step: &OverlayStep| journals_caches || !step.place.is_in_a_cache;
        let paths: Vec<String> = self
            .steps
            .iter()
            .filter(|step| is_journalled(step))
            .map(|step| step.path.clone())
            .collect();
        let mut journal = files.journal()?.lock();
        journal.keep_earlier_states(&paths)?;
        // As late as can be, since keeping the earlier states takes a while.
        self.check_for_other_work(&files.root, overlay)?;

        let mut take = |step: &OverlayStep, operation: &dyn Fn(&ResolvedPath) -> io::Result<()>| {
            let taking = || {
                let place = files
                    .root
                    .exactly(&step.path)?
                    .ok_or_else(|| io::Error::other("its folder is gone"))?;
                place.in_a_writable_folder(|| operation(&place))
            };
            let taken = match is_journalled(step) {
                true => journal.changing(std::slice::from_ref(&step.path), taking)?,
                false => taking(),
            };
            taken.map_err(|error| {
                Failure::failed(format!(
                    "its change to `{}` could not be made: {error}",
                    display_name(&step.path)
                ))
            })
        };
        for step in &self.steps {
            take(step, &|place| step.action.take(place))?;
            if !step.place.is_in_a_cache && objects::repository_of(&step.path).is_none() {
                files.access_log.wrote(&step.path);
            }
        }
        Ok(())
    }

    /// Copies of a large build would push the person's real work out of the undo log.
    fn has_small_caches(&self, root: &Root) -> bool {
        let size = |step: &OverlayStep| {
            let earlier = root
                .metadata(&step.path)
                .ok()
                .flatten()
                .map_or(0, |real| real.len());
            earlier
                + if let OverlayAction::Put { metadata, .. } = &step.action {
                    metadata.len()
                } else {
                    0
                }
        };
        let in_caches = || self.steps.iter().filter(|step| step.place.is_in_a_cache);
        in_caches().count() <= limits::JOURNALLED_CACHE_PATHS
            && in_caches().map(size).sum::<u64>() <= limits::JOURNALLED_CACHE_BYTES
    }

    /// No other call can have changed a file while the command ran, but the person can.
    fn check_for_other_work(&self, root: &Root, overlay: &Overlay) -> Result<(), Failure> {
        let is_only_refreshed = |path: &str| {
            let (mut then, Some(mut file)) = (Vec::new(), overlay.indexes.get(path)) else {
                return false;
            };
            file.read_to_end(&mut then).is_ok()
                && root
                    .read(path, u64::MAX)
                    .is_ok_and(|now| index::stage_the_same(&then, &now))
        };
        let is_contested = |step: &&OverlayStep| match root.metadata(&step.path).ok().flatten() {
            Some(real) => {
                !real.is_dir()
                    && changed_at(&real) > overlay.started
                    && !is_only_refreshed(&step.path)
            }
            None => {
                matches!(step.action, OverlayAction::Put { .. })
                    && overlay.at_the_start.has_file(&step.path)
            }
        };
        let contested: Vec<String> = self
            .steps
            .iter()
            .filter(|step| !step.place.is_in_a_cache)
            .filter(is_contested)
            .map(|step| format!("`{}`", display_name(&step.path)))
            .collect();
        if contested.is_empty() {
            return Ok(());
        }
        Err(Failure::failed(format!(
            "none of the command's changes were kept, because someone else changed {} while it ran",
            text::some_of(&contested)
        )))
    }
}

impl OverlayAction {
    fn take(&self, place: &ResolvedPath) -> io::Result<()> {
        let folder = &place.parent;
        let name = &place.name;
        match self {
            Self::Remove if place.metadata.is_none() => Ok(()),
            Self::Remove if place.is_folder() => folder.remove_dir(name),
            Self::Remove => folder.remove_file(name),
            Self::Folder { mode } => {
                if !place.is_folder() {
                    folder.create_dir(name)?;
                }
                folder.set_permissions(name, Permissions::from_mode(*mode))
            }
            Self::Put { source, metadata } if metadata.is_symlink() => {
                make_room(place)?;
                folder.symlink_contents(fs::read_link(source)?, name)
            }
            Self::Put { source, metadata } => put_file(source, metadata, place),
        }
    }
}

fn make_room(place: &ResolvedPath) -> io::Result<()> {
    place
        .metadata
        .as_ref()
        .map_or(Ok(()), |_| place.parent.remove_file(&place.name))
}

/// It keeps its time, which build tools go by, and loses any setuid or setgid bit.
fn put_file(source: &Path, metadata: &Metadata, place: &ResolvedPath) -> io::Result<()> {
    use xattr::FileExt;
    // Another name of the same file may have been put already, and may have taken its rights away.
    fs::set_permissions(source, fs::Permissions::from_mode(0o600))?;
    let mut file = File::open(source)?;
    let (overlays, own): (Vec<_>, Vec<_>) = file
        .list_xattr()?
        .partition(|name| name.as_encoded_bytes().starts_with(b"user.overlay."));
    overlays
        .iter()
        .try_for_each(|name| file.remove_xattr(name))?;
    let mode = fs::Permissions::from_mode(metadata.mode() & 0o777);
    file.set_permissions(mode.clone())?;
    match renameat(CWD, source, &*place.parent, &place.name) {
        Err(Errno::XDEV) => {}
        renamed => return Ok(renamed?),
    }
    make_room(place)?;
    let mut options = OpenOptions::new();
    let mut copy = place
        .parent
        .open_with(
            &place.name,
            options.write(true).create_new(true).mode(0o600),
        )?
        .into_std();
    io::copy(&mut file, &mut copy)?;
    for name in own {
        // The workspace's file system may have none.
        let _ = file
            .get_xattr(&name)
            .and_then(|value| copy.set_xattr(&name, &value.unwrap_or_default()));
    }
    copy.set_modified(metadata.modified()?)?;
    copy.set_permissions(mode)
}
