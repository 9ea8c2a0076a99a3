//! Which words of a file the message lets an edit drop. Most of a message's words are none of those: its verbs, the
//! file's name, a new value, and the text that marks a place or is to be kept.

use crate::intent;
use crate::message::{CLAUSE_ENDS, Message, is_among, quotes, tokens, word_of, words};

const KEEPING: &str = "keep keeping leave leaving except not don't don’t never without \
    after before above below under beneath between beside";
const BEFORE_A_VALUE: &str = "to into with by for be";
const AFTER_A_VALUE: &str = "and from of in";
/// After one of these, "with" and "for" say which text is meant.
const DESCRIBING: &str = "line lines row rows entry one starts starting begins ends ending";
const BEFORE_A_VERB: &str = "and but then just please you now also";
const FILLERS: &str = "the a an this that it my from in of off out to with for and but then just please can could \
    would will you file line lines word words text";

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Dropped,
    NewValue,
    Kept,
}

/// In lower case. `content` is what the `edited` files hold.
pub fn droppable(message: &Message, edited: &[&str], content: &str) -> Vec<String> {
    let names_the_file = |piece: &str| {
        let is_it = |token: &str, path: &str| {
            token.trim_start_matches("./") == path || path.rsplit('/').next() == Some(token)
        };
        let token = quotes(piece).pop().or(tokens(piece).next());
        token.is_some_and(|token| edited.iter().any(|path| is_it(token, path)))
    };
    let in_the_file: Vec<String> = words(content).collect();
    let is_a_phrase = |pair: [&str; 2]| in_the_file.windows(2).any(|own| own == pair);

    let (pieces, replaces) = (message.pieces(), !intent::only_cuts(message));
    let (mut role, mut dropped) = (Role::Dropped, Vec::new());
    for (at, piece) in pieces.iter().enumerate() {
        let before = at.checked_sub(1).map_or("", |before| pieces[before]);
        let (last, word) = (word_of(before), word_of(piece));
        let next = word_of(pieces.get(at + 1).unwrap_or(&""));
        let starts_a_clause = before.is_empty() || before.ends_with(CLAUSE_ENDS);
        let is_quoted = !quotes(piece).is_empty();
        let is_the_verb = !is_quoted
            && (starts_a_clause || is_among(&last, BEFORE_A_VERB))
            && (intent::is_a_verb(&word) || intent::is_a_verb_of_cutting(&word));
        // A comma may only go on with a list of things to keep.
        if is_the_verb || starts_a_clause && (role == Role::NewValue || !before.ends_with(',')) {
            role = Role::Dropped;
        }
        if !is_quoted {
            role = match role {
                _ if is_among(&word, KEEPING) => Role::Kept,
                Role::NewValue if is_among(&word, AFTER_A_VALUE) => Role::Dropped,
                Role::Dropped
                    if replaces
                        && is_among(&word, BEFORE_A_VALUE)
                        && !is_among(&last, DESCRIBING) =>
                {
                    Role::NewValue
                }
                same => same,
            };
        }
        let is_a_filler = !is_quoted
            && is_among(&word, FILLERS)
            && !is_a_phrase([&last, &word])
            && !is_a_phrase([&word, &next]);
        if role == Role::Dropped && !is_the_verb && !is_a_filler && !names_the_file(piece) {
            dropped.extend(words(piece));
            // A line of signs has no words.
            let signs = quotes(piece)
                .pop()
                .filter(|quote| words(quote).next().is_none());
            dropped.extend(signs.map(|signs| signs.trim().to_owned()));
        }
    }
    dropped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_text_that_is_to_go_may_be_dropped() {
        for (text, expected) in [
            ("Please remove eggs from the file my/notes.txt", "eggs"),
            ("In \"my/notes.txt\", delete the line with eggs.", "eggs"),
            ("Remove go to the gym from notes.txt", "go to the gym"),
            ("Replace eggs with milk, and rye by oats", "eggs rye"),
            ("Change the port from 80 to 8080", "port 80"),
            (
                "Replace \"set to go\" with \"a, b\" in notes.txt",
                "set to go",
            ),
            ("Replace old.txt with new.txt in notes.txt", "old txt"),
            ("Remove \"---\" from notes.txt", "---"),
            ("Remove the line after milk", ""),
            ("Keep milk, rye and oats, but remove eggs", "eggs"),
            ("Don't remove milk. Remove eggs", "eggs"),
        ] {
            let content = "go to the gym\nthe eggs";
            let mut found = droppable(&Message::new(text, ""), &["my/notes.txt"], content);
            found.dedup();
            assert_eq!(found.join(" "), expected, "{text}");
        }
    }
}
