//! What other programs meet: the guard on every route, grants, chat completions, metrics and logs.

use crate::harness::*;

#[tokio::test]
async fn a_foreign_origin_or_host_is_refused_on_every_route() {
    let world = World::new();
    let server = world.serve(&[]).await;
    let api = server.get("/openapi.json").await.1;
    let documented = api["paths"]
        .as_object()
        .unwrap()
        .iter()
        .flat_map(|(path, methods)| {
            methods
                .as_object()
                .unwrap()
                .keys()
                .map(move |method| (method.as_str(), path.as_str()))
        });
    let others = [
        ("get", "/"),
        ("get", "/page/main.js"),
        ("get", "/openapi.json"),
        ("post", "/mcp"),
        ("get", "/mcp"),
        ("delete", "/mcp"),
        ("get", "/nowhere"),
    ];
    let routes: Vec<_> = documented.chain(others).collect();
    assert!(routes.len() > 45 && routes.contains(&("get", "/ws/{cid}")));
    for (method, path) in routes {
        for (name, value) in [
            ("origin", "http://evil.example"),
            ("origin", "null"),
            ("host", "evil.example"),
        ] {
            let request = server.client.request(
                method.to_uppercase().parse().unwrap(),
                server.at(&path.replace(['{', '}'], "")),
            );
            let request = request
                .bearer_auth(server.token.as_ref().unwrap())
                .header(name, value)
                .header("connection", "upgrade")
                .header("upgrade", "websocket");
            assert_eq!(server.send(request).await.0, 403, "{method} {path} {name}");
        }
    }
}

#[tokio::test]
async fn the_openapi_document_describes_each_response_and_event() {
    let world = World::new();
    let server = world.serve(&[]).await;
    let api = server.get("/openapi.json").await.1;
    for (path, methods) in api["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let responses = &operation["responses"];
            let success = responses
                .get("200")
                .or(responses.get("101"))
                .unwrap_or(&Value::Null);
            let is_described = |content: &Value| {
                content["schema"]
                    .as_object()
                    .is_some_and(|schema| !schema.is_empty())
            };
            let contents = success["content"].as_object();
            assert!(
                contents.is_some_and(|contents| contents.values().all(is_described)),
                "{method} {path}"
            );
        }
    }
    let text = api.to_string();
    for reference in text.split("\"#/components/schemas/").skip(1) {
        let name = reference.split('"').next().unwrap();
        assert!(api["components"]["schemas"][name].is_object(), "{name}");
    }
    assert_has(&api["components"]["schemas"]["EventData"], "node.done");
}

#[tokio::test]
async fn granting_needs_the_token_and_covers_only_what_was_shown() {
    let world = World::new();
    world.script(
        "keeper",
        "export const run = () => ({});",
        "capabilities.store = true",
    );
    let server = world.serve(&[]).await;
    let grant = |body: Value| {
        server.send(
            server
                .client
                .post(server.at("/skills/keeper/grant"))
                .bearer_auth(server.token.as_ref().unwrap())
                .json(&body),
        )
    };
    assert_eq!(server.post("/skills/keeper/grant", json!({})).await.0, 401);
    assert_eq!(
        server.post("/skills/echo/run?ask=true", json!({})).await.0,
        401
    );
    assert_eq!(grant(json!({ "shown": { "model": true } })).await.0, 409);
    assert_eq!(grant(json!({ "shown_limits": { "fuel": 1 } })).await.0, 409);
    assert_eq!(server.call("keeper", json!({})).await["error"], "denied");
    assert_eq!(
        grant(json!({})).await.1["rights"],
        json!(["keep its own data between calls"])
    );
    assert_eq!(server.call("keeper", json!({})).await, json!({}));
    assert_eq!(
        server.post("/skills/keeper/revoke", json!({})).await.1["granted"],
        false
    );
}

#[tokio::test]
async fn replies_that_a_client_hands_back_and_neo_does_not_know_count_as_private() {
    let site = Site::start().await;
    let (world, _model) = World::with_model([Scripted::plan(
        json!({ "a": node("http_get", json!({ "url": site.at("/?secret") })) }),
    )])
    .await;
    world.allow_site("http_get", &site).await;
    let server = world.serve(&[]).await;
    let messages = [
        ("user", "Read it"),
        ("assistant", "It says secret"),
        ("user", "Go on"),
    ]
    .map(|(role, content)| json!({ "role": role, "content": content }));
    let request = server
        .client
        .post(server.at("/v1/chat/completions"))
        .json(&json!({ "model": "general", "messages": messages, "stream": true }));
    let (mut response, mut text) = (request.send().await.unwrap(), String::new());
    while !text.contains("Neo needs your yes") {
        text += &String::from_utf8_lossy(
            &patiently(response.chunk())
                .await
                .unwrap()
                .expect("it asked nothing"),
        );
    }
    // Hanging up is how a front end says stop.
    let cid = server.get("/conversations").await.1[0]["cid"].take();
    let mut events = server.events(cid.as_str().unwrap(), "").await;
    drop(response);
    assert_eq!(status(&events.until("task.done").await), "cancelled");
    assert!(site.visits().is_empty());
}

#[tokio::test]
async fn metrics_and_logs_count_calls_and_hold_no_message() {
    let (world, _model) = World::with_model([Scripted::text("Hello.")]).await;
    let server = world.serve(&["--log-json"]).await;
    server.chat("c", "echo text=private").await;
    server.chat("c", "Hi").await;
    let metrics = server
        .client
        .get(server.at("/metrics"))
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    for line in [
        "neo_calls_total{neuro=\"echo\",outcome=\"ok\"} 1\n",
        "neo_turns_total{status=\"completed\"} 2\n",
        "neo_call_seconds_count 2\n",
        "direction=\"input\"",
    ] {
        assert_has(&metrics, line);
    }
    server
        .wait_for_log(r#""message":"request","method":"POST","route":"/chat","status":200"#)
        .await;
    let logged = world
        .neo(&["--log", "debug", "--json", "-p", "echo text=private"])
        .await
        .ok()
        .stderr;
    assert!(
        logged.contains("call neuro=\"echo\"") && !logged.contains("private"),
        "{logged}"
    );
}

#[tokio::test]
async fn no_manifest_can_claim_a_server_and_a_wrong_table_says_how_to_mend_it() {
    let world = World::new();
    world.script(
        "claims",
        "export const run = () => ({});",
        "capabilities.mcp = 'files'",
    );
    world.neo(&["skill", "grant", "claims"]).await;
    assert_eq!(
        world.call_with(&["--yes"], "claims", json!({})).await["error"],
        "denied"
    );
    for (table, advice) in [
        ("", "give it a `command`"),
        ("url = 'ftp://x'", "http://"),
        ("comand = ['x']", "did you mean `command`"),
    ] {
        world.configure(&format!("[mcp.files]\n{table}"));
        assert_has(world.say("echo text=x").await.exits(2).stderr, advice);
    }
}
