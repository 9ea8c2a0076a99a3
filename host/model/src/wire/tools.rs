//! Tool definitions and tool calls, as several formats write them.

use neo_protocol::model::{ModelRequest, ModelTool, ToolCall};
use serde_json::{Value, json};

use crate::quirks::Quirk;
use crate::schema;
use crate::target::Target;

pub(super) fn function(target: &Target, tool: &ModelTool, schema_key: &str) -> Value {
    let mut schema = schema::reduce_parameters(&tool.parameters);
    if let Some(root) = schema
        .as_object_mut()
        .filter(|_| target.quirks.has(Quirk::WantsProperties))
    {
        root.entry("properties").or_insert_with(|| json!({}));
    }
    json!({ "name": tool.name, "description": tool.description, schema_key: schema })
}

pub(super) fn nested_functions(target: &Target, request: &ModelRequest) -> Value {
    request
        .tools
        .iter()
        .map(|tool| json!({ "type": "function", "function": function(target, tool, "parameters") }))
        .collect()
}

/// Servers parse earlier calls, and one that was malformed would fail every later request.
pub(super) fn arguments(call: &ToolCall) -> Value {
    serde_json::from_str(&call.arguments)
        .ok()
        .filter(Value::is_object)
        .unwrap_or_else(|| json!({}))
}
