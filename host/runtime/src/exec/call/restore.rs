//! A call in a resumed turn: answered from its checkpoint, put to the person, or left to be made.

use neo_events::{AskedNode, EventData, Interruption};
use neo_protocol::{Failure, FailureKind, Object};

use super::checkpoint::Checkpoint;
use super::request::CallRequest;
use crate::approvals::Permit;
use crate::checkpoints::{CallKind, StoredOutcome};
use crate::exec::ask::{ask_about, can_ask};
use crate::exec::context::RunContext;
use crate::exec::result::CallResult;

/// `None` if it is to be made.
pub(super) async fn restore(
    request: &CallRequest<'_>,
    checkpoint: Option<&Checkpoint>,
    params: &Object,
    permit: &Permit,
) -> Option<CallResult> {
    let run = request.run;
    let Checkpoint { turn, intent, .. } = checkpoint?;
    let past = turn.past()?;
    // Boxed, since few calls come here and every call would carry its size.
    if let Some(stored) = Box::pin(past.take_outcome(&intent.key)).await {
        return Some(apply(run, stored));
    }
    let failure = match (past.take_intent(&intent.key), &permit.ended_with) {
        (None, Some(failure)) => return Some(failure.clone().into()),
        (None, None) => {
            let is_a_new_plan = request.site.kind == CallKind::Role;
            return (is_a_new_plan && past.has_passed_over_an_effect(run.within()))
                .then(|| has_diverged(run).into());
        }
        (Some(_), Some(failure)) => failure.clone(),
        (Some(interruption), None) => Box::pin(ask_to_repeat(request, params, interruption))
            .await
            .err()?,
    };
    if failure.kind == FailureKind::Interrupted {
        turn.log.mark_interrupted();
    }
    Some(CallResult {
        is_irreversible: true,
        ..failure.into()
    })
}

/// A new plan could repeat, under another id, what the record knows only by its first.
pub(crate) fn has_diverged(run: &RunContext) -> Failure {
    if let Some(turn) = &run.turn {
        turn.log.mark_interrupted();
    }
    let message = "the turn cannot go on as it did before Neo stopped, and a new plan might repeat what was done";
    Failure::new(FailureKind::Interrupted, message).remedy("/trace shows how far it got")
}

async fn ask_to_repeat(
    request: &CallRequest<'_>,
    params: &Object,
    interruption: Interruption,
) -> Result<(), Failure> {
    let CallRequest {
        run,
        neuro,
        site,
        cancel,
    } = request;
    let Interruption { what, tries } = interruption.clone();
    let told = format!(
        "Neo stopped during {what}, which may or may not have happened, so it was not repeated"
    );
    let node = AskedNode {
        id: site.id.clone(),
        neuro: neuro.manifest.name.clone(),
        params: params.clone().into(),
        interrupted: Some(interruption),
        ..AskedNode::default()
    };
    let asking = async {
        run.emit(EventData::NodeInterrupted {
            id: node.id.clone(),
            neuro: node.neuro.clone(),
            what,
            tries,
        })
        .await?;
        if !can_ask(run) {
            return Err(Failure::denied("there is nobody to ask"));
        }
        ask_about(run, node, cancel).await.map(drop)
    };
    asking.await.map_err(|refusal| match refusal.kind {
        FailureKind::Cancelled => refusal,
        _ => Failure::new(FailureKind::Interrupted, told)
            .remedy("check whether it did, and if not, send the message again"),
    })
}

/// Does to the run what the call did the first time.
fn apply(run: &RunContext, stored: StoredOutcome) -> CallResult {
    run.shared.budget.add_fuel(stored.fuel);
    run.answers.lock().extend(
        stored
            .answers
            .into_iter()
            .map(|answer| (stored.neuro.clone(), answer)),
    );
    if let Some(state) = stored.state {
        run.put_state(state);
    }
    let mut result = CallResult {
        labels: stored.labels,
        is_irreversible: stored.is_irreversible,
        has_changed: stored.has_changed,
        ..CallResult::new(stored.result.map_err(Into::into))
    };
    result.report.fuel = stored.fuel;
    result.report.logs = stored.logs;
    let touched = &mut result.report.touched;
    touched.read = stored.reach.read;
    touched.written = stored.reach.written;
    touched.hosts = stored.reach.hosts;
    touched.workers = stored.reach.workers;
    result
}
