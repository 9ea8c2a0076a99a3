//! Refuses a choice that would lose content, repeat a failure, or claim work that was not done.

use neo_sdk::conversation::Signature;

use crate::action::{ANSWER, Action, Change, Choice};
use crate::deletion::deletable;
use crate::edits::{may_replace, may_rewrite};
use crate::intent::{self, ADDING};
use crate::known::Known;
use crate::message::{Message, words};
use crate::repair::{is_a_sum, repair};

/// The error is the tool to rule out.
pub fn admit(
    choice: Choice,
    message: &Message,
    known: &Known,
    others: &[&Signature],
) -> Result<Choice, String> {
    let actions = match choice {
        Choice::Answer(answer) if is_an_answer(&answer, message, known) => {
            return Ok(Choice::Answer(answer));
        }
        Choice::Answer(_) => return Err(ANSWER.into()),
        Choice::Calls(actions) => actions,
    };
    let mut kept: Vec<Action> = Vec::new();
    for action in actions {
        if let Action::Other { tool, .. } = &action
            && !others.iter().any(|neuro| neuro.name == *tool)
        {
            return Err(tool.clone());
        }
        let action = repair(action, message, known);
        let is_a_second_version = |earlier: &Action| {
            earlier.target().is_some()
                && earlier.target() == action.target()
                && !matches!(
                    (earlier, &action),
                    (
                        Action::Replace { .. } | Action::Append { .. },
                        Action::Replace { .. } | Action::Append { .. }
                    )
                )
        };
        if !kept.contains(&action) && !kept.iter().any(is_a_second_version) {
            kept.push(action);
        }
    }
    let first = kept.first().map(Action::tool).unwrap_or_default();
    kept.retain(|action| !known.has_tried(action));
    // A change that comes with a look was written without what that will show.
    if kept.iter().any(|action| action.target().is_none()) {
        kept.retain(|action| action.target().is_none());
    }
    match kept
        .iter()
        .find(|action| !keeps_content(action, &kept, message, known))
    {
        Some(harmful) => Err(harmful.tool()),
        None if kept.is_empty() => Err(first),
        None => Ok(Choice::Calls(kept)),
    }
}

/// The tool that would tell it what it has only guessed.
pub fn tool_for_a_guess(choice: &Choice, message: &Message, known: &Known) -> Option<&'static str> {
    match choice {
        Choice::Calls(actions) => {
            writes_an_unseen_number(actions, message, known).then_some("calculate")
        }
        Choice::Answer(answer) => picks_an_unseen_file(answer, message, known).then_some("search"),
    }
}

fn picks_an_unseen_file(answer: &str, message: &Message, known: &Known) -> bool {
    let mut named = known.files.iter().filter(|file| answer.contains(*file));
    let (only, has_looked) = (
        named.next().filter(|_| named.next().is_none()),
        known.has_used("search") || known.has_used("read"),
    );
    let names_none = known.subjects(message).is_empty() && known.named(message).is_empty();
    only.is_some() && known.files.len() > 1 && !has_looked && names_none
}

/// Such a model cannot add.
fn writes_an_unseen_number(actions: &[Action], message: &Message, known: &Known) -> bool {
    let results = known.outcomes.iter().flat_map(|outcome| &outcome.result);
    let shown: Vec<String> = results
        .flat_map(|out| words(&out.to_string().replace("\\n", " ")).collect::<Vec<_>>())
        .chain(words(message.text))
        .collect();
    actions.iter().any(|action| match action {
        Action::Create { text, .. } | Action::Append { text, .. } => {
            text.trim().parse::<f64>().is_ok() && words(text).any(|word| !shown.contains(&word))
                || is_a_sum(text, message) && !known.has_used("calculate")
        }
        _ => false,
    })
}

fn is_an_answer(answer: &str, message: &Message, known: &Known) -> bool {
    let may_claim = known.has_run_another_neuro() || intent::only_asks(message, known);
    // It would tell what the file says, with no file made.
    let dictates_a_file = intent::asks_for(Change::Create, message, known)
        && !known.has_run_another_neuro()
        && message
            .quotes()
            .iter()
            .any(|quote| !message.paths().contains(quote) && answer.contains(quote))
        && message.paths().iter().any(|path| !known.has_file(path));
    words(answer).next().is_some()
        && !dictates_a_file
        && (may_claim || !skill_shared::claims_a_change(answer))
}

fn keeps_content(action: &Action, all: &[Action], message: &Message, known: &Known) -> bool {
    let is_mentioned = |text: &str| words(text).all(|word| message.has_word(&word));
    // Not every server keeps to the grammar.
    if let Some(change) = action.change()
        && !intent::asks_for(change, message, known)
    {
        return false;
    }
    match action {
        Action::Delete { path } => deletable(message, known).contains(&path.as_str()),
        Action::Copy { to, .. } | Action::Move { to, .. } => {
            words(to).any(|word| message.has_word(&word))
        }
        Action::Create { path, .. } if known.has_file(path) => false,
        // A file that is typed out again loses its exact bytes, and whatever was not shown of it.
        Action::Create { text, .. } => {
            let mut shown = known.outcomes.iter().filter_map(|own| own.content());
            is_mentioned(text) || shown.all(|(content, _)| content.trim() != text.trim())
        }
        // It falls back on this when its edit is refused.
        Action::Append { .. } if known.rules_out("replace") && !message.says_any(ADDING) => false,
        Action::Append { path, text } => {
            let content = known.read(path).map_or("", |(content, _)| content);
            !content.contains(text.trim()) || is_mentioned(text)
        }
        Action::Replace { path, old, new } => {
            let content = known.read(path).map_or("", |(content, _)| content);
            may_replace(path, content, old, new, message)
        }
        Action::Rewrite { path, text } => may_rewrite(path, text, all, message, known),
        _ => true,
    }
}
