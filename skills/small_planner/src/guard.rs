//! Refuses a choice that would lose content, repeat a failure, or claim work that was not done.

use crate::action::{ANSWER, Action, Choice};
use crate::deletion::deletable;
use crate::intent::{self, ADDING};
use crate::known::Known;
use crate::mend::{is_a_sum, mend};
use crate::message::{Message, words};

/// The error is the tool to rule out.
pub fn admit(choice: Choice, message: &Message, known: &Known) -> Result<Choice, String> {
    let actions = match choice {
        Choice::Answer(answer) if is_an_answer(&answer, message, known) => {
            return Ok(Choice::Answer(answer));
        }
        Choice::Answer(_) => return Err(ANSWER.into()),
        Choice::Calls(actions) => actions,
    };
    let mut kept: Vec<Action> = Vec::new();
    for action in actions {
        let action = mend(action, message, known);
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
    let dictates_a_file = intent::asks_for("create", message, known)
        && !known.has_run_another_neuro()
        && message
            .quotes()
            .iter()
            .any(|quote| !message.paths().contains(quote) && answer.contains(quote))
        && message.paths().iter().any(|path| !known.has_file(path));
    words(answer).next().is_some()
        && !dictates_a_file
        && (may_claim || !skill_backstage::claims_a_change(answer))
}

fn keeps_content(action: &Action, all: &[Action], message: &Message, known: &Known) -> bool {
    let is_mentioned = |text: &str| words(text).all(|word| message.has_word(&word));
    match action {
        // Not every server keeps to the grammar.
        _ if action.target().is_some() && !intent::asks_for(&action.tool(), message, known) => {
            false
        }
        Action::Delete { path } => deletable(message, known).contains(&path.as_str()),
        Action::Replace { old, new, .. } if old == new || has_stray_signs(old, new, message) => {
            false
        }
        Action::Replace { new, .. } if new.trim().is_empty() && !intent::asks_to_cut(message) => {
            false
        }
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
            let lost: Vec<String> = words(old)
                .filter(|word| !words(new).any(|own| own == *word))
                .collect();
            let is_a_respelling = words(old).count() == words(new).count()
                && lost.len() == 1
                && !lost[0].contains(char::is_numeric)
                && strsim::osa_distance(old, new) <= 2;
            // As in "set the size to 5", which names the line and the new value, but not the old one.
            let content = known.read(path).map_or("", |(content, _)| content);
            if old.is_empty() || content.matches(old.as_str()).count() != 1 {
                return false;
            }
            let line = content
                .lines()
                .find(|line| line.contains(old.trim()))
                .unwrap_or_default();
            let names_the_line = words(line).any(|word| word.len() > 3 && message.has_word(&word));
            let gives_the_value = words(new)
                .any(|word| message.has_word(&word) && !words(old).any(|own| own == word));
            lost.iter().all(|word| message.has_word(word))
                || is_a_respelling
                || lost.len() == 1 && names_the_line && gives_the_value
        }
        Action::Rewrite { path, .. } if known.content(path).is_none() => false,
        Action::Rewrite { .. } if intent::only_reorders(message) => has_the_same_words(all, known),
        Action::Rewrite { path, text } => {
            let written: Vec<String> = all
                .iter()
                .filter_map(|other| match other {
                    Action::Rewrite { text, .. } | Action::Create { text, .. } => Some(words(text)),
                    _ => None,
                })
                .flatten()
                .collect();
            let earlier = known.content(path).unwrap_or_default();
            let may_go =
                |line: &str| words(line).all(|word| written.contains(&word)) || is_mentioned(line);
            let is_dictated = message.asks_to_replace() && message.quotes() == [text.trim()];
            text.trim() != earlier.trim() && (is_dictated || earlier.lines().all(may_go))
        }
        _ => true,
    }
}

/// Whether the files that are rewritten hold, all together, just the words that they held.
fn has_the_same_words(actions: &[Action], known: &Known) -> bool {
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for action in actions {
        if let Action::Rewrite { path, text } = action {
            before.extend(known.content(path).unwrap_or_default().split_whitespace());
            after.extend(text.split_whitespace());
        }
    }
    let is_a_change = before != after;
    before.sort_unstable();
    after.sort_unstable();
    is_a_change && before == after
}

/// Such a model sometimes puts punctuation of its own around a value.
fn has_stray_signs(old: &str, new: &str, message: &Message) -> bool {
    new.chars()
        .any(|c| c.is_ascii_punctuation() && !old.contains(c) && !message.text.contains(c))
}
