//! Each provider's format: how a request is written, and how a frame of the answer is read.

mod anthropic;
mod chat;
mod ollama;
mod responses;
mod tools;

use neo_protocol::model::{Entry, ModelRequest, Role};
use serde_json::{Value, json};

use crate::api::Api;
use crate::error::AttemptError;
use crate::quirks::Quirk;
use crate::response_builder::ResponseBuilder;
use crate::schema;
use crate::target::Target;

pub(crate) fn body(target: &Target, request: &ModelRequest) -> Value {
    let api = target.api();
    let is_refused = |schema: &&Value| {
        target.quirks.has(Quirk::NoSchema) || api == Api::Anthropic && !schema::is_closed(schema)
    };
    let told = request
        .schema
        .as_ref()
        .filter(is_refused)
        .map(|schema| with_schema_in_words(request, schema));
    let write = match api {
        Api::Openai => chat::body,
        Api::Responses => responses::body,
        Api::Anthropic => anthropic::body,
        Api::Ollama => ollama::body,
    };
    let mut body = write(target, told.as_ref().unwrap_or(request));
    body["model"] = target.endpoint.own_name().into();
    body["stream"] = (!target.quirks.has(Quirk::NoStream)).into();
    if let Value::Object(fields) = &mut body {
        fields.retain(|_, value| !value.is_null() && *value != json!([]));
    }
    body
}

/// Returns whether nothing can follow this frame.
pub(crate) fn read_frame(
    api: Api,
    frame: &Value,
    builder: &mut ResponseBuilder,
) -> Result<bool, AttemptError> {
    match api {
        Api::Openai => Ok(chat::read_frame(frame, builder)),
        Api::Responses => responses::read_frame(frame, builder),
        Api::Anthropic => anthropic::read_frame(frame, builder),
        Api::Ollama => Ok(ollama::read_frame(frame, builder)),
    }
}

fn with_schema_in_words(request: &ModelRequest, schema: &Value) -> ModelRequest {
    let mut request = request.clone();
    let words = format!("Answer with JSON alone, following this schema: {schema}");
    request.schema = None;
    match request.messages.first_mut() {
        Some(Entry::Text(Role::System, text)) => *text += &format!("\n\n{words}"),
        _ => request.messages.insert(0, Entry::Text(Role::System, words)),
    }
    request
}
