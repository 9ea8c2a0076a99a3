//! The lock table of a home, as one workspace uses it.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::Arc;

use neo_locks::{LockTable, Resource};
use neo_policy::fold_case;
use neo_protocol::Failure;
use rustix::process::{Resource::Nofile, getrlimit};
use tokio::sync::Semaphore;

use crate::home::{Home, Process};

/// Descriptors for the database, the event loop and the like, and those that a usual call with files needs.
const OWN_DESCRIPTORS: u64 = 32;
const CALL_DESCRIPTORS: u64 = 10;

pub(crate) struct LockManager {
    pub(super) table: Arc<LockTable>,
    workspace: Resource,
    /// Calls with files that may run at once within the limit on open files.
    pub file_calls: Arc<Semaphore>,
}

impl LockManager {
    pub fn open(home: &Home, workspace: &Path) -> Result<Self, Failure> {
        let descriptors = getrlimit(Nofile)
            .current
            .unwrap_or(u64::MAX)
            .min(u32::MAX.into());
        let file_calls = (descriptors.saturating_sub(OWN_DESCRIPTORS) / CALL_DESCRIPTORS).max(1);
        Ok(Self {
            table: LockTable::open(&home.lock_table()).map_err(cannot_lock)?,
            // By its whole path, so that two workspaces meet where one lies inside the other.
            workspace: Resource::root("files").join(&fold_case(&workspace.to_string_lossy())),
            file_calls: Arc::new(Semaphore::new(file_calls as usize)),
        })
    }

    pub fn file(&self, path: &str) -> Resource {
        self.workspace.clone().join(&fold_case(path))
    }

    /// The processes that died while they held a lock or waited for one.
    pub fn dead_owners(&self, process: &Process) -> Result<BTreeSet<u64>, Failure> {
        let mut owners = self.table.owners().map_err(cannot_lock)?;
        owners.retain(|owner| !process.is_alive(&owner_name(*owner)));
        Ok(owners)
    }

    pub fn release_owners(&self, owners: &BTreeSet<u64>) -> Result<(), Failure> {
        self.table.release_owners(owners).map_err(cannot_lock)
    }
}

pub(crate) fn owner_name(owner: u64) -> String {
    format!("{owner:016x}")
}

pub(crate) fn cannot_lock(error: io::Error) -> Failure {
    Failure::failed(format!("cannot use the lock table in Neo's home: {error}"))
}
