//! `{{a.items[0].url}}`: a path into another node's output.

use neo_policy::JsonType;
use neo_protocol::text;
use serde_json::Value;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum ReferenceTarget {
    Node(String),
    /// The current item of a `for_each`.
    Item,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Reference {
    pub source: ReferenceTarget,
    pub path: Vec<String>,
    /// As written, braces included.
    pub text: String,
}

/// Splits what is between the braces into the name at its start and the path after it.
pub(crate) fn split(inside: &str) -> (&str, &str) {
    inside.split_at(inside.find(['.', '[']).unwrap_or(inside.len()))
}

/// Reads steps such as `.name`, `[0]` and `["a.b"]`.
pub(crate) fn parse_path(mut rest: &str) -> Option<Vec<String>> {
    let mut path = Vec::new();
    while !rest.is_empty() {
        let (step, after) = match rest.strip_prefix('[') {
            Some(inside) if inside.starts_with('"') => inside[1..].split_once("\"]")?,
            Some(inside) if inside.starts_with('\'') => inside[1..].split_once("']")?,
            Some(inside) => inside
                .split_once(']')
                .filter(|(index, _)| index.parse::<usize>().is_ok())?,
            None => Some(split(rest.strip_prefix('.')?)).filter(|(name, _)| !name.is_empty())?,
        };
        path.push(step.to_owned());
        rest = after;
    }
    Some(path)
}

impl Reference {
    /// The value that it names in its source's output.
    pub fn follow<'a>(&self, output: &'a Value) -> Option<&'a Value> {
        self.path
            .iter()
            .try_fold(output, |value, step| match value {
                Value::Array(items) => items.get(step.parse::<usize>().ok()?),
                _ => value.get(step),
            })
    }

    /// The schema of that value, as far as the source's schema tells. `Null` allows anything.
    pub fn follow_schema<'a>(&self, schema: &'a Value) -> Result<&'a Value, String> {
        self.path.iter().try_fold(schema, |schema, step| {
            let types = JsonType::of_schema(schema);
            let may_be = |kind| types.is_empty() || types.contains(&kind);
            if may_be(JsonType::Array) && step.parse::<usize>().is_ok() {
                return Ok(if schema["prefixItems"].is_null() {
                    &schema["items"]
                } else {
                    &Value::Null
                });
            }
            if !may_be(JsonType::Object) {
                return Err(format!(
                    "`{}` looks for `{step}` in {}",
                    self.text,
                    JsonType::list(&types)
                ));
            }
            let declared = &schema["properties"][step];
            if declared.is_null() && schema["additionalProperties"] == false {
                let known = schema["properties"]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(name, _)| name.as_str());
                return Err(format!(
                    "`{}` names no declared output `{step}`; {}",
                    self.text,
                    text::suggest(step, known)
                ));
            }
            Ok(declared)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::parse_path;

    #[test]
    fn a_path_has_names_indexes_and_quoted_keys() {
        assert_eq!(
            parse_path(r#".items[0].Exchange Rate["a.b"]"#).unwrap(),
            ["items", "0", "Exchange Rate", "a.b"]
        );
        for broken in ["..a", "[x]", "[0", "[0]a", ".", "[\"a]"] {
            assert_eq!(parse_path(broken), None, "{broken}");
        }
    }
}
