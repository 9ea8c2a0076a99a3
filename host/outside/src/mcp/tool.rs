//! A call of one of a server's tools.

use std::sync::Arc;

use async_trait::async_trait;
use neo_policy::AccessLog;
use neo_policy::sandbox::{Call, Outcome, Program, Report};
use neo_protocol::{Failure, FailureKind, text};
use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult};
use serde_json::{Value, json};

use super::server::McpClient;

pub fn program(server: Arc<McpClient>, name: String) -> Arc<dyn Program> {
    Arc::new(Tool { server, name })
}

struct Tool {
    server: Arc<McpClient>,
    name: String,
}

#[async_trait]
impl Program for Tool {
    async fn call(&self, call: Call) -> Outcome {
        let access_log = AccessLog::default();
        let sending = call
            .cancel
            .run_until_cancelled(self.send(&call, &access_log));
        Outcome {
            result: sending.await.unwrap_or_else(|| Err(Failure::cancelled())),
            report: Report {
                touched: access_log.take(),
                ..Report::default()
            },
        }
    }
}

impl Tool {
    async fn send(&self, call: &Call, access_log: &AccessLog) -> Result<String, Failure> {
        let server = call
            .grant
            .check_mcp()
            .map_err(|refusal| access_log.refuse(refusal))?;
        if call.env.mock_io.is_some() {
            return Err(Failure::denied(
                "an MCP server's tool runs outside the sandbox, so it cannot be tried out",
            ));
        }
        if let Some(recorder) = &call.env.recorder {
            recorder.with(|recorded| recorded.give_up("it ran on an MCP server".into()));
        }
        let failed = |why: String| Failure::failed(format!("{server}: {why}"));
        let handle = self.server.handle().await.map_err(failed)?;
        if handle.is_new {
            self.server.changes().notify_one();
        }
        let what = format!("the call of `{}` on {server}", text::one_line(&self.name));
        if !call.grant.calls_a_read_only_tool() {
            if let Some(transaction) = &call.env.transaction {
                transaction.about_to(&what).await?;
            }
            access_log.did_the_irreversible(&what);
        }
        access_log.contacted(&server);
        let request = CallToolRequestParams::new(self.name.clone())
            .with_arguments(serde_json::from_str(&call.params).map_err(Failure::bug)?);
        let patience = call.grant.limits().timeout;
        match tokio::time::timeout(patience, handle.peer.call_tool_once(request)).await {
            Ok(Ok(CallToolResponse::Complete(result))) => output(result),
            Ok(Ok(_)) => Err(Failure::failed(format!(
                "{server} wants more input, which Neo does not give a server"
            ))),
            Ok(Err(error)) => Err(failed(self.server.failed(&handle, &error).await)),
            Err(_) => {
                self.server.stop_if_it_hangs();
                let why = format!(
                    "it did not answer within {} seconds",
                    patience.as_secs_f64()
                );
                Err(Failure::new(FailureKind::Timeout, why)
                    .remedy("raise its `timeout` in config.toml"))
            }
        }
    }
}

fn output(result: CallToolResult) -> Result<String, Failure> {
    let blocks = json!(result.content);
    let (pictures, others): (Vec<&Value>, Vec<&Value>) = blocks
        .as_array()
        .into_iter()
        .flatten()
        .partition(|block| block["type"] == "image");
    let words = others
        .into_iter()
        .map(in_words)
        .collect::<Vec<_>>()
        .join("\n");
    if result.is_error == Some(true) {
        let data = result.structured_content.filter(|_| words.is_empty());
        return Err(Failure::failed(data.map_or(words, |data| data.to_string())));
    }
    let mut output = json!({ "text": words, "data": result.structured_content });
    if !pictures.is_empty() {
        let picture =
            |block: &Value| json!({ "media_type": block["mimeType"], "data": block["data"] });
        output["images"] = pictures.into_iter().map(picture).collect();
    }
    Ok(output.to_string())
}

fn in_words(block: &Value) -> String {
    let resource = block.get("resource").unwrap_or(block);
    if let Some(words) = resource["text"].as_str() {
        return words.to_owned();
    }
    let about = ["name", "uri", "mimeType", "description"];
    let about: Vec<&str> = about
        .iter()
        .filter_map(|key| resource[key].as_str())
        .collect();
    match block["type"].as_str().unwrap_or("content") {
        "resource_link" => format!("[link: {}]", about.join(", ")),
        kind => format!("[{kind} left out: {}]", about.join(", ")),
    }
}
