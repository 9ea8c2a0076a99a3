//! Turns a plan that ran into a workflow's files, with chosen literals as inputs.

use neo_events::{PlanGraph, PlanNode};
use neo_protocol::{Failure, Object, text};
use serde_json::{Value, json};

/// What its plan refers to its inputs as.
pub(super) const INPUTS: &str = "inputs";

pub(super) struct WorkflowFiles {
    pub manifest: String,
    pub plan: Value,
    pub defaults: Object,
}

/// Each choice is `NAME=NODE.PARAM` or `NAME=VALUE`.
pub(super) fn make(
    name: &str,
    description: &str,
    graph: &PlanGraph,
    choices: &[String],
) -> Result<WorkflowFiles, Failure> {
    let mut nodes: Vec<Value> = graph
        .nodes
        .iter()
        .map(|(id, node)| written(id, node))
        .collect();
    let mut inputs = Object::new();
    let mut defaults = Object::new();
    for choice in choices {
        let is_a_name = |input: &str| {
            !input.is_empty() && input.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let Some((input, wanted)) = choice.split_once('=').filter(|(input, wanted)| {
            is_a_name(input) && !wanted.is_empty() && !inputs.contains_key(*input)
        }) else {
            return Err(Failure::invalid_input(format!(
                "`{choice}` is not a new input; write it like city=Paris or city=NODE.PARAM"
            )));
        };
        let reference = format!("{{{{{INPUTS}.{input}}}}}");
        let default = take_param(&mut nodes, wanted, &reference)
            .or_else(|| take_value(&mut nodes, wanted, &reference));
        let default = default.ok_or_else(|| {
            Failure::invalid_input(format!(
                "the plan has no literal `{wanted}`; it has {}",
                text::some_of(&literals(&nodes))
            ))
        })?;
        inputs.insert(
            input.into(),
            json!({ "type": type_of(&default), "default": default }),
        );
        defaults.insert(input.into(), default);
    }
    let mut manifest = json!({ "name": name, "description": description, "inputs": inputs, "capabilities": { "plan": true } });
    manifest
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|_, value| *value != json!({})));
    let manifest = toml::to_string(&manifest).map_err(|_| {
        Failure::invalid_input("an input cannot hold a null; choose another literal")
    })?;
    Ok(WorkflowFiles {
        manifest,
        plan: json!({ "nodes": nodes }),
        defaults,
    })
}

fn written(id: &str, shown: &PlanNode) -> Value {
    let params: Object = shown
        .params
        .clone()
        .into_iter()
        .chain(shown.fed.clone().unwrap_or_default())
        .collect();
    let mut node = json!({ "id": id, "neuro": shown.neuro, "params": params });
    let options = [
        (
            "after",
            json!(Some(&shown.after).filter(|after| !after.is_empty())),
        ),
        ("when", json!(shown.when)),
        ("for_each", json!(shown.for_each)),
        ("retries", json!(shown.retries)),
        ("on_error", json!(shown.on_error)),
    ];
    for (key, value) in options.into_iter().filter(|(_, value)| !value.is_null()) {
        node[key] = value;
    }
    node
}

fn is_literal(value: &Value) -> bool {
    !neo_protocol::json::leaves(value)
        .filter_map(Value::as_str)
        .any(|text| text.contains("{{"))
}

fn literals(nodes: &[Value]) -> Vec<String> {
    let of_one = |node: &'_ Value| {
        let params = node["params"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| is_literal(value));
        params
            .map(|(name, _)| format!("{}.{name}", node["id"].as_str().unwrap_or_default()))
            .collect::<Vec<_>>()
    };
    nodes.iter().flat_map(of_one).collect()
}

fn take_param(nodes: &mut [Value], place: &str, reference: &str) -> Option<Value> {
    let (id, param) = place.rsplit_once('.')?;
    let node = nodes.iter_mut().find(|node| node["id"] == id)?;
    let value = if param == "for_each" {
        node.get_mut(param)
    } else {
        node["params"].get_mut(param)
    };
    Some(std::mem::replace(
        value.filter(|value| is_literal(value))?,
        reference.into(),
    ))
}

/// Wherever it is a whole value, or whole words in a text.
fn take_value(nodes: &mut [Value], wanted: &str, reference: &str) -> Option<Value> {
    fn take(value: &mut Value, wanted: &str, reference: &str, found: &mut Option<Value>) {
        match value {
            Value::Array(items) => items
                .iter_mut()
                .for_each(|item| take(item, wanted, reference, found)),
            Value::Object(fields) => fields
                .values_mut()
                .for_each(|field| take(field, wanted, reference, found)),
            Value::String(text) => {
                let replaced = replace_words(text, wanted, reference);
                if replaced != *text {
                    found.get_or_insert_with(|| wanted.into());
                    *text = replaced;
                }
            }
            _ if serde_json::from_str::<Value>(wanted).is_ok_and(|wanted| wanted == *value) => {
                *found = Some(std::mem::replace(value, reference.into()))
            }
            _ => {}
        }
    }
    let mut found = None;
    for node in nodes {
        ["params", "for_each"].iter().for_each(|key| {
            node.get_mut(key)
                .into_iter()
                .for_each(|value| take(value, wanted, reference, &mut found))
        });
    }
    found
}

fn replace_words(text: &str, wanted: &str, reference: &str) -> String {
    let mut replaced = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(wanted) {
        let before = &text[..start];
        let after = &text[start + wanted.len()..];
        let is_of_a_word = |c: char| c.is_ascii_alphanumeric();
        if !before.ends_with(is_of_a_word)
            && !after.starts_with(is_of_a_word)
            && before.rfind("{{") <= before.rfind("}}")
        {
            replaced.extend([&text[copied..start], reference]);
            copied = start + wanted.len();
        }
    }
    replaced + &text[copied..]
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
        Value::String(_) | Value::Null => "string",
    }
}
