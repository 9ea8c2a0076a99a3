//! The calls that a message stands for by its form: `@path` to read a file first, and `!line` to run a command.

use neo_plan::{Draft, PlanReading};
use neo_protocol::{Failure, Object, limits};
use serde_json::{Value, json};

use crate::exec::RunContext;

/// The line of a `!command`. A picture in Markdown starts with `![`.
pub fn command_in(message: &str) -> Option<&str> {
    let line = message.trim().strip_prefix('!')?;
    (!line.is_empty() && !line.starts_with(['[', '!'])).then(|| line.trim_start())
}

pub(super) fn command(run: &RunContext) -> Option<Draft> {
    let node = json!({ "neuro": run.settings.roles.shell, "params": { "command": command_in(&run.goal)? } });
    draft(json!({ "a": node }))
}

/// A word that names nothing in the workspace, such as `@alice`, is only a word.
pub(super) fn files(run: &RunContext) -> Result<Option<Draft>, Failure> {
    let roles = &run.settings.roles;
    let project = run.state.lock().project.clone();
    let reader_of = |path: &str| {
        let real = run
            .host
            .workspace
            .real_path(&format!("{}/{path}", project.as_deref().unwrap_or(".")))?;
        let is_a_folder = run.host.workspace.path.join(real).metadata().ok()?.is_dir();
        Some(if is_a_folder {
            &roles.folder_lister
        } else {
            &roles.file_reader
        })
    };
    let mut nodes = Object::new();
    let mut seen = Vec::new();
    // What is piped in or pasted comes later, and its author must not choose what is read.
    let first_paragraph = run
        .goal
        .trim_start()
        .split("\n\n")
        .next()
        .unwrap_or_default();
    for word in mentions(first_paragraph).take(limits::ATTACHED_FILES * 100) {
        let forms = [
            word,
            word.trim_end_matches([',', '.', ';', ':', '!', '?', ')']),
        ];
        let found = forms
            .into_iter()
            .filter(|path| !matches!(*path, "" | "/"))
            .find_map(|path| Some((path, reader_of(path)?)));
        if let Some((path, neuro)) =
            found.filter(|(path, neuro)| !seen.contains(path) && run.policy.profile.allows(neuro))
        {
            seen.push(path);
            nodes.insert(
                format!("attached{}", seen.len()),
                json!({ "neuro": neuro, "params": { "path": path }, "on_error": "skip" }),
            );
        }
    }
    if nodes.len() > limits::ATTACHED_FILES {
        return Err(Failure::invalid_input(format!(
            "a message may name {} files with @ at most; name their folder instead",
            limits::ATTACHED_FILES
        )));
    }
    Ok(Some(nodes)
        .filter(|nodes| !nodes.is_empty())
        .and_then(|nodes| draft(nodes.into())))
}

/// What follows each `@` that starts a word: up to a space, or between double quotes.
fn mentions(message: &str) -> impl Iterator<Item = &str> {
    let starts_a_word = |at: usize| {
        message[..at]
            .chars()
            .next_back()
            .is_none_or(|before| before.is_whitespace() || before == '(')
    };
    message
        .match_indices('@')
        .filter(move |(at, _)| starts_a_word(*at))
        .filter_map(|(at, _)| {
            let rest = neo_protocol::text::start_of(&message[at + 1..], limits::PATH_BYTES);
            match rest.strip_prefix('"') {
                Some(quoted) => Some(quoted.split_once('"')?.0),
                None => rest.split(char::is_whitespace).next(),
            }
        })
}

fn draft(nodes: Value) -> Option<Draft> {
    match neo_plan::read(&json!({ "nodes": nodes, "literal": true })) {
        PlanReading::Plan(draft) => Some(draft),
        _ => None,
    }
}
