//! One call's view of the workspace: path rules and quotas over real folders.
//!
//! Every path is walked one name at a time and judged by where it really leads, so links and `..`
//! give no way round a rule. Every change passes through `Files::change`, which journals it.

mod change;
mod desk;
mod file;
mod protected;
mod quota;
mod resolve;
mod taping;
mod undo;

use std::io;
use std::path::Path;
use std::sync::Arc;

use cap_std::fs::{FileType, Metadata, ReadDir};
pub use desk::Desk;
use neo_policy::{Access, AccessLog, FileRights, Grant};
use neo_protocol::{Failure, FailureKind};

use crate::protected::Protected;
use crate::quota::{Quota, Slot};
use crate::resolve::{Lookup, Place, Root, join};
use crate::undo::Journal;
use neo_policy::sandbox::{CallEnv, LockMode, Transaction};
use parking_lot::Mutex;
pub use taping::lay_out;
pub use undo::{Pending, Restore, Rollback, Sweep, UndoStore};

type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
enum Error {
    /// The reason is in the call's trail.
    Refused(FailureKind),
    Io(io::Error),
}

impl<E: Into<io::Error>> From<E> for Error {
    fn from(error: E) -> Self {
        Self::Io(error.into())
    }
}

/// A [`neo_policy::doors::Spot`], borrowed.
#[derive(Debug, Clone, Copy)]
struct At<'a> {
    pub base: &'a str,
    pub path: &'a str,
}

struct Files {
    root: Root,
    rights: FileRights,
    protected: Protected,
    quota: Arc<Quota>,
    journal: Option<Arc<Mutex<Journal>>>,
    trail: Arc<AccessLog>,
    tape: Option<Arc<neo_policy::tape::IoRecorder>>,
    transaction: Option<Arc<dyn Transaction>>,
}

impl Files {
    pub fn new(
        workspace: &Path,
        bounds: &CallEnv,
        grant: Arc<Grant>,
        trail: Arc<AccessLog>,
    ) -> Result<Self, Failure> {
        let root = Root::open(workspace).map_err(|error| resolve::cannot_open(workspace, &error))?;
        Ok(Self {
            rights: FileRights::new(grant, |path| root.real_path(path)),
            protected: Protected::new(workspace, &bounds.protected),
            journal: bounds.journal.clone().map(|place| {
                Arc::new(Mutex::new(Journal::new(
                    UndoStore::new(place.folder),
                    place.name,
                    place.title,
                    root.clone(),
                )))
            }),
            quota: Arc::new(Quota::new(trail.clone())),
            tape: bounds.tape.clone(),
            transaction: bounds.transaction.clone(),
            root,
            trail,
        })
    }

    pub fn sweep(&self, what: &str) -> Result<Option<Sweep>, Failure> {
        let journal = self.journal()?;
        journal.lock().note_lasting(what)?;
        Sweep::begin(journal)
    }

    fn journal(&self) -> Result<&Arc<Mutex<Journal>>, Failure> {
        self.journal
            .as_ref()
            .ok_or_else(|| Failure::denied("it may change nothing, since its changes could not be undone"))
    }

    fn lock(&self, path: &str, mode: LockMode) -> Result<(), Failure> {
        self.transaction.as_ref().map_or(Ok(()), |transaction| transaction.lock_file(path, mode))
    }

    pub fn metadata(&self, at: At<'_>, follow: bool) -> Result<Metadata> {
        self.readable(at, follow)?.existing().cloned()
    }

    pub fn read_link(&self, at: At<'_>) -> Result<String> {
        let place = self.find(at, false, Access::Read)?;
        self.rights.check(&place.path, Access::Read, false).map_err(|refusal| self.refuse(refusal))?;
        place.link_target()
    }

    /// The entries of a folder. What is not granted is left out.
    pub fn list(&self, folder: At<'_>) -> Result<Listing> {
        let place = self.readable(folder, true)?;
        self.lock(&place.path, LockMode::List).map_err(|conflict| self.refuse(conflict))?;
        Ok(Listing {
            _slot: self.quota.open()?,
            entries: place.open_folder()?.entries()?,
            folder: place.path,
        })
    }

    pub fn sync_folder(&self, folder: At<'_>) -> Result<()> {
        Ok(self.readable(folder, true)?.open_folder()?.open(".")?.sync_all()?)
    }

    pub fn next_entry(&self, listing: &mut Listing) -> Result<Option<(String, FileType)>> {
        for entry in &mut listing.entries {
            let entry = entry?;
            // WASI cannot name a file that is not Unicode.
            let Ok(name) = entry.file_name().into_string() else { continue };
            let (path, kind) = (join(&listing.folder, &name), entry.file_type()?);
            if self.rights.shows(&path, self.leads_on(&path, kind))
                && self.protected.check(&path, None).is_ok()
            {
                self.note_entry(&path, kind);
                return Ok(Some((name, kind)));
            }
        }
        Ok(None)
    }

    fn readable(&self, at: At<'_>, follow: bool) -> Result<Place> {
        let place = self.find(at, follow, Access::Read)?;
        self.permit_reading(&place)?;
        Ok(place)
    }

    fn permit_reading(&self, place: &Place) -> Result<()> {
        let may_lead_on =
            place.metadata.as_ref().is_none_or(|metadata| self.leads_on(&place.path, metadata.file_type()));
        self.rights.check(&place.path, Access::Read, may_lead_on).map_err(|refusal| {
            match self.refuse(refusal) {
                // If nothing were there it would be told so, and the two must look alike.
                _ if self.rights.shows(&place.path, true) => rustix::io::Errno::NOENT.into(),
                refused => refused,
            }
        })
    }

    fn leads_on(&self, path: &str, kind: FileType) -> bool {
        kind.is_dir()
            || kind.is_symlink() && self.root.locate(path, true).is_ok_and(|place| place.is_folder())
    }

    /// Walks a path, through no folder that the call may not see. The caller checks its end.
    fn find(&self, at: At<'_>, follow: bool, access: Access) -> Result<Place> {
        let passing = |folder: &str| {
            self.rights.check(folder, Access::Read, true).map_err(|refusal| {
                // The whole path makes for a better message and remedy, where it is refused too.
                let whole =
                    resolve::lexical(at).and_then(|path| self.rights.check(&path, access, false).err());
                whole.unwrap_or(refusal)
            })
        };
        // What it may not see, it may not keep others from either.
        let looking = |path: &str| match self.rights.shows(path, true) {
            true => self.lock(path, LockMode::Read),
            false => Ok(()),
        };
        let touching = |path: &str, metadata: Option<&Lookup<'_>>| self.protected.check(path, metadata);
        let found = self.root.resolve(at, follow, &passing, &looking, &touching);
        match &found {
            Ok(place) => self.note_place(place, || resolve::lexical(at)),
            Err(resolve::Stop::Io(_)) => self.note_absence(|| resolve::lexical(at)),
            Err(resolve::Stop::Refused(_)) => {}
        }
        let named = |place: Place| match (access == Access::Write).then(|| resolve::lexical(at)).flatten() {
            Some(typed) if typed != place.path => {
                self.rights.check_write_by_name(&typed).map(|()| place).map_err(resolve::Stop::Refused)
            }
            _ => Ok(place),
        };
        found.and_then(named).map_err(|stop| match stop {
            resolve::Stop::Refused(refusal) => self.refuse(refusal),
            resolve::Stop::Io(error) => Error::Io(error),
        })
    }

    fn refuse(&self, refusal: Failure) -> Error {
        self.quota.refuse(refusal)
    }
}

/// Where a path in a workspace really leads, even if its end does not exist yet.
pub fn real_path(workspace: &Path, path: &str) -> Option<String> {
    Root::open(workspace).ok()?.real_path(path)
}

/// The start of a Markdown file for Neo's own use. A link counts only if it leads to another one in the workspace.
pub fn read_markdown(workspace: &Path, path: &str, bytes: usize) -> Option<Vec<u8>> {
    use std::io::Read;
    let root = Root::open(workspace).ok()?;
    let real = root.real_path(path).filter(|real| real.to_lowercase().ends_with(".md"))?;
    root.dir().symlink_metadata(&real).ok().filter(Metadata::is_file)?;
    let mut start = Vec::new();
    root.dir().open(real).ok()?.take(bytes as u64).read_to_end(&mut start).ok().map(|_| start)
}

/// A folder that is being listed.
struct Listing {
    folder: String,
    entries: ReadDir,
    _slot: Slot,
}
