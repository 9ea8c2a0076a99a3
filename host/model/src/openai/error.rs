//! Makes sense of a server's error.

use neo_protocol::text;
use reqwest::StatusCode;
use serde_json::Value;

/// The message in an error body, which may be an object, a list of them, a string or not JSON at all.
pub(super) fn complaint(body: &str) -> String {
    fn find(value: &Value) -> Option<&str> {
        match value {
            Value::String(message) => Some(message),
            Value::Array(items) => find(items.first()?),
            _ => ["error", "message", "detail"].iter().find_map(|key| find(value.get(key)?)),
        }
    }
    let parsed = serde_json::from_str(body).unwrap_or_default();
    let words: Vec<&str> = find(&parsed).unwrap_or(body).split_whitespace().collect();
    if words.is_empty() {
        "no reason given".into()
    } else {
        text::shorten(words.join(" ").trim_end_matches('.'), 500).into()
    }
}

pub(super) fn refuses_tools(complaint: &str) -> bool {
    let complaint = complaint.to_lowercase();
    let signs = [
        "not support",
        "unsupported",
        "--enable-auto-tool-choice",
        "--jinja",
        "no endpoints found that support",
    ];
    complaint.contains("tool") && signs.iter().any(|sign| complaint.contains(sign))
}

pub(super) fn advice(status: StatusCode) -> &'static str {
    match status.as_u16() {
        401 | 403 => "check OPENAI_API_KEY",
        300..=399 | 404 | 405 => "check the model's name, and OPENAI_BASE_URL, which usually ends in /v1",
        408 | 429 | 500.. => "try again in a while",
        _ => "try another model, or a new conversation if this one is too long for it",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_of_error_gives_its_message() {
        for body in [
            r#"{"error": {"message": "No."}}"#,
            r#"[{"error": {"message": "No"}}]"#,
            r#"{"error": "No"}"#,
            "No\n",
        ] {
            assert_eq!(complaint(body), "No");
        }
        assert!(refuses_tools("registry.ollama.ai/library/x does not support tools"));
        assert!(!refuses_tools("Invalid schema for tool"));
    }
}
