//! Reads a tool call's arguments as their sender meant them. They stay text, so that no number loses digits.

use indexmap::IndexMap;
use neo_protocol::model::ModelTool;
use serde_json::value::RawValue;

use crate::schema;

pub(crate) fn is_whole(text: &str) -> bool {
    serde_json::from_str::<IndexMap<String, &RawValue>>(&as_meant(text, None)).is_ok()
}

/// What cannot be read stays as it is, and goes back to the model as a fault.
pub(crate) fn as_meant(text: &str, tool: Option<&ModelTool>) -> String {
    let values: Result<Vec<&RawValue>, _> = serde_json::Deserializer::from_str(text)
        .into_iter()
        .collect();
    let Ok(values) = values else {
        return text.to_owned();
    };
    // Servers send an empty object ahead of the real one, or send the real one twice.
    let mut values: Vec<&str> = values.into_iter().map(RawValue::get).collect();
    values.retain(|value| !matches!(*value, "{}" | "null" | "\"\""));
    values.dedup();
    let only = match values[..] {
        [] => return "{}".into(),
        [only] => only,
        _ => return text.to_owned(),
    };
    // Some encode the object twice.
    let only = serde_json::from_str(only).unwrap_or_else(|_| only.to_owned());
    tool.and_then(|tool| with_own_names(&only, tool))
        .unwrap_or(only)
}

/// `None` if no name was changed for the provider.
fn with_own_names(object: &str, tool: &ModelTool) -> Option<String> {
    let renamed = Some(schema::renamed(&tool.parameters)).filter(|renamed| !renamed.is_empty())?;
    let given: IndexMap<String, &RawValue> = serde_json::from_str(object).ok()?;
    let own_name = |name: String| {
        let found = renamed.iter().find(|(_, plain)| *plain == name);
        found.map_or(name, |(own, _)| own.clone())
    };
    let own: IndexMap<String, &RawValue> = given
        .into_iter()
        .map(|(name, value)| (own_name(name), value))
        .collect();
    serde_json::to_string(&own).ok()
}
