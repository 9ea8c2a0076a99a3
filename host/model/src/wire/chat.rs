//! OpenAI's chat completions, and the many servers that resemble it.

use neo_protocol::model::{Effort, Entry, ModelAnswer, ModelRequest, Usage};
use serde_json::{Value, json};

use super::tools::{arguments, nested_functions};
use crate::fields::{append, count, items, words};
use crate::quirks::Quirk;
use crate::response_builder::{FinishReason, ResponseBuilder};
use crate::target::Target;

pub(super) fn body(target: &Target, request: &ModelRequest) -> Value {
    let has = |quirk| target.quirks.has(quirk);
    let messages = request.messages.iter().flat_map(|entry| match entry {
        Entry::Text(role, text) => vec![json!({ "role": role, "content": text })],
        Entry::Pictures(pictures) => {
            let parts = pictures.iter().map(|picture| json!({ "type": "image_url", "image_url": { "url": picture.data_url() } }));
            vec![json!({ "role": "user", "content": parts.collect::<Value>() })]
        }
        Entry::Exchange(answer, results) => {
            let results =
                answer.tool_calls.iter().zip(results).map(
                    |(call, result)| json!({ "role": "tool", "tool_call_id": call.id, "content": result }),
                );
            [said(answer)].into_iter().chain(results).collect()
        }
    });
    let no_reasoning =
        (has(Quirk::NoReasoningWithTools) && !request.tools.is_empty()).then_some(Effort::Off);
    let sampling = target.sampling(request);
    json!({
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "frequency_penalty": sampling.frequency_penalty,
        "presence_penalty": sampling.presence_penalty,
        "seed": sampling.seed,
        "stop": sampling.stop,
        "messages": in_turns(messages, has(Quirk::StrictOrder)),
        "tools": nested_functions(target, request),
        "stream_options": (!has(Quirk::NoStream) && !has(Quirk::NoStreamOptions)).then(|| json!({ "include_usage": true })),
        "response_format": request.schema.as_ref().map(|schema| json!({ "type": "json_schema", "json_schema": { "name": "answer", "schema": schema } })),
        "reasoning_effort": target.effort(request).or(no_reasoning).map(effort_name),
        (if has(Quirk::NewerLimitName) { "max_completion_tokens" } else { "max_tokens" }): sampling.max_tokens,
    })
}

pub(super) fn effort_name(effort: Effort) -> &'static str {
    if effort == Effort::Off {
        "none"
    } else {
        effort.name()
    }
}

/// Many chat templates refuse two messages in a row from one side, as a cancelled turn leaves.
fn in_turns(messages: impl Iterator<Item = Value>, is_strict: bool) -> Vec<Value> {
    let mut all: Vec<Value> = Vec::new();
    for message in messages {
        match all.last_mut() {
            Some(last)
                if last["role"] == message["role"]
                    && last["role"] != "tool"
                    && last["tool_calls"].is_null() =>
            {
                let joined = join(&last["content"], &message["content"]);
                *last = message;
                last["content"] = joined;
            }
            Some(last) if is_strict && last["role"] == "tool" && message["role"] == "user" => {
                all.extend([json!({ "role": "assistant", "content": "Noted." }), message]);
            }
            _ => all.push(message),
        }
    }
    all
}

/// Content is a text, or with pictures a list of parts.
fn join(first: &Value, second: &Value) -> Value {
    if !first.is_array() && !second.is_array() {
        return format!("{}\n\n{}", words(first), words(second)).into();
    }
    let parts = |content: &Value| {
        content
            .as_array()
            .cloned()
            .unwrap_or_else(|| vec![json!({ "type": "text", "text": content })])
    };
    [parts(first), parts(second)].concat().into()
}

fn said(answer: &ModelAnswer) -> Value {
    let mut message = json!({ "role": "assistant", "content": answer.text });
    let payload = answer
        .payload
        .as_ref()
        .map_or(&Value::Null, |payload| &payload.data);
    let mut calls = Vec::new();
    for (position, call) in answer.tool_calls.iter().enumerate() {
        let function = json!({ "name": call.name, "arguments": arguments(call).to_string() });
        calls.push(json!({ "id": call.id, "type": "function", "function": function }));
        if let Some(extra) = payload["extra_content"].get(position.to_string()) {
            calls[position]["extra_content"] = extra.clone();
        }
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    for key in ["reasoning_content", "reasoning_details"]
        .into_iter()
        .filter(|key| !payload[key].is_null())
    {
        message[key] = payload[key].clone();
    }
    message
}

/// Usage may follow the finish, so no frame is known to be the last.
pub(super) fn read_frame(frame: &Value, builder: &mut ResponseBuilder) -> bool {
    let usage = &frame["usage"];
    let choice = &frame["choices"][0];
    if usage["prompt_tokens"].is_u64() {
        let input_tokens = count(&usage["prompt_tokens"]);
        let details = &usage["prompt_tokens_details"];
        // Gemini counts thinking only in the total.
        let beyond_the_prompt = count(&usage["total_tokens"]).saturating_sub(input_tokens);
        builder.usage = Some(Usage {
            input_tokens,
            output_tokens: count(&usage["completion_tokens"]).max(beyond_the_prompt),
            cached_tokens: count(&details["cached_tokens"]),
            cache_write_tokens: count(&details["cache_write_tokens"]),
        });
    }
    builder.began |= choice.is_object();
    builder.has_gone_blank = !choice.is_object() && !usage.is_object();
    let delta = if choice["delta"].is_object() {
        &choice["delta"]
    } else {
        &choice["message"]
    };
    items(&delta["tool_calls"])
        .iter()
        .for_each(|call| read_call(call, builder));

    let reasoning = ["reasoning_content", "reasoning", "thinking"].map(|key| words(&delta[key]));
    builder.reasoning(
        reasoning
            .iter()
            .find(|text| !text.is_empty())
            .unwrap_or(&""),
    );
    if let Some(reasoning) = delta["reasoning_content"].as_str() {
        append(&mut builder.payload["reasoning_content"], reasoning);
    }
    for detail in items(&delta["reasoning_details"]) {
        match &mut builder.payload["reasoning_details"] {
            Value::Array(details) => add_detail(details, detail),
            none => *none = json!([detail]),
        }
    }
    // The form from before `tool_calls`.
    if delta["function_call"].is_object() {
        read_call(&json!({ "function": delta["function_call"] }), builder);
    }
    for part in items(&delta["content"]) {
        items(&part["thinking"])
            .iter()
            .for_each(|thought| builder.reasoning(words(&thought["text"])));
        builder.text(words(&part["text"]));
    }
    builder.text(words(&delta["content"]));
    builder.text(words(&delta["refusal"]));
    match words(&choice["finish_reason"]) {
        "" => {}
        "length" => builder.finish_reason = Some(FinishReason::OutOfTokens),
        reason @ ("error" | "content_filter") => {
            builder.finish_reason = Some(FinishReason::BrokenOff(reason.into()))
        }
        _ => _ = builder.finish_reason.get_or_insert(FinishReason::Whole),
    }
    false
}

/// OpenRouter streams each in fragments that share an index and a type, and wants it back whole.
fn add_detail(details: &mut Vec<Value>, fragment: &Value) {
    let is_its_start = |detail: &&mut Value| {
        detail["index"].is_u64()
            && ["index", "type"]
                .iter()
                .all(|key| detail[key] == fragment[key])
            && fragment["data"].is_null()
    };
    let (Some(detail), Some(fields)) =
        (details.iter_mut().rfind(is_its_start), fragment.as_object())
    else {
        return details.push(fragment.clone());
    };
    for (key, value) in fields {
        match (key.as_str(), value) {
            ("text" | "summary", Value::String(more)) => append(&mut detail[key], more),
            _ if value.is_null() || value == "" => {}
            _ => detail[key] = value.clone(),
        }
    }
}

/// Servers leave out `index`, repeat it for every call, or leave out `id`. So a new id is a new
/// call, and otherwise the index decides, and otherwise a new name does.
fn read_call(delta: &Value, builder: &mut ResponseBuilder) {
    let index = delta["index"].as_u64();
    let id = words(&delta["id"]);
    let function = &delta["function"];
    let name = words(&function["name"]);
    let calls = &builder.calls;
    let continued = match index {
        _ if !id.is_empty() => calls
            .iter()
            .rposition(|(own, call)| call.id == id && (index.is_none() || *own == index)),
        Some(_) => calls.iter().rposition(|(own, _)| *own == index),
        None => calls.len().checked_sub(1).filter(|_| name.is_empty()),
    };
    // With no ids and one index, only a name after whole arguments shows that another has begun.
    let begins_anew = |position: &usize| {
        id.is_empty()
            && !name.is_empty()
            && serde_json::from_str::<Value>(&calls[*position].1.arguments).is_ok()
    };
    let position = match continued.filter(|position| !begins_anew(position)) {
        Some(position) => {
            // Some send all that there is so far, each time.
            let so_far = &mut builder.calls[position].1.arguments;
            if so_far.len() > 2 && words(&function["arguments"]).starts_with(so_far.as_str()) {
                so_far.clear();
            }
            builder.arguments(position, &function["arguments"]);
            position
        }
        None => {
            builder.call(
                index,
                &delta["id"],
                &function["name"],
                &function["arguments"],
            );
            builder.calls.len() - 1
        }
    };
    // A name may come in parts, or again with each chunk.
    let own_name = &mut builder.calls[position].1.name;
    if name.starts_with(own_name.as_str()) {
        own_name.clear();
    }
    *own_name += name;
    if !delta["extra_content"].is_null() {
        builder.payload["extra_content"][position.to_string()] = delta["extra_content"].clone();
    }
}
