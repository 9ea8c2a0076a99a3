//! One input or output: a JSON Schema, plus Neo's `optional` and `aliases`.

use std::str::FromStr;
use std::sync::OnceLock;

use jsonschema::{PatternOptions, Validator};
use neo_protocol::{Object, json, schema, text};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

/// Keys that Neo handles itself. A schema with no others needs no validator, which keeps start-up short.
const PLAIN_KEYS: &str = "type description default optional aliases format title examples deprecated readOnly writeOnly $comment";
const VALIDATOR_KEYS: &str = "enum const minimum maximum exclusiveMinimum exclusiveMaximum multipleOf \
    minLength maxLength pattern items prefixItems minItems maxItems uniqueItems contains minContains \
    maxContains properties required additionalProperties patternProperties propertyNames minProperties \
    maxProperties dependentRequired dependentSchemas unevaluatedItems unevaluatedProperties anyOf oneOf \
    allOf not if then else contentEncoding contentMediaType $ref $defs $schema";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JsonType {
    String,
    Integer,
    Number,
    Boolean,
    Array,
    Object,
    Null,
}

impl JsonType {
    const ALL: [Self; 7] = [
        Self::String,
        Self::Integer,
        Self::Number,
        Self::Boolean,
        Self::Array,
        Self::Object,
        Self::Null,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Integer => "integer",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::Array => "array",
            Self::Object => "object",
            Self::Null => "null",
        }
    }

    /// The types that a schema allows. Empty means any.
    pub fn of_schema(schema: &Value) -> Vec<Self> {
        type_names(&schema["type"])
            .iter()
            .filter_map(|name| name.as_str()?.parse().ok())
            .collect()
    }

    /// For a message: `an integer or null`.
    pub fn list(types: &[Self]) -> String {
        let phrase = |kind: &Self| match kind {
            Self::Null => "null".to_owned(),
            Self::Integer | Self::Array | Self::Object => format!("an {}", kind.name()),
            _ => format!("a {}", kind.name()),
        };
        types.iter().map(phrase).collect::<Vec<_>>().join(" or ")
    }

    /// Whether some value of this type is, or can be coerced into, one of the other.
    pub fn may_become(self, other: Self) -> bool {
        use JsonType::{Boolean, Integer, Number, String};
        self == other
            || matches!(
                (self, other),
                (String, _) | (Integer | Number, Integer | Number | String) | (Boolean, String)
            )
    }

    fn holds(self, value: &Value) -> bool {
        match self {
            Self::String => value.is_string(),
            Self::Integer => value.is_i64() || value.is_u64(),
            Self::Number => value.is_number(),
            Self::Boolean => value.is_boolean(),
            Self::Array => value.is_array(),
            Self::Object => value.is_object(),
            Self::Null => value.is_null(),
        }
    }

    /// The value as this type, where only one reading exists.
    fn convert(self, value: &Value) -> Option<Value> {
        /// Past this, a float has lost digits.
        const EXACT: f64 = (1u64 << 53) as f64;
        match (self, value) {
            // `3.10` has been read as `3.1` by now, so there is no telling what text was meant.
            (Self::String, Value::Number(number)) if number.is_f64() => None,
            (Self::String, Value::Number(_) | Value::Bool(_)) => Some(value.to_string().into()),
            (Self::Integer, Value::Number(number)) => number
                .as_f64()
                .filter(|n| n.fract() == 0.0 && n.abs() < EXACT)
                .map(|n| (n as i64).into()),
            (Self::Boolean, Value::String(text)) => text
                .trim()
                .to_lowercase()
                .parse::<bool>()
                .ok()
                .map(Value::from),
            (_, Value::String(text)) => match json::parse(text).ok()? {
                parsed if self.holds(&parsed) => Some(parsed),
                parsed @ Value::Number(_) => self.convert(&parsed),
                _ => None,
            },
            _ => None,
        }
    }
}

impl FromStr for JsonType {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|kind| kind.name() == name);
        found.ok_or_else(|| {
            format!(
                "unknown type `{name}`; {}",
                text::suggest(name, Self::ALL.map(Self::name))
            )
        })
    }
}

fn type_names(keyword: &Value) -> &[Value] {
    match keyword {
        Value::Null => &[],
        Value::Array(names) => names,
        name => std::slice::from_ref(name),
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "Object")]
pub struct Field {
    schema: Value,
    types: Vec<JsonType>,
    aliases: Vec<String>,
    /// Its own and its items'. Like `required`, each call asks for them, so they are read from the schema once.
    formats: Vec<String>,
    required: bool,
    validator: Option<OnceLock<Result<Validator, String>>>,
}

impl TryFrom<Object> for Field {
    type Error = String;

    fn try_from(schema: Object) -> Result<Self, String> {
        let known = || PLAIN_KEYS.split(' ').chain(VALIDATOR_KEYS.split(' '));
        if let Some(key) = schema
            .keys()
            .find(|key| !known().any(|known| known == *key))
        {
            return Err(format!(
                "unknown key `{key}`; {}",
                text::suggest(key, known())
            ));
        }
        let needs_validator = VALIDATOR_KEYS
            .split(' ')
            .any(|key| schema.contains_key(key));
        let schema = Value::Object(schema);
        if !matches!(schema["optional"], Value::Null | Value::Bool(_)) {
            return Err("`optional` must be true or false".into());
        }
        let aliases = Option::deserialize(&schema["aliases"])
            .map_err(|_| "`aliases` must be a list of names")?;
        let types = type_names(&schema["type"])
            .iter()
            .map(|name| {
                name.as_str()
                    .ok_or("`type` must be a name such as \"string\"")?
                    .parse()
            })
            .collect::<Result<_, _>>()?;
        let formats = [&schema["format"], &schema["items"]["format"]].map(Value::as_str);
        Ok(Self {
            types,
            formats: formats.into_iter().flatten().map(String::from).collect(),
            required: schema.get("default").is_none() && schema["optional"] != true,
            aliases: aliases.unwrap_or_default(),
            validator: needs_validator.then(OnceLock::new),
            schema,
        })
    }
}

impl Serialize for Field {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.schema.serialize(serializer)
    }
}

impl Field {
    /// For a schema that was not written for Neo. Its default and its format only describe it, since as Neo's own
    /// keys they would change how a call is bound and granted.
    pub fn foreign(written: &Value) -> Result<Self, String> {
        let Value::Object(mut fields) = schema::inlined(written) else {
            return Err("a schema must be an object".into());
        };
        let told = ["default", "format"].into_iter().filter_map(|key| {
            let value = fields.get(key).filter(|value| !value.is_null())?;
            Some(format!("({key}: {value})"))
        });
        let own = fields
            .get("description")
            .and_then(Value::as_str)
            .map(str::to_owned);
        let description: Vec<String> = own.into_iter().chain(told).collect();
        fields.retain(|key, _| {
            key == "type" || key != "$schema" && VALIDATOR_KEYS.split(' ').any(|own| own == key)
        });
        if !description.is_empty() {
            fields.insert("description".into(), description.join(" ").into());
        }
        if let Some(Value::Object(items)) = fields.get_mut("items") {
            items.shift_remove("format");
        }
        let field = Self::try_from(fields)?;
        field.verify().map(|()| field)
    }

    pub fn schema(&self) -> &Value {
        &self.schema
    }

    /// Empty means any.
    pub fn types(&self) -> &[JsonType] {
        &self.types
    }

    pub fn aliases(&self) -> &[String] {
        &self.aliases
    }

    pub fn default(&self) -> Option<&Value> {
        self.schema.get("default")
    }

    pub fn required(&self) -> bool {
        self.required
    }

    /// Whether its value, or each item of it, has this `format`.
    pub fn has_format(&self, format: &str) -> bool {
        self.formats.iter().any(|own| own == format)
    }

    /// Whether its value narrows the call's grant.
    pub fn narrows_the_grant(&self) -> bool {
        self.has_format("path") || self.has_format("uri") || self.is_a_command()
    }

    pub fn is_a_command(&self) -> bool {
        self.has_format("command") || self.has_format("shell")
    }

    /// Gives a value the declared type where that is unambiguous, such as `"97"` for an integer.
    pub fn coerce(&self, value: &mut Value) {
        // Without the keys that need a validator, only `type` can ask for a change.
        if self.validator.is_none() && fits(&self.types, value) {
            return;
        }
        match self.schema.get("$defs").or(self.schema.get("allOf")) {
            Some(_) => coerce(&schema::inlined(&self.schema), value),
            None => coerce(&self.schema, value),
        }
    }

    /// The same for a value that a neuro computed. Its numbers were never written, so they have no digits to lose.
    pub fn coerce_computed(&self, value: &mut Value) {
        numbers_to_text(&self.schema, value);
    }

    /// The error reads on from the field's name: "must be an integer, not a list".
    pub fn check(&self, value: &Value) -> Result<(), String> {
        if !fits(&self.types, value) {
            let number = value
                .as_f64()
                .or_else(|| value.as_str()?.trim().parse().ok());
            if self.types == [JsonType::Integer]
                && number.is_some_and(|number: f64| number.is_finite() && number.abs() > 9e15)
            {
                return Err("is too large; an integer may have 64 bits".into());
            }
            if self.types.contains(&JsonType::String) && value.is_f64() {
                return Err(
                    "must be a string; put the number in quotes, so that it keeps its digits"
                        .into(),
                );
            }
            return Err(format!(
                "must be {}, not {}",
                JsonType::list(&self.types),
                json::describe(value)
            ));
        }
        let Some(validator) = self.validator()? else {
            return Ok(());
        };
        validator.validate(value).map_err(|error| {
            let place = error.instance_path().to_string();
            let place = if place.is_empty() {
                place
            } else {
                format!(" at {place}")
            };
            format!(
                "does not fit its schema{place}: {}",
                text::shorten(&error.masked().to_string(), 300)
            )
        })
    }

    pub(crate) fn verify(&self) -> Result<(), String> {
        self.validator()?;
        self.default().map_or(Ok(()), |default| {
            self.check(default)
                .map_err(|fault| format!("its default {fault}"))
        })
    }

    fn validator(&self) -> Result<Option<&Validator>, String> {
        let compile = || {
            // The linear-time engine, so that a stranger's pattern cannot stall the host.
            let options = jsonschema::options()
                .offline()
                .with_pattern_options(PatternOptions::regex());
            options
                .build(&self.schema)
                .map_err(|error| format!("its schema is not valid: {error}"))
        };
        self.validator
            .as_ref()
            .map(|cell| cell.get_or_init(compile).as_ref().map_err(String::clone))
            .transpose()
    }
}

fn fits(types: &[JsonType], value: &Value) -> bool {
    types.is_empty() || types.iter().any(|kind| kind.holds(value))
}

fn numbers_to_text(schema: &Value, value: &mut Value) {
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| numbers_to_text(&schema["items"], item)),
        Value::Object(fields) => fields
            .iter_mut()
            .for_each(|(name, field)| numbers_to_text(&schema["properties"][name], field)),
        Value::Number(number) if number.is_f64() => {
            let types = JsonType::of_schema(schema);
            if types.contains(&JsonType::String) && !types.contains(&JsonType::Number) {
                *value = number.to_string().into();
            }
        }
        _ => {}
    }
}

fn coerce(schema: &Value, value: &mut Value) {
    if !schema.is_object() {
        return;
    }
    let choices = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
    let choices = choices.map_or(&[][..], Vec::as_slice);
    let mut types = JsonType::of_schema(schema);
    if types.is_empty()
        && choices
            .iter()
            .all(|choice| !JsonType::of_schema(choice).is_empty())
    {
        types.extend(choices.iter().flat_map(JsonType::of_schema));
    }
    if !fits(&types, value)
        && let Some(converted) = types.iter().find_map(|kind| kind.convert(value))
    {
        *value = converted;
    }
    let could_be_it = |choice: &&Value| {
        let mut required = choice["required"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        fits(&JsonType::of_schema(choice), value) && required.all(|name| value.get(name).is_some())
    };
    if let [only] = choices.iter().filter(could_be_it).collect::<Vec<_>>()[..] {
        coerce(only, value);
    }
    match value {
        Value::Array(items) => {
            for (position, item) in items.iter_mut().enumerate() {
                coerce(
                    schema["prefixItems"]
                        .get(position)
                        .unwrap_or(&schema["items"]),
                    item,
                );
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                coerce(
                    schema["properties"]
                        .get(name)
                        .unwrap_or(&schema["additionalProperties"]),
                    field,
                );
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn coerced(schema: Value, mut value: Value) -> Option<Value> {
        let field: Field = serde_json::from_value(schema).unwrap();
        field.coerce(&mut value);
        field.check(&value).ok().map(|()| value)
    }

    #[test]
    fn only_the_unambiguous_is_coerced() {
        for (kind, given, expected) in [
            ("integer", json!("97"), Some(json!(97))),
            ("integer", json!(97.0), Some(json!(97))),
            ("integer", json!(97.5), None),
            ("integer", json!("1,000"), None),
            ("integer", json!("99999999999999999999999"), None),
            ("integer", json!(true), None),
            ("number", json!(" 0.5 "), Some(json!(0.5))),
            ("boolean", json!("True"), Some(json!(true))),
            ("boolean", json!("yes"), None),
            ("string", json!(97), Some(json!("97"))),
            ("string", json!(3.10), None),
            ("string", json!([1]), None),
            ("array", json!("[1]"), Some(json!([1]))),
            ("array", json!("1"), None),
        ] {
            assert_eq!(
                coerced(json!({ "type": kind }), given.clone()),
                expected,
                "{given} as {kind}"
            );
        }
    }

    #[test]
    fn a_value_is_coerced_through_references_and_choices() {
        let page = json!({ "type": "object", "properties": { "size": { "type": "integer" } } });
        let schema = json!({ "$defs": { "page": page }, "anyOf": [{ "$ref": "#/$defs/page" }, { "type": "null" }] });
        assert_eq!(
            coerced(schema, json!(r#"{"size": "5"}"#)),
            Some(json!({ "size": 5 }))
        );
    }

    #[test]
    fn the_whole_schema_applies_inside_lists() {
        let schema = json!({ "type": "array", "items": { "type": "integer", "minimum": 1 } });
        assert_eq!(
            coerced(schema.clone(), json!(["1", 2])),
            Some(json!([1, 2]))
        );
        assert_eq!(coerced(schema, json!([0])), None);
    }
}
