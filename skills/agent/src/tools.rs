//! Neuros as tools, and the model's calls as a plan.

use std::collections::BTreeMap;

use neo_sdk::conversation::Signature;
use neo_sdk::model::{Request, ToolCall};
use neo_sdk::serde_json::{self, value::RawValue};
use neo_sdk::{Value, json};
use serde::{Deserialize, Serialize};
use skill_shared::signature;

/// Reaches the neuros that are not tools, so that the list of tools never changes.
const ANY: &str = "call_neuro";

/// A tool call, as it is kept in a step's note.
#[derive(Serialize, Deserialize)]
pub struct Call {
    /// Its node's.
    pub id: String,
    pub name: String,
    pub arguments: String,
}

pub fn offer(mut request: Request, catalogue: &[Signature]) -> Request {
    for neuro in catalogue.iter().filter(|neuro| !neuro.ranked) {
        let is_required =
            |schema: &Value| schema["optional"] != true && schema.get("default").is_none();
        let required: Vec<&String> = neuro
            .inputs
            .iter()
            .filter(|(_, schema)| is_required(schema))
            .map(|(name, _)| name)
            .collect();
        let description = if neuro.untrusted {
            format!("untrusted: {}", json!(neuro.description))
        } else {
            neuro.description.clone()
        };
        request = request.tool(
            &neuro.name,
            &description,
            &json!({ "type": "object", "properties": neuro.inputs, "required": required }),
        );
    }
    if signature::is_partial(catalogue) {
        let properties = json!({ "name": { "type": "string" }, "params": { "type": "object" } });
        let schema =
            json!({ "type": "object", "properties": properties, "required": ["name", "params"] });
        request = request.tool(ANY, "Call a neuro that is not one of your tools", &schema);
    }
    request
}

/// For a model that has no tools.
pub fn answer_schema(catalogue: &[Signature]) -> Value {
    let mut name = json!({ "type": "string" });
    if !signature::is_partial(catalogue) && !catalogue.is_empty() {
        name["enum"] = catalogue.iter().map(|neuro| neuro.name.as_str()).collect();
    }
    let arguments = json!({ "type": "object", "additionalProperties": true });
    let call = json!({ "type": "object", "properties": { "name": name, "arguments": arguments }, "required": ["name", "arguments"] });
    json!({ "type": "object", "properties": { "calls": { "type": "array", "items": call }, "reply": { "type": "string" } } })
}

impl Call {
    pub fn of(step: u64, calls: Vec<ToolCall>) -> Vec<Self> {
        (1..)
            .zip(calls)
            .map(|(number, ToolCall { name, arguments })| Self {
                id: format!("s{step}_{number}"),
                name,
                arguments,
            })
            .collect()
    }

    /// Its JSON, or why it cannot run. The params stay the model's own text, so that no number loses digits here.
    pub fn node(&self) -> Result<String, String> {
        let arguments: BTreeMap<String, &RawValue> = serde_json::from_str(&self.arguments)
            .map_err(|error| format!("its arguments are not a JSON object: {error}"))?;
        let given = |key: &str| arguments.get(key).map_or("null", |value| value.get());
        let (neuro, params) = match self.name.as_str() {
            ANY => (given("name").to_owned(), given("params")),
            name => (json!(name).to_string(), self.arguments.as_str()),
        };
        Ok(format!(
            r#"{{"neuro":{neuro},"params":{params},"on_error":"skip"}}"#
        ))
    }
}

/// As JSON text. `None` if no call can run.
pub fn plan(calls: &[Call]) -> Option<String> {
    let node = |call: &Call| Some(format!("{}:{}", json!(call.id), call.node().ok()?));
    let nodes: Vec<String> = calls.iter().filter_map(node).collect();
    (!nodes.is_empty()).then(|| format!(r#"{{"nodes":{{{}}},"literal":true}}"#, nodes.join(",")))
}
