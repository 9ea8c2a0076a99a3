//! Fits a prompt into a model's context by having the compactor summarise its oldest parts. The record keeps them all.

use std::collections::HashMap;
use std::sync::Arc;

use neo_events::{EventData, NewEvent};
use neo_policy::flow::Source;
use neo_protocol::{Message, Sender, TurnId, limits, text};
use neo_store::History;
use serde_json::json;

use super::roles::{LEAST_BYTES, call_role, context_budget, has_overflowed, load_role};
use super::steps::Steps;
use super::stop::{Stop, fail};
use crate::exec::{RunContext, background, labels};

/// What a message costs beyond its text.
const MESSAGE_BYTES: usize = 32;

/// With the calls of their turns.
fn bytes_of(messages: &[(TurnId, Message)], calls: &HashMap<TurnId, String>) -> usize {
    let of_the_turn = |turn: &[(TurnId, Message)]| {
        let said: usize = turn
            .iter()
            .map(|(_, message)| message.text.len() + MESSAGE_BYTES)
            .sum();
        said + calls.get(&turn[0].0).map_or(0, String::len)
    };
    messages.chunk_by(|a, b| a.0 == b.0).map(of_the_turn).sum()
}

/// Fits the history and the steps into `available` bytes, beside the goal and `more` bytes. After an overflow
/// the estimates are known to be wrong, so all goes that can.
pub(super) async fn fit_into_context(
    run: &Arc<RunContext>,
    steps: &mut Steps,
    available: usize,
    more: usize,
    history: History,
    overflowed: bool,
) -> Result<(), Stop> {
    let available = available.saturating_sub(steps.goal.len()).max(LEAST_BYTES);
    steps.fit(run, available);
    let mut said = bytes_of(&history.messages, &history.calls)
        + history.summary.as_ref().map_or(0, String::len);
    if !overflowed && said + steps.bytes() + more <= available {
        return Ok(());
    }
    if !history.messages.is_empty() && (overflowed || said > available / 4) {
        said = compact_history(
            run,
            history,
            available,
            if overflowed { 0 } else { available / 8 },
            "",
        )
        .await?;
    }
    let count = steps.too_many(
        if overflowed { 0 } else { available / 4 },
        if overflowed {
            available * 3 / 5
        } else {
            available * 7 / 20
        },
    );
    if count > 0 && (overflowed || said + steps.bytes() + more > available * 3 / 4) {
        let oldest: Vec<String> = steps
            .iter()
            .take(count)
            .map(|step| json!(step).to_string())
            .collect();
        let summary = summarise(
            run,
            steps.summary.clone(),
            &oldest.join("\n"),
            available / 8,
            Some(&steps.goal),
            "",
        )
        .await?;
        run.emit(EventData::StepsCompaction {
            steps: count,
            summary: summary.clone(),
        })
        .await?;
        steps.replace_oldest(count, summary);
    }
    Ok(())
}

/// `/compact`.
pub(super) async fn compact_on_request(
    run: &Arc<RunContext>,
    instructions: &str,
) -> Result<(), Stop> {
    let history = background::history(run, u32::MAX).await?;
    let planner = load_role(run, &run.policy.profile.planner).await?;
    let told = match history.messages.len() {
        0 => "There is nothing to compact.".to_owned(),
        count => {
            let bytes = compact_history(
                run,
                history,
                context_budget(run, &planner) / 2,
                0,
                instructions,
            )
            .await?;
            format!(
                "The model now sees {count} messages as a summary of {bytes} bytes. The record keeps them all."
            )
        }
    };
    Ok(run.record(vec![NewEvent::notice(told)]).await?)
}

/// Keeps the latest whole turns that fit in `kept` bytes. Returns the bytes that are left.
async fn compact_history(
    run: &Arc<RunContext>,
    History {
        summary,
        messages,
        mut calls,
    }: History,
    available: usize,
    kept: usize,
    instructions: &str,
) -> Result<usize, Stop> {
    let mut used = 0;
    let fits = |turn: &&[(TurnId, Message)]| {
        used += bytes_of(turn, &calls);
        used <= kept
    };
    let keeps: usize = messages
        .chunk_by(|a, b| a.0 == b.0)
        .rev()
        .take_while(fits)
        .map(<[_]>::len)
        .sum();
    let (old, recent) = messages.split_at(messages.len() - keeps);
    let Some((through, _)) = old.last() else {
        return Ok(bytes_of(recent, &calls) + summary.map_or(0, |summary| summary.len()));
    };
    let line = |(turn, message): &(TurnId, Message)| {
        let calls = calls
            .remove(turn)
            .map(|calls| format!("\n{{\"calls\":{calls}}}"));
        json!({ if message.sender == Sender::User { "user" } else { "assistant" }: message.text })
            .to_string()
            + &calls.unwrap_or_default()
    };
    let record = old.iter().map(line).collect::<Vec<_>>().join("\n");
    let summary = summarise(run, summary, &record, available / 8, None, instructions).await?;
    run.emit(EventData::Compaction {
        messages: old.len(),
        through: Some(*through),
        summary: summary.clone(),
    })
    .await?;
    Ok(summary.len() + bytes_of(recent, &calls))
}

/// Folds `text` into the `summary` so far, a part at a time if it is more than the model can take.
async fn summarise(
    run: &Arc<RunContext>,
    mut summary: Option<String>,
    text: &str,
    bytes: usize,
    goal: Option<&str>,
    instructions: &str,
) -> Result<String, Stop> {
    let compactor = load_role(run, &run.settings.roles.compactor).await?;
    let bytes = bytes.clamp(400, limits::SUMMARY_BYTES);
    let mut seen = labels::of_the_conversation(run, &run.taint.lock())?;
    seen.private.insert(Source::Conversation);
    let part_bytes = |available: usize| {
        available
            .saturating_sub(bytes + instructions.len())
            .max(LEAST_BYTES)
            * 4
            / 5
    };
    let most = part_bytes(context_budget(run, &compactor)).saturating_mul(limits::SUMMARY_CALLS);
    let mut rest = &text[text.ceil_char_boundary(text.len().saturating_sub(most))..];
    let mut overflows = 0;
    while !rest.is_empty() {
        let available = context_budget(run, &compactor);
        let part = text::start_of(rest, part_bytes(available));
        let offered = vec![
            ("text", part.into()),
            ("summary", json!(summary)),
            (
                "goal",
                json!(goal.map(|goal| text::start_of(goal, available / 8))),
            ),
            (
                "instructions",
                json!(Some(instructions).filter(|given| !given.is_empty())),
            ),
            ("bytes", bytes.into()),
        ];
        let answer = call_role(run, &compactor, "compactor", offered, seen.clone()).await;
        if answer.is_err() && has_overflowed(run, &answer, &compactor, available, &mut overflows) {
            continue;
        }
        let (answer, output) = answer?;
        labels::label_what_is_said(run, &output.labels).await?;
        match answer["summary"]
            .as_str()
            .map(str::trim)
            .filter(|new| !new.is_empty())
        {
            Some(new) => {
                (summary, rest) = (
                    Some(text::start_of(new, bytes).to_owned()),
                    &rest[part.len()..],
                )
            }
            None => {
                return fail(
                    "⚠️ The summary came back empty, so nothing was compacted. Send the message again, or try another model.",
                );
            }
        }
    }
    Ok(summary.unwrap_or_default())
}
