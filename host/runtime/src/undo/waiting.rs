//! Waiting for locks, whether their holder is in this process, in another, or dead.

use std::sync::Arc;
use std::time::Duration;

use neo_locks::{Blocker, LockSet, Locks};
use neo_protocol::Failure;
use neo_protocol::task::uninterrupted;

use super::locks::{cannot_lock, owner_name};
use super::log::UndoLog;

/// Another process gives no signal, so its locks are looked at again after a pause that grows to this.
const LONGEST_PAUSE: Duration = Duration::from_millis(16);

impl UndoLog {
    pub fn no_locks(&self) -> Result<Locks, Failure> {
        Ok(Locks::new(self.locks.table.clone(), self.lock_owner()?))
    }

    /// The caller must hold no other lock, which is what rules out a deadlock.
    pub async fn wait_for_locks(self: &Arc<Self>, wanted: &LockSet) -> Result<Locks, Failure> {
        let table = self.locks.table.clone();
        let mut locks = Locks::enqueue(table, self.lock_owner()?, wanted).map_err(cannot_lock)?;
        let mut pause = Duration::from_millis(1);
        loop {
            match locks.blocker().map_err(cannot_lock)? {
                None => return Ok(locks),
                Some(Blocker::Local(released)) => released.cancelled().await,
                Some(Blocker::Process(owner)) if self.process.is_alive(&owner_name(owner)) => {
                    tokio::time::sleep(pause).await;
                    pause = (pause * 2).min(LONGEST_PAUSE);
                }
                Some(Blocker::Process(owner)) => self.recover_from(owner).await?,
            }
        }
    }

    async fn recover_from(self: &Arc<Self>, owner: u64) -> Result<(), Failure> {
        let log = self.clone();
        let news = uninterrupted(async move { log.recover().await }).await?;
        if self.locks.dead_owners(&self.process)?.contains(&owner) {
            return Err(Failure::failed(format!(
                "it would see half-done work: {}",
                news.join("; ")
            )));
        }
        Ok(())
    }

    fn lock_owner(&self) -> Result<u64, Failure> {
        u64::from_str_radix(&self.process.name()?, 16).map_err(Failure::bug)
    }
}
