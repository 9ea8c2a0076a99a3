//! Rewrites a JSON Schema so that it stands by itself.

use serde_json::{Value, json};

use crate::Object;

/// A few references can double a schema again and again.
const REFERENCES: u32 = 256;
const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];

/// With each `$ref` replaced by what it points to, and each `allOf` merged. A reference back to itself allows anything.
pub fn inlined(schema: &Value) -> Value {
    Inliner {
        references: REFERENCES,
        open: Vec::new(),
    }
    .inline(schema, schema)
}

/// Calls `change` on each schema that lies directly in this one.
pub fn for_each_part(schema: &mut Object, mut change: impl FnMut(&mut Value)) {
    for (key, value) in schema {
        match (key.as_str(), value) {
            ("properties" | "patternProperties", Value::Object(parts)) => {
                parts.values_mut().for_each(&mut change)
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems" | "items", Value::Array(parts)) => {
                parts.iter_mut().for_each(&mut change)
            }
            (
                "items" | "additionalProperties" | "not" | "if" | "then" | "else" | "contains",
                part,
            ) => change(part),
            _ => {}
        }
    }
}

struct Inliner<'a> {
    references: u32,
    /// The targets that are being inlined.
    open: Vec<&'a Value>,
}

impl<'a> Inliner<'a> {
    fn inline(&mut self, schema: &Value, root: &'a Value) -> Value {
        let Value::Object(fields) = schema else {
            return schema.clone();
        };
        // A neuro's input is a schema of its own, wherever it is put.
        if !std::ptr::eq(schema, root) && DEFINITIONS.iter().any(|key| fields.contains_key(*key)) {
            let mut inner = Inliner {
                references: self.references,
                open: Vec::new(),
            };
            let inlined = inner.inline(schema, schema);
            self.references = inner.references;
            return inlined;
        }
        let mut own = fields.clone();
        own.retain(|key, _| key != "$ref" && !DEFINITIONS.contains(&key.as_str()));
        for_each_part(&mut own, |part| *part = self.inline(part, root));
        let mut parts = match own.shift_remove("allOf") {
            Some(Value::Array(parts)) => parts,
            _ => Vec::new(),
        };
        parts.extend(
            schema["$ref"]
                .as_str()
                .map(|reference| self.target(reference, root)),
        );
        for part in parts {
            merge(&mut own, part);
        }
        own.into()
    }

    fn target(&mut self, reference: &str, root: &'a Value) -> Value {
        let found = reference
            .strip_prefix('#')
            .and_then(|pointer| root.pointer(pointer));
        let is_new = |target: &&Value| !self.open.iter().any(|open| std::ptr::eq(*open, *target));
        let Some(target) = found.filter(is_new).filter(|_| self.references > 0) else {
            return json!({});
        };
        self.references -= 1;
        self.open.push(target);
        let inlined = self.inline(target, root);
        self.open.pop();
        inlined
    }
}

/// Where both have a key, the first wins, but their properties add up.
fn merge(schema: &mut Object, part: Value) {
    let Value::Object(part) = part else {
        return;
    };
    for (key, more) in part {
        match (key.as_str(), schema.get_mut(&key), more) {
            ("properties", Some(Value::Object(own)), Value::Object(more)) => {
                for (name, property) in more {
                    match own.get_mut(&name) {
                        Some(Value::Object(first)) => merge(first, property),
                        _ => _ = own.insert(name, property),
                    }
                }
            }
            ("required", Some(Value::Array(own)), Value::Array(mut more)) => {
                more.retain(|name| !own.contains(name));
                own.extend(more);
            }
            (_, None, more) => _ = schema.insert(key, more),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_property_keeps_what_each_part_says_of_it() {
        let with = |property: Value| json!({ "properties": { "n": property } });
        let schema =
            json!({ "allOf": [with(json!({ "type": "integer" })), with(json!({ "minimum": 1 }))] });
        assert_eq!(
            inlined(&schema),
            with(json!({ "type": "integer", "minimum": 1 }))
        );
    }

    #[test]
    fn references_of_every_style_are_followed_once() {
        let tree = json!({ "type": "object", "properties": { "child": { "$ref": "#/definitions/tree" } } });
        let schema = json!({
            "definitions": { "tree": tree, "n": { "type": "integer", "description": "any" } },
            "properties": {
                "a": { "allOf": [{ "$ref": "#/definitions/n" }], "description": "own" },
                "b": { "$ref": "#/definitions/tree" },
                "c": { "$defs": { "n": { "type": "string" } }, "items": { "$ref": "#/$defs/n" } },
                "$ref": { "$ref": "#/properties/a" },
            },
        });
        let a = json!({ "description": "own", "type": "integer" });
        let b = json!({ "type": "object", "properties": { "child": {} } });
        let properties =
            json!({ "a": a, "b": b, "c": { "items": { "type": "string" } }, "$ref": a });
        assert_eq!(inlined(&schema), json!({ "properties": properties }));
    }
}
