//! A node's `node.done` event.

use neo_events::{EventData, NewEvent, NodeDone, Reach, Remembered};
use neo_plan::NodeResult;
use neo_protocol::task::blocking;
use neo_protocol::{FileChange, limits};

use crate::exec::context::RunContext;
use crate::exec::excerpt;
use crate::exec::labels::label_what_is_said;
use crate::flow::belongs_to_a_tool;
use crate::undo::diff;

const PARAMS_BYTES: usize = 1_000;

/// Summed over a node's items and retries.
#[derive(Default)]
pub(super) struct NodeTotals {
    pub fuel: u64,
    pub logs: String,
    pub reach: Reach,
    pub changes: Vec<FileChange>,
}

pub(super) async fn event(
    run: &RunContext,
    record: &NodeResult,
    totals: NodeTotals,
    ms: f64,
    is_remembered: bool,
) -> NewEvent {
    let labels = run.taint.lock().output(&record.id);
    // If its labels cannot be stored, no model may be shown it.
    let is_remembered = is_remembered && label_what_is_said(run, &labels.labels).await.is_ok();
    let done = NodeDone {
        id: record.id.clone(),
        neuro: record.neuro.clone(),
        ok: record.result.is_ok(),
        out: record.out(),
        fuel: totals.fuel,
        ms,
        reach: totals.reach,
        diff: preview(run, totals.changes).await,
        remembered: is_remembered.then(|| {
            Box::new(Remembered {
                partial: record
                    .partial
                    .as_ref()
                    .map(|items| excerpt::of(items, limits::SHOWN_RESULT_BYTES)),
                params: excerpt::of(&record.params, PARAMS_BYTES),
                message: record
                    .result
                    .as_ref()
                    .err()
                    .map(|failure| failure.message.clone()),
            })
        }),
    };
    NewEvent {
        untrusted: is_remembered && labels.quoted.may_quote_a_stranger(),
        ..NewEvent::new(EventData::NodeDone(done))
    }
}

async fn preview(run: &RunContext, mut changes: Vec<FileChange>) -> Option<String> {
    changes.retain(|change| !belongs_to_a_tool(&change.path));
    let files = (run.turn.is_some() && !changes.is_empty()).then(|| run.host.undo.files())?;
    let preview = blocking(move || Ok(diff::preview(&files, &changes)))
        .await
        .ok()?;
    Some(preview).filter(|preview| !preview.is_empty())
}
