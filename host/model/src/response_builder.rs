//! An answer that is being put together, from frames in any format.

use neo_protocol::model::{ModelAnswer, ModelRequest, Payload, Piece, ToolCall, Usage};
use neo_protocol::{limits, random_hex};
use serde_json::Value;

use crate::arguments;
use crate::error::AttemptError;
use crate::fields::words;
use crate::think::{self, ThinkSplitter};

/// Each chunk of a call is matched against all of them.
const TOOL_CALLS: usize = 1_000;
const TOOL_CALL_MARKS: [&str; 4] = [
    "<tool_call>",
    "[TOOL_CALLS]",
    "<function=",
    "<|python_tag|>",
];

#[derive(PartialEq)]
pub(crate) enum FinishReason {
    Whole,
    OutOfTokens,
    BrokenOff(String),
}

#[derive(Default)]
pub(crate) struct ResponseBuilder {
    /// Some frame was in the expected format.
    pub began: bool,
    pub finish_reason: Option<FinishReason>,
    /// The last frame had nothing in it, which is how some proxies pass an error on.
    pub has_gone_blank: bool,
    pub usage: Option<Usage>,
    /// Each with the index that its server gave it.
    pub calls: Vec<(Option<u64>, ToolCall)>,
    /// In a shape that only its format knows.
    pub payload: Value,
    pieces: Vec<Piece>,
    text: String,
    think: ThinkSplitter,
    bytes: usize,
}

impl ResponseBuilder {
    pub fn new(starts_thinking: bool) -> Self {
        Self {
            think: ThinkSplitter::new(starts_thinking),
            ..Self::default()
        }
    }

    pub fn text(&mut self, text: &str) {
        self.bytes += text.len();
        self.think.push(text, &mut self.pieces);
    }

    pub fn reasoning(&mut self, text: &str) {
        if !text.is_empty() {
            self.bytes += text.len();
            self.think.came_apart();
            self.pieces.push(Piece::Reasoning(text.into()));
        }
    }

    /// `arguments` may be their start, or all of them as an object.
    pub fn call(&mut self, index: Option<u64>, id: &Value, name: &Value, arguments: &Value) {
        self.calls.push((
            index,
            ToolCall {
                id: words(id).into(),
                name: words(name).into(),
                arguments: String::new(),
            },
        ));
        self.arguments(self.calls.len() - 1, arguments);
    }

    pub fn arguments(&mut self, position: usize, more: &Value) {
        let more = match more {
            Value::Null => return,
            Value::String(part) => part.clone(),
            whole => whole.to_string(),
        };
        self.bytes += more.len();
        self.calls[position].1.arguments += &more;
    }

    pub fn has_text(&self) -> bool {
        !self.text.is_empty()
            || self
                .pieces
                .iter()
                .any(|piece| matches!(piece, Piece::Text(_)))
    }

    /// For a stream that its server has marked as ended.
    pub fn ends_without_a_reason(&mut self) {
        let is_whole = |(_, call): &(_, ToolCall)| arguments::is_whole(&call.arguments);
        if !self.has_gone_blank && self.calls.iter().all(is_whole) {
            self.finish_reason.get_or_insert(FinishReason::Whole);
        }
    }

    /// What has come since the last time.
    pub fn take(&mut self) -> Result<Vec<Piece>, AttemptError> {
        if self.bytes > limits::MODEL_ANSWER_BYTES || self.calls.len() > TOOL_CALLS {
            let limit = limits::size(limits::MODEL_ANSWER_BYTES);
            return Err(AttemptError::Fatal(format!(
                "sent an answer of more than {limit} or {TOOL_CALLS} tool calls"
            )));
        }
        for piece in &self.pieces {
            if let Piece::Text(text) = piece {
                self.text += text;
            }
        }
        Ok(std::mem::take(&mut self.pieces))
    }

    /// The last pieces. Calls count only now, so half of one never leaves this crate.
    pub fn finish(
        mut self,
        model: &str,
        request: &ModelRequest,
    ) -> Result<Vec<Piece>, AttemptError> {
        self.pieces.extend(self.think.finish());
        match self.finish_reason.take() {
            None => {
                return Err(AttemptError::Retryable(
                    "stopped before the answer was finished".into(),
                ));
            }
            Some(FinishReason::OutOfTokens) if !self.calls.is_empty() => {
                return Err(AttemptError::Fatal(
                    "ran out of tokens in the middle of a tool call; ask for less at once, or raise the model's `max_output`".into(),
                ));
            }
            Some(FinishReason::OutOfTokens) if !request.may_be_cut || request.schema.is_some() => {
                return Err(AttemptError::Fatal(
                    "ran out of tokens before the answer was finished; ask for less at once, or raise the model's `max_output`".into(),
                ));
            }
            Some(FinishReason::OutOfTokens) => self.pieces.push(Piece::Text(
                "\n\n[The model ran out of tokens here.]".into(),
            )),
            Some(FinishReason::BrokenOff(reason)) => {
                return Err(AttemptError::Fatal(format!(
                    "broke off the answer: {reason}"
                )));
            }
            Some(FinishReason::Whole) => {}
        }
        let mut pieces = self.take()?;
        if let Some(after) = think::after_a_lone_close(&self.text) {
            self.text = after.to_owned();
            pieces.push(Piece::Warning(format!(
                "its reasoning came as text; set `starts_thinking = true` under [models.\"{model}\"] in config.toml"
            )));
        }
        if !request.tools.is_empty()
            && self.calls.is_empty()
            && TOOL_CALL_MARKS.iter().any(|mark| self.text.contains(mark))
        {
            pieces.push(Piece::Warning(format!(
                "the model wrote a tool call as text, which was not run; give its server a tool-call parser, or set \
                 `tools = false` under [models.\"{model}\"] in config.toml"
            )));
        }
        let mut tool_calls: Vec<ToolCall> = Vec::new();
        for (_, mut call) in self.calls {
            let tool = request.tools.iter().find(|tool| tool.name == call.name);
            call.arguments = arguments::as_meant(&call.arguments, tool);
            if call.id.is_empty() || tool_calls.iter().any(|earlier| earlier.id == call.id) {
                // Nine letters and digits, which is all that Mistral takes.
                call.id = format!(
                    "n{}",
                    random_hex::<4>().map_err(|failure| AttemptError::Fatal(failure.message))?
                );
            }
            tool_calls.push(call);
        }
        let payload = (!self.payload.is_null() && !tool_calls.is_empty()).then(|| Payload {
            model: model.into(),
            data: self.payload,
        });
        pieces.push(Piece::Done(ModelAnswer {
            text: self.text,
            tool_calls,
            usage: self.usage,
            payload,
        }));
        Ok(pieces)
    }
}
