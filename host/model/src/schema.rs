//! A tool's schema as every server takes it. Neo checks arguments against the whole one itself.

use neo_protocol::schema::{for_each_part, inlined};
use neo_protocol::{Object, text};
use serde_json::{Value, json};

const KEPT: &str =
    "type description enum required title properties items additionalProperties anyOf";
/// Some servers drop these silently, and one large bound breaks llama.cpp's grammar for every tool.
const DESCRIBED: &str = "default const pattern format minimum maximum exclusiveMinimum exclusiveMaximum multipleOf \
    minLength maxLength minItems maxItems uniqueItems prefixItems patternProperties not examples";
/// Anthropic refuses a request in which any tool has a longer name for a parameter, or other characters in it.
const NAME_BYTES: usize = 64;

pub(crate) fn reduce(schema: &Value) -> Value {
    let mut reduced = inlined(schema);
    keep_what_all_take(&mut reduced);
    reduced
}

/// The same for a tool's parameters, which get plain names.
pub(crate) fn reduce_parameters(schema: &Value) -> Value {
    let mut reduced = reduce(schema);
    let renamed = renamed(schema);
    let plain = |name: &str| {
        let found = renamed.iter().find(|(own, _)| own == name);
        found.map_or(name, |(_, plain)| plain).to_owned()
    };
    if let Some(Value::Object(properties)) = reduced.get_mut("properties") {
        *properties = std::mem::take(properties)
            .into_iter()
            .map(|(name, part)| (plain(&name), part))
            .collect();
    }
    if let Some(Value::Array(required)) = reduced.get_mut("required") {
        *required = required
            .iter()
            .filter_map(Value::as_str)
            .map(|name| plain(name).into())
            .collect();
    }
    reduced
}

/// Each parameter whose name a provider would refuse, with the name that it is given.
pub(crate) fn renamed(schema: &Value) -> Vec<(String, String)> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    let names = schema["properties"]
        .as_object()
        .into_iter()
        .flat_map(Object::keys);
    let mut renamed: Vec<(String, String)> = Vec::new();
    for name in names
        .filter(|name| name.is_empty() || name.len() > NAME_BYTES || !name.chars().all(is_plain))
    {
        let start = text::start_of(&name.replace(|c| !is_plain(c), "_"), NAME_BYTES - 8).to_owned();
        let is_free = |plain: &String| {
            !plain.is_empty()
                && schema["properties"].get(plain).is_none()
                && renamed.iter().all(|(_, own)| own != plain)
        };
        let mut choices =
            std::iter::once(start.clone()).chain((2..).map(|number| format!("{start}_{number}")));
        let plain = choices.find(is_free).unwrap_or_default();
        renamed.push((name.clone(), plain));
    }
    renamed
}

/// Whether each object in it forbids other keys, as Anthropic's structured output demands.
pub(crate) fn is_closed(schema: &Value) -> bool {
    match schema {
        Value::Object(fields) => {
            (schema["type"] != "object" || schema["additionalProperties"] == false)
                && fields.values().all(is_closed)
        }
        Value::Array(items) => items.iter().all(is_closed),
        _ => true,
    }
}

fn keep_what_all_take(schema: &mut Value) {
    let Value::Object(fields) = schema else {
        return;
    };
    if let Some(choices) = fields.shift_remove("oneOf") {
        fields.insert("anyOf".into(), choices);
    }
    // The older form of a tuple.
    if let Some(tuple) = fields
        .get("items")
        .filter(|items| items.is_array())
        .cloned()
    {
        fields.shift_remove("items");
        fields.insert("prefixItems".into(), tuple);
    }
    let is_among = |keys: &str, key: &str| keys.split(' ').any(|own| own == key);
    let notes: Vec<String> = fields
        .iter()
        .filter(|(key, _)| is_among(DESCRIBED, key))
        .map(|(key, value)| format!("{key}: {value}"))
        .collect();
    fields.retain(|key, value| is_among(KEPT, key) && (key != "properties" || *value != json!({})));
    for_each_part(fields, keep_what_all_take);
    let may_be_a_list = schema["type"] == "array"
        || schema["type"]
            .as_array()
            .is_some_and(|kinds| kinds.contains(&"array".into()));
    if may_be_a_list && schema["items"].is_null() {
        schema["items"] = json!({});
    }
    if !notes.is_empty() {
        let own = schema["description"].as_str().unwrap_or_default();
        schema["description"] = format!("{own} ({})", notes.join(", ")).trim_start().into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_every_server_takes_is_left() {
        let schema = json!({
            "type": "object",
            "$defs": { "n": { "type": "integer", "minimum": 1 }, "loop": { "$ref": "#/$defs/loop" } },
            "properties": {
                "a": { "$ref": "#/$defs/n", "optional": true },
                "b": { "oneOf": [{ "type": "array" }, { "type": "object", "properties": {} }] },
                "pattern": { "description": "Text", "maxLength": 99999 },
                "d": { "$ref": "#/$defs/loop" },
            },
        });
        let properties = json!({
            "a": { "type": "integer", "description": "(minimum: 1)" },
            "b": { "anyOf": [{ "type": "array", "items": {} }, { "type": "object" }] },
            "pattern": { "description": "Text (maxLength: 99999)" },
            "d": {},
        });
        assert_eq!(
            reduce(&schema),
            json!({ "type": "object", "properties": properties })
        );
    }
}
