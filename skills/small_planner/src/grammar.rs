//! The schema of the model's answer. It allows only the actions that fit the message, on files that are there.

use neo_sdk::conversation::Signature;
use neo_sdk::{Value, json};

use crate::action::{ANSWER, Action, Change, TOOLS};
use crate::deletion::deletable;
use crate::intent;
use crate::known::{Known, Outcome};
use crate::message::{Message, tokens, words};

const CALLS: usize = 12;
/// A grammar with many more takes seconds to build.
const CHOICES: usize = 60;
const OTHER_NEUROS: usize = 3;
/// A server copies a pattern into its grammar as it is, so quotes must be ruled out.
const RELATIVE_PATH: &str = r#"^[^/~"\\][^"\\]*$"#;
/// After examples in JSON, it would answer in JSON too.
const WORDS: &str = r#"^[^{\[" \\\n]([^"\\\n]|[\\]["n])*$"#;

/// `None` if nothing is left to choose.
pub fn schema(message: &Message, known: &Known, others: &[&Signature]) -> Option<Value> {
    let mut calls = looks(message, known);
    let is_due = |(tool, _): &(&str, Fields<'_>)| {
        known.note.must_use.as_deref() == Some(tool) && known.offers(tool) && !known.has_used(tool)
    };
    let must_look = calls.iter().any(is_due);
    if must_look {
        calls.retain(is_due);
    } else {
        for (change, fields) in changes(message, known) {
            if intent::asks_for(change, message, known) {
                calls.push((change.tool(), fields));
            }
        }
    }
    calls.retain(|(tool, fields)| {
        known.offers(tool) && fields.iter().all(|(_, field)| field["enum"] != json!([]))
    });
    calls.extend(
        others
            .iter()
            .map(|neuro| (neuro.name.as_str(), required_inputs(neuro))),
    );
    let calls: Vec<Value> = calls
        .into_iter()
        .map(|(tool, fields)| object([("tool", one_of([tool]))].into_iter().chain(fields)))
        .collect();

    let mut choices = Vec::new();
    if !calls.is_empty() {
        let most = most_calls(message, known);
        let list = json!({ "type": "array", "items": { "anyOf": calls }, "minItems": 1, "maxItems": most });
        choices.push(object([("calls", list)]));
    }
    if !known.rules_out(ANSWER) && !must_look {
        choices.push(object([(
            ANSWER,
            json!({ "type": "string", "pattern": WORDS }),
        )]));
    }
    (!choices.is_empty()).then(|| json!({ "anyOf": choices }))
}

/// Given room for more, such a model goes on until the list is full.
fn most_calls(message: &Message, known: &Known) -> usize {
    let files = known
        .subjects(message)
        .len()
        .max(known.named(message).len());
    let values = tokens(message.text).filter(|token| token.parse::<f64>().is_ok());
    let things = [
        files,
        message.paths().len(),
        message.quotes().len(),
        values.count(),
    ];
    things.into_iter().max().unwrap_or_default().clamp(2, CALLS)
}

/// The neuros besides the tools whose names or descriptions share words with the message.
pub fn other_neuros<'a>(
    catalogue: &'a [Signature],
    message: &Message,
    known: &Known,
) -> Vec<&'a Signature> {
    let (own, rest): (Vec<_>, Vec<_>) = catalogue
        .iter()
        .partition(|neuro| TOOLS.iter().any(|(_, name)| *name == neuro.name));
    let about = |neuro: &Signature| format!("{} {}", neuro.name, neuro.description);
    let common: Vec<String> = own
        .iter()
        .flat_map(|neuro| words(&about(neuro)).collect::<Vec<_>>())
        .collect();
    let shared = |text: &str| {
        words(text)
            .filter(|word| word.len() > 3 && !common.contains(word) && message.has_word(word))
            .count()
    };
    let suits = |neuro: &&Signature| {
        shared(&neuro.name) * 2 >= words(&neuro.name).count() || shared(&neuro.description) >= 3
    };
    let mut scored: Vec<(usize, &Signature)> = rest
        .into_iter()
        .filter(suits)
        // Nothing could check what its code would do to the files.
        .filter(|neuro| {
            !["code", "command"]
                .iter()
                .any(|input| neuro.inputs.contains_key(*input))
        })
        .filter(|neuro| !known.rules_out(&neuro.name) && !known.has_used(&neuro.name))
        .map(|neuro| (shared(&about(neuro)), neuro))
        .collect();
    scored.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    scored
        .into_iter()
        .take(OTHER_NEUROS)
        .map(|(_, neuro)| neuro)
        .collect()
}

/// Each is an input that must be given.
pub fn required_inputs(neuro: &Signature) -> Fields<'_> {
    let field = |input: &Value| match (&input["enum"], input["type"].as_str()) {
        (Value::Array(choices), _) => json!({ "enum": choices }),
        (_, Some(kind)) => json!({ "type": kind }),
        _ => text(),
    };
    neuro
        .inputs
        .iter()
        .filter(|(name, input)| {
            *name != "tool" && input["optional"] != true && input.get("default").is_none()
        })
        .map(|(name, input)| (name.as_str(), field(input)))
        .collect()
}

type Fields<'a> = Vec<(&'a str, Value)>;

/// Such a model takes any tool that it is offered, so it gets none that has nothing new to show.
fn looks(message: &Message, known: &Known) -> Vec<(&'static str, Fields<'static>)> {
    let has_its_files = !known.subjects(message).is_empty();
    let unread: Vec<&str> = known
        .files
        .iter()
        .map(String::as_str)
        .filter(|file| {
            !known.has_tried(&Action::Read {
                path: (*file).into(),
            })
        })
        .collect();
    let mut looks = Vec::new();
    if !has_its_files && !unread.is_empty() {
        looks.push(("search", vec![("text", text())]));
        looks.push(("read", vec![("path", one_of(unread))]));
    }
    let has_digits = |text: &str| text.contains(|c: char| c.is_ascii_digit());
    let mut contents = known.outcomes.iter().filter_map(Outcome::content);
    let has_numbers = has_digits(message.text)
        || !intent::only_asks(message, known) && contents.any(|(content, _)| has_digits(content));
    let has_a_result = known.has_used("calculate")
        || known
            .outcomes
            .iter()
            .any(|outcome| matches!(outcome.action, Action::Other { .. }));
    if has_numbers && !has_a_result {
        looks.push(("calculate", vec![("code", text())]));
    }
    looks
}

fn changes(message: &Message, known: &Known) -> Vec<(Change, Fields<'static>)> {
    let subjects = known.subjects(message);
    // A file that was only found, or is nearly named, may be added to or edited, but not taken away.
    let named = known.named(message);
    let meant = one_of(named.iter().copied());
    let new_path = match message.paths() {
        paths if paths.is_empty() => json!({ "type": "string", "pattern": RELATIVE_PATH }),
        paths => one_of(paths.into_iter().filter(|path| !known.has_file(path))),
    };
    let destination = match &new_path["enum"] {
        none if *none == json!([]) => json!({ "type": "string", "pattern": RELATIVE_PATH }),
        _ => new_path.clone(),
    };
    let whole = named
        .iter()
        .copied()
        .filter(|path| message.names(path, &known.files) && known.content(path).is_some());
    // It cannot keep from writing something.
    let is_empty =
        message.says_any("empty") && message.quotes().is_empty() && message.paths().len() < 2;
    let content = if is_empty { one_of([""]) } else { text() };
    let mut changes = vec![
        (Change::Create, vec![("path", new_path), ("text", content)]),
        (
            Change::Append,
            vec![("path", one_of(subjects.iter().copied())), ("text", text())],
        ),
        (
            Change::Rewrite,
            vec![("path", one_of(whole)), ("text", text())],
        ),
        (
            Change::Copy,
            vec![("path", meant.clone()), ("to", destination.clone())],
        ),
        (Change::Move, vec![("path", meant), ("to", destination)]),
        (
            Change::Delete,
            vec![("path", one_of(deletable(message, known)))],
        ),
    ];
    for path in subjects {
        let Some((content, _)) = known.read(path) else {
            continue;
        };
        let old = replaceable(content, message);
        changes.push((
            Change::Replace,
            vec![("path", one_of([path])), ("old", old), ("new", text())],
        ));
    }
    changes
}

/// If the message quotes a piece of the file, that is meant. A list of all its words would cut the model's own choice
/// short, so otherwise that is free, and checked afterwards.
fn replaceable(content: &str, message: &Message) -> Value {
    let mut quoted = message.quotes();
    quoted.retain(|piece| content.matches(piece).count() == 1);
    if quoted.is_empty() {
        text()
    } else {
        one_of(quoted)
    }
}

fn text() -> Value {
    json!({ "type": "string" })
}

fn one_of<'a>(choices: impl IntoIterator<Item = &'a str>) -> Value {
    let mut listed = Vec::new();
    for choice in choices {
        if listed.len() < CHOICES && !listed.contains(&choice) {
            listed.push(choice);
        }
    }
    json!({ "enum": listed })
}

fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let (mut properties, mut required) = (json!({}), Vec::new());
    for (name, field) in fields {
        properties[name] = field;
        required.push(name);
    }
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}
