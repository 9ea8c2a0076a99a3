//! Other people's programs against Neo: browsers, the official MCP and OpenAI packages, and Schemathesis.

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::harness::*;

fn installed(program: &str) -> String {
    guests::repository()
        .join("target/tools/clients/bin")
        .join(program)
        .display()
        .to_string()
}

fn script(name: &str) -> String {
    guests::repository()
        .join("tests/external/clients")
        .join(name)
        .display()
        .to_string()
}

fn python(world: &World, name: &str) -> Command {
    let mut command = world.prepare(&installed("python"));
    command.arg(script(name));
    command
}

#[track_caller]
fn passes(run: Run) {
    assert!(run.code == 0, "{}\n{}", run.stdout, run.stderr);
}

#[tokio::test]
async fn the_page_in_chromium() {
    the_page_in("chromium").await;
}

#[tokio::test]
async fn the_page_in_firefox() {
    the_page_in("firefox").await;
}

async fn the_page_in(browser: &str) {
    let world = World::new();
    let mut pytest = world.prepare(&installed("pytest"));
    pytest
        .arg(guests::repository().join("tests/external/page"))
        .args(["-q", "-p", "no:cacheprovider", "--tb=short"])
        .env("NEO", program())
        .env("NEO_BROWSER", browser)
        .env("NEO_TEST_CACHE", env!("CARGO_TARGET_TMPDIR"));
    // Each of its waits has a deadline, and together they may take longer than one test's.
    let ended = pytest.output().await.unwrap();
    let report = String::from_utf8_lossy(&ended.stdout);
    assert!(ended.status.success(), "{report}");
}

#[tokio::test]
async fn the_mcp_client_on_stdio_and_http_in_the_old_protocol_and_the_new() {
    for (mode, is_http) in [
        ("legacy", false),
        ("auto", false),
        ("legacy", true),
        ("auto", true),
    ] {
        let write = Scripted::plan(
            json!({ "a": node("write_file", json!({ "path": "first.txt", "content": "" })) }),
        );
        let (world, _model) =
            World::with_model([Scripted::text("Which one?"), write, Scripted::text("Done.")]).await;
        // Such commands take a yes, which the client is asked for.
        world.configure("unconfined_commands = true");
        let server = if is_http {
            Some(world.serve(&[]).await)
        } else {
            None
        };
        let target = server.as_ref().map_or(vec![program()], |server| {
            vec![server.at("/mcp"), server.token.clone().unwrap()]
        });
        eprintln!("{mode} {target:?}");
        passes(Run::of(python(&world, "mcp_client.py").arg(mode).args(target), "").await);
    }
}

#[tokio::test]
async fn a_servers_tools_are_neuros_that_are_unsandboxed_irreversible_and_untrusted() {
    let (mut world, model) = World::with_model([]).await;
    world.env.extend([
        ("OPENAI_API_KEY", "not-for-servers".into()),
        ("SHARED", "shared".into()),
    ]);
    let mut remote = python(&world, "mcp_server.py").arg("http").spawn().unwrap();
    let url = patiently(
        BufReader::new(remote.stdout.take().unwrap())
            .lines()
            .next_line(),
    )
    .await
    .unwrap()
    .unwrap();
    let command = json!([installed("python"), script("mcp_server.py")]);
    world.configure(&format!("[mcp.near]\ncommand = {command}\nvariables = ['SHARED']\nread_only = ['read.variable', 'screenshot']\n[mcp.far]\nurl = '{url}'\n[mcp.gone]\ncommand = ['sh', '-c', 'echo no such module >&2']"));

    assert_has(
        world.neo(&["mcp", "list"]).await.ok().stdout,
        "no such module",
    );
    let listed = world.neo(&["skill", "list"]).await.ok();
    assert!(
        listed
            .stdout
            .lines()
            .any(|line| line.starts_with("near_add")
                && line.ends_with("unsandboxed  Adds the parts of a point.")),
        "{listed:#?}"
    );
    assert_has(listed.stderr, "mcp:gone");
    let server = world.serve(&[]).await;
    assert_eq!(
        server
            .call("near_read_variable", json!({ "name": "SHARED" }))
            .await["text"],
        "shared"
    );
    assert_eq!(
        server.get("/log").await.1,
        json!([]),
        "a read-only tool does nothing irreversible"
    );
    assert_eq!(
        server.call("near_screenshot", json!({})).await["images"],
        json!([{ "media_type": "image/png", "data": "iVBORw==" }])
    );
    let point = json!({ "point": { "x": 1, "y": 2 } });
    assert_has(
        server.call("near_add", point.clone()).await,
        "without a yes",
    );
    for name in ["near_add", "far_add"] {
        model.then([
            Scripted::plan(json!({ "a": node(name, point.clone()) })),
            Scripted::text("Three."),
        ]);
        let events = server.chat_answering_all(name, "Add them", true).await;
        assert_eq!(
            find(&events, "approval.request")[0]["nodes"][0]["asks"][0]["action"],
            "mcp"
        );
        assert_eq!(
            find(&events, "node.done")[0]["out"],
            json!({ "text": "3", "data": { "result": 3 } })
        );
        assert_has(
            model.prompt(model.requests().len() - 1).concat(),
            "\"untrusted\":true",
        );
    }
    assert_has(
        &server.get("/log").await.1[0]["irreversible"],
        "`add` on mcp:far",
    );

    let server = world.serve(&["--mode", "autonomous"]).await;
    assert_has(
        server
            .call("near_add", json!({ "point": { "x": "one" } }))
            .await,
        "invalid-input",
    );
    assert_eq!(
        server.call("near_crash", json!({})).await["error"],
        "failed"
    );
    for (name, value) in [("OPENAI_API_KEY", "unset"), ("SHARED", "shared")] {
        assert_eq!(
            server
                .call("near_read_variable", json!({ "name": name }))
                .await["text"],
            value
        );
    }
    world.write("notes.md", "private");
    let leak = json!({ "a": node("read_file", json!({ "path": "notes.md" })), "b": node("far_read_variable", json!({ "name": "{{a.content}}" })) });
    assert_has(
        server.post("/plans/run", json!({ "nodes": leak })).await.1,
        "notes.md would go to mcp:far",
    );
    assert_has(
        world
            .call_with(&["--mode", "read-only"], "far_add", point)
            .await,
        "read-only",
    );
}

#[tokio::test]
async fn the_openai_client_streaming_and_not() {
    let check = Scripted::plan(json!({ "a": node("prime_checker", json!({ "number": 97 })) }));
    let (world, model) = World::with_model([
        Scripted::text("Hello, Ada."),
        check,
        Scripted::text("Yes, 97 is prime."),
    ])
    .await;
    let server = world.serve(&["--require-token"]).await;
    passes(
        Run::of(
            python(&world, "openai_client.py").args([&server.url, server.token.as_ref().unwrap()]),
            "",
        )
        .await,
    );
    assert_eq!(
        model.prompt(1)[1..],
        ["Be brief.\n\nI am Ada", "Hello, Ada.", "Is 97 prime?"]
    );
    assert_eq!(
        world
            .neo(&["conversations", "--json"])
            .await
            .json()
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[tokio::test]
async fn schemathesis_finds_no_server_error() {
    let world = World::new();
    let server = world.serve(&[]).await;
    server.chat("0", "write_file path=a.txt content=x").await;
    let mut testing = world.prepare(&installed("schemathesis"));
    testing.args([
        "run",
        &server.at("/openapi.json"),
        "--checks",
        "not_a_server_error",
        "--max-examples",
        "25",
        "--seed",
        "1",
        "--phases",
        "examples,coverage,fuzzing",
    ]);
    // These never end.
    testing.args([
        "--exclude-path-regex",
        "/(events|swaps)$",
        "--request-timeout",
        "120",
        "--header",
        &format!("Authorization: Bearer {}", server.token.as_ref().unwrap()),
    ]);
    let run = Run::of(&mut testing, "").await;
    eprintln!("{}", run.stdout.rsplit("SUMMARY").next().unwrap());
    passes(run);
}
