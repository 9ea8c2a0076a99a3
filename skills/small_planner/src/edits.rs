//! Whether an edit drops only text that the message lets go.

use crate::action::Action;
use crate::dropping::droppable;
use crate::intent;
use crate::known::Known;
use crate::message::{Message, words};

pub fn may_replace(path: &str, content: &str, old: &str, new: &str, message: &Message) -> bool {
    if old.is_empty()
        || old == new
        || content.matches(old).count() != 1
        || has_stray_signs(old, new, message)
        || new.trim().is_empty() && !intent::asks_to_cut(message)
    {
        return false;
    }
    let lost = missing(pieces(old), pieces(new));
    if intent::only_adds(message) {
        return lost.is_empty();
    }
    let is_a_respelling = message.says_any("fix correct mend repair")
        && words(old).count() == words(new).count()
        && strsim::osa_distance(old, new) <= 2
        && lost.iter().all(|word| !word.contains(char::is_numeric));
    let loses_signs = has_stray_signs(new, old, message);
    if loses_signs && !is_a_respelling && !intent::asks_to_cut(message) {
        return false;
    }
    // As in "set the size to 5", which names the line and the new value, but not the old one.
    let line = content
        .lines()
        .find(|line| line.contains(old.trim()))
        .unwrap_or_default();
    let droppable = droppable(message, &[path], content);
    let names_the_line = words(line).any(|word| word.len() > 3 && droppable.contains(&word));
    let gives_the_value =
        words(new).any(|word| message.has_word(&word) && !words(old).any(|own| own == word));
    lost.iter().all(|word| droppable.contains(word))
        || lost.len() == 1 && (is_a_respelling || names_the_line && gives_the_value)
}

/// Text may pass between the files that `all` rewrites.
pub fn may_rewrite(
    path: &str,
    text: &str,
    all: &[Action],
    message: &Message,
    known: &Known,
) -> bool {
    if known
        .content(path)
        .is_none_or(|earlier| earlier.trim() == text.trim())
    {
        return false;
    }
    if intent::replaces_all_of(path, message) && message.quotes() == [text.trim()] {
        return true;
    }
    let (mut edited, mut before, mut after) = (Vec::new(), String::new(), String::new());
    for action in all {
        if let Action::Rewrite { path, text } = action {
            edited.push(path.as_str());
            before += &format!("{}\n", known.content(path).unwrap_or_default());
            after += &format!("{text}\n");
        }
    }
    let lost = missing(pieces(&before), pieces(&after));
    let is_untouched = |line: &&str| !pieces(line).iter().any(|piece| lost.contains(piece));
    let signs_to_keep = before.lines().filter(is_untouched).flat_map(signs);
    if !missing(signs_to_keep, signs(&after)).is_empty() && !intent::asks_to_convert(message) {
        return false;
    }
    if intent::only_reorders(message) {
        return lost.is_empty() && missing(pieces(&after), pieces(&before)).is_empty();
    }
    let droppable = droppable(message, &edited, &before);
    lost.iter().all(|word| droppable.contains(word))
}

/// Each of `after` stands for only one of `before`.
fn missing<T: PartialEq>(
    before: impl IntoIterator<Item = T>,
    after: impl IntoIterator<Item = T>,
) -> Vec<T> {
    let (mut after, mut missing) = (Vec::from_iter(after), Vec::new());
    for item in before {
        match after.iter().position(|own| *own == item) {
            Some(at) => drop(after.swap_remove(at)),
            None => missing.push(item),
        }
    }
    missing
}

fn signs(text: &str) -> impl Iterator<Item = char> {
    text.chars()
        .filter(|c| !c.is_alphanumeric() && !c.is_whitespace())
}

/// Its words, and each line that has only signs.
fn pieces(text: &str) -> Vec<String> {
    let signs = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && words(line).next().is_none());
    words(text).chain(signs.map(str::to_owned)).collect()
}

/// Such a model sometimes puts punctuation of its own around a value.
fn has_stray_signs(old: &str, new: &str, message: &Message) -> bool {
    new.chars()
        .any(|c| c.is_ascii_punctuation() && !old.contains(c) && !message.text.contains(c))
}
