//! Recognises "turn on neuro dev mode" without a model.
//!
//! A message counts only if every word in it is accounted for, so one that merely talks about a mode,
//! or asks for work as well, goes to the planner.

use super::profile::Switch;
use crate::settings::{CODE_DEV, GENERAL, NEURO_DEV};

const LONGEST: usize = 120;
const ON: &str = "on enable activate enter start use switch change go return set put";
const OFF: &str = "off disable deactivate exit leave quit stop end out";
/// A message with none of these is not looked at further.
const CLEAR: &str = "mode profile on off enable disable activate deactivate switch";
const FILLER: &str = "mode profile turn to into in of back over the my me us please now ok okay hey hi neo can could \
    would will you i we d s want like let lets just again then thanks thank great good alright ahead and get";
/// Of two that start alike, the longer comes first.
const NICKNAMES: [(&str, &str); 12] = [
    ("neuro development", NEURO_DEV),
    ("neuro developer", NEURO_DEV),
    ("neurodev", NEURO_DEV),
    ("code development", CODE_DEV),
    ("codedev", CODE_DEV),
    ("development", NEURO_DEV),
    ("developer", NEURO_DEV),
    ("dev", NEURO_DEV),
    ("coding", CODE_DEV),
    ("code", CODE_DEV),
    ("normal", GENERAL),
    ("default", GENERAL),
];

pub(crate) fn switch<P: IntoIterator<Item = String>>(
    message: &str,
    profiles: impl FnOnce() -> P,
) -> Option<Switch> {
    let has = |words: &str, list: &str| {
        list.split(' ')
            .any(|listed| words.split(' ').any(|word| word == listed))
    };
    let said = Some(message)
        .filter(|message| message.len() <= LONGEST && !message.contains('='))
        .map(spaced)?;
    if !has(&said, CLEAR) {
        return None;
    }
    let mut names: Vec<(String, String)> = profiles()
        .into_iter()
        .map(|name| (spaced(&name), name))
        .collect();
    names.sort_by_key(|(words, _)| std::cmp::Reverse(words.len()));
    names.extend(NICKNAMES.map(|(words, profile)| (spaced(words), profile.to_owned())));
    let (words, profile) = names.into_iter().find(|(words, _)| said.contains(words))?;

    let rest = said.replacen(&words, " ", 1);
    let is_known = |word: &str| [ON, OFF, FILLER].iter().any(|list| has(word, list));
    // "Exit to general mode" turns it on.
    let before = said
        .split(&words)
        .next()
        .unwrap_or_default()
        .trim_end_matches(" the");
    let is_destination = before.ends_with(" to") || before.ends_with(" into");
    let is_off = has(&rest, OFF) && !is_destination;
    // "Code" and "default" are everyday words, so it takes more to make them a profile's name.
    let is_a_name = has(&rest, "mode profile")
        || words.contains("dev ") && words != " dev "
        || matches!(rest.trim(), "on" | "off" | "switch to");
    let is_plain = is_a_name
        && rest.split_whitespace().all(is_known)
        && if is_off {
            !has(&rest, "on")
        } else {
            has(&rest, ON) || is_destination
        };
    is_plain.then_some(Switch::Toggle(profile, !is_off))
}

/// Its words in lower case, with a space before and after each.
fn spaced(text: &str) -> String {
    let words = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    format!(" {} ", words.collect::<Vec<_>>().join(" ").to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(message: &str) -> Option<Switch> {
        switch(message, || {
            [GENERAL, CODE_DEV, NEURO_DEV, "Code review"].map(String::from)
        })
    }

    #[test]
    fn a_plain_request_is_a_switch() {
        for (message, profile, on) in [
            ("turn on neuro dev mode", NEURO_DEV, true),
            (
                "Okay, can you enable Neuro-Dev mode please?",
                NEURO_DEV,
                true,
            ),
            ("turn dev mode off", NEURO_DEV, false),
            ("get me out of developer mode", NEURO_DEV, false),
            ("Let's switch to code_dev.", CODE_DEV, true),
            ("switch off coding mode", CODE_DEV, false),
            ("exit to general mode", GENERAL, true),
            ("stop and switch to dev mode", NEURO_DEV, true),
            ("general on", GENERAL, true),
            ("go back to the general profile", GENERAL, true),
            ("use the code review profile", "Code review", true),
        ] {
            assert_eq!(
                read(message),
                Some(Switch::Toggle(profile.into(), on)),
                "{message}"
            );
        }
    }

    #[test]
    fn talk_about_a_mode_is_not() {
        for message in [
            "how do I turn on dev mode?",
            "is dev mode on?",
            "don't turn on dev mode",
            "turn on developer mode in Android",
            "turn on dev mode and make a neuro",
            "turn dev mode off and on",
            "can you turn it off in the code?",
            "turn off the default",
            "start coding",
            "general",
            "dev mode",
        ] {
            assert_eq!(read(message), None, "{message}");
        }
    }
}
