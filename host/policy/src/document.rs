//! Reads the files that people write, with errors that give the line and the nearest known key.

use neo_protocol::{json, text};
use serde::de::DeserializeOwned;

pub fn read_toml<T: DeserializeOwned>(source: &str) -> Result<T, String> {
    toml::from_str(source).map_err(|error| {
        let before = error
            .span()
            .filter(|span| span.end > 0)
            .and_then(|span| source.get(..span.start));
        let message = text::reword_serde(error.message());
        match before {
            Some(before) if !error.message().starts_with("missing field") => {
                format!("line {}: {message}", before.split('\n').count())
            }
            _ => message,
        }
    })
}

pub fn read_json<T: DeserializeOwned>(source: &str) -> Result<T, String> {
    // The first pass bounds the depth and finds repeated keys. The second knows lines.
    json::parse(source)
        .and_then(|_| serde_json::from_str(source))
        .map_err(|error| {
            let message = error.to_string();
            let cause = message
                .rsplit_once(" at line ")
                .map_or(message.as_str(), |(cause, _)| cause);
            format!("line {}: {}", error.line(), text::reword_serde(cause))
        })
}
