//! Isolates one call from all others, with two-phase locking.
//!
//! A call locks each file and key as it first uses it, and holds every lock until it has committed or been
//! rolled back. It never queues while it holds one. On a conflict it is rolled back, waits for what it needed,
//! and runs again. A call that is about to do something irreversible first locks all that it could touch.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use neo_locks::{LockMode, LockSet, Locks, Resource};
use neo_policy::sandbox::{Call, Outcome, Program, Transaction};
use neo_policy::{Capability, Grant};
use neo_protocol::{Failure, limits};
use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use crate::checkpoints::Intent;
use crate::exec::values::Values;
use crate::undo::{UndoLog, cannot_lock};

pub(crate) struct CallTransaction {
    undo: Arc<UndoLog>,
    grant: Arc<Grant>,
    /// `None` outside a chat.
    intent: Option<Arc<Intent>>,
    /// Each is `None` if the call has no right to it.
    pub store: Option<Values>,
    pub variables: Option<Values>,
    attempt: Mutex<Attempt>,
}

/// One run of the guest.
#[derive(Default)]
struct Attempt {
    restarts: u32,
    /// `None` until it needs one.
    locks: Option<Locks>,
    _descriptors: Option<OwnedSemaphorePermit>,
    /// Ends the guest.
    abort: Option<CancellationToken>,
    /// After a conflict, the locks that it held and the one that it was refused.
    needed: Option<LockSet>,
    is_irrevocable: bool,
}

impl CallTransaction {
    pub fn new(
        undo: Arc<UndoLog>,
        grant: Arc<Grant>,
        intent: Option<Arc<Intent>>,
        store: Option<Values>,
        variables: Option<Values>,
    ) -> Self {
        Self {
            undo,
            grant,
            intent,
            store,
            variables,
            attempt: Mutex::default(),
        }
    }

    /// Runs the call until one attempt meets no conflict. Its locks are held until [`Self::release`].
    pub async fn run(&self, program: &dyn Program, call: Call, on_wait: impl Fn()) -> Outcome {
        if !self.grant.touches_files() && self.values().next().is_none() {
            return program.call(call).await;
        }
        Box::pin(self.run_isolated(program, call, on_wait))
            .await
            .unwrap_or_else(Outcome::from)
    }

    async fn run_isolated(
        &self,
        program: &dyn Program,
        call: Call,
        on_wait: impl Fn(),
    ) -> Result<Outcome, Failure> {
        let mut restarts = 0;
        let mut needed = LockSet::default();
        loop {
            let abort = call.cancel.child_token();
            let beginning = self.begin(restarts, &needed, abort.clone(), &on_wait);
            call.cancel
                .run_until_cancelled(beginning)
                .await
                .ok_or_else(Failure::cancelled)??;
            let outcome = program
                .call(Call {
                    cancel: abort,
                    ..call.clone()
                })
                .await;
            let Some(more) = self.attempt.lock().needed.take() else {
                return Ok(outcome);
            };
            if let Some(journal) = &call.env.journal {
                self.undo.roll_back_for_a_restart(journal).await?;
            }
            if let Some(recorder) = &call.env.recorder {
                recorder.rewind();
            }
            self.discard_values();
            self.release();
            restarts += 1;
            needed.extend(&more);
            // A command is too slow to run a third time.
            if restarts >= limits::RESTARTS_BEFORE_FULL_LOCK || self.grant.runs_commands() {
                needed.extend(&self.footprint());
            }
        }
    }

    async fn begin(
        &self,
        restarts: u32,
        needed: &LockSet,
        abort: CancellationToken,
        on_wait: &impl Fn(),
    ) -> Result<(), Failure> {
        let mut attempt = Attempt {
            restarts,
            abort: Some(abort),
            ..Attempt::default()
        };
        if !needed.is_empty() {
            let mut waiting = std::pin::pin!(self.undo.wait_for_locks(needed));
            attempt.locks = Some(
                match tokio::time::timeout(limits::UNANNOUNCED_WAIT, &mut waiting).await {
                    Ok(locks) => locks?,
                    Err(_) => {
                        on_wait();
                        waiting.await?
                    }
                },
            );
        }
        // Only now, since whoever has one must not be waiting for a lock.
        if self.grant.touches_files() {
            attempt._descriptors = self
                .undo
                .locks
                .file_calls
                .clone()
                .acquire_owned()
                .await
                .ok();
        }
        *self.attempt.lock() = attempt;
        Ok(())
    }

    /// Call it once the call's changes are committed or rolled back.
    pub fn release(&self) {
        *self.attempt.lock() = Attempt::default();
    }

    pub fn restarts(&self) -> u32 {
        self.attempt.lock().restarts
    }

    pub fn values(&self) -> impl Iterator<Item = &Values> {
        self.store.iter().chain(&self.variables)
    }

    /// Locks one key, or with `None` the list of them.
    pub fn lock_value(
        &self,
        values: &Values,
        key: Option<&str>,
        mode: LockMode,
    ) -> Result<(), Failure> {
        let space = values.resource();
        let resource = key.map_or_else(|| space.clone(), |key| space.clone().child(key));
        self.lock(resource, mode, || space.clone(), || space.clone())
    }

    /// A call with many locks takes coarser ones, which keeps the table small.
    fn lock(
        &self,
        resource: Resource,
        mode: LockMode,
        folder: impl FnOnce() -> Resource,
        whole: impl FnOnce() -> Resource,
    ) -> Result<(), Failure> {
        let mut attempt = self.attempt.lock();
        let held = attempt.locks.as_ref().map(Locks::held);
        // A listing shows only its footprint and the folders that lead there, which nobody else can change now.
        if attempt.is_irrevocable && mode == LockMode::List {
            return Ok(());
        }
        if attempt.needed.is_none() && held.is_some_and(|held| held.covers(&resource, mode)) {
            return Ok(());
        }
        let coarse = match mode {
            LockMode::Read | LockMode::List | LockMode::ReadTree => LockMode::ReadTree,
            LockMode::Write | LockMode::Replace => LockMode::Write,
        };
        let wanted = match held.map_or(0, LockSet::len) {
            count if count < limits::LOCKS_ON_NAMES || attempt.is_irrevocable => {
                LockSet::of(&resource, mode)
            }
            count if count < limits::LOCKS_ON_FOLDERS => LockSet::of(&folder(), coarse),
            _ => LockSet::of(&whole(), coarse),
        };
        self.try_lock(&mut attempt, wanted)
    }

    fn try_lock(&self, attempt: &mut Attempt, mut wanted: LockSet) -> Result<(), Failure> {
        let conflict = || Failure::failed("another call is using the same files or data");
        if attempt.needed.is_some() {
            return Err(conflict());
        } else if wanted.is_empty() {
            return Ok(());
        }
        let locks = attempt
            .locks
            .take()
            .map_or_else(|| self.undo.no_locks(), Ok)?;
        let locks = attempt.locks.insert(locks);
        // Running a command again takes far longer than most calls hold a lock.
        let has_run_a_command = self.grant.runs_jailed_commands() && !locks.held().is_empty();
        let gives_up = Instant::now()
            + if has_run_a_command {
                limits::COMMAND_LOCK_WAIT
            } else {
                Duration::ZERO
            };
        loop {
            if locks.try_lock(&wanted).map_err(cannot_lock)? {
                return Ok(());
            } else if Instant::now() >= gives_up {
                break;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        // An irrevocable call gets here only if its links or folders have changed since it locked its footprint.
        if !attempt.is_irrevocable {
            wanted.extend(locks.held());
            attempt.needed = Some(wanted);
            if let Some(abort) = &attempt.abort {
                abort.cancel();
            }
        }
        Err(conflict())
    }

    /// All that its grant lets it touch.
    fn footprint(&self) -> LockSet {
        let mut set = LockSet::default();
        let workspace = &self.undo.workspace.path;
        let files = self
            .grant
            .footprint(&|path| neo_workspace::real_path(workspace, path));
        for path in &files.read {
            set.add(&self.undo.locks.file(path), LockMode::ReadTree);
        }
        for path in &files.write {
            // It may also make the folders that lead there.
            let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
            let top = folders
                .find(|folder| !workspace.join(folder).exists())
                .unwrap_or(path);
            set.add(&self.undo.locks.file(top), LockMode::Replace);
        }
        let mode = if self.grant.has(Capability::Keeping) {
            LockMode::Write
        } else {
            LockMode::ReadTree
        };
        for values in self.values() {
            set.add(&values.resource(), mode);
        }
        set
    }
}

#[async_trait]
impl Transaction for CallTransaction {
    fn lock_file(&self, path: &str, mode: LockMode) -> Result<(), Failure> {
        let locks = &self.undo.locks;
        let folder = || locks.file(path.rsplit_once('/').map_or("", |(folder, _)| folder));
        self.lock(locks.file(path), mode, folder, || locks.file(""))
    }

    async fn about_to(&self, what: &str) -> Result<(), Failure> {
        self.make_irrevocable()?;
        match &self.intent {
            Some(intent) => intent.note(what).await,
            None => Ok(()),
        }
    }

    fn make_irrevocable(&self) -> Result<(), Failure> {
        if !self.attempt.lock().is_irrevocable {
            let footprint = self.footprint();
            let mut attempt = self.attempt.lock();
            self.try_lock(&mut attempt, footprint)?;
            attempt.is_irrevocable = true;
        }
        Ok(())
    }

    fn discard_values(&self) {
        self.values().for_each(Values::discard);
    }
}
