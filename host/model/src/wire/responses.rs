//! OpenAI's Responses. Nothing is stored on the server, so reasoning travels back encrypted.

use neo_protocol::model::{Effort, Entry, ModelAnswer, ModelRequest, Role, Usage};
use serde_json::{Value, json};

use super::chat::effort_name;
use super::tools::{arguments, function};
use crate::error::AttemptError;
use crate::fields::{count, items, words};
use crate::provider_error::ProviderError;
use crate::quirks::Quirk;
use crate::response_builder::{FinishReason, ResponseBuilder};
use crate::target::Target;

pub(super) fn body(target: &Target, request: &ModelRequest) -> Value {
    let input = request.messages.iter().flat_map(|entry| match entry {
        Entry::Text(role @ Role::Assistant, text) => vec![json!({ "role": role, "content": text, "phase": "final_answer" })],
        Entry::Text(role, text) => vec![json!({ "role": role, "content": text })],
        Entry::Pictures(pictures) => {
            let parts = pictures.iter().map(|picture| json!({ "type": "input_image", "image_url": picture.data_url(), "detail": "auto" }));
            vec![json!({ "role": "user", "content": parts.collect::<Value>() })]
        }
        Entry::Exchange(answer, results) => exchange(answer, results),
    });
    let tool = |tool| {
        let mut tool = function(target, tool, "parameters");
        (tool["type"], tool["strict"]) = ("function".into(), false.into());
        tool
    };
    let format = |schema| json!({ "format": { "type": "json_schema", "name": "answer", "schema": schema, "strict": false } });
    let reasoning =
        |effort| match effort == Effort::Off || target.quirks.has(Quirk::NoReasoningSummary) {
            true => json!({ "effort": effort_name(effort) }),
            false => json!({ "effort": effort, "summary": "auto" }),
        };
    let mut input: Vec<Value> = input.collect();
    if target.quirks.has(Quirk::NoPhase) {
        input
            .iter_mut()
            .filter_map(Value::as_object_mut)
            .for_each(|item| _ = item.shift_remove("phase"));
    }
    let sampling = target.sampling(request);
    json!({
        "input": input,
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "tools": request.tools.iter().map(tool).collect::<Value>(),
        "text": request.schema.as_ref().map(format),
        "reasoning": target.effort(request).map(reasoning),
        "max_output_tokens": sampling.max_tokens,
        "store": false,
        "include": (!target.quirks.has(Quirk::NoEncryptedReasoning)).then_some(["reasoning.encrypted_content"]),
    })
}

fn exchange(answer: &ModelAnswer, results: &[String]) -> Vec<Value> {
    let kept = answer
        .payload
        .iter()
        .flat_map(|payload| items(&payload.data));
    let (reasoning, messages): (Vec<&Value>, Vec<&Value>) =
        kept.partition(|item| item["type"] == "reasoning");
    let mut said = json!({ "role": "assistant", "content": answer.text });
    if let Some(message) = messages.last() {
        said["phase"] = message["phase"].clone();
    }
    let text = (!answer.text.is_empty()).then_some(said);
    let calls = answer.tool_calls.iter().map(|call| {
        json!({ "type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments(call).to_string() })
    });
    let results = answer.tool_calls.iter().zip(results).map(
        |(call, result)| json!({ "type": "function_call_output", "call_id": call.id, "output": result }),
    );
    reasoning
        .into_iter()
        .cloned()
        .chain(text)
        .chain(calls)
        .chain(results)
        .collect()
}

pub(super) fn read_frame(
    frame: &Value,
    builder: &mut ResponseBuilder,
) -> Result<bool, AttemptError> {
    builder.began |= words(&frame["type"]).starts_with("response.") || frame["output"].is_array();
    match words(&frame["type"]) {
        "response.output_text.delta" | "response.refusal.delta" => {
            builder.text(words(&frame["delta"]))
        }
        "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
            builder.reasoning(words(&frame["delta"]))
        }
        "response.reasoning_summary_part.done" => builder.reasoning("\n"),
        "response.output_item.done" => read_item(&frame["item"], builder),
        "response.completed" | "response.incomplete" | "response.failed" => {
            // Some send no item until the end.
            if builder.calls.is_empty() {
                read_output(&frame["response"], builder);
            }
            return end(&frame["response"], builder);
        }
        // Not streamed.
        _ if frame["output"].is_array() => {
            read_output(frame, builder);
            return end(frame, builder);
        }
        _ => {}
    }
    Ok(false)
}

fn read_output(response: &Value, builder: &mut ResponseBuilder) {
    let was_streamed = builder.has_text();
    builder.payload = Value::Null;
    for item in items(&response["output"]) {
        let parts = items(&item["summary"])
            .iter()
            .chain(items(&item["content"]));
        for part in parts.filter(|_| !was_streamed) {
            let text = part["text"].as_str().unwrap_or(words(&part["refusal"]));
            if item["type"] == "reasoning" {
                builder.reasoning(text)
            } else {
                builder.text(text)
            }
        }
        read_item(item, builder);
    }
}

fn read_item(item: &Value, builder: &mut ResponseBuilder) {
    if item["type"] == "function_call" {
        builder.call(None, &item["call_id"], &item["name"], &item["arguments"]);
    } else if item["type"] == "reasoning" && item["encrypted_content"].is_string()
        || item["phase"].is_string()
    {
        builder.payload = items(&builder.payload)
            .iter()
            .chain([item])
            .cloned()
            .collect();
    }
}

fn end(response: &Value, builder: &mut ResponseBuilder) -> Result<bool, AttemptError> {
    let usage = &response["usage"];
    builder.usage = usage.is_object().then(|| Usage {
        input_tokens: count(&usage["input_tokens"]),
        output_tokens: count(&usage["output_tokens"]),
        cached_tokens: count(&usage["input_tokens_details"]["cached_tokens"]),
        cache_write_tokens: count(&usage["input_tokens_details"]["cache_write_tokens"]),
    });
    builder.finish_reason = Some(
        match (
            words(&response["status"]),
            words(&response["incomplete_details"]["reason"]),
        ) {
            ("failed", _) => {
                return Err(ProviderError::inside_an_answer(&response["error"].to_string()).into());
            }
            ("incomplete", "max_output_tokens") => FinishReason::OutOfTokens,
            ("incomplete", reason) => FinishReason::BrokenOff(reason.into()),
            _ => FinishReason::Whole,
        },
    );
    Ok(true)
}
