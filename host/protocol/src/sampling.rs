//! How a model picks its words.

use std::num::NonZeroU32;

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::Object;

/// Each setting, and its name in an object that has OpenAI's.
const NAMES: [(&str, &str); 8] = [
    ("temperature", "temperature"),
    ("top_p", "top_p"),
    ("frequency_penalty", "frequency_penalty"),
    ("presence_penalty", "presence_penalty"),
    ("seed", "seed"),
    ("stop", "stop"),
    ("max_tokens", "max_tokens"),
    ("max_tokens", "max_completion_tokens"),
];

/// What is not set is the model's own. It is a stored format: add only optional keys.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sampling {
    #[serde(
        skip_serializing_if = "Option::is_none",
        deserialize_with = "within::<_, 0, 2>"
    )]
    pub temperature: Option<f64>,
    #[serde(
        skip_serializing_if = "Option::is_none",
        deserialize_with = "within::<_, 0, 1>"
    )]
    pub top_p: Option<f64>,
    #[serde(
        skip_serializing_if = "Option::is_none",
        deserialize_with = "within::<_, { -2 }, 2>"
    )]
    pub frequency_penalty: Option<f64>,
    #[serde(
        skip_serializing_if = "Option::is_none",
        deserialize_with = "within::<_, { -2 }, 2>"
    )]
    pub presence_penalty: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u32>, minimum = 1)]
    pub max_tokens: Option<NonZeroU32>,
}

impl Sampling {
    /// From an object that has other keys too.
    pub fn among(fields: &Object) -> Result<Self, String> {
        NAMES
            .iter()
            .try_fold(Self::default(), |found, (setting, name)| {
                let value = match fields.get(*name) {
                    Some(text @ Value::String(_)) if *setting == "stop" => json!([text]),
                    Some(value) if *value != json!([]) => value.clone(),
                    _ => Value::Null,
                };
                let one = Self::deserialize(json!({ *setting: value }));
                Ok(one
                    .map_err(|error| format!("`{name}`: {error}"))?
                    .or(&found))
            })
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Each setting from this, or else from the other.
    pub fn or(self, other: &Self) -> Self {
        Self {
            temperature: self.temperature.or(other.temperature),
            top_p: self.top_p.or(other.top_p),
            frequency_penalty: self.frequency_penalty.or(other.frequency_penalty),
            presence_penalty: self.presence_penalty.or(other.presence_penalty),
            seed: self.seed.or(other.seed),
            stop: self.stop.or_else(|| other.stop.clone()),
            max_tokens: self.max_tokens.or(other.max_tokens),
        }
    }
}

fn within<'de, D: Deserializer<'de>, const LEAST: i8, const MOST: i8>(
    reader: D,
) -> Result<Option<f64>, D::Error> {
    match Option::<f64>::deserialize(reader)? {
        Some(value) if !(f64::from(LEAST)..=f64::from(MOST)).contains(&value) => {
            Err(de::Error::custom(format!(
                "this sampling setting must be from {LEAST} to {MOST}, and not {value}"
            )))
        }
        value => Ok(value),
    }
}
