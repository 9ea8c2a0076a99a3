//! Ends a call: its files, values, checkpoint and audit record are all kept, or none of its changes are.

use neo_policy::sandbox::JournalId;
use neo_protocol::task::blocking;
use neo_protocol::{Failure, TurnId, display_name, limits, text};
use neo_store::Commit;
use neo_workspace::Pending;

use super::checkpoint::{CallInputs, Checkpoint};
use super::file_labels::label_changes;
use super::invoke::Instance;
use super::lost_updates;
use super::prepare::journal_title;
use super::request::CallRequest;
use super::validate::Validated;
use crate::exec::context::RunContext;
use crate::exec::result::CallResult;
use crate::exec::values::Values;
use crate::telemetry::AuditEntry;

/// A commit this large starts a collection at once, rather than at the next hour.
const LARGE_BYTES: u64 = limits::UNDO_BYTES / 32;

/// Commits a call that succeeded, and rolls back one that did not or whose commit fails.
pub(super) async fn commit(
    request: &CallRequest<'_>,
    validated: Validated,
    checkpoint: Option<&Checkpoint>,
) -> CallResult {
    let CallRequest {
        run,
        neuro,
        site,
        cancel,
    } = request;
    let Validated {
        started,
        inputs,
        instance,
        mut result,
    } = validated;
    let mut entry = AuditEntry {
        started,
        elapsed: result.elapsed,
        neuro: (*neuro).clone(),
        place: turn_of(run).map(|turn| (turn, site.id.clone())),
        grant: instance.as_ref().map(|instance| instance.grant.clone()),
        failure: None,
        fuel: result.report.fuel,
        peak_memory: result.report.peak_memory,
        touched: result.report.touched.clone(),
    };
    if let Some(instance) = &instance {
        if !result.report.touched.read.is_empty() {
            Box::pin(lost_updates::note_reads(&instance.services, &result)).await;
        }
        let transaction = &instance.services.transaction;
        let has_effects = instance.journal.is_some()
            || !result.report.touched.irreversible.is_empty()
            || transaction.values().any(Values::has_changes);
        if has_effects && result.result.is_ok() {
            match Box::pin(keep(
                request,
                instance,
                &inputs,
                &mut result,
                &entry,
                checkpoint,
            ))
            .await
            {
                Ok(()) => {
                    run.host.audit.count(&entry);
                    return result;
                }
                Err(failure) => result.result = Err(after_its_effects(failure, &result)),
            }
        }
        if has_effects {
            result.has_changed = false;
            Box::pin(roll_back(run, instance, &mut result)).await;
        }
        transaction.release();
    }
    entry.failure = result.result.as_ref().err().map(|failure| failure.kind);
    if let (Err(failure), Ok(_)) = (run.host.audit.add(entry).await, &result.result) {
        result.result = Err(failure);
    }
    // One that was cut off has no outcome.
    if let Some(checkpoint) = checkpoint.filter(|_| result.result.is_ok() || !cancel.is_cancelled())
    {
        let row = checkpoint.row(request, &inputs, &result, &[]);
        checkpoint.turn.log.pending.lock().recordings.push(row);
    }
    result
}

async fn keep(
    request: &CallRequest<'_>,
    instance: &Instance,
    inputs: &CallInputs,
    result: &mut CallResult,
    entry: &AuditEntry,
    checkpoint: Option<&Checkpoint>,
) -> Result<(), Failure> {
    let run = request.run;
    let undo = &run.host.undo;
    let transaction = &instance.services.transaction;
    let journal = journal_of(run, instance)?;
    let files = undo.files();
    let name = journal.name.clone();
    let read = move || {
        Pending::open(&files, &name)?
            .map(|pending| Ok((pending.changes()?, pending)))
            .transpose()
    };
    let (changes, pending) = if instance.journal.is_some() {
        blocking(read).await?.unzip()
    } else {
        (None, None)
    };
    let mut addition = undo.addition(
        &journal,
        pending.as_ref(),
        turn_of(run),
        irreversible_effects(result),
    );
    addition.changes = changes.unwrap_or_default();
    lost_updates::check(&instance.services, &addition.changes)?;
    let bytes: u64 = addition
        .changes
        .iter()
        .map(|change| change.before.size() + change.after.size())
        .sum();
    if instance.grant.runs_unconfined_commands() {
        // Neo saw none of the command's file calls.
        result.report.touched.written.extend(
            addition
                .changes
                .iter()
                .map(|change| display_name(&change.path)),
        );
    }
    result.has_changed |=
        !addition.changes.is_empty() || transaction.values().any(Values::has_changes);

    let changes = addition.changes.clone();
    let commit = Commit {
        labelled_files: label_changes(instance, &addition.changes, result)?,
        recording: checkpoint
            .map(|checkpoint| checkpoint.row(request, inputs, result, &addition.changes)),
        addition: (!addition.changes.is_empty() || !addition.lasting.is_empty())
            .then_some(addition),
        values: transaction
            .values()
            .filter_map(Values::take_for_the_database)
            .collect(),
        audit: Box::new(run.host.audit.waiting_rows().chain([entry.row()])),
    };
    store(run, commit).await?;
    lost_updates::note_changes(&instance.services, &changes).await;
    result.changes = changes;
    transaction.values().for_each(Values::apply_in_memory);
    if let Some(turn) = run.turn.as_ref().filter(|_| result.has_changed) {
        turn.log.mark_changed();
    }
    let has_a_journal = pending.map(Pending::close).is_some();
    transaction.release();
    if has_a_journal && (bytes > LARGE_BYTES || undo.files().is_due_for_collection()) {
        // The changes are safe, and the next collection can do what this one could not.
        let _ = undo.collect(limits::UNDO_DAYS, limits::UNDO_BYTES).await;
    }
    Ok(())
}

/// All of a turn's calls add to one changeset.
async fn store(run: &RunContext, mut commit: Commit) -> Result<(), Failure> {
    let store = &run.host.store;
    let Some(addition) = &mut commit.addition else {
        return Ok(store.commit(commit).await.map(drop)?);
    };
    let mut changeset = run.shared.changeset.lock().await;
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
        *run.shared.changeset.lock().await = id;
    }
    Ok(())
}

/// Adds to the call's failure what the person should know of its rollback.
async fn roll_back(run: &RunContext, instance: &Instance, result: &mut CallResult) {
    let rolling_back = async {
        run.host
            .undo
            .roll_back(
                &journal_of(run, instance)?,
                turn_of(run),
                irreversible_effects(result),
                false,
            )
            .await
    };
    let told = match rolling_back.await {
        Ok(None) => return,
        Ok(Some(told)) => told,
        Err(problem) => format!("its changes may not all be rolled back: {problem}"),
    };
    result.result = result
        .result
        .clone()
        .map_err(|failure| failure.adding(&told));
}

/// A call with no files still needs a name for its entry in the log.
fn journal_of(run: &RunContext, instance: &Instance) -> Result<JournalId, Failure> {
    instance
        .journal
        .clone()
        .map_or_else(|| run.host.undo.new_journal(journal_title(run)), Ok)
}

fn turn_of(run: &RunContext) -> Option<TurnId> {
    run.turn.as_ref().map(|turn| turn.log.turn)
}

fn irreversible_effects(result: &CallResult) -> Vec<String> {
    result.report.touched.irreversible.iter().cloned().collect()
}

/// The call itself went well, so nobody would guess what it has done.
fn after_its_effects(failure: Failure, result: &CallResult) -> Failure {
    match irreversible_effects(result) {
        effects if effects.is_empty() => failure,
        effects => failure.adding(&format!(
            "the call had run, and this stands: {}",
            text::some_of(&effects)
        )),
    }
}
