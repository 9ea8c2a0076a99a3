//! One run of a job: its text, and then its notification.

use std::sync::Arc;

use neo_plan::{DirectCall, Draft};
use neo_policy::flow::{Labels, Source};
use neo_protocol::Failure;
use serde_json::Value;

use super::definition::number_in;
use crate::agent::{self, Stop};
use crate::exec::{RunContext, hooks};
use crate::flow::OutputLabels;
use crate::queue::TurnQueue;
use crate::settings::{Delivery, JobRun, Notifier};

/// What a call's references and a planner know a webhook's body by.
const BODY: &str = "body";

pub(crate) async fn run_job(
    run: &Arc<RunContext>,
    job: &JobRun,
    queue: &Arc<TurnQueue>,
) -> Result<(), Stop> {
    // Another process may have removed it while this run waited.
    if let Some(number) = run
        .turn
        .as_ref()
        .and_then(|turn| number_in(turn.log.cid.as_str()))
        && !run.host.store.has_job(number).map_err(Failure::from)?
    {
        return Err(Stop::Cancelled);
    }
    if let Some(delivery) = &job.delivery {
        give_the_body(run, delivery);
    }
    hooks::run_at_the_start(run).await?;
    match job.is_a_call {
        true => agent::run_directly(run, draft_of_a_call(run, job.delivery.is_some()).await?).await,
        false => agent::run_message(run, queue).await,
    }
}

/// It is a result like a fetched page, and no part of the person's message.
pub(super) fn give_the_body(run: &RunContext, Delivery { webhook, body }: &Delivery) {
    let labels = Labels::untrusted([Source::Host(format!("webhook:{webhook}"))]);
    let quoted = labels.clone();
    run.taint
        .lock()
        .add_output(BODY, &OutputLabels { labels, quoted });
    run.results.add_input(BODY, "webhook", Value::clone(body));
}

pub(super) async fn draft_of_a_call(run: &RunContext, has_a_body: bool) -> Result<Draft, Failure> {
    let draft = agent::direct_call(run).await?.ok_or_else(|| {
        let name = run.goal.split_whitespace().next().unwrap_or_default();
        run.host.catalog.unknown(name)
    })?;
    // A `!command` is shell code, in which a stranger's text would be code too.
    let has_references = has_a_body && agent::command_in(&run.goal).is_none();
    Ok(match has_references && run.goal.contains("{{") {
        true => draft.with_references(),
        false => draft,
    })
}

pub(super) fn draft_of_a_notification(run: &RunContext, call: &str, text: &str) -> Draft {
    let Some(call) = DirectCall::parse(call) else {
        return Draft::faulty("a notifier is a neuro's name, with any `key=value` but its `text`");
    };
    let registry = &run.host.catalog.registry;
    let listed: Vec<_> = call
        .neuros()
        .filter_map(|name| registry.listing(name))
        .collect();
    let mut draft = call.with("text", text).into_draft(|name| {
        let mut manifests = listed.iter().map(|listing| &*listing.manifest);
        manifests.find(|manifest| manifest.name == name)
    });
    draft.rename_nodes("notify");
    draft
}

/// Sends the person what a run has said, or why it failed.
pub(crate) async fn notify(
    run: &RunContext,
    Notifier { call, agreement }: &Notifier,
    ended: &Result<(), Stop>,
) -> Result<(), Stop> {
    let (Some(turn), Ok(()) | Err(Stop::Failed(_))) = (&run.turn, ended) else {
        return Ok(());
    };
    let mut text = turn.log.reply(ended.is_ok());
    if let Err(Stop::Failed(Some(why))) = ended {
        text = format!("{text}\n\n{why}");
    }
    if text.trim().is_empty() {
        return Ok(());
    }
    let state = run.state.lock().clone();
    let executor = &run.shared.executor;
    let own = executor.start(
        run.turn.clone(),
        state,
        run.goal.clone(),
        run.cancel.clone(),
    )?;
    let own = Arc::new(own.unattended(agreement.clone()));
    let labels = run.taint.lock().of_the_whole().labels;
    own.taint.lock().plan_is_by(labels);
    let draft = draft_of_a_notification(&own, call, text.trim());
    agent::run_quietly(&own, draft).await.map(drop)
}
