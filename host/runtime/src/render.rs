//! Markdown for the person, where no model is there to word it.

use neo_plan::Fault;
use neo_protocol::Failure;
use neo_protocol::text::{self, fenced};
use serde_json::Value;

/// An output, a field to a line.
pub(crate) fn output(output: &Value) -> String {
    let fields = output.as_object().into_iter().flatten();
    let lines: Vec<String> = fields.map(|(name, value)| field(name, value)).collect();
    if lines.is_empty() {
        "Done.".into()
    } else {
        lines.join("\n")
    }
}

/// What a command printed, and how it ended if that was badly.
pub(crate) fn command_output(output: &Value) -> String {
    let printed = ["stdout", "stderr"]
        .into_iter()
        .filter_map(|name| output[name].as_str());
    let mut parts: Vec<String> = printed
        .filter(|text| !text.trim().is_empty())
        .map(|text| fenced(text, ""))
        .collect();
    match output["exit_code"].as_i64() {
        Some(0) if !parts.is_empty() => {}
        Some(code) => parts.push(format!("It exited with {code}.")),
        None => parts.push("A signal ended it.".into()),
    }
    parts.join("\n")
}

fn field(name: &str, value: &Value) -> String {
    const ONE_LINE: usize = 100;
    let (text, language) = match value {
        _ if value[0]["media_type"].is_string() && value[0]["data"].is_string() => {
            ("a picture, which a model can be shown".into(), "")
        }
        Value::String(text) if !text.is_empty() => (text.clone(), ""),
        _ if value.to_string().len() <= ONE_LINE => (value.to_string(), ""),
        _ => (format!("{value:#}"), "json"),
    };
    let reads_as_markdown = ["*", "__", "\\", "`", "](", "~~", "&"]
        .iter()
        .any(|mark| text.contains(mark));
    if !text.contains('\n') && !reads_as_markdown {
        return format!("{name}: {text}");
    }
    format!("{name}:\n{}", fenced(&text, language))
}

pub(crate) fn faults(heading: &str, faults: &[Fault]) -> String {
    faults.iter().fold(format!("⚠️ {heading}"), |text, fault| {
        format!("{text}\n- {fault}")
    })
}

pub(crate) fn failure(neuro: &str, failure: &Failure) -> String {
    format!("⚠️ {neuro} failed: {failure}")
}

/// A stored time, to the minute.
pub(crate) fn minute(time: &str) -> String {
    text::start_of(time, 16).replace('T', " ")
}

/// What is shown to a person as a line for each.
pub trait Listed: Sized {
    const NONE: &str;

    fn line(&self) -> String;

    fn list(all: &[Self]) -> String {
        if all.is_empty() {
            Self::NONE.into()
        } else {
            all.iter().map(Self::line).collect::<Vec<_>>().join("\n")
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_value_is_not_read_as_markdown() {
        assert_eq!(
            super::output(&json!({ "path": "__a__.py" })),
            "path:\n```\n__a__.py\n```"
        );
    }

    #[test]
    fn text_with_a_fence_in_it_stays_inside_its_own() {
        let rendered = super::output(&json!({ "ok": true, "content": "a\n```\n" }));
        assert_eq!(rendered, "ok: true\ncontent:\n````\na\n```\n````");
    }
}
