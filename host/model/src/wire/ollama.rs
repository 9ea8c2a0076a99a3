//! Ollama's own API. Unlike its `/v1`, it takes a context size, and can be told not to drop messages.

use neo_protocol::model::{Effort, Entry, ModelRequest, ToolCall, Usage};
use serde_json::{Value, json};

use super::tools::{arguments, nested_functions};
use crate::fields::{append, count, items, words};
use crate::quirks::Quirk;
use crate::response_builder::{FinishReason, ResponseBuilder};
use crate::target::Target;

pub(super) fn body(target: &Target, request: &ModelRequest) -> Value {
    let messages = request.messages.iter().flat_map(|entry| match entry {
        Entry::Text(role, text) => vec![json!({ "role": role, "content": text })],
        Entry::Pictures(pictures) => {
            let images: Vec<&String> = pictures.iter().map(|picture| &picture.data).collect();
            vec![json!({ "role": "user", "content": "", "images": images })]
        }
        Entry::Exchange(answer, results) => {
            let call = |call: &ToolCall| json!({ "id": call.id, "function": { "name": call.name, "arguments": arguments(call) } });
            let mut said = json!({ "role": "assistant", "content": answer.text, "tool_calls": answer.tool_calls.iter().map(call).collect::<Value>() });
            if let Some(payload) = &answer.payload {
                said["thinking"] = payload.data.clone();
            }
            let result = |(call, result): (&ToolCall, &String)| json!({ "role": "tool", "tool_name": call.name, "tool_call_id": call.id, "content": result });
            [said].into_iter().chain(answer.tool_calls.iter().zip(results).map(result)).collect()
        }
    });
    let think = target.effort(request).map(|effort| match effort {
        Effort::Off => json!(false),
        _ if target.quirks.has(Quirk::OlderThinking) => json!(true),
        Effort::Xhigh => json!(Effort::High),
        effort => json!(effort),
    });
    let mut sampling = target.sampling(request);
    let most = sampling.max_tokens.take();
    let mut options = json!(sampling);
    // Not the window as it has been lowered, since each new size loads the model again.
    options["num_ctx"] = target.endpoint.given_context().into();
    if request.schema.is_some() {
        // Its usual penalty steers JSON away from the names and texts that it should copy.
        options["repeat_penalty"] = 1.into();
    }
    if let Some(most) = most {
        options["num_predict"] = json!(most);
    }
    json!({
        "messages": messages.collect::<Value>(),
        "tools": nested_functions(target, request),
        "format": request.schema.as_ref().map(with_room_for_its_grammar),
        "think": think,
        "options": options,
        "truncate": false,
        "shift": false,
    })
}

pub(super) fn read_frame(frame: &Value, builder: &mut ResponseBuilder) -> bool {
    let message = &frame["message"];
    builder.began |= message.is_object();
    if let Some(thinking) = message["thinking"].as_str() {
        builder.reasoning(thinking);
        append(&mut builder.payload, thinking);
    }
    builder.text(words(&message["content"]));
    for call in items(&message["tool_calls"]) {
        builder.call(
            None,
            &call["id"],
            &call["function"]["name"],
            &call["function"]["arguments"],
        );
    }
    if frame["done"] == true {
        builder.finish_reason = Some(if frame["done_reason"] == "length" {
            FinishReason::OutOfTokens
        } else {
            FinishReason::Whole
        });
        builder.usage = frame["eval_count"].is_u64().then(|| Usage {
            input_tokens: count(&frame["prompt_eval_count"]),
            output_tokens: count(&frame["eval_count"]),
            ..Usage::default()
        });
    }
    frame["done"] == true
}

/// Ollama cuts a schema's grammar off at 32 KiB or four times the schema's length, whichever is more, and then
/// crashes on it. Optional properties can make a grammar far longer than that, so a large schema is padded.
fn with_room_for_its_grammar(schema: &Value) -> Value {
    const BUFFER_BYTES: usize = 32 << 10;
    const GROWTH: usize = 16;
    let mut padded = schema.clone();
    let grammar = schema.to_string().len() * GROWTH;
    if let Some(fields) = padded.as_object_mut().filter(|_| grammar > BUFFER_BYTES) {
        fields.insert("$comment".into(), " ".repeat(grammar / 4).into());
    }
    padded
}
