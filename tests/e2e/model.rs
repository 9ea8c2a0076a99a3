//! Choosing a model, streaming from it, and what happens when it misbehaves.

use tokio::io::AsyncReadExt;

use crate::harness::*;

#[tokio::test]
async fn small_talk_streams_and_costs_one_model_call() {
    let (world, model) = World::with_model([Scripted::Held("Hello", " to you, wörld!")]).await;
    let mut chat = world.command(&["-p", "Hi there"]).spawn().unwrap();
    let (mut stdout, mut start, mut rest) = (chat.stdout.take().unwrap(), [0; 5], String::new());
    // The model has not finished, and will not until this has been read.
    patiently(stdout.read_exact(&mut start)).await.unwrap();
    model.release();
    patiently(stdout.read_to_string(&mut rest)).await.unwrap();
    assert_eq!((&start, rest.as_str()), (b"Hello", " to you, wörld!\n"));

    let [request] = &model.requests()[..] else {
        panic!("not one call")
    };
    assert_eq!(
        (&request["model"], &request["stream"]),
        (&json!("scripted"), &json!(true))
    );
    assert_eq!(request["tools"].as_array().unwrap().len(), 1);
    assert_eq!(request["tools"][0]["function"]["name"], "run_plan");
    let system = &model.prompt(0)[0];
    assert_has(
        system,
        "- prime_checker(number: integer) -> {is_prime: boolean}: Tell whether",
    );
    assert!(!system.contains("- planner(") && !system.contains("- reply("));
}

#[tokio::test]
async fn the_flag_beats_the_variable_which_beats_the_file() {
    let (mut world, model) = (
        World::new(),
        Model::start(vec![Scripted::text("ok"); 3]).await,
    );
    write(
        &world.home.join("config.toml"),
        format!(
            "model = 'openai/from-file'\nopenai_base_url = '{}'",
            model.url
        ),
    );
    world.say("Hi there").await.ok();
    world.env = vec![
        ("NEO_MODEL", "openai/from-variable".into()),
        ("OPENAI_API_KEY", "sk-test-key".into()),
    ];
    world.say("Hi there").await.ok();
    world
        .neo(&["--model", "openai/org/from-flag", "-p", "Hi there"])
        .await
        .ok();
    let models: Vec<Value> = model
        .requests()
        .iter()
        .map(|request| request["model"].clone())
        .collect();
    assert_eq!(models, ["from-file", "from-variable", "org/from-flag"]);
    assert!(!model.headers(0).contains_key("authorization"));
    assert_eq!(model.headers(1)["authorization"], "Bearer sk-test-key");
}

#[tokio::test]
async fn a_misbehaving_server_fails_the_turn_with_the_cause_and_the_chat_goes_on() {
    let (mut world, model) = World::with_model([]).await;
    world.env.push(("OPENAI_API_KEY", "sk-test-key".into()));
    world.configure("model_retries = 0");
    let server = world.serve(&[]).await;
    let stream = |body: &str| Scripted::Raw(200, "text/event-stream", body.into());
    for (scripted, expected) in [
        (
            Scripted::Raw(
                401,
                "application/json",
                r#"{"error": {"message": "Bad key sk-test-key"}}"#.into(),
            ),
            "Bad key [key]; check OPENAI_API_KEY",
        ),
        (
            Scripted::Raw(404, "text/plain", "not found".into()),
            "usually ends in /v1",
        ),
        (
            Scripted::Raw(503, "text/html", String::new()),
            "try again in a while",
        ),
        (
            Scripted::Raw(200, "text/html", "<h1>Welcome</h1>".into()),
            "sent no chat completion",
        ),
        (stream("data: {nonsense\n\n"), "not JSON"),
        (
            stream("data: {\"error\": {\"message\": \"overloaded\"}}\n\n"),
            "reported an error: overloaded",
        ),
        (
            stream("data: {\"choices\": [{\"delta\": {\"content\": \"Hal\"}}]}\n\n"),
            "stopped before the answer was finished",
        ),
        (Scripted::text(""), "the model's answer was empty"),
    ] {
        model.then([scripted]);
        let ended = server.chat("c", "Hi there").await;
        assert_eq!(ended["status"], "failed");
        assert_has(&ended["reply"], expected);
    }
    let whole =
        json!({ "choices": [{ "message": { "content": "Unstreamed" }, "finish_reason": "stop" }] });
    model.then([Scripted::Raw(200, "application/json", whole.to_string())]);
    assert_eq!(server.chat("c", "Hi there").await["reply"], "Unstreamed");
    assert!(
        model.prompt(8).iter().all(|text| !text.contains("⚠️")),
        "notices are not for the model"
    );
}

#[tokio::test]
async fn a_server_that_is_down_or_silent_does_not_hang_the_turn() {
    let (mut world, _model) = World::with_model([Scripted::Held("", "too late")]).await;
    write(&world.home.join("config.toml"), "model_timeout = '200ms'");
    assert_has(world.say("Hi there").await.exits(1).stdout, "took too long");

    // Bound, so that nothing else can take the port, but not listening.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    world.env.push((
        "OPENAI_BASE_URL",
        format!("http://{}/v1", closed.local_addr().unwrap()),
    ));
    let events = world.turn("Hi there").await;
    assert_eq!(topics(&events), "user usage assistant task.done");
    assert_eq!(events[1]["data"]["input_tokens"], 0);
    assert_has(&events[2], "cannot be reached");
}

#[tokio::test]
async fn a_model_without_tools_is_asked_for_json_and_only_refuses_once() {
    let plan = json!({ "nodes": { "a": node("echo", json!({ "text": "hi" })) } });
    let refusal = Scripted::Raw(
        400,
        "application/json",
        r#"{"error": "tiny does not support tools"}"#.into(),
    );
    let (world, model) = World::with_model([
        refusal,
        Scripted::text(plan),
        Scripted::text(r#"{"reply": "Hello"}"#),
    ])
    .await;
    let server = world.serve(&[]).await;
    assert_eq!(server.chat("c", "Say hi").await["reply"], "Echo: hi");
    assert_eq!(server.chat("c", "Hi there").await["reply"], "Hello");
    let [_, second, third] = &model.requests()[..] else {
        panic!("not three calls")
    };
    assert!(second["tools"].is_null() && third["tools"].is_null());
    assert_eq!(second["response_format"]["type"], "json_schema");
}

#[tokio::test]
async fn reasoning_and_usage_are_events_and_not_the_reply() {
    let frames = [
        json!({ "reasoning_content": "hm" }),
        json!({ "content": "Yes" }),
    ]
    .map(|delta| {
        format!(
            "data: {}\n\n",
            json!({ "choices": [{ "delta": delta, "finish_reason": "stop" }] })
        )
    });
    let (world, _model) = World::with_model([
        Scripted::Raw(200, "text/event-stream", frames.concat()),
        Scripted::text("No"),
    ])
    .await;
    let events = world.turn("Is it so?").await;
    assert_eq!(
        topics(&events),
        "user thinking assistant.delta usage assistant task.done"
    );
    assert_eq!(
        (&events[1]["data"]["content"], &events[4]["data"]),
        (&json!("hm"), &json!("Yes"))
    );
    assert_eq!(
        find(&world.turn("Is it so?").await, "usage")[0]["input_tokens"],
        11
    );
}

#[tokio::test]
async fn a_conversation_changes_its_provider_model_and_effort_and_a_neuro_can_have_its_own() {
    let plan = Scripted::plan(json!({ "a": node("result_to_reply", json!({ "data": 1 })) }));
    let (mut world, model) = World::with_model([
        Scripted::text("1"),
        plan,
        Scripted::text("2"),
        Scripted::text("3"),
    ])
    .await;
    let work = format!(
        "[providers.work]\napi = 'anthropic'\nurl = '{}'\nkey_variable = 'WORK_KEY'\nmodel = 'Big'",
        model.url
    );
    world.configure(&format!(
        "effort = 'low'\n[neuro_models]\nresult_to_reply = 'ollama/tiny'\n{work}"
    ));
    world.go_on("Hi").await.ok();
    assert_has(
        world.go_on("/provider wrok").await.exits(1).stdout,
        "did you mean `work`?",
    );
    assert_has(
        world.go_on("/effort max").await.exits(1).stdout,
        "use one of `off`, `low`",
    );
    assert_has(
        world.go_on("/provider work").await.ok().stdout,
        "now uses `work/Big`",
    );
    assert_has(
        world.go_on("Hi").await.exits(1).stdout,
        "WORK_KEY is not set",
    );
    world.env.push(("WORK_KEY", "k".into()));
    for command in ["/model Bigger", "/effort xhigh", "Sum it up"] {
        world.go_on(command).await.ok();
    }
    world
        .neo(&["--cid", "c", "--model", "openai/other", "-p", "Hi"])
        .await
        .ok();

    let [first, planning, wording, last] = &model.requests()[..] else {
        panic!("not four calls")
    };
    assert_eq!(
        (&first["model"], &first["reasoning_effort"]),
        (&json!("scripted"), &json!("low"))
    );
    assert!(
        model
            .requests()
            .iter()
            .all(|request| request.get("temperature").is_none())
    );
    assert_eq!(
        (&planning["model"], &planning["output_config"]["effort"]),
        (&json!("Bigger"), &json!("xhigh"))
    );
    assert_eq!(model.headers(1)["x-api-key"], "k");
    assert_eq!(
        (&wording["model"], &wording["think"]),
        (&json!("tiny"), &json!("high"))
    );
    assert_eq!(
        last["model"], "other",
        "a new --model ends the conversation's choice"
    );
}

#[tokio::test]
async fn a_slip_in_the_models_settings_is_named() {
    let world = World::new();
    for (config, expected) in [
        (
            "[providers.a]\napi = 'olama'",
            "line 2: unknown api `olama`; did you mean `ollama`?",
        ),
        ("[providers.a]\nmodel = 'm'", "[providers.a] needs a `url`"),
        ("[models.'b/m']", "unknown provider `b`"),
        (
            "[models.'ollama/m']\ncontext = 8",
            "line 2: `context` counts tokens",
        ),
        (
            "[models.'ollama/m']\nprice = { input = -1, output = 1 }",
            "line 2: a price must be 0 or more",
        ),
        (
            "[neuro_models]\nreply = 'm'",
            "`reply` under [neuro_models]",
        ),
        (
            "[budget]\ntoken = 5",
            "line 2: unknown key `token`; did you mean `tokens`?",
        ),
        ("search_url = 'localhost:1'", "write it like"),
    ] {
        world.configure(config);
        assert_has(world.say("Hi").await.exits(2).stderr, expected);
    }
    world.configure("[neuro_models]\nrepyl = 'ollama/m'");
    assert_has(
        world.say("echo text=a").await.ok().stderr,
        "did you mean `reply`?",
    );
}
