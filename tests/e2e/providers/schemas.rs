//! An MCP tool's schema on its way to each provider, and its arguments on their way back.

use super::agent_on;
use crate::harness::*;

/// It offers the tools in its argument, and each gives its own arguments back.
const SERVER: &str = r#"
import json, sys
for line in sys.stdin:
    message = json.loads(line)
    params = message.get("params", {})
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}},
        "tools/list": {"tools": json.loads(sys.argv[1])},
        "tools/call": {"content": [], "structuredContent": params.get("arguments")},
    }.get(message["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
"#;

fn config(tools: Value) -> String {
    let command = json!(["python3", "-c", SERVER, tools.to_string()]);
    format!("mode = 'autonomous'\n[mcp.s]\ncommand = {command}")
}

#[tokio::test]
async fn references_defaults_and_odd_names_reach_each_provider_and_come_back_mended() {
    let query = json!({ "type": "object", "properties": { "shelf": { "type": "integer" } }, "required": ["shelf"] });
    let properties = json!({ "query": { "$ref": "#/definitions/Query" }, "$top": { "type": "integer", "default": 7 } });
    let schema =
        json!({ "type": "object", "properties": properties, "definitions": { "Query": query } });
    for wire in Wire::ALL {
        let script = [
            Scripted::call("s_find", json!({ "query": { "shelf": "3" }, "_top": "2" })),
            Scripted::text("Found."),
        ];
        let (world, model) = agent_on(
            wire,
            &config(json!([{ "name": "find", "inputSchema": schema }])),
            script,
        )
        .await;
        world.neo(&["--yes", "-p", "Find it"]).await.ok();
        let tools = model.requests()[0]["tools"].to_string();
        assert!(
            tools.contains("shelf") && tools.contains("default: 7") && !tools.contains("$top"),
            "{tools}"
        );
        let (_, results) = wire.calls_and_results(&model.requests()[1]);
        assert_has(&results[0].1, r#"{"query":{"shelf":3},"$top":2}"#);
    }
}

#[tokio::test]
async fn a_tool_with_open_or_alternative_arguments_or_a_long_name_can_be_called() {
    let by = |key: &str| json!({ "properties": { "kind": { "const": key }, key: { "type": "string" } }, "required": [key] });
    let world = World::new();
    world.configure(&config(json!([
        { "name": "open", "inputSchema": { "type": "object", "additionalProperties": true } },
        { "name": "either", "inputSchema": { "type": "object", "oneOf": [by("id"), by("email")] } },
        { "name": "long".repeat(16), "inputSchema": { "type": "object" } },
    ])));
    for (name, params) in [
        ("s_open", json!({ "colour": "red" })),
        ("s_either", json!({ "kind": "email", "email": "a" })),
    ] {
        assert_eq!(
            world.call_with(&["--yes"], name, params.clone()).await["data"],
            params
        );
    }
    let listed = world.neo(&["skill", "list"]).await.ok();
    assert!(
        listed.stdout.contains("s_longlong") && listed.stderr.is_empty(),
        "{listed:?}"
    );
    assert_has(
        world.neo(&["skill", "show", "s_either"]).await.stdout,
        "give id, or email",
    );
}
