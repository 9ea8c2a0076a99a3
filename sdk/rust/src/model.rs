//! The language model that the person chose. Needs `model = true`.

use serde_json::Value;

use crate::Result;
use crate::bindings::neo::skill::model::{self, Piece};
pub use crate::bindings::neo::skill::model::{
    Answer, Entry, Exchange, Message, Request, Role, Tool, ToolCall,
};
use crate::error::host;

impl Message {
    pub fn system(text: impl Into<String>) -> Self {
        Self {
            role: Role::System,
            text: text.into(),
        }
    }

    pub fn user(text: impl Into<String>) -> Self {
        Self {
            role: Role::User,
            text: text.into(),
        }
    }

    pub fn assistant(text: impl Into<String>) -> Self {
        Self {
            role: Role::Assistant,
            text: text.into(),
        }
    }
}

impl Request {
    pub fn new(messages: Vec<Message>) -> Self {
        Self {
            messages,
            tools: Vec::new(),
            schema: None,
        }
    }

    /// Offers the model a tool, whose arguments follow the JSON Schema `parameters`.
    pub fn tool(mut self, name: &str, description: &str, parameters: &Value) -> Self {
        let parameters = parameters.to_string();
        self.tools.push(Tool {
            name: name.into(),
            description: description.into(),
            parameters,
        });
        self
    }

    /// Asks for text that is JSON following this schema.
    pub fn schema(mut self, schema: &Value) -> Self {
        self.schema = Some(schema.to_string());
        self
    }

    /// Waits for the whole answer.
    pub fn send(&self) -> Result<Answer> {
        self.stream(|_| Ok(()))
    }

    /// Hands each piece of text to `on_text` as it arrives, then returns the whole answer.
    pub fn stream(&self, on_text: impl FnMut(&str) -> Result<()>) -> Result<Answer> {
        self.stream_on(&[], on_text)
    }

    /// The same, for a request that goes on with a thread of tool calls and their results.
    pub fn stream_on(
        &self,
        thread: &[Entry],
        mut on_text: impl FnMut(&str) -> Result<()>,
    ) -> Result<Answer> {
        let completion = host(|| model::ask_on(self, thread))?;
        loop {
            match host(|| completion.next())? {
                Piece::Text(text) => on_text(&text)?,
                Piece::Done(answer) => return Ok(answer),
            }
        }
    }
}

/// Asks one question and returns the answer's text.
pub fn ask(question: &str) -> Result<String> {
    Ok(Request::new(vec![Message::user(question)]).send()?.text)
}

/// JSON for a prompt. Strings past `longest` characters are cut, with a note of how much is missing.
pub fn excerpt(value: &Value, longest: usize) -> Value {
    match value {
        Value::String(text) => match text.char_indices().nth(longest) {
            Some((end, _)) => format!(
                "{}… [{} more characters]",
                &text[..end],
                text[end..].chars().count()
            )
            .into(),
            None => value.clone(),
        },
        Value::Array(items) => items.iter().map(|item| excerpt(item, longest)).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| (name.clone(), excerpt(field, longest)))
            .collect(),
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn an_excerpt_cuts_between_characters() {
        let cut = super::excerpt(&json!({"a": ["äöüß", "ok"], "n": 1}), 2);
        assert_eq!(cut, json!({"a": ["äö… [2 more characters]", "ok"], "n": 1}));
    }
}
