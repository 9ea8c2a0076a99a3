//! Routes, events, and the rules in front of them.

use std::os::unix::fs::PermissionsExt;

use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use crate::harness::*;

const TURN: &str = "user debug debug node.start assistant node.done task.done";

#[tokio::test]
async fn every_reader_gets_the_same_events_whenever_it_connects() {
    let world = World::new();
    let server = world.serve(&[]).await;
    let mut early = server.websocket("/ws/c").await;
    let mut early_sse = server.events("c", "").await;
    assert_eq!(
        early.until("system").await,
        [json!({ "topic": "system", "data": "Connected to Neuro" })]
    );
    let turn = server.begin("c", "echo text=hi").await;

    let events = early.until("task.done").await;
    assert_eq!(topics(&events), TURN);
    assert!(
        events
            .iter()
            .zip(1..)
            .all(|(event, seq)| event["seq"] == seq && event["turn"] == turn)
    );
    assert_eq!(events[1]["data"]["plan"]["flow"]["start"], "n0");
    assert_eq!(events[3]["data"], json!({ "id": "n0", "neuro": "echo" }));
    assert_eq!(events[5]["data"]["out"], json!({ "reply": "Echo: hi" }));
    assert_eq!(early_sse.until("task.done").await, events);
    assert_eq!(
        server.websocket("/ws/c").await.until("task.done").await[1..],
        events
    );
    assert_eq!(
        server
            .websocket("/ws/c?after=4")
            .await
            .until("task.done")
            .await[1..],
        events[4..]
    );
    let resuming = server
        .client
        .get(server.at("/conversations/c/events?after=0"))
        .header("last-event-id", "5");
    assert_eq!(
        Events::server_sent(resuming).await.until("task.done").await,
        events[5..]
    );

    server.chat("c", "echo text=again").await;
    assert_eq!(
        server.events("c", "").await.until("user").await[0]["data"],
        "echo text=again"
    );
}

#[tokio::test]
async fn one_conversations_turns_run_in_order() {
    let (world, site) = (World::new(), Site::start().await);
    world.allow_site("http_get", &site).await;
    let server = world.serve(&[]).await;
    let mut events = server.events("c", "").await;
    let mut turns = vec![
        server
            .begin("c", &format!("http_get url={}", site.at("/gate")))
            .await,
    ];
    for index in 0..20 {
        turns.push(server.begin("c", &format!("echo text={index}")).await);
    }
    site.open_gate();
    for turn in turns {
        let seen = events.until("task.done").await;
        assert!(
            seen.iter()
                .all(|event| event["topic"] == "user" || event["turn"] == turn),
            "{seen:?}"
        );
    }
    assert_eq!(
        server.texts("c").await[2..6],
        ["echo text=0", "Echo: 0", "echo text=1", "Echo: 1"]
    );
}

#[tokio::test]
async fn cancel_ends_the_running_turn_and_those_behind_it() {
    let (world, _model) = World::with_model([Scripted::Held("Once upon", " a time")]).await;
    let server = world.serve(&[]).await;
    let mut events = server.events("c", "").await;
    server.begin("c", "Tell me a story").await;
    events.until("assistant.delta").await;
    server.begin("c", "write_file path=a.md content=x").await;
    assert_eq!(
        server
            .send(server.client.post(server.at("/chat/c/cancel")))
            .await,
        (200, json!({ "cancelled": 2 }))
    );
    for _ in 0..2 {
        assert_eq!(
            find(&events.until("task.done").await, "task.done")[0]["status"],
            "cancelled"
        );
    }
    assert_eq!(world.read("a.md"), None);
    assert_eq!(
        server.chat("c", "echo text=on").await["status"],
        "completed"
    );
}

#[tokio::test]
async fn conversations_skills_and_plans_are_listed_and_run() {
    let world = World::new();
    let server = world.serve(&[]).await;
    assert_eq!(
        server.get("/healthz").await,
        (200, json!({ "status": "ok" }))
    );
    let (_, sent) = server
        .post(
            "/chat",
            json!({ "text": "echo text=ü", "cid": "", "wait": true, "extra": 1 }),
        )
        .await;
    let cid = sent["cid"].as_str().unwrap();
    assert!(cid.len() == 32 && cid.chars().all(|c| c.is_ascii_hexdigit()));
    let (_, listed) = server.get("/conversations").await;
    assert_eq!(
        (&listed[0]["cid"], &listed[0]["title"], &listed[0]["turns"]),
        (&sent["cid"], &json!("echo text=ü"), &json!(1))
    );
    let (_, messages) = server.get(&format!("/conversations/{cid}/messages")).await;
    assert_eq!(
        (&messages[1]["sender"], &messages[1]["text"]),
        (&json!("assistant"), &json!("Echo: ü"))
    );
    assert_eq!(
        messages[1]["ts"]
            .as_str()
            .unwrap()
            .replace(|c: char| c.is_ascii_digit(), "0"),
        "0000-00-00T00:00:00+00:00"
    );

    let skills = server.get("/skills").await.1.as_array().unwrap().clone();
    assert_eq!(
        (
            skills.len(),
            &skills.iter().find(|skill| skill["name"] == "echo").unwrap()["inputs"]
        ),
        (
            neo_bundled::NEUROS.len(),
            &json!({ "text": { "type": "string" } })
        )
    );
    let (status, ran) = server
        .post("/skills/prime_checker/run", json!({ "number": 97 }))
        .await;
    assert_eq!(
        (
            status,
            &ran["out"]["is_prime"],
            ran["fuel"].as_u64().unwrap() > 0
        ),
        (200, &json!(true), true)
    );

    let plan = json!({ "nodes": { "a": node("echo", json!({ "text": "hi" })) } });
    assert_eq!(
        server.post("/plans/check", plan.clone()).await,
        (200, json!({ "ok": true, "faults": [] }))
    );
    let outputs = json!({ "a": { "reply": "Echo: hi" } });
    assert_eq!(
        server.post("/plans/run", plan).await,
        (200, json!({ "status": "completed", "outputs": outputs }))
    );
    let faulty = json!({ "nodes": { "a": node("echo", json!({})) } });
    let faults = json!([{ "node": "a", "message": "the parameter `text` is missing" }]);
    assert_eq!(
        server.post("/plans/check", faulty.clone()).await.1["faults"],
        faults
    );
    let (status, rejected) = server.post("/plans/run", faulty).await;
    assert_eq!((status, &rejected["faults"]), (400, &faults));
}

#[tokio::test]
async fn a_bad_request_gets_its_cause_and_fix() {
    let world = World::new();
    let server = world.serve(&[]).await;
    let text = |bytes| json!({ "text": "x".repeat(bytes) }).to_string();
    for (path, body, status, expected) in [
        ("/chat", "{\"text\": ".to_owned(), 400, "not valid JSON"),
        ("/chat", "[]".into(), 400, "must be an object"),
        ("/chat", "{}".into(), 400, "`text` is missing"),
        (
            "/chat",
            r#"{"text": "a", "cid": "a/b"}"#.into(),
            400,
            "a conversation id has",
        ),
        (
            "/chat",
            r#"{"text": "a", "wait": "yes"}"#.into(),
            400,
            "`wait`: ",
        ),
        (
            "/chat",
            "[".repeat(100_000),
            400,
            "nested deeper than the limit of 100",
        ),
        ("/chat", text(5 << 20), 400, "over 4 MiB"),
        ("/chat", text(17 << 20), 413, "limit of 16 MiB"),
        ("/skills/ecco/run", "{}".into(), 404, "did you mean `echo`?"),
        ("/skills/echo/run", String::new(), 400, "`text` is missing"),
        ("/plans/run", "7".into(), 400, "is not a plan"),
        ("/nowhere", "{}".into(), 404, "no route"),
        ("/healthz", "{}".into(), 405, "does not take POST"),
    ] {
        let request = server
            .client
            .post(server.at(path))
            .header("content-type", "application/json")
            .body(body);
        let (got, failure) = server.send(request).await;
        assert_eq!(
            (got, &failure["error"]),
            (status, &json!("invalid-input")),
            "{path}: {failure}"
        );
        assert_has(failure["message"].as_str().unwrap(), expected);
    }
    assert_eq!(
        server
            .send(server.client.post(server.at("/chat")).body(text(1)))
            .await
            .0,
        415
    );
    for (path, status) in [
        ("/conversations/none/messages", 404),
        ("/conversations/c/events?after=x", 400),
        ("/ws/c", 400),
    ] {
        assert_eq!(server.get(path).await.0, status, "{path}");
    }
    assert_eq!(server.get("/conversations").await.1, json!([]));
}

#[tokio::test]
async fn another_sites_page_is_refused_on_every_route() {
    let world = World::new();
    let server = world.serve(&[]).await;
    let port = server.url.rsplit(':').next().unwrap();
    for path in [
        "/healthz",
        "/conversations",
        "/skills",
        "/conversations/c/events",
        "/nowhere",
    ] {
        for (name, value) in [
            ("host", format!("evil.test:{port}")),
            ("origin", "null".into()),
            ("origin", "http://127.0.0.1:1".into()),
        ] {
            assert_eq!(
                server
                    .send(server.client.get(server.at(path)).header(name, value))
                    .await
                    .0,
                403,
                "{path} {name}"
            );
        }
    }
    assert_eq!(
        server
            .send(
                server
                    .client
                    .get(server.at("/healthz"))
                    .header("origin", &server.url)
            )
            .await
            .0,
        200
    );
    assert!(
        upgrade(&server, "origin", "http://evil.test")
            .await
            .is_err()
    );
    assert!(upgrade(&server, "origin", &server.url).await.is_ok());
}

#[tokio::test]
async fn a_required_token_is_needed_everywhere_and_never_taken_from_the_query() {
    let mut world = World::new();
    let server = world.serve(&["--require-token"]).await;
    let (token, file) = (server.token.clone().unwrap(), world.home.join("token"));
    assert_eq!(std::fs::read_to_string(&file).unwrap().trim(), token);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(server.get(&format!("/healthz?token={token}")).await.0, 401);
    assert_eq!(server.post("/chat", json!({ "text": "hi" })).await.0, 401);
    for (offered, status) in [(token.as_str(), 200), (&token[1..], 401)] {
        assert_eq!(
            server
                .send(server.client.get(server.at("/skills")).bearer_auth(offered))
                .await
                .0,
            status
        );
        assert_eq!(
            upgrade(
                &server,
                "sec-websocket-protocol",
                &format!("neo, {offered}")
            )
            .await
            .is_ok(),
            status == 200
        );
    }

    world.env.push(("NEO_TOKEN", "my-own".into()));
    let server = world.serve(&["--require-token"]).await;
    assert_eq!(server.token, None);
    assert_eq!(
        server
            .send(
                server
                    .client
                    .get(server.at("/healthz"))
                    .bearer_auth("my-own")
            )
            .await
            .0,
        200
    );
    assert_has(
        world
            .neo(&["serve", "--listen", &server.url[7..]])
            .await
            .exits(1)
            .stderr,
        "choose another address",
    );
}

async fn upgrade(server: &Server, header: &'static str, value: &str) -> Result<(), String> {
    let mut request = server
        .at("/ws/c")
        .replace("http", "ws")
        .into_client_request()
        .unwrap();
    request.headers_mut().insert(header, value.parse().unwrap());
    tokio_tungstenite::connect_async(request)
        .await
        .map(drop)
        .map_err(|error| error.to_string())
}
