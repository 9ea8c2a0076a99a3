//! Granting, queueing and releasing.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::LockSet;
use crate::file::{Row, TableFile};
use crate::set::conflict;

pub struct LockTable(Mutex<TableState>);

struct TableState {
    file: TableFile,
    /// This process's holders by ticket, each with a token that is cancelled when it lets go.
    holders: HashMap<u64, CancellationToken>,
    /// Tickets whose rows are still to be freed, as after a failed write.
    released: Vec<u64>,
}

/// The nearest holder ahead of a waiter.
#[derive(Debug)]
pub enum Blocker {
    /// It is in this process, and cancels this token when it lets go.
    Local(CancellationToken),
    /// It belongs to this other process, which gives no signal and may be dead.
    Process(u64),
}

impl LockTable {
    pub fn open(path: &Path) -> io::Result<Arc<Self>> {
        let inner = TableState {
            file: TableFile::open(path)?,
            holders: HashMap::new(),
            released: Vec::new(),
        };
        Ok(Arc::new(Self(inner.into())))
    }

    /// The processes that hold a lock or wait for one.
    pub fn owners(&self) -> io::Result<BTreeSet<u64>> {
        self.0.lock().update(|rows| {
            rows.iter()
                .filter(|row| !row.is_free())
                .map(|row| row.owner)
                .collect()
        })
    }

    /// For processes that have died, once their work is rolled back.
    pub fn release_owners(&self, owners: &BTreeSet<u64>) -> io::Result<()> {
        self.0
            .lock()
            .update(|rows| free(rows, |row| owners.contains(&row.owner)))
    }
}

impl TableState {
    fn update<T>(&mut self, change: impl FnOnce(&mut Vec<Row>) -> T) -> io::Result<T> {
        let value = self.file.update(|rows| {
            free(rows, |row| self.released.contains(&row.ticket));
            change(rows)
        })?;
        self.released.clear();
        Ok(value)
    }
}

/// One holder's locks. Dropping it releases them.
pub struct Locks {
    table: Arc<LockTable>,
    owner: u64,
    /// `None` until it has a row.
    ticket: Option<u64>,
    held: LockSet,
}

impl Locks {
    /// It holds nothing yet. `owner` names this process.
    pub fn new(table: Arc<LockTable>, owner: u64) -> Self {
        Self {
            table,
            owner,
            ticket: None,
            held: LockSet::default(),
        }
    }

    /// Joins the queue for all of `wanted`. They are its own once [`Self::blocker`] gives `None`.
    pub fn enqueue(table: Arc<LockTable>, owner: u64, wanted: &LockSet) -> io::Result<Self> {
        let mut locks = Self::new(table, owner);
        locks.insert(wanted, false)?;
        Ok(locks)
    }

    pub fn held(&self) -> &LockSet {
        &self.held
    }

    /// Takes all of `wanted` or none. It passes only those waiters that came after its own first lock.
    pub fn try_lock(&mut self, wanted: &LockSet) -> io::Result<bool> {
        self.insert(wanted, true)
    }

    /// What it still has to wait for, if anything.
    pub fn blocker(&mut self) -> io::Result<Option<Blocker>> {
        let Some(ticket) = self.ticket else {
            return Ok(None);
        };
        let mut table = self.table.0.lock();
        let nearest = table.update(|rows| {
            let ahead = rows
                .iter()
                .filter(|row| row.ticket < ticket && is_in_the_way(row, &self.held));
            let nearest = ahead.max_by_key(|row| row.ticket).copied();
            for row in rows.iter_mut().filter(|row| row.ticket == ticket) {
                row.is_granted = nearest.is_none();
            }
            nearest
        })?;
        Ok(nearest.map(|row| match table.holders.get(&row.ticket) {
            Some(released) => Blocker::Local(released.clone()),
            None => Blocker::Process(row.owner),
        }))
    }

    fn insert(&mut self, wanted: &LockSet, at_once: bool) -> io::Result<bool> {
        let mut table = self.table.0.lock();
        let mut new_rows = wanted.0.iter().filter_map(|(key, modes)| {
            let modes = modes & !self.held.0.get(key).copied().unwrap_or(0);
            (modes != 0).then_some(Row {
                ticket: 0,
                owner: self.owner,
                key: *key,
                modes,
                is_granted: at_once,
            })
        });
        let inserted = table.update(|rows| {
            let last = || rows.iter().map(|row| row.ticket).max().unwrap_or(0);
            let ticket = self.ticket.unwrap_or_else(|| last().saturating_add(1));
            let is_ahead =
                |row: &&Row| row.ticket < ticket || row.is_granted && row.ticket != ticket;
            if at_once
                && rows
                    .iter()
                    .filter(is_ahead)
                    .any(|row| is_in_the_way(row, wanted))
            {
                return None;
            }
            for (free, row) in rows
                .iter_mut()
                .filter(|row| row.is_free())
                .zip(&mut new_rows)
            {
                *free = Row { ticket, ..row };
            }
            rows.extend(new_rows.map(|row| Row { ticket, ..row }));
            // Before the write, so that rows which a failed write leaves behind are freed with the rest.
            self.ticket =
                Some(ticket).filter(|ticket| rows.iter().any(|row| row.ticket == *ticket));
            Some(())
        });
        if let Some(ticket) = self.ticket {
            table.holders.entry(ticket).or_default();
        }
        Ok(inserted?.map(|()| self.held.extend(wanted)).is_some())
    }
}

impl Drop for Locks {
    fn drop(&mut self) {
        let Some(ticket) = self.ticket else { return };
        let mut table = self.table.0.lock();
        table.released.push(ticket);
        // If this fails, the table's next use frees them.
        let _ = table.update(|_| ());
        if let Some(released) = table.holders.remove(&ticket) {
            released.cancel();
        }
    }
}

fn is_in_the_way(row: &Row, wanted: &LockSet) -> bool {
    !row.is_free()
        && wanted
            .0
            .get(&row.key)
            .is_some_and(|modes| conflict(*modes, row.modes))
}

fn free(rows: &mut [Row], chosen: impl Fn(&Row) -> bool) {
    for row in rows.iter_mut().filter(|row| !row.is_free() && chosen(row)) {
        *row = Row::default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::LockMode::{Read, Write};
    use crate::{LockMode, Resource};

    fn set(path: &str, mode: LockMode) -> LockSet {
        LockSet::of(&Resource::root("files").join(path), mode)
    }

    /// As two processes would open it.
    fn two_tables() -> (tempfile::TempDir, Arc<LockTable>, Arc<LockTable>) {
        let folder = tempfile::tempdir().unwrap();
        let open = || LockTable::open(&folder.path().join("locks")).unwrap();
        let ours = open();
        let theirs = open();
        (folder, ours, theirs)
    }

    #[test]
    fn a_waiting_writer_goes_before_later_readers() {
        let (_folder, ours, theirs) = two_tables();
        let mut reader = Locks::new(theirs.clone(), 2);
        assert!(reader.try_lock(&set("a", Read)).unwrap());
        let mut writer = Locks::enqueue(ours.clone(), 1, &set("a", Write)).unwrap();
        assert!(matches!(
            writer.blocker().unwrap(),
            Some(Blocker::Process(2))
        ));
        assert!(
            !Locks::new(theirs.clone(), 2)
                .try_lock(&set("a", Read))
                .unwrap()
        );
        assert!(Locks::new(theirs, 2).try_lock(&set("b", Write)).unwrap());

        let mut later = Locks::enqueue(ours.clone(), 1, &set("a", Read)).unwrap();
        drop(reader);
        assert!(writer.blocker().unwrap().is_none());
        let Some(Blocker::Local(released)) = later.blocker().unwrap() else {
            panic!("it did not wait")
        };
        drop(writer);
        assert!(released.is_cancelled() && later.blocker().unwrap().is_none());
        drop(later);
        assert!(ours.owners().unwrap().is_empty());
    }

    #[test]
    fn a_holder_passes_a_later_waiter_until_that_is_granted() {
        let (_folder, ours, theirs) = two_tables();
        let mut first = Locks::new(ours, 1);
        assert!(first.try_lock(&set("a", Write)).unwrap());
        let mut whole = Locks::enqueue(theirs.clone(), 2, &set("", Write)).unwrap();
        assert!(first.try_lock(&set("b", Write)).unwrap() && whole.blocker().unwrap().is_some());
        drop(whole);
        let mut other = Locks::enqueue(theirs, 2, &set("c", Write)).unwrap();
        assert!(other.blocker().unwrap().is_none() && !first.try_lock(&set("c", Read)).unwrap());
    }

    #[test]
    fn the_locks_of_a_dead_process_stay_until_they_are_released_for_it() {
        let (_folder, ours, theirs) = two_tables();
        let mut dead = Locks::new(theirs, 2);
        assert!(dead.try_lock(&set("a", Write)).unwrap());
        std::mem::forget(dead);
        let mut waiter = Locks::enqueue(ours.clone(), 1, &set("a", Read)).unwrap();
        assert!(waiter.blocker().unwrap().is_some());
        ours.release_owners(&[2].into()).unwrap();
        assert!(waiter.blocker().unwrap().is_none());
    }
}
