//! Anthropic's Messages.

use neo_protocol::Picture;
use neo_protocol::model::{Effort, Entry, ModelAnswer, ModelRequest, Role, ToolCall};
use serde_json::{Value, json};

use super::tools::{arguments, function};
use crate::error::AttemptError;
use crate::fields::{append, count, items, words};
use crate::provider_error::ProviderError;
use crate::quirks::Quirk;
use crate::response_builder::{FinishReason, ResponseBuilder};
use crate::schema;
use crate::target::Target;

/// `max_tokens` is required, and an older model refuses the larger one.
const OUTPUT_TOKENS: u32 = 32_000;
const FEW_OUTPUT_TOKENS: u32 = 4_096;

pub(super) fn body(target: &Target, request: &ModelRequest) -> Value {
    let mut system = Vec::new();
    let mut messages = Vec::<(Role, Vec<Value>)>::new();
    let mut say = |role, blocks: Vec<Value>| match messages.last_mut() {
        Some((last, earlier)) if *last == role => earlier.extend(blocks),
        _ => messages.extend((!blocks.is_empty()).then_some((role, blocks))),
    };
    for entry in &request.messages {
        match entry {
            Entry::Text(Role::System, words) => system.extend(text(words)),
            Entry::Text(role, words) => say(*role, Vec::from_iter(text(words))),
            Entry::Pictures(pictures) => {
                let block = |picture: &Picture| json!({ "type": "image", "source": { "type": "base64", "media_type": picture.media_type, "data": picture.data } });
                say(Role::User, pictures.iter().map(block).collect());
            }
            Entry::Exchange(answer, results) => {
                say(Role::Assistant, said(answer));
                let result = |(call, result): (&ToolCall, &String)| json!({ "type": "tool_result", "tool_use_id": call.id, "content": result });
                say(
                    Role::User,
                    answer.tool_calls.iter().zip(results).map(result).collect(),
                );
            }
        }
    }
    // Nothing is cached unless it is marked. The first mark serves every conversation, and the second this one.
    for block in system.last_mut().into_iter().chain(
        messages
            .last_mut()
            .and_then(|(_, blocks)| blocks.last_mut()),
    ) {
        block["cache_control"] = json!({ "type": "ephemeral" });
    }

    let usual = if target.quirks.has(Quirk::ShortAnswers) {
        FEW_OUTPUT_TOKENS
    } else {
        OUTPUT_TOKENS
    };
    let sampling = target.sampling(request);
    let most = sampling.max_tokens.map_or(usual, u32::from);
    let mut body = json!({
        "max_tokens": most,
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "stop_sequences": sampling.stop,
        "system": system,
        "messages": messages.into_iter().map(|(role, blocks)| json!({ "role": role, "content": blocks })).collect::<Value>(),
        "tools": request.tools.iter().map(|tool| function(target, tool, "input_schema")).collect::<Value>(),
    });
    if let Some(schema) = &request.schema {
        body["output_config"]["format"] =
            json!({ "type": "json_schema", "schema": schema::reduce(schema) });
    }
    match target.effort(request) {
        Some(Effort::Off) => body["thinking"] = json!({ "type": "disabled" }),
        Some(effort) if target.quirks.has(Quirk::OlderThinking) => {
            let eighths = match effort {
                Effort::Off | Effort::Low => 1,
                Effort::Medium => 2,
                Effort::High => 4,
                Effort::Xhigh => 6,
            };
            body["thinking"] =
                json!({ "type": "enabled", "budget_tokens": (most / 8 * eighths).max(1_024) });
        }
        Some(effort) => {
            // Newer models leave their reasoning out unless it is asked for.
            body["thinking"] = json!({ "type": "adaptive", "display": "summarized" });
            body["output_config"]["effort"] = json!(effort);
        }
        None => {}
    }
    body
}

/// An empty block is refused.
fn text(words: &str) -> Option<Value> {
    (!words.trim().is_empty()).then(|| json!({ "type": "text", "text": words }))
}

/// The blocks as they came, if they were kept, since thinking is signed with its place among them.
fn said(answer: &ModelAnswer) -> Vec<Value> {
    let mut calls = answer.tool_calls.iter().map(
        |call| json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": arguments(call) }),
    );
    let Some(blocks) = answer
        .payload
        .as_ref()
        .and_then(|payload| payload.data.as_object())
    else {
        return text(&answer.text).into_iter().chain(calls).collect();
    };
    let again = |block: &Value| match words(&block["type"]) {
        "tool_use" => calls.next(),
        "text" => text(words(&block["text"])),
        _ => Some(block.clone()),
    };
    blocks.values().filter_map(again).collect()
}

pub(super) fn read_frame(
    frame: &Value,
    builder: &mut ResponseBuilder,
) -> Result<bool, AttemptError> {
    let index = count(&frame["index"]);
    let delta = &frame["delta"];
    builder.began |= words(&frame["type"]).starts_with("message");
    match words(&frame["type"]) {
        "message_start" => read_usage(&frame["message"]["usage"], builder),
        "content_block_start" => read_block(index, &frame["content_block"], builder),
        "content_block_delta" => {
            builder.text(words(&delta["text"]));
            builder.reasoning(words(&delta["thinking"]));
            if let Some(position) = builder
                .calls
                .iter()
                .rposition(|(own, _)| *own == Some(index))
            {
                builder.arguments(position, &delta["partial_json"]);
            } else if let Some(block) = builder.payload.get_mut(index.to_string()) {
                for (key, more) in ["text", "thinking", "signature"]
                    .into_iter()
                    .filter_map(|key| Some((key, delta[key].as_str()?)))
                {
                    append(&mut block[key], more);
                }
            }
        }
        "message_delta" => {
            read_usage(&frame["usage"], builder);
            read_reason(&delta["stop_reason"], builder)?;
        }
        "message_stop" => return Ok(true),
        // Not streamed.
        "message" => {
            (0..)
                .zip(items(&frame["content"]))
                .for_each(|(index, block)| read_block(index, block, builder));
            read_usage(&frame["usage"], builder);
            read_reason(&frame["stop_reason"], builder)?;
        }
        _ => {}
    }
    Ok(false)
}

fn read_block(index: u64, block: &Value, builder: &mut ResponseBuilder) {
    if !block.is_object() {
        return;
    }
    builder.text(words(&block["text"]));
    builder.reasoning(words(&block["thinking"]));
    if block["type"] == "tool_use" {
        // In a stream this is `{}`, and the real one follows.
        let input = if block["input"] == json!({}) {
            &Value::Null
        } else {
            &block["input"]
        };
        builder.call(Some(index), &block["id"], &block["name"], input);
    }
    builder.payload[index.to_string()] = block.clone();
}

/// Each count is a total so far, and may be left out.
fn read_usage(given: &Value, builder: &mut ResponseBuilder) {
    if !given.is_object() {
        return;
    }
    let usage = builder.usage.get_or_insert_default();
    let fresh = usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens;
    usage.cached_tokens = usage
        .cached_tokens
        .max(count(&given["cache_read_input_tokens"]));
    usage.cache_write_tokens = usage
        .cache_write_tokens
        .max(count(&given["cache_creation_input_tokens"]));
    usage.input_tokens =
        fresh.max(count(&given["input_tokens"])) + usage.cached_tokens + usage.cache_write_tokens;
    usage.output_tokens = usage.output_tokens.max(count(&given["output_tokens"]));
}

fn read_reason(reason: &Value, builder: &mut ResponseBuilder) -> Result<(), AttemptError> {
    builder.finish_reason = match words(reason) {
        "" => return Ok(()),
        "max_tokens" => Some(FinishReason::OutOfTokens),
        reason @ "model_context_window_exceeded" => {
            return Err(ProviderError::inside_an_answer(reason).into());
        }
        reason @ ("refusal" | "pause_turn" | "schema_enforcement_failed") => {
            Some(FinishReason::BrokenOff(reason.into()))
        }
        _ => Some(FinishReason::Whole),
    };
    Ok(())
}
