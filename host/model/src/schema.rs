//! A tool's schema as every server takes it. Neo checks arguments against the whole one itself.

use serde_json::{Map, Value, json};

const KEPT: [&str; 5] = ["type", "description", "enum", "required", "title"];
/// Some servers drop these silently, and one large bound breaks llama.cpp's grammar for every tool.
const DESCRIBED: [&str; 12] = [
    "default",
    "const",
    "pattern",
    "format",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];
/// A reference may lead back to itself, and a few can double a schema again and again.
const REFERENCES: u32 = 64;

pub(crate) fn reduce(schema: &Value) -> Value {
    Reducer {
        root: schema,
        references: REFERENCES,
    }
    .reduce(schema)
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

struct Reducer<'a> {
    root: &'a Value,
    references: u32,
}

impl Reducer<'_> {
    fn reduce(&mut self, schema: &Value) -> Value {
        let Value::Object(fields) = schema else {
            return schema.clone();
        };
        let target = schema["$ref"]
            .as_str()
            .and_then(|reference| self.root.pointer(reference.strip_prefix('#')?));
        let mut reduced = match target.filter(|target| target.is_object() && self.references > 0) {
            Some(target) => {
                self.references -= 1;
                self.reduce(target)
            }
            None => json!({}),
        };
        let mut notes = Vec::new();
        for (key, value) in fields {
            match (key.as_str(), value) {
                ("oneOf" | "anyOf", Value::Array(choices)) => {
                    reduced["anyOf"] = choices.iter().map(|choice| self.reduce(choice)).collect()
                }
                ("properties", Value::Object(properties)) if !properties.is_empty() => {
                    let each = properties
                        .iter()
                        .map(|(name, property)| (name.clone(), self.reduce(property)));
                    reduced[key] = each.collect::<Map<_, _>>().into();
                }
                ("items" | "additionalProperties", _) => reduced[key] = self.reduce(value),
                (name, _) if KEPT.contains(&name) => reduced[key] = value.clone(),
                (name, _) if DESCRIBED.contains(&name) => notes.push(format!("{name}: {value}")),
                _ => {}
            }
        }
        let may_be_a_list = reduced["type"] == "array"
            || reduced["type"]
                .as_array()
                .is_some_and(|kinds| kinds.contains(&"array".into()));
        if may_be_a_list && reduced["items"].is_null() {
            reduced["items"] = json!({});
        }
        if !notes.is_empty() {
            let description = format!(
                "{} ({})",
                reduced["description"].as_str().unwrap_or_default(),
                notes.join(", ")
            );
            reduced["description"] = description.trim_start().into();
        }
        reduced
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
