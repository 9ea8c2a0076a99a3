//! Waiting for locks, whether their holder is in this process, in another, or dead.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use neo_locks::{Blocker, LockSet, LockTable, Locks, Resource};
use neo_policy::fold_case;
use neo_protocol::Failure;
use rustix::process::{Resource::Nofile, getrlimit};
use tokio::sync::Semaphore;

use crate::{Home, Runtime, presence};

/// Another process gives no signal, so its locks are looked at again after a pause that grows to this.
const LONGEST_PAUSE: Duration = Duration::from_millis(16);
/// Descriptors for the database, the event loop and the like, and those that a usual call with files needs.
const OWN_DESCRIPTORS: u64 = 32;
const CALL_DESCRIPTORS: u64 = 10;

pub(crate) struct LockManager {
    table: Arc<LockTable>,
    workspace: Resource,
    /// Calls with files that may run at once within the limit on open files.
    pub file_calls: Arc<Semaphore>,
}

impl LockManager {
    pub fn open(home: &Home, workspace: &Path) -> Result<Self, Failure> {
        let descriptors = getrlimit(Nofile).current.unwrap_or(u64::MAX).min(u32::MAX.into());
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
    pub fn dead_owners(&self, home: &Home) -> Result<BTreeSet<u64>, Failure> {
        let mut owners = self.table.owners().map_err(cannot_lock)?;
        owners.retain(|owner| !presence::is_alive(home, &owner_name(*owner)));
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

impl Runtime {
    pub(crate) fn no_locks(&self) -> Result<Locks, Failure> {
        Ok(Locks::new(self.0.locks.table.clone(), self.lock_owner()?))
    }

    /// The caller must hold no other lock, which is what rules out a deadlock.
    pub(crate) async fn wait_for_locks(&self, wanted: &LockSet) -> Result<Locks, Failure> {
        let table = self.0.locks.table.clone();
        let mut locks = Locks::enqueue(table, self.lock_owner()?, wanted).map_err(cannot_lock)?;
        let mut pause = Duration::from_millis(1);
        loop {
            match locks.blocker().map_err(cannot_lock)? {
                None => return Ok(locks),
                Some(Blocker::Local(released)) => released.cancelled().await,
                Some(Blocker::Process(owner)) if self.is_alive(&owner_name(owner)) => {
                    tokio::time::sleep(pause).await;
                    pause = (pause * 2).min(LONGEST_PAUSE);
                }
                Some(Blocker::Process(owner)) => self.recover_from(owner).await?,
            }
        }
    }

    async fn recover_from(&self, owner: u64) -> Result<(), Failure> {
        let runtime = self.clone();
        // A task of its own, so that a waiter that is cancelled cannot leave it half done.
        let news = tokio::spawn(async move { runtime.recover().await }).await.map_err(Failure::bug)??;
        if self.0.locks.dead_owners(&self.0.home)?.contains(&owner) {
            return Err(Failure::failed(format!("it would see half-done work: {}", news.join("; "))));
        }
        Ok(())
    }

    fn lock_owner(&self) -> Result<u64, Failure> {
        u64::from_str_radix(&self.owner()?, 16).map_err(Failure::bug)
    }
}
