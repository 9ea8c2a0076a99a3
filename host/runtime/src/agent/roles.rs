//! Calls the neuros that a turn itself needs: its classifier, planner, replier and compactor.

use std::sync::Arc;

use neo_policy::ExampleCalls;
use neo_policy::flow::{Labels, Source};
use neo_protocol::model::BYTES_PER_TOKEN;
use neo_protocol::{FailureKind, limits};
use neo_registry::Neuro;
use serde_json::Value;

use super::reporting::stop_at;
use super::stop::{Stop, fail, unless_cancelled};
use crate::checkpoints::CallKind;
use crate::exec::{
    Authorization, CallRequest, CallSite, RunContext, call, declared_params, log_event,
};
use crate::flow::OutputLabels;
use crate::render;

/// For a neuro's own instructions, and the schema of its tool.
const FIXED_BYTES: usize = 4 * limits::KIB;
pub(super) const LEAST_BYTES: usize = 1_500;

pub(super) async fn load_role(run: &RunContext, name: &str) -> Result<Arc<Neuro>, Stop> {
    let profile = &run.policy.profile.name;
    let loaded = unless_cancelled(run, Box::pin(run.host.catalog.load(name))).await?;
    loaded.or_else(|failure| {
        fail(format!(
            "⚠️ The profile `{profile}` needs `{name}`: {failure}"
        ))
    })
}

/// The profile's, unless that is the usual one and its model is too small for it.
pub(super) async fn load_planner(run: &RunContext) -> Result<Arc<Neuro>, Stop> {
    let name = &run.policy.profile.planner;
    let roles = &run.settings.roles;
    match run.model_for(name).filter(|_| *name == roles.planner) {
        Some(model) if unless_cancelled(run, model.is_small()).await? => {
            load_role(run, &roles.small_planner).await
        }
        _ => load_role(run, name).await,
    }
}

/// It gets those of the `offered` params that it declares. `labels` are theirs, beyond those of the results.
pub(super) async fn call_role(
    run: &Arc<RunContext>,
    neuro: &Arc<Neuro>,
    id: &str,
    offered: Vec<(&'static str, Value)>,
    labels: Labels,
) -> Result<(Value, OutputLabels), Stop> {
    let name = &neuro.manifest.name;
    let is_a_step = *name != run.settings.roles.compactor;
    let site = CallSite {
        id: id.into(),
        streams: is_a_step,
        kind: if is_a_step {
            CallKind::Role
        } else {
            CallKind::Other
        },
    };
    // What it streams must come after the events of the nodes before it.
    run.flush().await?;
    let given = run.taint.lock().for_a_role(&labels);
    let request = CallRequest {
        run,
        neuro,
        site,
        cancel: &run.cancel,
    };
    let called = call(
        request,
        declared_params(neuro, offered),
        Authorization::Needed(given),
    )
    .await;
    run.record(Vec::from_iter(log_event(id, name, &called.report.logs)))
        .await?;
    match (called.result, run.shared.budget.reached()) {
        (Ok(answer), _) => {
            run.unfinished_reply.lock().clear();
            // Beyond the labels that it has from there, a conversation holds only the person's own words.
            let labels = called
                .labels
                .labels
                .without(|source| *source == Source::Conversation);
            Ok((
                answer.into(),
                OutputLabels {
                    labels,
                    ..called.labels
                },
            ))
        }
        (Err(failure), _) if failure.kind == FailureKind::Cancelled => Err(Stop::Cancelled),
        (Err(failure), _) if failure.kind == FailureKind::Interrupted => Err(failure.into()),
        (Err(_), Some(limit)) => stop_at(run, &limit).await,
        // It was called all the same, since it may answer some messages without one.
        (Err(_), _) if lacks_a_model(run, neuro) => fail(how_to_do_without_a_model(run)),
        (Err(failure), _) => fail(render::failure(name, &failure)),
    }
}

pub(super) fn lacks_a_model(run: &RunContext, neuro: &Neuro) -> bool {
    neuro.manifest.capabilities.model && run.model_for(&neuro.manifest.name).is_none()
}

fn how_to_do_without_a_model(run: &RunContext) -> String {
    let hint = match run
        .goal
        .split_whitespace()
        .next()
        .filter(|name| run.host.catalog.registry.knows(name))
    {
        Some(name) => {
            format!(
                "To call `{name}`, write `{name} key=value`; `neo skill show {name}` gives its keys."
            )
        }
        None => {
            let ExampleCalls { call, neuros, .. } = &run.settings.roles.examples;
            format!(
                "Without one you can still call neuros by name. Try `{call}`, or `{neuros}` to see them all."
            )
        }
    };
    format!("{}\n\n{hint}", neo_model::NO_MODEL)
}

/// The bytes that a neuro's model can take, with a fifth of its context left for the answer.
pub(super) fn context_budget(run: &RunContext, neuro: &Neuro) -> usize {
    let model = run
        .model_for(&neuro.manifest.name)
        .filter(|_| neuro.manifest.capabilities.model);
    let instructions = run.instructions(true).map_or(0, |text| text.len());
    let bytes = model.map_or(usize::MAX / 8, |model| {
        model.window() as usize * BYTES_PER_TOKEN * 4 / 5
    });
    bytes
        .saturating_sub(FIXED_BYTES + instructions)
        .max(LEAST_BYTES)
}

/// A model that refuses a prompt as too long lowers its own window, and then another try is worth it.
pub(super) fn has_overflowed<T>(
    run: &RunContext,
    answer: &Result<T, Stop>,
    neuro: &Neuro,
    budget: usize,
    overflows: &mut u32,
) -> bool {
    *overflows += 1;
    matches!(answer, Err(Stop::Failed(Some(_))))
        && context_budget(run, neuro) < budget
        && *overflows <= limits::OVERFLOW_RETRIES
}
