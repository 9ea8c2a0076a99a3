//! Offers the tools of the MCP servers in `config.toml` as neuros.

use std::sync::Arc;

use futures::future::join_all;
use neo_outside::mcp::NESTED;
use neo_policy::{Field, Manifest};
use neo_protocol::{Object, limits, text};
use neo_registry::{Neuro, Origin, Registry};
use serde_json::{Value, json};

use super::untrusted_text;
use crate::settings::McpServer;

/// Neo's own keys, and `format`, would change how a call is bound and granted.
const KEPT: [&str; 13] = [
    "type",
    "description",
    "enum",
    "items",
    "properties",
    "required",
    "additionalProperties",
    "anyOf",
    "oneOf",
    "allOf",
    "minimum",
    "maximum",
    "$ref",
];

/// Starts or reaches each server, and lists its tools. Returns what went wrong, for the person to read.
pub(crate) async fn connect(servers: &[McpServer], registry: &Registry) -> Vec<String> {
    let servers = servers
        .iter()
        .filter(|_| std::env::var_os(NESTED).is_none());
    let listed = join_all(
        servers
            .map(async |own| (own, own.server.tools().await))
            .collect::<Vec<_>>(),
    )
    .await;
    let mut problems = Vec::new();
    for (own, tools) in listed {
        let (origin, tools) = (
            &own.origin,
            tools
                .inspect_err(|why| problems.push(format!("{} offers no tools: {why}", own.origin)))
                .unwrap_or_default(),
        );
        if tools.len() > limits::MCP_TOOLS {
            problems.push(format!(
                "{origin} has {} tools, and only the first {} are offered",
                tools.len(),
                limits::MCP_TOOLS
            ));
        }
        let names: Vec<&str> = tools
            .iter()
            .filter_map(|tool| tool["name"].as_str())
            .collect();
        for unknown in own
            .read_only
            .iter()
            .filter(|name| !names.is_empty() && !names.contains(&name.as_str()))
        {
            problems.push(format!(
                "{origin} has no tool `{unknown}` to mark `read_only`; {}",
                text::suggest(unknown, names.clone())
            ));
        }
        for tool in tools.iter().take(limits::MCP_TOOLS) {
            let added = neuro_of(own, tool).and_then(|neuro| {
                if registry.add_tool(neuro) {
                    Ok(())
                } else {
                    Err("its name is taken".into())
                }
            });
            problems.extend(added.err().map(|why| {
                format!(
                    "{origin} has the tool {}, which is left out: {why}",
                    text::shorten(&tool["name"].to_string(), 80)
                )
            }));
        }
    }
    problems
}

fn neuro_of(own: &McpServer, tool: &Value) -> Result<Neuro, String> {
    let (Origin::Mcp(server), Some(name), schema) =
        (&own.origin, tool["name"].as_str(), &tool["inputSchema"])
    else {
        return Err("it has no name".into());
    };
    let own_name: String = format!("{server}_{name}")
        .chars()
        .map(|c| {
            if c.is_ascii_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        })
        .collect();
    let is_required = |name: &str| {
        schema["required"]
            .as_array()
            .is_some_and(|names| names.contains(&name.into()))
    };
    let inputs =
        schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, schema_of_input)| {
                (
                    name.clone(),
                    field(schema_of_input, &schema["$defs"], is_required(name)),
                )
            });
    let manifest = json!({
        "name": own_name,
        "description": untrusted_text::line(tool["description"].as_str().unwrap_or(name), limits::DESCRIPTION_CHARS),
        "inputs": inputs.collect::<Object>(),
        "outputs": { "text": { "type": "string" }, "data": { "optional": true, "description": "Its structured result, if it has one" }, "images": { "type": "array", "optional": true } },
        "capabilities": { "mcp": server },
    });
    if neo_protocol::json::length(&manifest) > limits::TEXT_FILE_BYTES / 16 {
        return Err("its schema is too large".into());
    }
    let mut manifest: Manifest =
        serde_json::from_value(manifest).map_err(|error| error.to_string())?;
    manifest.limits.timeout = own.timeout;
    manifest.capabilities.mcp_only_reads = own.read_only.iter().any(|marked| marked == name);
    manifest.verify()?;
    let (origin, program) = (own.origin.clone(), own.server.program(name.into()));
    Ok(Neuro {
        manifest: Arc::new(manifest),
        origin,
        installed: None,
        prompt: None,
        program,
        plan: None,
        version: String::new(),
    })
}

/// With only its description if Neo cannot use its schema, since the server checks it anyway.
fn field(schema: &Value, definitions: &Value, is_required: bool) -> Value {
    let schema = &without_null(schema);
    let with = |keys: &[&str]| {
        let mut kept: Object = schema
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| keys.contains(&key.as_str()))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        kept.get_mut("items")
            .and_then(Value::as_object_mut)
            .map(|items| items.remove("format"));
        kept.extend(
            json!(kept)
                .to_string()
                .contains("\"$ref\"")
                .then(|| ("$defs".into(), definitions.clone())),
        );
        kept.extend((!is_required).then(|| ("optional".into(), true.into())));
        kept
    };
    let is_usable = |kept: &Object| {
        let alone = Field::try_from(kept.clone()).map(|field| Manifest {
            inputs: [(String::new(), field)].into(),
            ..Manifest::default()
        });
        alone.is_ok_and(|manifest| manifest.verify().is_ok())
    };
    Some(with(&KEPT))
        .filter(is_usable)
        .unwrap_or_else(|| with(&["description"]))
        .into()
}

/// Python writes an optional text as "a text or null". As a text, it takes `name=123` as any other does.
fn without_null(schema: &Value) -> Value {
    let (Some(outer), Some([Value::Object(only), null])) = (
        schema.as_object(),
        schema["anyOf"].as_array().map(Vec::as_slice),
    ) else {
        return schema.clone();
    };
    if *null != json!({ "type": "null" }) || schema.get("default") != Some(&Value::Null) {
        return schema.clone();
    }
    let rest = outer
        .iter()
        .filter(|(key, _)| !matches!(key.as_str(), "anyOf" | "default"));
    only.iter()
        .chain(rest)
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}
