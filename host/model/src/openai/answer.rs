//! Puts an answer together from its chunks.

use neo_protocol::model::{Answer, Piece, ToolCall, Usage};
use neo_protocol::{limits, text};
use serde_json::Value;

use super::error;

/// Each chunk of a call is matched against all of them.
const MAX_TOOL_CALLS: usize = 1_000;

#[derive(Default)]
pub(super) struct Assembler {
    text: String,
    calls: Vec<PartialCall>,
    usage: Option<Usage>,
    finish_reason: Option<String>,
    began: bool,
    bytes: usize,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    call: ToolCall,
}

impl Assembler {
    /// Errors read on from "the model server".
    pub fn absorb(&mut self, data: &str) -> Result<Vec<Piece>, String> {
        let chunk: Value = serde_json::from_str(data).map_err(|_| {
            format!("sent something that is not JSON ({:?}); check OPENAI_BASE_URL", text::shorten(data, 80))
        })?;
        if !chunk["error"].is_null() || !chunk[0]["error"].is_null() {
            return Err(format!("reported an error: {}", error::complaint(data)));
        }
        if let (Some(input_tokens), Some(output_tokens)) =
            (chunk["usage"]["prompt_tokens"].as_u64(), chunk["usage"]["completion_tokens"].as_u64())
        {
            self.usage = Some(Usage { input_tokens, output_tokens });
        }
        let choice = &chunk["choices"][0];
        self.began |= choice.is_object();
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            self.finish_reason = Some(reason.to_owned());
        }
        let delta = if choice["delta"].is_object() { &choice["delta"] } else { &choice["message"] };
        for call in delta["tool_calls"].as_array().into_iter().flatten() {
            self.absorb_call(call);
        }
        let reasoning =
            ["reasoning_content", "reasoning"].iter().find_map(|key| delta[key].as_str()).unwrap_or_default();
        let mut text = content(&delta["content"]) + delta["refusal"].as_str().unwrap_or_default();
        if choice["finish_reason"] == "length" && self.calls.is_empty() {
            text += "\n\n[The model ran out of tokens here.]";
        }
        self.text += &text;
        self.bytes += reasoning.len() + text.len();
        if self.bytes > limits::MODEL_ANSWER_BYTES || self.calls.len() > MAX_TOOL_CALLS {
            let limit = limits::size(limits::MODEL_ANSWER_BYTES);
            return Err(format!("sent an answer of more than {limit} or {MAX_TOOL_CALLS} tool calls"));
        }
        let reasoning = (!reasoning.is_empty()).then(|| Piece::Reasoning(reasoning.to_owned()));
        Ok(reasoning.into_iter().chain((!text.is_empty()).then_some(Piece::Text(text))).collect())
    }

    /// Servers leave out `index`, repeat it for every call, or leave out `id`. So a new id is a new
    /// call, and otherwise the index decides, and otherwise a new name does.
    fn absorb_call(&mut self, delta: &Value) {
        let (index, id) = (delta["index"].as_u64(), delta["id"].as_str().unwrap_or_default());
        let name = delta["function"]["name"].as_str().unwrap_or_default();
        let continued = match index {
            _ if !id.is_empty() => self.calls.iter().rposition(|partial| partial.id == id),
            Some(_) => self.calls.iter().rposition(|partial| partial.index == index),
            None => self.calls.len().checked_sub(1).filter(|_| name.is_empty()),
        };
        let position = continued.unwrap_or_else(|| {
            self.calls.push(PartialCall { index, id: id.to_owned(), ..PartialCall::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[position].call;
        if !name.is_empty() {
            call.name = name.to_owned();
        }
        let arguments = match &delta["function"]["arguments"] {
            Value::Null => String::new(),
            Value::String(part) => part.clone(),
            whole => whole.to_string(),
        };
        self.bytes += arguments.len();
        call.arguments += &arguments;
    }

    pub fn finish(self) -> Result<Answer, String> {
        match self.finish_reason.as_deref() {
            None if !self.began => return Err("sent no chat completion; check OPENAI_BASE_URL".into()),
            None => return Err("stopped before the answer was finished; send the message again".into()),
            Some("length") if !self.calls.is_empty() => {
                return Err("ran out of tokens in the middle of a tool call; ask for less at once".into());
            }
            Some(reason @ ("error" | "content_filter")) => {
                return Err(format!("broke off the answer: {reason}"));
            }
            Some(_) => {}
        }
        let complete = |PartialCall { mut call, .. }| {
            if call.arguments.trim().is_empty() {
                call.arguments = "{}".into();
            }
            call
        };
        let tool_calls = self.calls.into_iter().map(complete).collect();
        Ok(Answer { text: self.text, tool_calls, usage: self.usage })
    }
}

/// A string, or a list of parts.
fn content(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn assemble(deltas: &[Value], finish_reason: Option<&str>) -> Result<Answer, String> {
        let mut assembler = Assembler::default();
        for delta in deltas {
            assembler.absorb(&json!({ "choices": [{ "delta": delta }] }).to_string())?;
        }
        assembler
            .absorb(&json!({ "choices": [{ "delta": {}, "finish_reason": finish_reason }] }).to_string())?;
        assembler.absorb(r#"{"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 4}}"#)?;
        assembler.finish()
    }

    fn call(index: Option<u64>, id: &str, name: &str, arguments: Value) -> Value {
        json!({ "tool_calls": [{ "index": index, "id": id, "function": { "name": name, "arguments": arguments } }] })
    }

    #[test]
    fn tool_calls_survive_each_servers_habits() {
        let habits = [
            [
                call(Some(0), "x", "a", json!("{\"n\"")),
                call(Some(1), "y", "b", json!("")),
                call(Some(0), "", "", json!(":1}")),
            ],
            [call(Some(0), "x", "a", json!({ "n": 1 })), call(Some(0), "y", "b", json!(null)), json!({})],
            [
                call(None, "", "a", json!("{\"n\"")),
                call(None, "", "", json!(":1}")),
                call(None, "", "b", json!("{}")),
            ],
        ];
        for deltas in habits {
            let answer = assemble(&deltas, Some("stop")).unwrap();
            let calls: Vec<_> =
                answer.tool_calls.iter().map(|call| (call.name.as_str(), call.arguments.as_str())).collect();
            assert_eq!(calls, [("a", "{\"n\":1}"), ("b", "{}")]);
        }
    }

    #[test]
    fn reasoning_stays_out_of_the_text_and_late_usage_counts() {
        let deltas = [json!({ "reasoning": "hm" }), json!({ "content": [{ "type": "text", "text": "Hi" }] })];
        let usage = Some(Usage { input_tokens: 3, output_tokens: 4 });
        assert_eq!(
            assemble(&deltas, Some("stop")),
            Ok(Answer { text: "Hi".into(), tool_calls: Vec::new(), usage })
        );
    }

    #[test]
    fn half_an_answer_is_a_failure() {
        assert!(assemble(&[json!({ "content": "Hi" })], None).unwrap_err().contains("stopped before"));
        assert!(
            assemble(&[call(Some(0), "x", "a", json!("{"))], Some("length"))
                .unwrap_err()
                .contains("out of tokens")
        );
    }
}
