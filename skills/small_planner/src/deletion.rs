//! Which of the files that a message names it wants deleted. "Remove a line from a.txt" and "keep a.txt" name one too.

use crate::intent;
use crate::known::Known;
use crate::message::{Message, is_among, word_of};

/// "Clean", "clear" and "drop" can mean an edit or a move, so they are not here.
const DELETING: &str = "delete remove erase rid discard dispose trash purge rm";
const SPARING: &str = "keep keeping leave leaving except not don't don’t never without apart but";
/// After one of these, a file is a place or a comparison.
const PREPOSITIONS: &str = "from in into inside within under of off as to like than by";
/// As in "rid of" and "ending in".
const TAKE_A_PREPOSITION: &str = "rid dispose end ends ending";
const PARTS: &str =
    "line lines word words row rows entry entries sentence paragraph typo content contents";
/// These can stand between the files of one list.
const JOINING: &str = "and or also plus the all every file files";
/// A copy of one of these could be of any file.
const UNNAMED: &str = "it them both all every everything";
/// The file before one of these starts a statement of its own.
const STATING: &str = "is are stays has";

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// No verb has come yet, as in "a.txt is junk, so delete it".
    Topic,
    Deleted,
    Place,
    Spared,
}

pub fn deletable<'a>(message: &Message, known: &'a Known) -> Vec<&'a str> {
    let roles = roles(message, known);
    let [topic, deleted, places, spared] = [Role::Topic, Role::Deleted, Role::Place, Role::Spared]
        .map(|wanted| {
            let pieces = roles.iter().filter(|(_, role)| *role == wanted);
            Vec::from_iter(pieces.map(|(piece, _)| *piece)).join(" ")
        });
    let [topic, deleted, places, spared] =
        [&topic, &deleted, &places, &spared].map(|text| Message::new(text, ""));

    let has_a_folder = known
        .files
        .iter()
        .any(|file| places.names_a_folder_of(file));
    let mut in_reach = known.files.clone();
    in_reach.retain(|file| !has_a_folder || places.names_a_folder_of(file));
    let given_by = |part: &Message| -> Vec<&'a str> {
        let is_given =
            |file: &String| part.names(file, &in_reach) || part.gives_the_ending_of(file);
        let files = known
            .files
            .iter()
            .filter(|file| in_reach.contains(file) && is_given(file));
        files.map(String::as_str).collect()
    };

    let mut files = given_by(&deleted);
    if !deleted.has_own_paths() && deleted.endings().next().is_none() && !message.says_any(PARTS) {
        // "It" alone may be something in a file.
        let points_back = ["that file", "those files", "the file"]
            .iter()
            .any(|phrase| {
                deleted
                    .text
                    .trim_end_matches(['.', '!', '?'])
                    .ends_with(phrase)
            });
        let is_the_subject = deleted.says_any("it them both") && topic.says_any("is are files");
        if points_back && !message.has_own_paths() && places.text.is_empty() {
            files = given_by(&Message::new(message.before, ""));
        } else if points_back || is_the_subject {
            files = given_by(&topic);
        }
    }
    // A copy could fail, or lack something, while the deletion of its source went ahead.
    let may_give = |part: &Message, file: &str| {
        part.names(file, &known.files)
            || part.gives_the_ending_of(file)
            || part.names_a_folder_of(file)
            || part.says_any(UNNAMED)
    };
    let is_a_source = |file: &str| {
        intent::writes_or_copies(message) && (may_give(&topic, file) || may_give(&places, file))
    };
    let is_spared = |file: &str| {
        spared.names(file, &known.files)
            || spared.names_a_folder_of(file)
            || spared.gives_the_ending_of(file) && !deleted.names(file, &known.files)
    };
    files.retain(|file| !is_spared(file) && !is_a_source(file));
    files
}

/// Each piece of the text between spaces, with what the words around it make it.
fn roles<'a>(message: &Message<'a>, known: &Known) -> Vec<(&'a str, Role)> {
    let gives_files = |piece: &str| {
        let alone = Message::new(piece, "");
        alone.has_own_paths() || !known.named(&alone).is_empty()
    };
    let mut roles: Vec<(&str, Role)> = Vec::new();
    let (mut role, mut has_files) = (Role::Topic, false);
    for piece in message.requests().flatten() {
        let before = roles.last().map_or("", |(piece, _)| piece);
        let (word, last) = (word_of(piece), word_of(before));
        let starts_a_clause =
            before.ends_with([',', ';', '.', ':']) || is_among(&last, "and then but");
        let deletes = is_among(&word, DELETING)
            || is_among(&last, "throw toss") && is_among(&word, "away out")
            || last == "clear" && word == "out" && !message.has_own_paths();
        let ends_the_list = before.ends_with(['.', ';', '!'])
            || has_files && !gives_files(piece) && !is_among(&word, JOINING)
            || starts_a_clause && intent::is_a_verb(&word);
        if role == Role::Deleted && is_among(&word, STATING) && gives_files(before) {
            roles.pop();
            roles.push((before, Role::Spared));
        }
        if deletes && (role != Role::Spared || starts_a_clause) {
            (role, has_files) = (Role::Deleted, false);
        } else if is_among(&word, SPARING) {
            role = Role::Spared;
        } else if role != Role::Spared
            && (is_among(&word, PREPOSITIONS) && !is_among(&last, TAKE_A_PREPOSITION)
                || is_among(&word, PARTS)
                || role == Role::Deleted && ends_the_list)
        {
            role = Role::Place;
        }
        has_files |= gives_files(piece);
        roles.push((piece, role));
    }
    roles
}
