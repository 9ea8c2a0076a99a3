//! What a neuro may be called.

use serde::{Deserialize, Deserializer, de};

/// The rule is the one that every model provider accepts for a tool's name.
pub fn check_name(name: &str) -> Result<(), String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(allowed)
        && name.len() <= 64
    {
        return Ok(());
    }
    Err(format!(
        "`{}` cannot be a name; use up to 64 letters, digits, `_` and `-`, starting with a letter",
        neo_protocol::text::shorten(name, 80)
    ))
}

pub fn deserialize_name<'de, D: Deserializer<'de>>(reader: D) -> Result<String, D::Error> {
    let name = String::deserialize(reader)?;
    check_name(&name).map_err(de::Error::custom)?;
    Ok(name)
}
