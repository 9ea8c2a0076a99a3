//! A neuro's signature as a line in a prompt.

use neo_sdk::Value;
use neo_sdk::conversation::Signature;
use neo_sdk::serde_json::Map;

pub fn lines<'a>(catalogue: impl IntoIterator<Item = &'a Signature>) -> String {
    let line = |neuro: &Signature| {
        let outputs = neuro
            .outputs
            .as_ref()
            .map_or_else(|| "…".to_owned(), fields);
        let rest = format!(
            "({}) -> {{{outputs}}}: {}",
            fields(&neuro.inputs),
            neuro.description
        );
        // As a JSON string, so that nothing in it can pass for the end of it.
        let rest = if neuro.untrusted {
            format!(", untrusted: {}", Value::from(rest))
        } else {
            rest
        };
        format!("- {}{rest}\n", neuro.name)
    };
    catalogue.into_iter().map(line).collect()
}

/// Those that are listed for this one message. They go with it, so that the prompt's start stays the same.
pub fn ranked(catalogue: &[Signature]) -> String {
    let lines = lines(catalogue.iter().filter(|neuro| neuro.ranked));
    if lines.is_empty() {
        lines
    } else {
        format!("\n\nMore neuros that may suit this message:\n{lines}")
    }
}

/// Whether there are more neuros than it lists.
pub fn is_partial(catalogue: &[Signature]) -> bool {
    catalogue.iter().any(|neuro| neuro.name == "find_neuros")
}

/// Fields in a signature, such as `repo: string /* owner/name */, top?: integer = 10`.
fn fields(schemas: &Map<String, Value>) -> String {
    let mut text = String::new();
    for (name, schema) in schemas {
        if !text.is_empty() {
            text += ", ";
        }
        push_field(&mut text, name, schema);
    }
    text
}

/// Every turn does this for each field of each neuro, so it copies only the constraints, which few fields have.
fn push_field(text: &mut String, name: &str, schema: &Value) {
    let (mut kind, mut default, mut description, mut is_optional) = (None, None, None, false);
    let mut constraints = Map::new();
    for (key, value) in schema.as_object().into_iter().flatten() {
        match key.as_str() {
            "type" => kind = Some(value),
            "default" => default = Some(value),
            "description" => description = value.as_str(),
            "optional" => is_optional = value == true,
            "aliases" => {}
            _ => drop(constraints.insert(key.clone(), value.clone())),
        }
    }
    let is_optional = is_optional || default.is_some();
    text.extend([name, if is_optional { "?: " } else { ": " }]);
    match kind {
        None => *text += "any",
        Some(Value::String(kind)) => *text += kind,
        Some(kinds) => *text += &kinds.to_string(),
    }
    if !constraints.is_empty() {
        *text += &format!(" {}", Value::Object(constraints));
    }
    if let Some(default) = default {
        *text += &format!(" = {default}");
    }
    if let Some(description) = description {
        text.extend([" /* ", description, " */"]);
    }
}

#[cfg(test)]
mod tests {
    use neo_sdk::json;

    use super::*;

    #[test]
    fn a_signature_shows_types_defaults_and_constraints() {
        let inputs = json!({
            "repo": { "type": "string", "description": "owner/name", "aliases": ["name"] },
            "top": { "type": "integer", "default": 10, "minimum": 1 },
            "extra": { "optional": true },
            "note": { "type": ["string", "null"], "optional": false },
        });
        assert_eq!(
            fields(inputs.as_object().unwrap()),
            r#"repo: string /* owner/name */, top?: integer {"minimum":1} = 10, extra?: any, note: ["string","null"]"#
        );
    }
}
