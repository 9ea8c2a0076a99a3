//! Everything that changes the workspace.

use std::ffi::OsStr;
use std::time::SystemTime;

use cap_fs_ext::{
    DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt, SystemTimeSpec,
};
use cap_std::fs::{Dir, Metadata, MetadataExt, OpenOptions, Permissions, PermissionsExt};
use neo_policy::Access;
use neo_policy::sandbox::LockMode;
use neo_protocol::{Failure, limits, text};
use rustix::io::Errno;

use crate::error::Result;
use crate::resolve::{RelativePath, ResolvedPath, join, parent_of};
use crate::view::Files;

impl Files {
    /// The one gate for changes. `operation` may change the `places`, which the caller has checked
    /// against the grant, and the paths that it `carries` along inside them.
    pub(crate) fn change<T>(
        &self,
        places: &[&ResolvedPath],
        mode: LockMode,
        carries: Vec<String>,
        operation: impl FnOnce() -> std::io::Result<T>,
    ) -> Result<T> {
        for place in places {
            self.lock(&place.path, mode)
                .map_err(|conflict| self.refuse(conflict))?;
            self.note_content(place);
        }
        places
            .iter()
            .filter(|place| place.metadata.is_none())
            .try_for_each(|_| self.quota.create())?;
        let paths: Vec<String> = places
            .iter()
            .map(|place| place.path.clone())
            .chain(carries)
            .collect();
        let journalled = self
            .journal()
            .and_then(|journal| journal.lock().changing(&paths, operation));
        let result = journalled.map_err(|failure| self.refuse(failure))??;
        places
            .iter()
            .for_each(|place| self.access_log.wrote(&place.path));
        Ok(result)
    }

    /// With `as_folder`, it is enough that something writable could go inside.
    pub(crate) fn may_change(&self, path: &str, as_folder: bool) -> Result<()> {
        if path.is_empty() {
            return Err(Errno::BUSY.into());
        }
        let permitted = self
            .rights
            .check(path, Access::Write, as_folder)
            .and_then(|()| self.protected.check_change(path))
            .and_then(|()| self.check_hooks(path, as_folder));
        permitted.map_err(|refusal| self.refuse(refusal))
    }

    pub fn create_folder(&self, at: RelativePath<'_>) -> Result<()> {
        let place = self.find(at, false, Access::Write)?;
        if place.metadata.is_some() && self.rights.shows(&place.path, place.is_folder()) {
            return Err(Errno::EXIST.into());
        }
        self.may_change(&place.path, true)?;
        self.change(&[&place], LockMode::Replace, Vec::new(), || {
            place.parent.create_dir(&place.name)
        })
    }

    pub fn remove_folder(&self, at: RelativePath<'_>) -> Result<()> {
        let place = self.changeable(at)?;
        if !place.existing()?.is_dir() {
            return Err(Errno::NOTDIR.into());
        }
        self.change(&[&place], LockMode::Replace, Vec::new(), || {
            place.parent.remove_dir(&place.name)
        })
    }

    pub fn remove_file(&self, at: RelativePath<'_>) -> Result<()> {
        let place = self.changeable(at)?;
        if place.existing()?.is_dir() {
            return Err(Errno::ISDIR.into());
        }
        self.change(&[&place], LockMode::Replace, Vec::new(), || {
            place.parent.remove_file(&place.name)
        })
    }

    pub fn rename(&self, from: RelativePath<'_>, to: RelativePath<'_>) -> Result<()> {
        let from = self.changeable(from)?;
        let to = self.changeable(to)?;
        let moved = from.existing()?;
        if to.must_be_folder && !moved.is_dir() {
            return Err(Errno::NOTDIR.into());
        }
        // Before what it holds is listed.
        self.lock(&from.path, LockMode::Replace)
            .map_err(|conflict| self.refuse(conflict))?;
        let mut carried = Vec::new();
        self.may_move(
            &from.parent,
            &from.name,
            moved,
            (&from.path, &to.path),
            &mut carried,
        )?;
        self.change(
            &[&from, &to],
            LockMode::Replace,
            carried.split_off(2),
            || from.parent.rename(&from.name, &to.parent, &to.name),
        )
    }

    /// A folder takes along what is in it, so all of that must be writable at both ends.
    fn may_move(
        &self,
        parent: &Dir,
        name: &OsStr,
        moved: &Metadata,
        (from, to): (&str, &str),
        carried: &mut Vec<String>,
    ) -> Result<()> {
        self.may_change(from, false)?;
        self.may_change(to, false)?;
        carried.extend([from.to_owned(), to.to_owned()]);
        if to.matches('/').count() >= limits::PATH_DEPTH {
            return Err(Errno::NAMETOOLONG.into());
        }
        if moved.is_symlink() {
            return self.may_link(
                to,
                parent
                    .read_link_contents(name)?
                    .to_str()
                    .ok_or(Errno::ILSEQ)?,
            );
        }
        if !moved.is_dir() {
            return Ok(());
        }
        let folder = parent.open_dir_nofollow(name)?;
        for entry in folder.entries()? {
            let entry = entry?;
            if carried.len() / 2 > limits::MOVED_ENTRIES {
                return Err(self.refuse(Failure::quota(format!(
                    "a folder that is renamed may hold {} entries at most",
                    limits::MOVED_ENTRIES
                ))));
            }
            let name = entry.file_name().into_string().map_err(|_| Errno::ILSEQ)?;
            self.may_move(
                &folder,
                name.as_ref(),
                &entry.metadata()?,
                (&join(from, &name), &join(to, &name)),
                carried,
            )?;
        }
        Ok(())
    }

    pub fn hard_link(&self, existing: RelativePath<'_>, new: RelativePath<'_>) -> Result<()> {
        let existing = self.changeable(existing)?;
        let new = self.vacant(new)?;
        self.require_plain_file(&existing.path, existing.existing()?, false)?;
        self.change(&[&new], LockMode::Replace, Vec::new(), || {
            existing
                .parent
                .hard_link(&existing.name, &new.parent, &new.name)
        })
    }

    pub fn symlink(&self, target: &str, new: RelativePath<'_>) -> Result<()> {
        let new = self.vacant(new)?;
        self.may_link(&new.path, target)?;
        self.change(&[&new], LockMode::Replace, Vec::new(), || {
            new.parent.symlink(target, &new.name)
        })
    }

    /// Other programs will follow a link without Neo's rules. So it may lead only to a name beside it,
    /// which no later rename or link can turn into a way out, and which the call could have written itself.
    fn may_link(&self, link: &str, target: &str) -> Result<()> {
        let is_a_name = !matches!(target, "" | "." | "..")
            && !target.contains('/')
            && target.len() <= limits::PATH_BYTES;
        let Some(end) = is_a_name
            .then(|| self.root.real_path(&join(parent_of(link), target)))
            .flatten()
        else {
            let target = text::shorten(target, 200);
            return Err(self.refuse(Failure::denied(format!(
                "a link may lead only to a name in its own folder, and not to `{target}`"
            ))));
        };
        self.may_change(&end, false)
    }

    pub fn set_times(
        &self,
        at: RelativePath<'_>,
        follow: bool,
        accessed: Option<SystemTime>,
        modified: Option<SystemTime>,
    ) -> Result<()> {
        let place = self.find(at, follow, Access::Write)?;
        self.may_change(&place.path, false)?;
        if place.existing()?.is_file() {
            self.require_plain_file(&place.path, place.existing()?, true)?;
        }
        let spec = |time: Option<SystemTime>| {
            time.map(|time| SystemTimeSpec::Absolute(cap_std::time::SystemTime::from_std(time)))
        };
        self.change(&[&place], LockMode::Write, Vec::new(), || {
            place
                .parent
                .set_symlink_times(&place.name, spec(accessed), spec(modified))
        })
    }

    /// It can make a file executable or private. It cannot open one to more people, or shut its owner out.
    pub fn set_permissions(&self, at: RelativePath<'_>, wanted: u32) -> Result<()> {
        let place = self.find(at, true, Access::Write)?;
        self.may_change(&place.path, false)?;
        let metadata = place.existing()?;
        let mode = if metadata.is_dir() {
            wanted & metadata.mode() & 0o777 | metadata.mode() & 0o7000 | 0o700
        } else {
            self.require_plain_file(&place.path, metadata, true)?;
            wanted & (metadata.mode() | 0o111) & 0o777 | 0o600
        };
        if mode == metadata.mode() & 0o7777 {
            return Ok(());
        }
        self.change(&[&place], LockMode::Write, Vec::new(), || {
            let mut how = OpenOptions::new();
            how.read(true).follow(FollowSymlinks::No).nonblock(true);
            let file = place.parent.open_with(&place.name, &how)?;
            file.set_permissions(Permissions::from_mode(mode))
        })
    }

    /// Checked before anything tells the guest whether it exists.
    fn changeable(&self, at: RelativePath<'_>) -> Result<ResolvedPath> {
        let place = self.find(at, false, Access::Write)?;
        self.may_change(&place.path, false)?;
        Ok(place)
    }

    fn vacant(&self, at: RelativePath<'_>) -> Result<ResolvedPath> {
        match self.changeable(at)? {
            ResolvedPath {
                metadata: Some(_), ..
            } => Err(Errno::EXIST.into()),
            ResolvedPath {
                must_be_folder: true,
                ..
            } => Err(Errno::NOENT.into()),
            place => Ok(place),
        }
    }
}
