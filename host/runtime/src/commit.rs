//! Ends a call: its files, values, recording and audit record are all kept, or none of its changes are.

use std::sync::atomic::Ordering;

use neo_policy::sandbox::JournalId;
use neo_protocol::{Failure, limits, text};
use neo_store::Commit;
use neo_workspace::Pending;
use tokio_util::sync::CancellationToken;

use crate::audit::Entry;
use crate::recording::Slot;
use crate::scope::Scope;
use crate::transaction::CallTransaction;
use crate::values::Values;
use crate::{CallResult, blocking};

/// A commit this large starts a collection at once, rather than at the next hour.
const LARGE_BYTES: u64 = limits::UNDO_BYTES / 32;

/// What a call that has ended may have changed.
#[derive(Default)]
pub(crate) struct Changes<'a> {
    pub transaction: Option<&'a CallTransaction>,
    pub journal: Option<JournalId>,
}

impl Changes<'_> {
    fn values(&self) -> impl Iterator<Item = &Values> {
        self.transaction.into_iter().flat_map(CallTransaction::values)
    }

    fn release_locks(&self) {
        if let Some(transaction) = self.transaction {
            transaction.release();
        }
    }
}

impl Scope {
    pub fn journal_place(&self) -> Result<JournalId, Failure> {
        let title = text::shorten(self.message().lines().next().unwrap_or_default(), 100).into_owned();
        Ok(JournalId { folder: self.runtime.0.home.undo(), name: self.runtime.journal_name()?, title })
    }

    /// Commits a call that succeeded, and rolls back one that did not or whose commit fails.
    pub async fn commit_or_roll_back(
        &self,
        called: &mut CallResult,
        changes: Changes<'_>,
        mut entry: Entry,
        slot: Option<&Slot>,
        cancel: &CancellationToken,
    ) {
        let has_effects = changes.journal.is_some()
            || !called.report.touched.irreversible.is_empty()
            || changes.values().any(Values::has_changes);
        if has_effects && called.result.is_ok() {
            match Box::pin(self.commit(called, &changes, &entry, slot)).await {
                Ok(()) => return entry.count(&self.runtime.0.metrics),
                Err(failure) => called.result = Err(after_its_effects(failure, called)),
            }
        }
        if has_effects {
            called.has_changed = false;
            Box::pin(self.roll_back(called, changes.journal.clone())).await;
        }
        changes.release_locks();
        entry.failure = called.result.as_ref().err().map(|failure| failure.kind);
        if let (Err(failure), Ok(_)) = (self.runtime.audit(entry).await, &called.result) {
            called.result = Err(failure);
        }
        // One that was cut off has no outcome.
        if let Some(slot) = slot.filter(|_| called.result.is_ok() || !cancel.is_cancelled()) {
            slot.intent.journal.alongside.lock().recordings.push(slot.recording(self, called, &[]));
        }
    }

    async fn commit(
        &self,
        called: &mut CallResult,
        changes: &Changes<'_>,
        entry: &Entry,
        slot: Option<&Slot>,
    ) -> Result<(), Failure> {
        let runtime = &self.runtime;
        let place = changes.journal.clone().map_or_else(|| self.journal_place(), Ok)?;
        let (store, name) = (runtime.undo_store(), place.name.clone());
        let read = move || {
            Pending::open(&store, &name)?.map(|pending| Ok((pending.changes()?, pending))).transpose()
        };
        let (files, pending) =
            if changes.journal.is_some() { blocking(read).await?.unzip() } else { (None, None) };
        let mut addition = runtime.addition(&place, pending.as_ref(), self.turn(), lasting(called));
        addition.changes = files.unwrap_or_default();
        let bytes: u64 =
            addition.changes.iter().map(|change| change.before.size() + change.after.size()).sum();
        if entry.grant.as_ref().is_some_and(|grant| grant.runs_commands()) {
            // Neo saw none of the command's file calls.
            let paths = addition.changes.iter().map(|change| neo_protocol::display_name(&change.path));
            called.report.touched.written.extend(paths);
        }
        called.has_changed |= !addition.changes.is_empty() || changes.values().any(Values::has_changes);

        self.store_commit(Commit {
            recording: slot.map(|slot| slot.recording(self, called, &addition.changes)),
            addition: (!addition.changes.is_empty() || !addition.lasting.is_empty()).then_some(addition),
            values: changes.values().filter_map(Values::take_for_the_database).collect(),
            audit: Box::new(runtime.waiting_audit_rows().chain([entry.row()])),
        })
        .await?;
        changes.values().for_each(Values::apply_in_memory);
        if let Some(journal) = &self.journal {
            journal.has_changed.fetch_or(called.has_changed, Ordering::Relaxed);
        }
        let has_a_journal = pending.map(Pending::close).is_some();
        changes.release_locks();
        if has_a_journal && (bytes > LARGE_BYTES || runtime.undo_store().is_due_for_collection()) {
            // The changes are safe, and the next collection can do what this one could not.
            let _ = runtime.collect(limits::UNDO_DAYS, limits::UNDO_BYTES).await;
        }
        Ok(())
    }

    /// All of a turn's calls add to one changeset.
    async fn store_commit(&self, mut commit: Commit) -> Result<(), Failure> {
        let store = &self.runtime.0.store;
        let Some(addition) = &mut commit.addition else { return Ok(store.commit(commit).await.map(drop)?) };
        let mut changeset = self.changeset.lock().await;
        addition.to = *changeset;
        let Some(earlier) = *changeset else {
            // Held across the first write, so that two nodes which end at once share one changeset.
            *changeset = store.commit(commit).await?;
            return Ok(());
        };
        // Not across the rest, so that they can share a commit.
        drop(changeset);
        let id = store.commit(commit).await?;
        if id != Some(earlier) {
            *self.changeset.lock().await = id;
        }
        Ok(())
    }

    /// Adds to the call's failure what the person should know of its rollback.
    async fn roll_back(&self, called: &mut CallResult, place: Option<JournalId>) {
        let rolling_back = async {
            let place = place.map_or_else(|| self.journal_place(), Ok)?;
            self.runtime.roll_back(&place, self.turn(), lasting(called), false).await
        };
        let told = match rolling_back.await {
            Ok(None) => return,
            Ok(Some(told)) => told,
            Err(trouble) => format!("its changes may not all be rolled back: {trouble}"),
        };
        called.result = called.result.clone().map_err(|failure| failure.adding(&told));
    }

    fn turn(&self) -> Option<neo_protocol::TurnId> {
        self.journal.as_ref().map(|journal| journal.turn)
    }
}

fn lasting(called: &CallResult) -> Vec<String> {
    called.report.touched.irreversible.iter().cloned().collect()
}

/// The call itself went well, so nobody would guess what it has done.
fn after_its_effects(failure: Failure, called: &CallResult) -> Failure {
    match lasting(called) {
        effects if effects.is_empty() => failure,
        effects => failure.adding(&format!("the call had run, and this stands: {}", text::some_of(&effects))),
    }
}
