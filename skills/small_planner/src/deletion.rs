//! Which of the files that a message names it wants deleted. "Remove a line from a.txt" and "keep a.txt" name one too.

use crate::intent::{DELETING, is_a_verb};
use crate::known::Known;
use crate::message::{Message, is_among, tokens};

const SPARING: &str = "keep keeping leave leaving except not don't don’t never without apart but";
/// After one of these, a file is a place or a comparison.
const PREPOSITIONS: &str = "from in inside within of off as to like than by";
/// As in "rid of" and "ending in".
const TAKE_A_PREPOSITION: &str = "rid dispose end ends ending";
const PARTS: &str =
    "line lines word words row rows entry entries sentence paragraph typo content contents";

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// No verb has come yet, as in "a.txt is junk, so delete it".
    Topic,
    Deleted,
    Place,
    Spared,
}

pub fn deletable<'a>(message: &Message, known: &'a Known) -> Vec<&'a str> {
    let roles = roles(message.text);
    let is_a_folder = |token: &str| {
        let alone = Message::new(token, "");
        known.files.iter().any(|file| alone.names_a_folder_of(file))
    };
    let text_of = |wanted: Role, with_folders: bool| {
        let is_wanted = |(token, role): &&(&str, Role)| {
            *role == wanted || with_folders && *role == Role::Place && is_a_folder(token)
        };
        Vec::from_iter(roles.iter().filter(is_wanted).map(|(token, _)| *token)).join(" ")
    };
    let deleted = text_of(Role::Deleted, true);
    let mut files = known.named(&Message::new(&deleted, ""));

    let means_a_file = Message::new(&deleted, "").says_any("it them both file files")
        && !message.says_any(PARTS)
        && message.quotes().iter().all(|quote| known.has_file(quote));
    if files.is_empty() && means_a_file && Message::new(&deleted, "").paths().is_empty() {
        let before = if message.has_own_paths() {
            ""
        } else {
            message.before
        };
        files = known.named(&Message::new(&text_of(Role::Topic, true), before));
    }
    let spared = text_of(Role::Spared, false);
    let spared = Message::new(&spared, "");
    files.retain(|file| !spared.names(file, &known.files) && !spared.names_a_folder_of(file));
    files
}

/// Each piece of the text between spaces, with what the words before it make it.
fn roles(text: &str) -> Vec<(&str, Role)> {
    let (mut roles, mut role, mut last) = (Vec::new(), Role::Topic, String::new());
    let mut starts_a_clause = true;
    for piece in text.split_whitespace() {
        let word = tokens(piece).next().unwrap_or_default().to_lowercase();
        let is_negated = role == Role::Spared && !starts_a_clause && last != "but";
        if is_among(&word, DELETING) && !is_negated {
            role = Role::Deleted;
        } else if is_among(&word, SPARING) {
            role = Role::Spared;
        } else if role != Role::Spared
            && (is_among(&word, PREPOSITIONS) && !is_among(&last, TAKE_A_PREPOSITION)
                || is_among(&word, PARTS)
                || role == Role::Deleted && starts_a_clause && is_a_verb(&word))
        {
            role = Role::Place;
        }
        roles.push((piece, role));
        starts_a_clause = piece.ends_with([',', ';', '.', ':']) || is_among(&word, "and then");
        last = word;
    }
    roles
}
