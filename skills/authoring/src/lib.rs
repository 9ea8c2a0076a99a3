//! The neuros that write neuros in the chat. Each has its manifest in `neuros/`.

mod answer;
mod draft;
mod keeping;
mod writing;

use neo_sdk::{Error, Result, Value, json};
use skill_shared::{call, host, markdown, neo};

/// Those that ask the model for a draft.
const WRITERS: [&str; 4] = ["dev_edit", "dev_new", "dev_codegen", "neuro_crafter"];

fn run(params: Value) -> Result<Value> {
    match host(neo::own_name())?.as_str() {
        "dev_edit" => call(writing::edit, params),
        name if WRITERS.contains(&name) => call(writing::create, params),
        "dev_diff" => call(compare, params),
        "dev_patch" => keeping::keep_change(),
        "dev_discard" => keeping::take_change_back(),
        "dev_show" => keeping::show(),
        "dev_save" => keeping::save(),
        "dev_reset" => call(keeping::reset, params),
        "load_neuro" => call(keeping::load, params),
        other => Err(Error::failed(format!("there is no code for `{other}`"))),
    }
}

neo_sdk::neuro!(run);

fn reply(text: impl Into<String>) -> Result<Value> {
    Ok(json!({ "reply": text.into() }))
}

#[derive(serde::Deserialize)]
struct Texts {
    original: String,
    updated: String,
    filename: String,
}

fn compare(
    Texts {
        original,
        updated,
        filename,
    }: Texts,
) -> Result<Value> {
    let diff = markdown::diff(&filename, Some(&original), Some(&updated));
    let reply = if diff.is_empty() {
        "They are the same.".into()
    } else {
        markdown::fenced(&diff, "diff")
    };
    Ok(json!({ "diff": diff, "reply": reply }))
}
