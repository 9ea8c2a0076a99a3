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
    let field = |(name, schema): (&String, &Value)| {
        let mut rest = schema.as_object().cloned().unwrap_or_default();
        rest.shift_remove("aliases");
        let mut take = |key| rest.shift_remove(key);
        let (default, description, kind) = (take("default"), take("description"), take("type"));
        let optional = take("optional") == Some(true.into()) || default.is_some();
        let kind = kind.map_or("any".into(), |kind| {
            kind.as_str().map_or(kind.to_string(), str::to_owned)
        });

        let mut text = format!("{name}{}: {kind}", if optional { "?" } else { "" });
        if !rest.is_empty() {
            text += &format!(" {}", Value::Object(rest));
        }
        if let Some(default) = default {
            text += &format!(" = {default}");
        }
        if let Some(Value::String(description)) = description {
            text += &format!(" /* {description} */");
        }
        text
    };
    schemas.iter().map(field).collect::<Vec<_>>().join(", ")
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
        });
        assert_eq!(
            fields(inputs.as_object().unwrap()),
            r#"repo: string /* owner/name */, top?: integer {"minimum":1} = 10, extra?: any"#
        );
    }
}
