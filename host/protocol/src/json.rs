//! JSON from people, models and guests: bounded in depth, and never silently misread.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::map::Entry;

use crate::{Object, limits};

/// Unlike `serde_json::from_str`, refuses a repeated key rather than keep only the last, and a whole number
/// that would lose digits.
pub fn parse(text: &str) -> Result<Value, serde_json::Error> {
    let mut reader = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
    let value = Levels(limits::JSON_DEPTH).deserialize(&mut reader)?;
    reader.end()?;
    match has_a_huge_number(&value)
        .then(|| inexact_integer(text))
        .flatten()
    {
        Some(digits) => Err(de::Error::custom(format_args!(
            "the number {} has more than 64 bits, and would lose digits; put it in quotes",
            crate::text::shorten(digits, 40)
        ))),
        None => Ok(value),
    }
}

fn has_a_huge_number(value: &Value) -> bool {
    let is_huge = |number: f64| number.abs() >= i64::MAX as f64;
    match value {
        Value::Array(items) => items.iter().any(has_a_huge_number),
        Value::Object(fields) => fields.values().any(has_a_huge_number),
        leaf => leaf.is_f64() && leaf.as_f64().is_some_and(is_huge),
    }
}

/// The first integer in valid JSON that no machine number stands for.
fn inexact_integer(json: &str) -> Option<&str> {
    let (mut is_in_a_string, mut is_escaped) = (false, false);
    let separates = move |c: char| {
        is_in_a_string ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        is_in_a_string || !(c.is_ascii_digit() || "+-.eE".contains(c))
    };
    let loses_digits = |number: &&str| {
        let fits = number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok();
        !fits
            && !number.contains(['.', 'e', 'E'])
            && number
                .parse::<f64>()
                .is_ok_and(|read| read.to_string() != *number)
    };
    json.split(separates).find(loses_digits)
}

/// The levels of lists and objects in a value.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// About the length of a value as JSON, without writing it out.
pub fn weight(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => 2 + items.iter().map(weight).sum::<usize>(),
        Value::Object(fields) => {
            2 + fields
                .iter()
                .map(|(key, field)| key.len() + weight(field))
                .sum::<usize>()
        }
        _ => 2,
    }
}

/// The value with each of its strings and keys rewritten.
pub fn rewrite(value: Value, text: &impl Fn(&str) -> String) -> Value {
    match value {
        Value::String(string) => text(&string).into(),
        Value::Array(items) => items.into_iter().map(|item| rewrite(item, text)).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, field)| (text(&key), rewrite(field, text)))
            .collect(),
        other => other,
    }
}

/// About the bytes of its text, without writing that.
pub fn length(value: &Value) -> usize {
    match value {
        Value::String(text) => {
            text.len()
                + 2
                + text
                    .bytes()
                    .filter(|byte| matches!(byte, ..b' ' | b'"' | b'\\'))
                    .count()
        }
        Value::Array(items) => 2 + items.iter().map(|item| length(item) + 1).sum::<usize>(),
        Value::Object(fields) => {
            2 + fields
                .iter()
                .map(|(name, field)| name.len() + 4 + length(field))
                .sum::<usize>()
        }
        _ => 5,
    }
}

/// Whether the text is meant as a JSON object or array.
pub fn starts_a_collection(text: &str) -> bool {
    text.trim_start().starts_with(['{', '['])
}

/// Every value in it that is not a list or an object.
pub fn leaves(value: &Value) -> Box<dyn Iterator<Item = &Value> + '_> {
    match value {
        Value::Array(items) => Box::new(items.iter().flat_map(leaves)),
        Value::Object(fields) => Box::new(fields.values().flat_map(leaves)),
        leaf => Box::new(std::iter::once(leaf)),
    }
}

/// A value as an error message shows it: `the string "abc"`, `a list`.
pub fn describe(value: &Value) -> String {
    match value {
        Value::String(text) => format!("the string {:?}", crate::text::shorten(text, 40)),
        Value::Number(number) => format!("the number {number}"),
        Value::Array(_) => "a list".into(),
        Value::Object(_) => "an object".into(),
        Value::Null | Value::Bool(_) => value.to_string(),
    }
}

/// Reads a value with this many levels of nesting left.
#[derive(Clone, Copy)]
struct Levels(usize);

impl Levels {
    fn inner<E: de::Error>(self) -> Result<Self, E> {
        let too_deep = || {
            E::custom(format_args!(
                "nested deeper than the limit of {}",
                limits::JSON_DEPTH
            ))
        };
        self.0.checked_sub(1).map(Self).ok_or_else(too_deep)
    }
}

impl<'de> DeserializeSeed<'de> for Levels {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        reader.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E>(self, value: $type) -> Result<Value, E> { Ok(value.into()) })*
    };
}

impl<'de> Visitor<'de> for Levels {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let inner = self.inner()?;
        std::iter::from_fn(|| items.next_element_seed(inner).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let inner = self.inner()?;
        let mut object = Object::new();
        while let Some(key) = entries.next_key::<String>()? {
            match object.entry(key) {
                Entry::Vacant(place) => _ = place.insert(entries.next_value_seed(inner)?),
                Entry::Occupied(earlier) => {
                    let key = crate::text::shorten(earlier.key(), 64);
                    return Err(de::Error::custom(format_args!(
                        "the key `{key}` appears twice"
                    )));
                }
            }
        }
        Ok(object.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depth_is_bounded() {
        let nested = |levels| "[".repeat(levels) + &"]".repeat(levels);
        assert_eq!(depth(&parse(&nested(100)).unwrap()), 100);
        assert!(
            parse(&nested(101))
                .unwrap_err()
                .to_string()
                .contains("limit of 100")
        );
        assert!(parse(&"[".repeat(1_000_000)).is_err());
    }

    #[test]
    fn a_number_keeps_its_digits_or_is_refused() {
        for exact in [
            "18446744073709551615",
            "36893488147419103000",
            "1e300",
            r#"["\\", "\"25000000000000000001", 1e30]"#,
        ] {
            assert!(parse(exact).is_ok(), "{exact}");
        }
        for inexact in [
            "25000000000000000001",
            r#"{"a\\": [-9400111899223344556677]}"#,
        ] {
            assert!(
                parse(inexact)
                    .unwrap_err()
                    .to_string()
                    .contains("put it in quotes"),
                "{inexact}"
            );
        }
        assert_eq!(
            parse("-131.62887199593555").unwrap().to_string(),
            "-131.62887199593555"
        );
    }

    #[test]
    fn a_repeated_key_is_named_with_its_line() {
        let error = parse("\u{feff}{\"a\": 1,\r\n\"a\": 2}")
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("the key `a` appears twice at line 2"),
            "{error}"
        );
    }
}
