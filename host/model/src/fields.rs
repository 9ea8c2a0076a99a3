//! Lenient access to a frame's JSON fields, any of which a server may leave out.

use serde_json::Value;

pub(crate) fn words(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn count(value: &Value) -> u64 {
    // Sums of these must not overflow.
    value.as_u64().unwrap_or(0).min(u32::MAX.into())
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Adds to a text that may not be there yet.
pub(crate) fn append(text: &mut Value, more: &str) {
    match text {
        Value::String(text) => *text += more,
        other => *other = more.into(),
    }
}
