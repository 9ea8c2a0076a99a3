//! One call's view of the workspace: finds paths, and holds each to the grant.

use std::path::Path;
use std::sync::Arc;

use cap_std::fs::{FileType, Metadata, ReadDir};
use neo_policy::sandbox::{CallEnv, LockMode, Transaction};
use neo_policy::{Access, AccessLog, FileRights, Grant};
use neo_protocol::Failure;
use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::git::hooks::GitHooks;
use crate::protected::Protected;
use crate::quota::{OpenPermit, Quota};
use crate::resolve::{self, MetadataLookup, RelativePath, ResolvedPath, Root, join};
use crate::undo::{CommandSnapshot, Journal, UndoStore};

pub(crate) struct Files {
    pub root: Root,
    pub rights: FileRights,
    pub protected: Protected,
    hooks: GitHooks,
    pub quota: Arc<Quota>,
    pub journal: Option<Arc<Mutex<Journal>>>,
    pub access_log: Arc<AccessLog>,
    pub recorder: Option<Arc<neo_policy::recorder::IoRecorder>>,
    pub transaction: Option<Arc<dyn Transaction>>,
}

impl Files {
    pub fn new(
        workspace: &Path,
        env: &CallEnv,
        grant: Arc<Grant>,
        access_log: Arc<AccessLog>,
        quota: Arc<Quota>,
    ) -> Result<Self, Failure> {
        let root =
            Root::open(workspace).map_err(|error| resolve::cannot_open(workspace, &error))?;
        Ok(Self {
            rights: FileRights::new(grant, |path| root.real_path(path)),
            protected: Protected::new(workspace, &env.protected),
            hooks: GitHooks::new(workspace),
            journal: env.journal.clone().map(|place| {
                Arc::new(Mutex::new(Journal::new(
                    UndoStore::new(place.folder),
                    place.name,
                    place.title,
                    root.clone(),
                )))
            }),
            quota,
            recorder: env.recorder.clone(),
            transaction: env.transaction.clone(),
            root,
            access_log,
        })
    }

    pub fn snapshot(&self, what: &str) -> Result<Option<CommandSnapshot>, Failure> {
        let journal = self.journal()?;
        journal.lock().note_lasting(what)?;
        CommandSnapshot::begin(journal)
    }

    pub fn journal(&self) -> Result<&Arc<Mutex<Journal>>, Failure> {
        self.journal.as_ref().ok_or_else(|| {
            Failure::denied("it may change nothing, since its changes could not be undone")
        })
    }

    pub fn lock(&self, path: &str, mode: LockMode) -> Result<(), Failure> {
        self.transaction
            .as_ref()
            .map_or(Ok(()), |transaction| transaction.lock_file(path, mode))
    }

    /// Git runs a hook with all of the person's rights, so they must name one before it can change.
    pub fn check_hooks(&self, path: &str, is_a_folder: bool) -> Result<(), Failure> {
        match self.hooks.covers(path, is_a_folder) {
            true => self.rights.check_a_hooks_change(path),
            false => Ok(()),
        }
    }

    pub fn metadata(&self, at: RelativePath<'_>, follow: bool) -> Result<Metadata> {
        self.readable(at, follow)?.existing().cloned()
    }

    pub fn read_link(&self, at: RelativePath<'_>) -> Result<String> {
        let place = self.find(at, false, Access::Read)?;
        self.rights
            .check(&place.path, Access::Read, false)
            .map_err(|refusal| self.refuse(refusal))?;
        place.link_target()
    }

    /// The entries of a folder. What is not granted is left out.
    pub fn list(&self, folder: RelativePath<'_>) -> Result<OpenFolder> {
        let place = self.readable(folder, true)?;
        self.lock(&place.path, LockMode::List)
            .map_err(|conflict| self.refuse(conflict))?;
        Ok(OpenFolder {
            _permit: self.quota.open()?,
            entries: place.open_folder()?.entries()?,
            folder: place.path,
        })
    }

    pub fn sync_folder(&self, folder: RelativePath<'_>) -> Result<()> {
        Ok(self
            .readable(folder, true)?
            .open_folder()?
            .open(".")?
            .sync_all()?)
    }

    pub fn next_entry(&self, listing: &mut OpenFolder) -> Result<Option<(String, FileType)>> {
        for entry in &mut listing.entries {
            let entry = entry?;
            // WASI cannot name a file that is not Unicode.
            let Ok(name) = entry.file_name().into_string() else {
                continue;
            };
            let path = join(&listing.folder, &name);
            let kind = entry.file_type()?;
            if self.rights.shows(&path, self.leads_on(&path, kind))
                && self.protected.check(&path, None).is_ok()
            {
                self.note_entry(&path, kind);
                return Ok(Some((name, kind)));
            }
        }
        Ok(None)
    }

    pub fn readable(&self, at: RelativePath<'_>, follow: bool) -> Result<ResolvedPath> {
        let place = self.find(at, follow, Access::Read)?;
        self.permit_reading(&place)?;
        Ok(place)
    }

    pub fn permit_reading(&self, place: &ResolvedPath) -> Result<()> {
        let may_lead_on = place
            .metadata
            .as_ref()
            .is_none_or(|metadata| self.leads_on(&place.path, metadata.file_type()));
        self.rights
            .check(&place.path, Access::Read, may_lead_on)
            .map_err(|refusal| {
                match self.refuse(refusal) {
                    // If nothing were there it would be told so, and the two must look alike.
                    _ if self.rights.shows(&place.path, true) => rustix::io::Errno::NOENT.into(),
                    refused => refused,
                }
            })
    }

    pub fn leads_on(&self, path: &str, kind: FileType) -> bool {
        kind.is_dir()
            || kind.is_symlink()
                && self
                    .root
                    .locate(path, true)
                    .is_ok_and(|place| place.is_folder())
    }

    /// Walks a path, through no folder that the call may not see. The caller checks its end.
    pub fn find(&self, at: RelativePath<'_>, follow: bool, access: Access) -> Result<ResolvedPath> {
        let passing = |folder: &str| {
            self.rights
                .check(folder, Access::Read, true)
                .map_err(|refusal| {
                    // The whole path makes for a better message and remedy, where it is refused too.
                    let whole = resolve::lexical(at)
                        .and_then(|path| self.rights.check(&path, access, false).err());
                    whole.unwrap_or(refusal)
                })
        };
        // What it may not see, it may not keep others from either.
        let looking = |path: &str| match self.rights.shows(path, true) {
            true => self.lock(path, LockMode::Read),
            false => Ok(()),
        };
        let touching = |path: &str, metadata: Option<&MetadataLookup<'_>>| {
            self.protected.check(path, metadata)
        };
        let found = self.root.resolve(at, follow, &passing, &looking, &touching);
        match &found {
            Ok(place) => self.note_place(place, || resolve::lexical(at)),
            Err(resolve::ResolveError::Io(_)) => self.note_absence(|| resolve::lexical(at)),
            Err(resolve::ResolveError::Refused(_)) => {}
        }
        let named = |place: ResolvedPath| match (access == Access::Write)
            .then(|| resolve::lexical(at))
            .flatten()
        {
            Some(typed) if typed != place.path => self
                .rights
                .check_write_by_name(&typed)
                .map(|()| place)
                .map_err(resolve::ResolveError::Refused),
            _ => Ok(place),
        };
        found.and_then(named).map_err(|stop| match stop {
            resolve::ResolveError::Refused(refusal) => self.refuse(refusal),
            resolve::ResolveError::Io(error) => Error::Io(error),
        })
    }

    pub fn refuse(&self, refusal: Failure) -> Error {
        self.quota.refuse(refusal)
    }
}

/// A folder that is being listed.
pub(crate) struct OpenFolder {
    folder: String,
    entries: ReadDir,
    _permit: OpenPermit,
}
