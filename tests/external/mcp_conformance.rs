//! The official MCP conformance suite, in the scenarios for what Neo offers, and the TypeScript SDK.

use futures::StreamExt;

use crate::harness::*;

/// Neo serves tools, with text for their results. It has no resources, prompts, logging or sampling.
const AS_A_SERVER: &str = "server-initialize ping tools-list tools-call-simple-text tools-call-error \
    server-sse-multiple-streams dns-rebinding-protection";
/// It logs in as a person, and not with a machine's credentials, and answers no server's questions.
const AS_A_CLIENT: &str = "initialize tools_call sse-retry auth/metadata-default auth/metadata-var1 \
    auth/metadata-var2 auth/metadata-var3 auth/basic-cimd auth/scope-from-www-authenticate \
    auth/scope-from-scopes-supported auth/scope-omitted-when-undefined auth/scope-step-up auth/scope-retry-limit \
    auth/token-endpoint-auth-basic auth/token-endpoint-auth-post auth/token-endpoint-auth-none auth/pre-registration \
    auth/2025-03-26-oauth-metadata-backcompat auth/2025-03-26-oauth-endpoint-fallback auth/resource-mismatch \
    auth/offline-access-scope auth/offline-access-not-supported";

fn in_the_repository(path: &str) -> String {
    guests::repository().join(path).display().to_string()
}

async fn passes(world: &World, arguments: &[&str]) -> Result<(), String> {
    let suite = in_the_repository("target/tools/mcp/node_modules/.bin/conformance");
    let mut command = world.prepare(&suite);
    command.args(arguments).env("NEO", program());
    let run = Run::of(&mut command, "").await;
    let report = format!("{arguments:?}\n{}{}", run.stdout, run.stderr);
    match run.code == 0 && report.contains(" 0 failed") && !report.contains("Passed: 0/") {
        true => Ok(()),
        false => Err(report),
    }
}

#[tokio::test]
async fn neo_as_a_server() {
    let world = World::new();
    world.script(
        "test_simple_text",
        "export const run = () => ({ text: 'Hi' });",
        "",
    );
    let failing = "export function run() { throw new Error('as intended'); }";
    world.script(
        "test_error_handling",
        failing,
        "outputs.text.type = 'string'",
    );
    let server = world.serve(&[]).await;
    let url = server.at("/mcp");
    for scenario in AS_A_SERVER.split_whitespace() {
        let passed = passes(&world, &["server", "--url", &url, "--scenario", scenario]).await;
        passed.unwrap_or_else(|report| panic!("{report}"));
    }
    let mut client = world.prepare("node");
    client.arg(in_the_repository("tests/external/clients/failing_tool.cjs"));
    client.env(
        "NODE_PATH",
        in_the_repository("target/tools/mcp/node_modules"),
    );
    let result = Run::of(client.arg(&url), "").await.ok().json();
    assert_eq!(result["isError"], true);
    assert_has(&result["content"][0]["text"], "as intended");
}

#[tokio::test]
async fn neo_as_a_client_with_oauth() {
    let driver = in_the_repository("tests/external/clients/conformance_client.py");
    let command = &format!("python3 {}", neo_protocol::text::shell_word(&driver));
    let run = async |scenario| {
        let mut world = World::new();
        world.env.push(("BROWSER", driver.clone()));
        let arguments = [
            "client",
            "--command",
            command,
            "--scenario",
            scenario,
            "--timeout",
            "300000",
        ];
        passes(&world, &arguments).await.err()
    };
    let reports = futures::stream::iter(AS_A_CLIENT.split_whitespace()).then(run);
    let failures: Vec<String> = reports
        .collect::<Vec<_>>()
        .await
        .into_iter()
        .flatten()
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
