//! The one writer. It commits whatever is waiting as a group, and answers only after the commit.
//!
//! A brief write that is alone is committed on its caller's thread, since two changes of thread would
//! cost more than the commit. All else goes to the writer's own, as does whatever may have to wait.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rusqlite::Connection;
use tokio::sync::oneshot;

use crate::schema::BUSY_TIMEOUT;
use crate::{Error, Result};

/// Bounds how long other processes wait for the write lock.
const GROUP: usize = 256;
/// Only the writer's thread folds the log into the file, so it must get a commit now and then.
const BRIEF_IN_A_ROW: u32 = 64;
const LOG_PAGES: u32 = 1_000;

/// Does its work, if given a connection, and returns what to do once the commit's outcome is known.
type Job = Box<dyn FnOnce(Result<TransactionPart<'_>>) -> OnCommit + Send>;
type OnCommit = Box<dyn FnOnce(Result<()>)>;

/// A job's share of a transaction.
#[derive(Clone, Copy)]
struct TransactionPart<'a> {
    connection: &'a Connection,
    is_all_of_it: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum WriteKind {
    Brief,
    Plain,
    /// Its commit must survive a power cut.
    Synced,
}

pub(crate) struct Writer {
    shared: Arc<WriterState>,
    thread: Option<JoinHandle<()>>,
}

struct WriterState {
    /// Jobs leave the queue only under this lock, which keeps them in order.
    connection: Mutex<Connection>,
    queue: Mutex<WriteQueue>,
    has_work: Condvar,
}

#[derive(Default)]
struct WriteQueue {
    jobs: VecDeque<(Job, WriteKind)>,
    brief_in_a_row: u32,
    is_closed: bool,
}

/// Leaves the queue to the writer's thread, even if the caller stops waiting.
struct WakeWriter<'a>(&'a WriterState);

impl Drop for WakeWriter<'_> {
    fn drop(&mut self) {
        if !self.0.queue.lock().jobs.is_empty() {
            self.0.has_work.notify_one();
        }
    }
}

impl Writer {
    pub fn start(connection: Connection) -> std::io::Result<Self> {
        allow_waiting(&connection, false);
        let shared = Arc::new(WriterState {
            connection: connection.into(),
            queue: Mutex::default(),
            has_work: Condvar::new(),
        });
        let own = shared.clone();
        let thread = std::thread::Builder::new()
            .name("neo-store".into())
            .spawn(move || {
                while own.wait_for_jobs() {
                    own.commit_a_group();
                }
            })?;
        Ok(Self {
            shared,
            thread: Some(thread),
        })
    }

    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.send(work, |_| {}, WriteKind::Plain).await
    }

    /// For a few rows. Calls of `committed` happen in the order of the writes.
    pub async fn write_then<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
        committed: impl FnOnce(&T) + Send + 'static,
    ) -> Result<T> {
        self.send(work, committed, WriteKind::Brief).await
    }

    /// The same, always on the writer's own thread.
    pub async fn write_apart_then<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
        committed: impl FnOnce(&T) + Send + 'static,
    ) -> Result<T> {
        self.send(work, committed, WriteKind::Plain).await
    }

    /// Returns once the commit is on the disk itself.
    pub async fn write_synced(
        &self,
        work: impl FnOnce(&Connection) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        self.send(work, |()| {}, WriteKind::Synced).await
    }

    async fn send<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
        committed: impl FnOnce(&T) + Send + 'static,
        kind: WriteKind,
    ) -> Result<T> {
        let (answer, answered) = oneshot::channel();
        let job: Job = Box::new(move |part| {
            let result = part.and_then(|part| part.all_or_nothing(work));
            Box::new(move |commit| {
                // The caller may have stopped waiting. The write stands all the same.
                let _ = answer.send(
                    result
                        .and_then(|value| commit.map(|()| value))
                        .inspect(committed),
                );
            })
        });
        let is_first = {
            let jobs = &mut self.shared.queue.lock().jobs;
            jobs.push_back((job, kind));
            jobs.len() == 1
        };
        let hand_over = WakeWriter(&self.shared);
        if is_first && kind == WriteKind::Brief {
            // Nodes that run beside this one get the chance to share its commit.
            tokio::task::yield_now().await;
            self.shared.commit_if_alone();
        }
        drop(hand_over);
        answered
            .await
            .map_err(|_| Error::Database("a write was lost to a bug; please report it".into()))?
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.shared.queue.lock().is_closed = true;
        self.shared.has_work.notify_one();
        if let Some(thread) = self
            .thread
            .take()
            .filter(|thread| thread.thread().id() != std::thread::current().id())
        {
            let _ = thread.join();
        }
    }
}

impl WriterState {
    /// Returns false once there will be no more.
    fn wait_for_jobs(&self) -> bool {
        let mut queue = self.queue.lock();
        self.has_work.wait_while(&mut queue, |queue| {
            queue.jobs.is_empty() && !queue.is_closed
        });
        !queue.jobs.is_empty()
    }

    fn commit_if_alone(&self) {
        let Some(connection) = self.connection.try_lock() else {
            return;
        };
        let mut queue = self.queue.lock();
        let is_alone = queue.jobs.len() == 1 && queue.jobs[0].1 == WriteKind::Brief;
        // If another process has the lock, this fails at once.
        if is_alone
            && queue.brief_in_a_row < BRIEF_IN_A_ROW
            && execute(&connection, "BEGIN IMMEDIATE").is_ok()
        {
            queue.brief_in_a_row += 1;
            let group = queue.jobs.drain(..).collect();
            drop(queue);
            finish(&connection, group, Ok(()));
        }
    }

    fn commit_a_group(&self) {
        let connection = self.connection.lock();
        let group: Vec<_> = {
            let mut queue = self.queue.lock();
            queue.brief_in_a_row = 0;
            let count = queue.jobs.len().min(GROUP);
            queue.jobs.drain(..count).collect()
        };
        if group.is_empty() {
            return;
        }
        let syncs = group.iter().any(|(_, kind)| *kind == WriteKind::Synced);
        // A pragma acts as it is prepared, so it must not come from the cache.
        let set = |pragmas| {
            if syncs {
                connection.execute_batch(pragmas).map_err(Error::from)
            } else {
                Ok(())
            }
        };
        allow_waiting(&connection, true);
        let begun = set("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
            .and_then(|()| execute(&connection, "BEGIN IMMEDIATE"));
        finish(&connection, group, begun);
        let _ = set("PRAGMA synchronous = NORMAL");
        allow_waiting(&connection, false);
    }
}

/// For another process's write, and for the disk while the log is folded into the file.
fn allow_waiting(connection: &Connection, allowed: bool) {
    let (patience, pages) = if allowed {
        (BUSY_TIMEOUT, LOG_PAGES)
    } else {
        (Duration::ZERO, 0)
    };
    let _ = connection.busy_timeout(patience);
    let _ = connection.pragma_update(None, "wal_autocheckpoint", pages);
}

fn execute(connection: &Connection, sql: &str) -> Result<()> {
    connection.prepare_cached(sql)?.execute([])?;
    Ok(())
}

fn finish(connection: &Connection, group: Vec<(Job, WriteKind)>, mut outcome: Result<()>) {
    let part = TransactionPart {
        connection,
        is_all_of_it: group.len() == 1,
    };
    let mut answers = Vec::new();
    for (job, _) in group {
        // A full disk makes SQLite roll the whole transaction back. A later job must not commit alone.
        if outcome.is_ok() && connection.is_autocommit() {
            outcome = Err(Error::Database("a write was rolled back".into()));
        }
        // Without an answer its caller gets an error, and the rest must not wait for ever.
        let run = std::panic::AssertUnwindSafe(|| job(outcome.clone().map(|()| part)));
        match std::panic::catch_unwind(run) {
            Ok(answer) => answers.push(answer),
            Err(_) => outcome = Err(Error::Database("a write beside this one hit a bug".into())),
        }
    }
    let outcome = outcome.and_then(|()| execute(connection, "COMMIT"));
    if !connection.is_autocommit() {
        let _ = execute(connection, "ROLLBACK");
    }
    answers
        .into_iter()
        .for_each(|answer| answer(outcome.clone()));
}

impl TransactionPart<'_> {
    /// One job's failure leaves the rest of its group alone.
    fn all_or_nothing<T>(self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let connection = self.connection;
        if self.is_all_of_it {
            return work(connection).inspect_err(|_| _ = execute(connection, "ROLLBACK"));
        }
        execute(connection, "SAVEPOINT job")?;
        let result = work(connection);
        let undone = if result.is_err() {
            execute(connection, "ROLLBACK TO job")
        } else {
            Ok(())
        };
        let released = undone.and_then(|()| execute(connection, "RELEASE job"));
        result.and_then(|value| released.map(|()| value))
    }
}
