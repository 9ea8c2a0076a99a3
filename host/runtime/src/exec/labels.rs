//! Keeps a run's labels on what it says and writes.

use neo_events::{EventData, NewEvent};
use neo_policy::flow::{Labels, StoredLabels};
use neo_protocol::Failure;

use super::catalogue;
use super::context::RunContext;
use crate::flow::{OutputLabels, TaintState, stored};
use crate::neuros::untrusted_text;

/// The labels of all that a neuro with the `conversation` capability can read.
pub(crate) fn of_the_conversation(run: &RunContext, taint: &TaintState) -> Result<Labels, Failure> {
    Ok(taint
        .of_the_conversation()
        .with(&catalogue::unread_descriptions(run)?))
}

/// Call it before the words are stored, so that a crash cannot leave them without their labels.
pub(crate) async fn label_what_is_said(run: &RunContext, labels: &Labels) -> Result<(), Failure> {
    if labels.is_empty() {
        Ok(())
    } else {
        remember(run, |memory| memory.say(labels)).await
    }
}

/// If its labels cannot be stored, no model may be shown it.
pub(crate) async fn reply_event(
    run: &RunContext,
    reply: String,
    output: &OutputLabels,
) -> NewEvent {
    NewEvent {
        notice: label_what_is_said(run, &output.labels).await.is_err(),
        untrusted: output.quoted.may_quote_a_stranger(),
        ..NewEvent::new(EventData::Assistant(untrusted_text::clean_text(
            reply,
            &output.quoted,
        )))
    }
}

/// A sub-agent's changes count for all above it too.
pub(super) async fn remember(
    run: &RunContext,
    change: impl Fn(&mut StoredLabels),
) -> Result<(), Failure> {
    let mut topmost = &run.taint;
    let mut has_changed = false;
    for above in run.and_those_above() {
        topmost = &above.taint;
        let memory = &mut topmost.lock().memory;
        let before = memory.clone();
        change(memory);
        has_changed = *memory != before;
    }
    let Some(turn) = run.turn.as_ref().filter(|_| has_changed) else {
        return Ok(());
    };
    let topmost = topmost.clone();
    stored::save_memory(&run.host.store, &turn.log.cid, move || {
        topmost.lock().memory.clone()
    })
    .await
}
