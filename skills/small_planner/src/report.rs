//! How a turn ends. Whatever it says of changes comes from their results.

use neo_sdk::{Error, Result, Value, json};

use crate::action::{Action, Change};
use crate::intent;
use crate::known::{Known, Outcome};
use crate::message::Message;

pub fn changes(known: &Known) -> Result<Value> {
    let has_replied = |outcome: &Outcome| {
        outcome
            .result
            .as_ref()
            .is_ok_and(|out| out["reply"].is_string())
    };
    let lines: Vec<String> = known
        .changes()
        .filter(|outcome| !has_replied(outcome))
        .map(line)
        .collect();
    Ok(json!({ "reply": lines.join("\n\n"), "again": false }))
}

pub fn answer(answer: &str, message: &Message, known: &Known) -> Result<Value> {
    // After a change that was refused, it tends to describe the file as if that had been made.
    let was_refused = Change::ALL
        .iter()
        .any(|change| known.rules_out(change.tool()));
    if known.changes().next().is_some() || was_refused && intent::asks_for_a_change(message, known)
    {
        return giving_up(known);
    }
    // A claim in another language, or in unusual words, gets past the guard.
    let may_expect_a_change = !intent::only_asks(message, known)
        && !known.has_run_another_neuro()
        && (message.has_own_paths() || !known.named(message).is_empty());
    let reply = match may_expect_a_change {
        true => format!("{answer}\n\nNo file was changed."),
        false => answer.into(),
    };
    Ok(json!({ "reply": reply, "again": false }))
}

pub fn giving_up(known: &Known) -> Result<Value> {
    let failures: String = known
        .changes()
        .map(|outcome| format!(" {}", line(outcome)))
        .collect();
    let outcome = if known.has_run_another_neuro() {
        ""
    } else {
        ", and changed no file"
    };
    Err(Error::failed(format!(
        "the model found no sound way to do that{outcome}.{failures} Name each file and what to do with it, \
         or try a larger model"
    )))
}

fn line(outcome: &Outcome) -> String {
    let target = outcome.action.target().unwrap_or_default();
    match (&outcome.action, &outcome.result) {
        (_, Err(why)) => format!("`{target}` was not changed: {why}."),
        (Action::Create { .. }, _) => format!("Created `{target}`."),
        (Action::Append { .. }, _) => format!("Added to the end of `{target}`."),
        (Action::Replace { old, new, .. }, _) if new.is_empty() => {
            format!("Removed {} from `{target}`.", json!(old.trim()))
        }
        (Action::Replace { old, new, .. }, _) => {
            format!("Replaced {} with {} in `{target}`.", json!(old), json!(new))
        }
        (Action::Copy { path, .. }, _) => format!("Copied `{path}` to `{target}`."),
        (Action::Move { path, .. }, _) => format!("Moved `{path}` to `{target}`."),
        _ => format!("Rewrote `{target}`."),
    }
}
