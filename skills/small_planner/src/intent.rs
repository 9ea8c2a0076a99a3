//! Which changes the message asks for. A small model takes any tool that it is offered, so a change is offered only
//! where some word or form asks for it.

use crate::action::Change;
use crate::known::Known;
use crate::message::{Message, is_among, words};

const LOOKING: &str = "tell show know read list find look search summarise summarize explain describe count give \
    print display check compare open see view";
const WRITING: &str = "write save store create make put start build generate record combine join merge \
    concatenate touch";
pub const ADDING: &str =
    "add append insert put write log note jot stick tack record save extend include end bottom";
const EDITING: &str = "change edit replace set update fix correct mend repair rename make turn switch swap \
    instead should must needs bump raise lower increase decrease use flip toggle enable disable alter modify amend \
    adjust substitute mark place";
const REORDERING: &str = "sort order reorder reverse around swap exchange alphabetise alphabetize";
const REWRITING: &str = "rewrite overwrite replace instead convert format reformat turn upper uppercase lower \
    lowercase capital capitals capitalise capitalize";
const CUTTING: &str = "delete remove erase rid drop discard purge clear clean wipe out cut strike";
const COPYING: &str = "copy duplicate clone backup back cp";
const MOVING: &str = "move rename relocate mv";
const NAMING: &str = "name named call called";
/// Before a path, these say that something is to go there.
const TOWARDS: &str = "to into as called named";

pub fn asks_for(change: Change, message: &Message, known: &Known) -> bool {
    if message.ends_with_a_question() {
        return false;
    }
    let says = |list: &str| message.says_any(list);
    // These forms mean the same in any language.
    let has_quotes = |count: usize| !says(LOOKING) && message.quotes().len() >= count;
    let names_a_new_file = message
        .paths()
        .iter()
        .any(|path| !known.has_file(path) && (!says(LOOKING) || message.has_before(TOWARDS, path)));
    let cuts = says(CUTTING);
    let moves = says(MOVING)
        || says(NAMING)
            && names_a_new_file
            && !known.named(message).is_empty()
            && !says(COPYING)
            && !says(WRITING);
    match change {
        Change::Create => says(WRITING) || names_a_new_file && !moves,
        Change::Append => says(ADDING) || has_quotes(1) && !cuts && !says(EDITING),
        Change::Replace => says(EDITING) || cuts || has_quotes(2),
        Change::Rewrite => says(REORDERING) || says(REWRITING) || cuts,
        Change::Copy => says(COPYING) || says(WRITING) && names_a_new_file && !moves,
        Change::Move => {
            moves
                || message
                    .paths()
                    .iter()
                    .any(|path| message.has_before("put", path))
        }
        // Which files it may take, if any, is for `deletion` to say.
        Change::Delete => cuts || says("dispose trash rm throw toss"),
    }
}

/// It wants an answer, and no change.
pub fn only_asks(message: &Message, known: &Known) -> bool {
    message.ends_with_a_question()
        || message.says_any(LOOKING) && !asks_for_a_change(message, known)
}

pub fn asks_for_a_change(message: &Message, known: &Known) -> bool {
    Change::ALL
        .into_iter()
        .any(|change| asks_for(change, message, known))
}

/// Some text is to go, and none is to come in its place.
pub fn only_cuts(message: &Message) -> bool {
    // "Out" alone may be that of "spell out".
    let takes_out = message.says_any("take") && message.says_any("out");
    (takes_out || message.says_any("remove delete erase drop"))
        && ![EDITING, ADDING, WRITING]
            .iter()
            .any(|list| message.says_any(list))
}

/// The lines may go elsewhere, but no word may come or go.
pub fn only_reorders(message: &Message) -> bool {
    message.says_any(REORDERING)
        && ![CUTTING, ADDING].iter().any(|list| message.says_any(list))
        && message.quotes().is_empty()
}

/// Only then may the punctuation of a whole file change.
pub fn asks_to_convert(message: &Message) -> bool {
    message.says_any("convert format reformat")
}

pub fn asks_to_cut(message: &Message) -> bool {
    message.says_any(CUTTING)
}

pub fn is_a_verb(word: &str) -> bool {
    [
        LOOKING, WRITING, ADDING, EDITING, REORDERING, REWRITING, COPYING, MOVING,
    ]
    .iter()
    .any(|list| is_among(word, list))
}

pub fn is_a_verb_of_cutting(word: &str) -> bool {
    word == "take" || is_among(word, CUTTING)
}

pub fn writes_or_copies(message: &Message) -> bool {
    // As in "delete it after copying it".
    let as_a_condition =
        "copying copied backing backed saving saved merging merged combining combined";
    [WRITING, COPYING, as_a_condition]
        .iter()
        .any(|list| message.says_any(list))
}

pub fn only_adds(message: &Message) -> bool {
    message.says_any(ADDING) && !message.says_any(EDITING) && !asks_to_cut(message)
}

/// As in "overwrite a.txt" and "replace everything in a.txt", but not "replace the title of a.txt".
pub fn replaces_all_of(path: &str, message: &Message) -> bool {
    // Any other word could limit it to a part, as in "the whole first line".
    let other_words = "please can could would will you replace overwrite everything the content contents whole \
        entire file text in of with by just only";
    let is_plain = words(message.text).all(|word| {
        let mut given = message.quotes().into_iter().chain([path]).flat_map(words);
        is_among(&word, other_words) || given.any(|own| own == word)
    });
    let names_the_whole = message.has_before("replace overwrite", path)
        || message.says_any("replace overwrite")
            && message.says_any("everything content contents whole entire");
    is_plain && names_the_whole
}
