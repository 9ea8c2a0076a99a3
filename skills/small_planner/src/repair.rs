//! Mends a change whose meaning is plain, but which the model has written wrongly.

use crate::action::Action;
use crate::intent;
use crate::known::Known;
use crate::message::{Message, tokens, words};

/// Of two texts, from 0 to 1. Above this, one is a faulty copy of the other.
const NEARLY_THE_SAME: f64 = 0.8;

pub fn repair(action: Action, message: &Message, known: &Known) -> Action {
    match action {
        Action::Create { path, text } => {
            let meant = result_of(&text, message, known).or_else(|| joined(&text, message, known));
            let text = meant.unwrap_or(text);
            Action::Create { path, text }
        }
        Action::Replace { path, old, new } => {
            let content = known.read(&path).map_or("", |(content, _)| content);
            let meant = removal(content, &old, &new, message)
                .or_else(|| value_for_a_key(content, &old, &new, message))
                .or_else(|| only_the_named_number(content, &old, &new, message));
            let (old, new) = meant.unwrap_or((old, new));
            Action::Replace { path, old, new }
        }
        other => other,
    }
}

/// A date, a version or a phone number is none.
pub fn is_a_sum(text: &str, message: &Message) -> bool {
    let has_an_operator = ["*", "^", " + ", " - ", " / "]
        .iter()
        .any(|operator| text.contains(operator));
    let is_of_a_sum = |c: char| c.is_ascii_digit() || " \n.()+-*/^".contains(c);
    has_an_operator
        && text.contains(|c: char| c.is_ascii_digit())
        && text.chars().all(is_of_a_sum)
        && !message.quotes().contains(&text.trim())
}

/// It writes the sum that it has just had worked out.
fn result_of(text: &str, message: &Message, known: &Known) -> Option<String> {
    let mut calculations = known.outcomes.iter().rev();
    let last = calculations.find(|own| matches!(own.action, Action::Calculate { .. }))?;
    let result = &last.result.as_ref().ok()?["result"];
    (result.is_number() && is_a_sum(text, message)).then(|| result.to_string())
}

/// It means the named files one after another, and types them out with slips or gives only their names.
fn joined(text: &str, message: &Message, known: &Known) -> Option<String> {
    let mut paths = message.paths();
    paths.retain(|path| known.has_file(path));
    let mut whole = String::new();
    for path in &paths {
        if !whole.is_empty() && !whole.ends_with('\n') {
            whole.push('\n');
        }
        whole += known.content(path)?;
    }
    let stands_for_them = |(open, close): &(&str, &str)| {
        let placeholders = paths.iter().map(|path| format!("{open}{path}{close}"));
        text.split_whitespace().collect::<String>() == placeholders.collect::<String>()
    };
    let is_meant = [("<", ">"), ("{", "}"), ("{{", "}}")]
        .iter()
        .any(stands_for_them)
        || strsim::normalized_levenshtein(text.trim(), whole.trim()) > NEARLY_THE_SAME
            && words(text).count() == words(&whole).count()
            && words(text)
                .all(|word| !message.has_word(&word) || words(&whole).any(|own| own == word));
    (paths.len() > 1 && is_meant).then_some(whole)
}

/// Asked to take a text out, it puts another in its place, or leaves an empty line.
fn removal(content: &str, old: &str, new: &str, message: &Message) -> Option<(String, String)> {
    let keeps_a_part =
        !new.trim().is_empty() && words(new).all(|word| words(old).any(|own| own == word));
    if !intent::only_cuts(message) || keeps_a_part {
        return None;
    }
    let line = content
        .split_inclusive('\n')
        .find(|line| line.trim() == old.trim());
    Some((line.unwrap_or(old).into(), String::new()))
}

/// Asked to set a key, it puts the new value in the key's place.
fn value_for_a_key(
    content: &str,
    old: &str,
    new: &str,
    message: &Message,
) -> Option<(String, String)> {
    let is_a_respelling = strsim::osa_distance(old, new) <= 2;
    if message.asks_to_rename() || is_a_respelling || new.contains(old) {
        return None;
    }
    let line = content[content.find(old)?..].lines().next()?;
    let after_the_key = line.get(old.len()..)?.trim_start_matches(['"', '\'', ' ']);
    let rest = after_the_key.strip_prefix([':', '='])?.trim_start();
    let value = match rest.chars().next()? {
        quote @ ('"' | '\'') => &rest[1..][..rest[1..].find(quote)?],
        _ => rest.split([',', '}', '#']).next()?.trim_end(),
    };
    let before_the_value = &line[..line.len() - rest.trim_start_matches(['"', '\'']).len()];
    Some((
        format!("{before_the_value}{value}"),
        format!("{before_the_value}{}", new.trim_matches(['"', '\''])),
    ))
}

/// The message gives an old number and a new one, and it puts the new one in place of more than the old.
fn only_the_named_number(
    content: &str,
    old: &str,
    new: &str,
    message: &Message,
) -> Option<(String, String)> {
    let numbers = |text: &str, other: &str| -> Vec<String> {
        let tokens = tokens(message.text).filter(|own| own.starts_with(char::is_numeric));
        let own = tokens.filter(|own| text.contains(own) && !other.contains(own));
        own.map(str::to_owned).collect()
    };
    match (&numbers(old, new)[..], &numbers(new, old)[..]) {
        ([from], [to]) if content.matches(from.as_str()).count() == 1 => {
            let loses_more = words(old)
                .any(|word| !message.has_word(&word) && !words(new).any(|own| own == word));
            loses_more.then(|| (from.clone(), to.clone()))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_goes_after_its_key_unless_the_key_is_to_be_renamed() {
        let set = Message::new("Make the mode fast", "");
        for (content, old, new) in [
            (
                r#"{"mode": "a, b", "n": 1}"#,
                r#"mode": "a, b"#,
                r#"mode": "fast"#,
            ),
            ("mode=slow # why\n", "mode=slow", "mode=fast"),
        ] {
            let mended = value_for_a_key(content, "mode", "fast", &set);
            assert_eq!(mended, Some((old.into(), new.into())));
        }
        let rename = Message::new("Rename mode as speed", "");
        assert_eq!(value_for_a_key("mode=a", "mode", "speed", &rename), None);
        assert_eq!(value_for_a_key("a mode b", "mode", "fast", &set), None);
    }

    #[test]
    fn only_the_number_that_is_named_changes() {
        let message = Message::new("It says 14, and should say 15", "");
        let mended = only_the_named_number("Room 14 east", "Room 14 east", "15", &message);
        assert_eq!(mended, Some(("14".into(), "15".into())));
        assert!(is_a_sum("3 * 4", &message) && !is_a_sum("2020-01-02", &message));
    }
}
