//! Which changes the message asks for. A small model takes any tool that it is offered, so a change is offered only
//! where some word or form asks for it.

use crate::action::CHANGES;
use crate::known::Known;
use crate::message::{Message, is_among};

/// A question that starts so is a request.
const POLITE_STARTS: [&str; 5] = ["can you", "could you", "would you", "will you", "please"];

const LOOKING: &str = "tell show know read list find look search summarise summarize explain describe count give \
    print display check compare open see view";
const WRITING: &str = "write save store create make put start build generate record combine join merge \
    concatenate touch";
pub const ADDING: &str =
    "add append insert put write log note jot stick tack record save extend include end bottom";
const EDITING: &str = "change edit replace set update fix correct mend repair rename make turn switch swap \
    instead should must needs bump raise lower increase decrease use flip toggle enable disable alter modify amend \
    adjust substitute mark";
const REORDERING: &str = "sort order reorder reverse around swap exchange alphabetise alphabetize";
const REWRITING: &str = "rewrite overwrite replace instead convert format reformat turn upper uppercase lower \
    lowercase capital capitals capitalise capitalize";
pub const DELETING: &str = "delete remove erase rid drop discard dispose trash bin purge clear clean wipe throw toss \
    rm";
const COPYING: &str = "copy duplicate clone backup back cp";
const MOVING: &str = "move rename relocate mv";
const NAMING: &str = "name named call called";
/// Before a path, these say that something is to go there.
const TOWARDS: &str = "to into as called named";

/// What is done to a file's text, and not to the file.
const CUTTING: &str = "out cut strike";

/// Whether it asks for what this tool does.
pub fn asks_for(tool: &str, message: &Message, known: &Known) -> bool {
    if is_a_question(message) {
        return false;
    }
    let says = |list: &str| message.says_any(list);
    // These forms mean the same in any language.
    let has_quotes = |count: usize| !says(LOOKING) && message.quotes().len() >= count;
    let names_a_new_file = message
        .paths()
        .iter()
        .any(|path| !known.has_file(path) && (!says(LOOKING) || message.has_before(TOWARDS, path)));
    let cuts = says(DELETING) || says(CUTTING);
    let moves =
        says(MOVING) || says(NAMING) && names_a_new_file && !says(COPYING) && !says(WRITING);
    match tool {
        "create" => says(WRITING) || names_a_new_file && !moves,
        "append" => says(ADDING) || has_quotes(1) && !cuts && !says(EDITING),
        "replace" => says(EDITING) || cuts || has_quotes(2),
        "rewrite" => says(REORDERING) || says(REWRITING) || cuts,
        "copy" => says(COPYING) || says(WRITING) && names_a_new_file && !moves,
        "move" => {
            moves
                || message
                    .paths()
                    .iter()
                    .any(|path| message.has_before("put", path))
        }
        "delete" => says(DELETING),
        _ => false,
    }
}

/// It wants an answer, and no change.
pub fn only_asks(message: &Message, known: &Known) -> bool {
    is_a_question(message) || message.says_any(LOOKING) && !asks_for_a_change(message, known)
}

pub fn asks_for_a_change(message: &Message, known: &Known) -> bool {
    CHANGES.iter().any(|tool| asks_for(tool, message, known))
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
        && ![DELETING, CUTTING, ADDING]
            .iter()
            .any(|list| message.says_any(list))
        && message.quotes().is_empty()
}

pub fn asks_to_cut(message: &Message) -> bool {
    message.says_any(DELETING) || message.says_any(CUTTING)
}

pub fn is_a_verb(word: &str) -> bool {
    [
        LOOKING, WRITING, ADDING, EDITING, REORDERING, REWRITING, COPYING, MOVING,
    ]
    .iter()
    .any(|list| is_among(word, list))
}

fn is_a_question(message: &Message) -> bool {
    let lowered = message.text.trim().to_lowercase();
    lowered.ends_with(['?', '？']) && !POLITE_STARTS.iter().any(|start| lowered.contains(start))
}
