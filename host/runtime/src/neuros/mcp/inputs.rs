//! Turns an MCP tool's schema into a neuro's inputs.

use neo_policy::Field;
use neo_protocol::{Object, limits, schema};
use serde_json::{Value, json};

use crate::neuros::untrusted_text;

pub(super) struct ToolInputs {
    pub fields: Object,
    pub takes_others: bool,
    /// What the fields alone do not say, for the end of the description.
    pub advice: String,
}

impl ToolInputs {
    pub fn of(written: &Value) -> Self {
        let schema = schema::inlined(written);
        let choices = schema["oneOf"].as_array().or(schema["anyOf"].as_array());
        let choices = choices.map_or(&[][..], Vec::as_slice);
        let mut fields = Object::new();
        for part in [&schema].into_iter().chain(choices) {
            for (name, own) in part["properties"].as_object().into_iter().flatten() {
                let is_required = required(&schema).contains(&name.as_str());
                match fields.contains_key(name) {
                    // The choices differ on it, as on a tag, so the server judges it.
                    true if !std::ptr::eq(part, &schema) => {
                        fields[name] = either(&fields[name], own, is_required)
                    }
                    _ => _ = fields.insert(name.clone(), field(own, is_required)),
                }
            }
        }
        let is_open = |part: &Value| {
            !matches!(
                part["additionalProperties"],
                Value::Null | Value::Bool(false)
            ) || part["patternProperties"].is_object()
        };
        let takes_others = is_open(&schema) || choices.iter().any(is_open);

        let mut advice = String::new();
        let sets: Vec<String> = choices
            .iter()
            .map(|choice| required(choice).join(" and "))
            .collect();
        if sets.iter().all(|set| !set.is_empty()) && !sets.is_empty() {
            advice += &format!(
                " (give {})",
                untrusted_text::line(&sets.join(", or "), limits::SCHEMA_TEXT_CHARS)
            );
        }
        if takes_others {
            advice += " (it also takes params that are not listed)";
        }
        Self {
            fields,
            takes_others,
            advice,
        }
    }
}

fn required(schema: &Value) -> Vec<&str> {
    schema["required"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect()
}

/// With only its description if Neo cannot use its schema, since the server checks it anyway.
fn field(schema: &Value, is_required: bool) -> Value {
    let mut field = match Field::foreign(&without_null(schema)) {
        Ok(field) => field.schema().clone(),
        Err(_) => json!({ "description": schema["description"].as_str().unwrap_or_default() }),
    };
    if !is_required {
        field["optional"] = true.into();
    }
    field
}

fn either(first: &Value, second: &Value, is_required: bool) -> Value {
    if *first == field(second, is_required) {
        return first.clone();
    }
    let mut choices = first["anyOf"]
        .as_array()
        .cloned()
        .unwrap_or_else(|| vec![field(first, true)]);
    choices.push(field(second, true));
    field(&json!({ "anyOf": choices }), is_required)
}

/// Python writes an optional text as "a text or null". As a text, it takes `name=123` as any other does.
fn without_null(schema: &Value) -> Value {
    let (Some(outer), Some([Value::Object(only), null])) = (
        schema.as_object(),
        schema["anyOf"].as_array().map(Vec::as_slice),
    ) else {
        return schema.clone();
    };
    if *null != json!({ "type": "null" }) || schema.get("default") != Some(&Value::Null) {
        return schema.clone();
    }
    let rest = outer
        .iter()
        .filter(|(key, _)| !matches!(key.as_str(), "anyOf" | "default"));
    only.iter()
        .chain(rest)
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}
