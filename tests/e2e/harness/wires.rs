//! An answer in each provider's format, and the rules by which each refuses a request.

use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Wire {
    Openai,
    Responses,
    Anthropic,
    Ollama,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum End {
    #[default]
    Whole,
    OutOfTokens,
    /// The connection closes with no end to the answer.
    Cut,
    /// An error inside the 200.
    Error,
}

#[derive(Clone, Default)]
pub struct Said {
    pub reasoning: String,
    pub text: String,
    /// Each one's name, and its arguments as text.
    pub calls: Vec<(String, String)>,
    pub end: End,
}

/// What each format sends with its reasoning, and wants back.
pub const SIGNATURE: &str = "s1gnature";

fn pieces(text: &str) -> Vec<String> {
    text.chars()
        .collect::<Vec<_>>()
        .chunks(5)
        .map(String::from_iter)
        .collect()
}

fn object(arguments: &str) -> Value {
    serde_json::from_str(arguments).unwrap_or(arguments.into())
}

impl Wire {
    pub const ALL: [Self; 4] = [Self::Openai, Self::Responses, Self::Anthropic, Self::Ollama];

    pub fn provider(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn path(self) -> &'static str {
        [
            "/v1/chat/completions",
            "/v1/responses",
            "/v1/messages",
            "/api/chat",
        ][self as usize]
    }

    /// The frames before the answer's end, and those of its end. Ids hold the request's `number`.
    pub fn stream(self, said: &Said, number: usize) -> (String, String) {
        let (body, mut end) = match self {
            Self::Openai => chat(said, number),
            Self::Responses => responses(said, number),
            Self::Anthropic => anthropic(said, number),
            Self::Ollama => ollama(said),
        };
        let failure = json!({ "type": "overloaded_error", "message": "overloaded" });
        match (said.end, self) {
            (End::Cut, _) => end.clear(),
            (End::Error, Self::Ollama) => end = vec![json!({ "error": "overloaded" })],
            (End::Error, Self::Responses) => {
                end = vec![
                    json!({ "type": "response.failed", "response": { "status": "failed", "error": failure } }),
                ]
            }
            (End::Error, _) => end = vec![json!({ "type": "error", "error": failure })],
            _ => {}
        }
        let framed = |frame: Value| match (self, frame["type"].as_str()) {
            (Self::Ollama, _) => format!("{frame}\n"),
            (_, Some(kind)) => format!("event: {kind}\r\ndata: {frame}\r\n\r\n"),
            _ => format!(
                "data: {}\n\n",
                frame.as_str().map_or(frame.to_string(), str::to_owned)
            ),
        };
        (
            body.into_iter().map(framed).collect(),
            end.into_iter().map(framed).collect(),
        )
    }

    /// The answer when it is not streamed.
    pub fn document(self, said: &Said, number: usize) -> Value {
        let calls = said
            .calls
            .iter()
            .enumerate()
            .map(|(index, (name, arguments))| (format!("call_{number}_{index}"), name, arguments));
        match self {
            Self::Openai => {
                let calls: Value = calls.map(|(id, name, arguments)| json!({ "id": id, "function": { "name": name, "arguments": arguments } })).collect();
                json!({ "choices": [{ "message": { "content": said.text, "tool_calls": calls }, "finish_reason": "stop" }] })
            }
            Self::Responses => {
                let calls = calls.map(|(id, name, arguments)| json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments }));
                let message = json!({ "type": "message", "content": [{ "type": "output_text", "text": said.text }] });
                let output: Value = [message].into_iter().chain(calls).collect();
                json!({ "status": "completed", "error": null, "output": output })
            }
            Self::Anthropic => {
                let calls = calls.map(|(id, name, arguments)| json!({ "type": "tool_use", "id": id, "name": name, "input": object(arguments) }));
                let content: Value = [json!({ "type": "text", "text": said.text })]
                    .into_iter()
                    .chain(calls)
                    .collect();
                json!({ "type": "message", "content": content, "stop_reason": "end_turn" })
            }
            Self::Ollama => {
                let calls: Value = calls.map(|(_, name, arguments)| json!({ "function": { "name": name, "arguments": object(arguments) } })).collect();
                json!({ "message": { "content": said.text, "tool_calls": calls }, "done": true })
            }
        }
    }

    /// The id of each tool call in a request, and of each result with its text.
    pub fn calls_and_results(self, request: &Value) -> (Vec<Value>, Vec<(Value, String)>) {
        let (mut calls, mut results) = (Vec::new(), Vec::new());
        let list = |value: &'_ Value| value.as_array().cloned().unwrap_or_default();
        let messages = list(
            &request[if self == Self::Responses {
                "input"
            } else {
                "messages"
            }],
        );
        for part in messages
            .iter()
            .flat_map(|message| [vec![message.clone()], list(&message["content"])].concat())
        {
            let mut result = |id: &str, text: &str| {
                results.push((part[id].clone(), part[text].as_str().unwrap().to_owned()))
            };
            match part["type"].as_str().or(part["role"].as_str()) {
                Some("function_call") => calls.push(part["call_id"].clone()),
                Some("function_call_output") => result("call_id", "output"),
                Some("tool_use") => calls.push(part["id"].clone()),
                Some("tool_result") => result("tool_use_id", "content"),
                Some("tool") => result("tool_call_id", "content"),
                _ => calls.extend(
                    list(&part["tool_calls"])
                        .iter()
                        .map(|call| call["id"].clone()),
                ),
            }
        }
        (calls, results)
    }

    pub fn fault_in(self, request: &Value) -> Option<&'static str> {
        let (calls, results) = self.calls_and_results(request);
        let faults = [
            (
                calls != results.into_iter().map(|(id, _)| id).collect::<Vec<_>>(),
                "each call needs its result",
            ),
            (
                (1..calls.len()).any(|at| calls[..at].contains(&calls[at])),
                "ids must differ",
            ),
            (request.get("tool_choice").is_some(), "that is not taken"),
            (
                self == Self::Anthropic && !request["max_tokens"].is_u64(),
                "a limit is required",
            ),
            (
                self == Self::Anthropic && request.to_string().contains(r#""text":"""#),
                "a block is empty",
            ),
            (
                self == Self::Ollama
                    && (request["truncate"] != false || !request["options"]["num_ctx"].is_u64()),
                "it would drop messages",
            ),
        ];
        faults
            .into_iter()
            .find_map(|(is_so, fault)| is_so.then_some(fault))
    }
}

fn chat(said: &Said, number: usize) -> (Vec<Value>, Vec<Value>) {
    let frame = |delta: Value| json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": null }] });
    let mut deltas: Vec<Value> = pieces(&said.reasoning)
        .iter()
        .map(|piece| json!({ "reasoning_content": piece }))
        .collect();
    deltas.extend(
        pieces(&said.text)
            .iter()
            .map(|piece| json!({ "content": piece })),
    );
    for (index, (name, arguments)) in said.calls.iter().enumerate() {
        let mut opening = json!({ "index": index, "id": format!("call_{number}_{index}"), "function": { "name": name } });
        if !said.reasoning.is_empty() {
            opening["extra_content"] = json!({ "google": { "thought_signature": SIGNATURE } });
        }
        deltas.push(json!({ "tool_calls": [opening] }));
        deltas.extend(
            pieces(arguments).iter().map(
                |piece| json!({ "tool_calls": [{ "index": index, "function": { "arguments": piece } }] }),
            ),
        );
    }
    let finish = json!({ "choices": [{ "delta": {}, "finish_reason": if said.end == End::OutOfTokens { "length" } else { "stop" } }] });
    let usage = json!({ "choices": [], "usage": { "prompt_tokens": 11, "completion_tokens": 7 } });
    (
        deltas.into_iter().map(frame).collect(),
        vec![finish, usage, "[DONE]".into()],
    )
}

fn responses(said: &Said, number: usize) -> (Vec<Value>, Vec<Value>) {
    let deltas = |kind: &'static str, text: &str| {
        pieces(text)
            .into_iter()
            .map(move |piece| json!({ "type": format!("response.{kind}.delta"), "delta": piece }))
    };
    let done = |item: Value| json!({ "type": "response.output_item.done", "item": item });
    let mut frames = vec![json!({ "type": "response.created", "response": { "error": null } })];
    frames.extend(deltas("reasoning_summary_text", &said.reasoning));
    frames.extend((!said.reasoning.is_empty()).then(|| {
        done(json!({ "type": "reasoning", "id": "rs", "summary": [], "encrypted_content": SIGNATURE }))
    }));
    frames.extend(deltas("output_text", &said.text));
    for (index, (name, arguments)) in said.calls.iter().enumerate() {
        frames.extend(deltas("function_call_arguments", arguments));
        frames.push(done(json!({ "type": "function_call", "call_id": format!("call_{number}_{index}"), "name": name, "arguments": arguments })));
    }
    let (status, details) = if said.end == End::OutOfTokens {
        ("incomplete", json!({ "reason": "max_output_tokens" }))
    } else {
        ("completed", json!(null))
    };
    let response = json!({ "status": status, "incomplete_details": details, "usage": { "input_tokens": 11, "output_tokens": 7 } });
    (
        frames,
        vec![json!({ "type": format!("response.{status}"), "response": response })],
    )
}

fn anthropic(said: &Said, number: usize) -> (Vec<Value>, Vec<Value>) {
    let deltas = |kind: &str, key: &str, text: &str| {
        pieces(text)
            .iter()
            .map(|piece| json!({ "type": kind, key: piece }))
            .collect::<Vec<_>>()
    };
    let mut blocks = Vec::new();
    if !said.reasoning.is_empty() {
        let signed = [
            deltas("thinking_delta", "thinking", &said.reasoning),
            deltas("signature_delta", "signature", SIGNATURE),
        ];
        blocks.push((
            json!({ "type": "thinking", "thinking": "", "signature": "" }),
            signed.concat(),
        ));
    }
    blocks.push((
        json!({ "type": "text", "text": "" }),
        deltas("text_delta", "text", &said.text),
    ));
    for (index, (name, arguments)) in said.calls.iter().enumerate() {
        let block = json!({ "type": "tool_use", "id": format!("call_{number}_{index}"), "name": name, "input": {} });
        blocks.push((block, deltas("input_json_delta", "partial_json", arguments)));
    }
    let usage = json!({ "input_tokens": 5, "cache_read_input_tokens": 4, "cache_creation_input_tokens": 2, "output_tokens": 1 });
    let mut frames = vec![
        json!({ "type": "message_start", "message": { "usage": usage } }),
        json!({ "type": "ping" }),
        json!({ "type": "from_the_future" }),
    ];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        frames
            .push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        frames.extend(
            deltas.iter().map(
                |delta| json!({ "type": "content_block_delta", "index": index, "delta": delta }),
            ),
        );
        frames.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let reason = if said.end == End::OutOfTokens {
        "max_tokens"
    } else {
        "end_turn"
    };
    (
        frames,
        vec![
            json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": { "output_tokens": 7 } }),
            json!({ "type": "message_stop" }),
        ],
    )
}

fn ollama(said: &Said) -> (Vec<Value>, Vec<Value>) {
    let mut messages = vec![json!({ "content": "" })];
    messages.extend(
        pieces(&said.reasoning)
            .iter()
            .map(|piece| json!({ "content": "", "thinking": piece })),
    );
    messages.extend(
        pieces(&said.text)
            .iter()
            .map(|piece| json!({ "content": piece })),
    );
    messages.extend(said.calls.iter().map(|(name, arguments)| json!({ "tool_calls": [{ "function": { "name": name, "arguments": object(arguments) } }] })));
    let reason = if said.end == End::OutOfTokens {
        "length"
    } else {
        "stop"
    };
    let end = json!({ "message": { "content": "" }, "done": true, "done_reason": reason, "prompt_eval_count": 11, "eval_count": 7 });
    (
        messages
            .into_iter()
            .map(|message| json!({ "message": message, "done": false }))
            .collect(),
        vec![end],
    )
}
