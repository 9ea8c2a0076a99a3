//! Runs a workflow's plan as a sub-run, where each node is authorized and granted as it would be anywhere.

use std::collections::HashSet;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use neo_events::{EventData, NewEvent, Planned};
use neo_plan::{Draft, NodeResult, OnError, PlanOutcome, PlanReading};
use neo_protocol::{Failure, Object, TurnStatus, limits};
use neo_registry::Neuro;
use serde_json::Value;

use super::workflow_files::INPUTS;
use crate::exec::plan::{self, CheckedPlan};
use crate::exec::{RunContext, SubRunCaller, SubRunResult, has_diverged};
use crate::flow::OutputLabels;
use crate::neuros::Catalog;

/// `inputs` are its bound params, as JSON.
pub(crate) async fn run_workflow(
    caller: SubRunCaller<'_>,
    inputs: &str,
    labels: OutputLabels,
) -> SubRunResult {
    let manifest = &caller.neuro.manifest;
    let run = start(caller, &labels);
    let running = async {
        let inputs = serde_json::from_str(inputs).unwrap_or_default();
        let checked = check(&run, &manifest.name, plan_of(caller.neuro), inputs).await?;
        let output = execute(&run, &manifest.name, &checked).await?;
        manifest.read_output(&Value::Object(output).to_string())
    };
    caller.finish(running.await, &[run])
}

/// Checks its plan as a run would, and runs nothing. `inputs` are null if they are not known yet.
pub(crate) async fn check_ahead(
    caller: SubRunCaller<'_>,
    inputs: Value,
    labels: &OutputLabels,
) -> Result<(Arc<RunContext>, CheckedPlan), Failure> {
    let run = start(caller, labels);
    let neuro = caller.neuro;
    let checked = check(&run, &neuro.manifest.name, plan_of(neuro), inputs).await?;
    Ok((run, checked))
}

fn start(caller: SubRunCaller<'_>, labels: &OutputLabels) -> Arc<RunContext> {
    let name = caller.neuro.manifest.name.clone();
    let run = caller.start("", Some(name), labels.labels.clone());
    run.taint.lock().add_output(INPUTS, labels);
    Arc::new(run)
}

fn plan_of(workflow: &Neuro) -> &Value {
    workflow.plan.as_deref().unwrap_or(&Value::Null)
}

pub(super) async fn check(
    run: &RunContext,
    name: &str,
    plan: &Value,
    inputs: Value,
) -> Result<CheckedPlan, Failure> {
    let mut within: Vec<String> = run
        .and_those_above()
        .skip(1)
        .filter_map(|above| above.sub_run.as_ref()?.workflow.clone())
        .collect();
    within.reverse();
    within.push(name.into());
    refuse_recursion(&run.host.catalog, &mut within, plan, &mut HashSet::new()).await?;
    run.shared.budget.start_a_workflow()?;
    run.results.add_input(INPUTS, name, inputs);
    plan::check(run, draft_of(plan)).await.map_err(|faults| {
        let faults: Vec<String> = faults.iter().map(ToString::to_string).collect();
        Failure::invalid_input(format!("none of its plan ran: {}", faults.join(" | ")))
    })
}

/// Each node's output under its id, and as `reply` what they said.
async fn execute(
    run: &Arc<RunContext>,
    name: &str,
    checked: &CheckedPlan,
) -> Result<Object, Failure> {
    let planned = NewEvent::new(Planned::of(&checked.plan));
    if let (Some(turn), Some(past), Some(own)) = (&run.turn, run.past(), &run.sub_run)
        && past.has_passed_over_an_effect(&own.key)
        && !turn.log.was_stored_before(&own.tag(planned.clone()))
    {
        return Err(has_diverged(run));
    }
    let start = EventData::LaneStart {
        text: name.into(),
        read_only: run.policy.read_only,
        workflow: Some(name.into()),
    };
    run.record(vec![NewEvent::new(start), planned]).await?;
    let ending = plan::execute(run, checked).await.ending;
    let records = run.results.records();
    let stops_it = |record: &NodeResult| {
        checked
            .plan
            .nodes()
            .iter()
            .any(|node| node.id == record.id && node.on_error != OnError::Skip)
    };
    let first_failure = || {
        records.iter().find_map(|record| {
            let failure = record
                .result
                .as_ref()
                .err()
                .filter(|_| stops_it(record))?
                .clone();
            Some(Failure {
                message: format!("its node `{}`: {}", record.id, failure.message),
                ..failure
            })
        })
    };
    let (status, failure) = match ending {
        PlanOutcome::Completed { .. } => (TurnStatus::Completed, None),
        PlanOutcome::Cancelled => (TurnStatus::Cancelled, Some(Failure::cancelled())),
        PlanOutcome::Failed { .. } => (
            TurnStatus::Failed,
            Some(first_failure().unwrap_or_else(|| Failure::failed("its plan failed"))),
        ),
    };
    run.emit(EventData::LaneDone {
        status,
        notice: None,
    })
    .await?;
    let mut output: Object = records
        .iter()
        .skip(1)
        .map(|record| (record.id.clone(), record.out()))
        .collect();
    let said = run
        .sub_run
        .as_ref()
        .map(|own| own.said.lock().join("\n\n"))
        .filter(|said| !said.is_empty());
    output.extend(said.map(|said| ("reply".into(), said.into())));
    failure.map_or(Ok(output), Err)
}

fn draft_of(plan: &Value) -> Draft {
    match neo_plan::read(plan) {
        PlanReading::Plan(draft) => draft,
        _ => Draft::faulty("it has no nodes to run; give it `nodes`"),
    }
}

/// Follows the workflows that a plan names, before any of it runs. `within` ends with the plan's own.
fn refuse_recursion<'a>(
    catalog: &'a Catalog,
    within: &'a mut Vec<String>,
    plan: &'a Value,
    sound: &'a mut HashSet<String>,
) -> BoxFuture<'a, Result<(), Failure>> {
    let looking = async move {
        if within.len() > limits::WORKFLOW_DEPTH {
            return Err(Failure::quota(format!(
                "workflows go {} deep at most, and these are {}",
                limits::WORKFLOW_DEPTH,
                within.join(" → ")
            )));
        }
        let names: Vec<String> = draft_of(plan)
            .neuros()
            .into_iter()
            .map(str::to_owned)
            .collect();
        for name in names {
            if within.contains(&name) {
                return Err(Failure::invalid_input(format!(
                    "a workflow cannot call itself, as in {} → {name}",
                    within.join(" → ")
                )));
            } else if catalog
                .registry
                .listing(&name)
                .is_some_and(|listing| listing.manifest.capabilities.plan)
                && sound.insert(name.clone())
                && let Some(plan) = catalog.load(&name).await?.plan.clone()
            {
                within.push(name);
                refuse_recursion(catalog, within, &plan, sound).await?;
                within.pop();
            }
        }
        Ok(())
    };
    looking.boxed()
}
