//! A neuro's `conf.json`, read as a manifest.
//!
//! The Python Neo never checked inputs or outputs, so each one is optional here.

use indexmap::IndexMap;
use neo_policy::{Capabilities, Field, JsonType, Limits, Manifest, read_json};
use neo_protocol::{Object, Sampling};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const FILE: &str = "conf.json";

/// Other keys are allowed, because such files carry many that were never read.
#[derive(Deserialize)]
struct Conf {
    #[serde(deserialize_with = "neo_policy::deserialize_name")]
    name: String,
    description: Option<String>,
    inputs: Option<Fields>,
    outputs: Option<Fields>,
    #[serde(default)]
    capabilities: Capabilities,
    #[serde(default)]
    limits: Limits,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "`inputs` and `outputs` must each be a list of names or an object"
)]
enum Fields {
    Names(Vec<String>),
    Described(Object),
}

/// What a `code.py` needs and its `conf.json` had no reason to say. It is part of a stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Implied {
    pub model: bool,
    pub conversation: bool,
    /// The params that its `run` names.
    pub inputs: Vec<String>,
}

impl Implied {
    pub fn add_to(&self, manifest: &mut Manifest) -> Result<(), String> {
        manifest.capabilities.model |= self.model;
        manifest.capabilities.conversation |= self.conversation;
        for name in &self.inputs {
            manifest
                .inputs
                .entry(name.clone())
                .or_insert(field(&Value::Null)?);
        }
        Ok(())
    }
}

pub fn read(source: &str) -> Result<Manifest, String> {
    let conf: Conf = read_json(source)?;
    let sampling = Sampling::among(&read_json(source)?)?;
    conf.capabilities.check_names()?;
    Ok(Manifest {
        name: conf.name,
        description: conf.description.unwrap_or_default(),
        inputs: fields(conf.inputs)?,
        outputs: Some(fields(conf.outputs)?).filter(|outputs| !outputs.is_empty()),
        capabilities: conf.capabilities,
        limits: conf.limits,
        sampling,
        ..Manifest::default()
    })
}

fn fields(fields: Option<Fields>) -> Result<IndexMap<String, Field>, String> {
    let described = match fields {
        None => Object::new(),
        Some(Fields::Names(names)) => names.into_iter().map(|name| (name, Value::Null)).collect(),
        Some(Fields::Described(described)) => described,
    };
    described
        .into_iter()
        .map(|(name, about)| Ok((name, field(&about)?)))
        .collect()
}

/// `about` is a type word, a description, or `{type, description}`.
fn field(about: &Value) -> Result<Field, String> {
    let kind = about
        .as_str()
        .or(about["type"].as_str())
        .and_then(type_word);
    let description = about["description"]
        .as_str()
        .or(about.as_str().filter(|_| kind.is_none()));
    let mut schema = Object::new();
    schema.extend(kind.map(|kind| ("type".to_owned(), kind.name().into())));
    schema.extend(description.map(|description| ("description".to_owned(), description.into())));
    schema.insert("optional".into(), true.into());
    schema.try_into()
}

fn type_word(word: &str) -> Option<JsonType> {
    match word.to_lowercase().as_str() {
        "str" => Some(JsonType::String),
        "int" => Some(JsonType::Integer),
        "float" => Some(JsonType::Number),
        "bool" => Some(JsonType::Boolean),
        "list" => Some(JsonType::Array),
        "dict" => Some(JsonType::Object),
        other => other.parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn every_shape_of_input_is_read() {
        let conf = json!({
            "name": "old", "model": null, "icon": "x", "outputs": ["reply"],
            "inputs": { "a": "int", "b": "the text", "c": { "type": "string", "description": "see" } },
        });
        let manifest = serde_json::to_value(super::read(&conf.to_string()).unwrap()).unwrap();
        assert_eq!(
            manifest["inputs"],
            json!({
                "a": { "type": "integer", "optional": true },
                "b": { "description": "the text", "optional": true },
                "c": { "type": "string", "description": "see", "optional": true },
            })
        );
        assert_eq!(
            manifest["outputs"],
            json!({ "reply": { "optional": true } })
        );
    }
}
