//! Makes neuros of the tools that a server has listed.

use std::sync::Arc;

use neo_outside::mcp::{self, McpClient};
use neo_policy::Manifest;
use neo_protocol::{limits, text};
use neo_registry::{Neuro, Registry};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::inputs::ToolInputs;
use crate::neuros::untrusted_text;
use crate::settings::McpServer;

/// The most that every provider takes.
const NAME_BYTES: usize = 64;

/// Replaces the server's neuros. Returns what went wrong, for the person to read.
pub(super) fn offer(
    own: &McpServer,
    server: &Arc<McpClient>,
    tools: &[Value],
    registry: &Registry,
) -> Vec<String> {
    let origin = own.origin();
    let mut problems = Vec::new();
    let names: Vec<&str> = tools
        .iter()
        .filter_map(|tool| tool["name"].as_str())
        .collect();
    let marked = own.settings.read_only.iter();
    for unknown in marked.filter(|name| !names.is_empty() && !names.contains(&name.as_str())) {
        problems.push(format!(
            "{origin} has no tool `{unknown}` to mark `read_only`; {}",
            text::suggest(unknown, names.clone())
        ));
    }
    let left_out = |name: &str, why: &str| {
        let name = text::shorten(name, 80);
        format!("{origin} has the tool {name}, which is left out: {why}")
    };
    let mut neuros = Vec::new();
    for tool in tools {
        match neuro_of(own, server, tool) {
            Ok(neuro) => neuros.push(neuro),
            Err(why) => problems.push(left_out(&tool["name"].to_string(), &why)),
        }
    }
    let taken = registry.set_tools(&origin, neuros);
    problems.extend(taken.iter().map(|name| left_out(name, "its name is taken")));
    problems
}

fn neuro_of(own: &McpServer, connection: &Arc<McpClient>, tool: &Value) -> Result<Neuro, String> {
    let server = &own.name;
    let name = tool["name"].as_str().ok_or("it has no name")?;
    let inputs = ToolInputs::of(&tool["inputSchema"]);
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
    manifest.capabilities.mcp_only_reads =
        own.settings.read_only.iter().any(|marked| marked == name);
    manifest.verify()?;
    let origin = own.origin();
    let program = mcp::program(connection.clone(), name.into());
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
pub(super) fn neuro_name(server: &str, tool: &str) -> String {
    let name =
        format!("{server}_{tool}").replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if name.len() <= NAME_BYTES {
        return name;
    }
    let digest = hex::encode(&Sha256::digest(tool)[..4]);
    format!("{}_{digest}", &name[..NAME_BYTES - digest.len() - 1])
}
