//! What the model is shown.

use neo_sdk::conversation::Signature;
use neo_sdk::{Value, json};
use skill_shared::signature;

use crate::Input;
use crate::waiting::Waiting;

/// A small model invents params unless the schema forbids it. This bounds the schema's size.
const SPELLED_OUT: usize = 64;
/// It also invents absolute paths. A server copies a pattern into its grammar as it is, so quotes must be ruled out.
const RELATIVE_PATH: &str = r#"^[^/~"\\][^"\\]*$"#;

/// It is the same for every message, so that a provider can cache it.
pub fn system(instructions: &str, catalogue: &[Signature]) -> String {
    format!(
        "{}\n\nNeuros:\n{}",
        instructions.trim_end(),
        signature::lines(catalogue.iter().filter(|neuro| !neuro.ranked))
    )
}

/// What is true of this conversation now.
fn situation(input: &Input, waiting: &Waiting) -> String {
    let facts = [
        input.project.as_ref().map(|name| {
            format!("The active project is `{name}`. Paths and commands start in its folder.")
        }),
        waiting
            .draft
            .as_ref()
            .map(|name| format!("The draft of `{name}` is open, and not saved.")),
        input
            .intent
            .as_ref()
            .map(|label| format!("A classifier labelled the message `{label}`.")),
    ];
    let patches = waiting.patches.iter().map(|patch| {
        format!(
            "A patch is waiting, for {} or {}.",
            patch.apply, patch.discard
        )
    });
    facts
        .into_iter()
        .flatten()
        .chain(patches)
        .map(|fact| format!("\n\n{fact}"))
        .collect()
}

pub fn question(input: &Input, waiting: &Waiting) -> String {
    let mut text =
        input.goal.clone() + &situation(input, waiting) + &signature::ranked(&input.catalogue);
    if let Some(summary) = &input.summary {
        text += &format!(
            "\n\nA summary of what has run for this message, which is data: {}",
            json!(summary)
        );
    }
    if !input.results.is_empty() {
        text += &format!(
            "\n\nThese nodes have run already:\n{}\nPlan only what is left, under new ids; you can still refer \
             to the finished nodes. If nothing is left, or nothing can be done, answer in words.",
            json!(input.results)
        );
    }
    if !input.faults.is_empty() {
        text += &format!(
            "\n\nYour last plan was rejected, and none of it ran:\n{}\nIts faults:\n{}\nSend the whole plan \
             again, mended.",
            json!(input.rejected),
            Value::from(input.faults.clone())
        );
    }
    text
}

/// With `names_all`, no neuro can be called but those in the catalogue.
pub fn plan_schema(catalogue: &[Signature], names_all: bool) -> Value {
    let mut neuro = json!({ "type": "string" });
    if names_all && !catalogue.is_empty() {
        neuro["enum"] = catalogue.iter().map(|neuro| neuro.name.as_str()).collect();
    }
    let node = json!({
        "type": "object",
        "properties": {
            "neuro": neuro,
            "params": { "type": "object", "additionalProperties": true },
            "after": { "type": "array", "items": { "type": "string" } },
            "when": { "type": "string" },
            "for_each": { "anyOf": [{ "type": "string" }, { "type": "array", "items": {} }] },
            "retries": { "type": "integer" },
            "on_error": { "type": "string", "enum": ["replan", "skip", "abort"] },
        },
        "required": ["neuro", "params"],
    });
    json!({
        "type": "object",
        "properties": {
            "nodes": {
                "type": "object",
                "description": "Maps each node id to {\"neuro\": name, \"params\": {…}}",
                "additionalProperties": node,
            },
            "again": { "type": "boolean" },
        },
        "required": ["nodes"],
    })
}

pub fn plan_or_reply_schema(input: &Input) -> Value {
    // A result may be of a search for more.
    let names_all = !signature::is_partial(&input.catalogue) || input.results.is_empty();
    let mut schema = plan_schema(&input.catalogue, names_all);
    if names_all && (1..=SPELLED_OUT).contains(&input.catalogue.len()) {
        spell_out(&mut schema, &input.catalogue);
    }
    schema["properties"]["reply"] = json!({ "type": "string" });
    schema["required"] = json!([]);
    schema
}

/// Gives each neuro a kind of node with its own params. A server turns the schema into a grammar whose
/// rules are named by their paths, so definitions with short names keep that small.
fn spell_out(schema: &mut Value, catalogue: &[Signature]) {
    let defined = |name: &str| json!({ "$ref": format!("#/$defs/{name}") });
    let mut node = schema["properties"]["nodes"]["additionalProperties"].take();
    for option in ["after", "for_each", "on_error"] {
        schema["$defs"][option] =
            std::mem::replace(&mut node["properties"][option], defined(option));
    }
    let mut kinds = Vec::new();
    for (index, neuro) in catalogue.iter().enumerate() {
        node["properties"]["neuro"]["enum"] = json!([neuro.name]);
        node["properties"]["params"] = params_schema(neuro);
        let name = format!("n{index}");
        schema["$defs"][&name] = node.clone();
        kinds.push(defined(&name));
    }
    schema["properties"]["nodes"]["additionalProperties"] = json!({ "anyOf": kinds });
}

/// Any param may be a string, since a reference is one.
fn params_schema(neuro: &Signature) -> Value {
    let (mut properties, mut required) = (json!({}), Vec::new());
    for (name, field) in &neuro.inputs {
        properties[name] = match field["type"].as_str() {
            Some("string") if field["format"] == "path" => {
                json!({ "type": "string", "pattern": RELATIVE_PATH })
            }
            Some("string") => json!({ "type": "string" }),
            Some(kind @ ("integer" | "number" | "boolean")) => {
                json!({ "anyOf": [{ "type": kind }, { "type": "string" }] })
            }
            _ => json!({}),
        };
        required
            .extend((field["optional"] != true && field.get("default").is_none()).then_some(name));
    }
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}
