//! What a turn tells the person: a reply, or what it had done when it stopped.

use std::sync::Arc;

use neo_events::NewEvent;
use neo_protocol::{FailureKind, text};
use serde_json::Value;

use super::attachments::command_in;
use super::stop::{Stop, fail};
use crate::exec::labels::reply_event;
use crate::exec::{RunContext, excerpt};
use crate::flow::OutputLabels;
use crate::render;

/// Returns whether there was anything to say.
pub(super) async fn say(
    run: &RunContext,
    reply: &Value,
    labels: &OutputLabels,
) -> Result<bool, Stop> {
    let Some(reply) = reply.as_str().filter(|text| !text.trim().is_empty()) else {
        return Ok(false);
    };
    run.record(vec![reply_event(run, reply.into(), labels).await])
        .await?;
    Ok(true)
}

pub(super) async fn show_last_output(run: &RunContext) -> Result<(), Stop> {
    let Some(record) = run.results.records().pop() else {
        return fail(
            "⚠️ Nothing ran and nothing was said. Send the message again, or try another model.",
        );
    };
    let labels = run.taint.lock().output(&record.id);
    let shown = match command_in(&run.goal) {
        Some(_) => render::command_output(&record.out()),
        None => render::output(&record.out()),
    };
    say(run, &shown.into(), &labels).await.map(drop)
}

/// A model may say that it has done what failed, so Neo has the last word.
pub(super) async fn warn_if_no_change_worked(run: &RunContext) -> Result<(), Stop> {
    let registry = &run.host.catalog.registry;
    let was_to_change = |neuro: &str| {
        registry
            .listing(neuro)
            .is_some_and(|own| own.manifest.capabilities.change_things())
    };
    let mut changes = run.results.records();
    changes.retain(|record| was_to_change(&record.neuro));
    // A refusal has been shown already.
    let has_failed = |record: &Arc<neo_plan::NodeResult>| {
        record
            .result
            .as_ref()
            .is_err_and(|failure| failure.kind != FailureKind::Denied)
    };
    if changes.is_empty() || !changes.iter().all(has_failed) || run.results.has_had_an_effect() {
        return Ok(());
    }
    let warning = "⚠️ Nothing was changed: each call that would have made a change failed.";
    Ok(run.record(vec![NewEvent::notice(warning)]).await?)
}

/// Ends the turn with what it has. A model sees this too, so that the next turn can go on from there.
pub(super) async fn stop_at<T>(run: &RunContext, limit: &str) -> Result<T, Stop> {
    let mut told = format!("⚠️ Stopped at {limit}.");
    if run.sub_run.is_none() {
        told += " Send another message to go on, or raise it under [budget] in config.toml.";
    }
    let told = format!("{told}\n\n{}", done_so_far(run))
        .trim_end()
        .to_owned();
    let labels = run.taint.lock().of_the_whole();
    say(run, &told.into(), &labels).await?;
    Err(Stop::Failed(None))
}

/// Empty if nothing has been done.
pub(super) fn done_so_far(run: &RunContext) -> String {
    let written = Vec::from_iter(run.results.written());
    let files = text::fenced(&text::some_of(&written), "");
    let files = (!written.is_empty()).then(|| format!("Files changed so far:\n{files}\n"));
    files.unwrap_or_default() + &finished_nodes(run)
}

fn finished_nodes(run: &RunContext) -> String {
    const LISTED: usize = 12;
    let records = run.results.records();
    let finished: Vec<_> = records
        .iter()
        .filter(|record| record.result.is_ok())
        .collect();
    let Some(last) = finished.last() else {
        return String::new();
    };
    let line = |record: &&Arc<neo_plan::NodeResult>| {
        format!(
            "{} {}",
            record.neuro,
            text::shorten(&excerpt::of(&record.params, 300).to_string(), 100)
        )
    };
    let lines: Vec<String> = finished[finished.len().saturating_sub(LISTED)..]
        .iter()
        .map(line)
        .collect();
    let calls = text::fenced(&lines.join("\n"), "");
    let output = render::output(&excerpt::of(&last.out(), 2_000));
    format!(
        "Finished so far: {}, ending with\n{calls}\nThe last one gave:\n\n{output}",
        finished.len()
    )
}
