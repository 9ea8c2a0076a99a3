//! Offers the tools of the MCP servers in `config.toml` as neuros.

use std::sync::Arc;

use futures::future::join_all;
use neo_outside::mcp::NESTED;
use neo_policy::Manifest;
use neo_protocol::{limits, text};
use neo_registry::{Neuro, Origin, Registry};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::mcp_inputs::ToolInputs;
use super::untrusted_text;
use crate::settings::McpServer;

/// The most that every provider takes.
const NAME_BYTES: usize = 64;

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
    let inputs = ToolInputs::of(schema);
    let description = untrusted_text::line(
        tool["description"].as_str().unwrap_or(name),
        limits::DESCRIPTION_CHARS,
    );
    let manifest = json!({
        "name": neuro_name(server, name),
        "description": description + &inputs.advice,
        "inputs": inputs.fields,
        "outputs": { "text": { "type": "string" }, "data": { "optional": true, "description": "Its structured result, if it has one" }, "images": { "type": "array", "optional": true } },
        "capabilities": { "mcp": server },
    });
    if neo_protocol::json::length(&manifest) > limits::TEXT_FILE_BYTES / 16 {
        return Err("its schema is too large".into());
    }
    let mut manifest: Manifest =
        serde_json::from_value(manifest).map_err(|error| error.to_string())?;
    manifest.takes_other_params = inputs.takes_others;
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

/// One that would be too long ends in a digest of the whole, so that it is the same at each start.
fn neuro_name(server: &str, tool: &str) -> String {
    let name =
        format!("{server}_{tool}").replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if name.len() <= NAME_BYTES {
        return name;
    }
    let digest = hex::encode(&Sha256::digest(tool)[..4]);
    format!("{}_{digest}", &name[..NAME_BYTES - digest.len() - 1])
}
