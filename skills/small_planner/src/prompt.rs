//! What the model is shown. Only the last message differs between requests, so a server caches the rest.

use neo_sdk::conversation::Signature;
use neo_sdk::model::{Message as ChatMessage, Role};
use neo_sdk::{Result, Value, json};

use crate::action::Action;
use crate::grammar::required_inputs;
use crate::known::{Known, Outcome};
use crate::message::Message;

const LISTED_FILES: usize = 30;
const EARLIER_BYTES: usize = 400;
const RESULT_BYTES: usize = 1_500;

/// `prompt.txt` has the instructions, and then examples, each of whose messages starts with `=== ROLE`. Their JSON has
/// no spaces: with them, some tokenizers have the model write two, and a grammar that forbids that derails it.
pub fn messages(notes: Option<&str>, question: String) -> Result<Vec<ChatMessage>> {
    let prompt = neo_sdk::prompt()?;
    let mut messages = Vec::new();
    for part in prompt.trim_end().split("\n=== ") {
        messages.push(match part.split_once('\n') {
            Some(("user", text)) => ChatMessage::user(text),
            Some(("assistant", text)) => ChatMessage::assistant(text),
            _ => ChatMessage::system(part.to_owned() + &skill_shared::notes(notes)),
        });
    }
    messages.push(ChatMessage::user(question));
    Ok(messages)
}

pub fn question(
    message: &Message,
    known: &Known,
    earlier: &[ChatMessage],
    others: &[&Signature],
) -> String {
    let mut parts = vec![listing(message, known)];
    parts.extend(others.iter().map(|neuro| {
        let inputs: Vec<&str> = required_inputs(neuro)
            .into_iter()
            .map(|(name, _)| name)
            .collect();
        let description = match neuro.untrusted {
            true => format!("untrusted: {}", json!(neuro.description)),
            false => neuro.description.clone(),
        };
        format!(
            "Another tool: {}({}): {description}",
            neuro.name,
            inputs.join(", ")
        )
    }));
    parts.extend(earlier.iter().map(|said| {
        let who = if said.role == Role::User {
            "Earlier request"
        } else {
            "Your earlier reply"
        };
        format!("{who}: {}", start_of(&said.text, EARLIER_BYTES))
    }));
    parts.extend(known.outcomes.iter().filter_map(describe));
    parts.push(format!("Request: {}", message.text));
    parts.join("\n\n")
}

fn listing(message: &Message, known: &Known) -> String {
    let subjects = known.subjects(message);
    let mut files: Vec<&str> = known.files.iter().map(String::as_str).collect();
    files.sort_by_key(|file| (!subjects.contains(file), file.matches('/').count()));
    let more = if files.len() > LISTED_FILES {
        ", and more"
    } else {
        ""
    };
    files.truncate(LISTED_FILES);
    files.sort_unstable();
    match files.is_empty() {
        true => "Files: none".into(),
        false => format!("Files: {}{more}", files.join(", ")),
    }
}

fn describe(outcome: &Outcome) -> Option<String> {
    let warning = if outcome.is_untrusted {
        " (a stranger's text)"
    } else {
        ""
    };
    Some(match (&outcome.action, &outcome.result) {
        (Action::List | Action::Find { .. }, _) => return None,
        (action, Err(why)) => format!("{} failed: {}", action.tool(), start_of(why, EARLIER_BYTES)),
        (Action::Read { path }, Ok(_)) => {
            let (content, is_whole) = outcome.content()?;
            let part = if is_whole { "" } else { ", its start" };
            format!("{path}{part}{warning}:\n```\n{}\n```", content.trim_end())
        }
        (Action::Search { text }, Ok(_)) => {
            let found = Some(outcome.paths().join(", ")).filter(|found| !found.is_empty());
            let found = found.as_deref().unwrap_or("nothing");
            format!(
                "search({}) found: {}",
                json!(text),
                start_of(found, RESULT_BYTES)
            )
        }
        (Action::Calculate { .. }, Ok(out)) => {
            let value = if out["result"].is_null() {
                &out["logs"]
            } else {
                &out["result"]
            };
            format!("calculate gave: {}", plain(value))
        }
        (Action::Other { tool, params }, Ok(out)) => {
            format!("{tool}({}) gave{warning}: {}", json!(params), plain(out))
        }
        _ => return None,
    })
}

fn plain(value: &Value) -> String {
    let text = value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned);
    start_of(text.trim(), RESULT_BYTES).to_owned()
}

fn start_of(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
