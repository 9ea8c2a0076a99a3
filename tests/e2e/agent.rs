//! The `agent` profile: its loop, its tools, its todos, and steering it.

use axum::Router;
use axum::extract::Query;
use axum::routing::get;

use crate::harness::*;

fn todo(status: &str) -> Scripted {
    Scripted::call(
        "todo",
        json!({ "items": [{ "text": "Mend it", "status": status }, { "text": "Look", "status": "done" }] }),
    )
}

#[tokio::test]
async fn it_searches_edits_and_runs_with_a_prompt_that_only_grows() {
    let (world, model) = World::with_agent(
        "",
        [
            Scripted::calls([
                ("grep", json!({ "pattern": "bug" })),
                ("read_file", json!({ "path": "absent" })),
                (
                    "read_file",
                    json!({ "path": "a.sh", "line": 2, "lines": 1 }),
                ),
            ]),
            Scripted::calls([
                (
                    "edit_file",
                    json!({ "path": "a.sh", "old": "bug", "new": "fine" }),
                ),
                ("fly", json!({})),
            ]),
            Scripted::calls([
                (
                    "edit_file",
                    json!({ "path": "a.sh", "old": "bug", "new": "fine" }),
                ),
                ("run_command", json!({ "command": "sh a.sh" })),
            ]),
            Scripted::text("Mended."),
        ],
    )
    .await;
    world.write("a.sh", "true\necho bug\ntrue\n");
    world.write("AGENTS.md", "\u{feff}Use tabs.");
    let run = world.neo(&["--yes", "-p", "Mend it"]).await.ok();
    assert_eq!(run.stdout, "Mended.\n");
    assert_has(run.stderr, "s3_2 run_command sh a.sh");

    let results = model.results(3);
    let expected = [
        r#""line":2"#,
        "cannot read `absent`",
        r#"{"content":"echo bug\n"}"#,
        "another call of this step was faulty",
        "unknown neuro `fly`",
        "filepath",
        r#""stdout":"fine\n""#,
    ];
    assert_eq!(results.len(), expected.len());
    results
        .iter()
        .zip(expected)
        .for_each(|(result, expected)| assert_has(result, expected));
    assert_has(&model.prompt(0)[0], "AGENTS.md:\nUse tabs.");
    for pair in model.requests().windows(2) {
        let [before, after] =
            [&pair[0], &pair[1]].map(|request| request["messages"].as_array().unwrap());
        assert!(after.starts_with(before) && pair[0]["tools"] == pair[1]["tools"]);
    }
    world.neo(&["undo"]).await.ok();
    assert_has(world.read("a.sh").unwrap(), "bug");
}

#[tokio::test]
async fn its_notes_are_never_read_through_a_link_to_something_else() {
    let (world, model) = World::with_agent("", [Scripted::text("Hi")]).await;
    world.write(".env", "KEY=hunter2");
    world.write("NEO.md", "Be brief.");
    std::os::unix::fs::symlink(".env", world.workspace.join("AGENTS.md")).unwrap();
    world.say("Hi").await.ok();
    assert!(model.prompt(0)[0].contains("Be brief.") && !model.prompt(0)[0].contains("hunter2"));
}

#[tokio::test]
async fn a_long_result_is_cut_with_the_way_to_the_rest() {
    let (world, model) =
        World::with_agent("", [Scripted::call("read_file", json!({ "path": "long" }))]).await;
    world.write("long", "é".repeat(20_000) + "THE END");
    model.answering(|request| {
        let last = request["messages"].as_array().unwrap().last().unwrap()["content"]
            .as_str()
            .unwrap()
            .to_owned();
        match last.split_once("call read_result with ") {
            Some((_, place)) => Scripted::call(
                "read_result",
                serde_json::from_str(place.trim_end_matches('.')).unwrap(),
            ),
            None => Scripted::text("Read."),
        }
    });
    world.say("Read it").await.ok();
    let results = model.results(2);
    assert!(!results[0].contains("THE END") && results[1].contains("THE END"));
    assert_eq!(results.concat().matches('é').count(), 20_000);
}

#[tokio::test]
async fn it_searches_the_web_that_is_set_up_and_reads_a_page_as_text() {
    let search = async |Query(query): Query<Value>| {
        axum::Json(
            json!({ "results": [{ "title": query["q"], "url": "https://a.test", "content": query["format"], "score": 1 }] }),
        )
    };
    let page = axum::response::Html(
        "<script>x()</script><h1>Neo</h1><p>Fast &amp; <a href=/safe>safe</a>",
    );
    let url = listen(
        Router::new()
            .route("/search", get(search))
            .route("/page", get(page)),
    )
    .await;
    let calls = [
        ("web_search", json!({ "query": "a&b=ü" })),
        (
            "http_get",
            json!({ "url": format!("{url}/page"), "readable": true }),
        ),
    ];
    let (world, model) = World::with_agent(
        "",
        [
            Scripted::text("Hi"),
            Scripted::calls(calls),
            Scripted::text("Found."),
        ],
    )
    .await;
    world.say("Hi").await.ok();
    assert!(!model.requests()[0].to_string().contains("web_search"));
    assert_has(
        world.call("web_search", json!({ "query": "a" })).await,
        "set `search_url`",
    );

    world.configure(&format!("profile = 'agent'\nsearch_url = '{url}'"));
    world
        .neo(&[
            "skill",
            "grant",
            "http_get",
            "--allow",
            &format!("hosts={url}"),
        ])
        .await
        .ok();
    world.say("Look it up").await.ok();
    let results = model.results(2);
    assert_eq!(
        results[0],
        r#"{"untrusted":{"results":[{"title":"a&b=ü","url":"https://a.test","text":"json"}]}}"#
    );
    assert_has(
        &results[1],
        &format!(r##""body":"# Neo\n\nFast & [safe]({url}/safe)""##),
    );
}

#[tokio::test]
async fn a_model_that_stops_with_open_todos_is_nudged_five_times_at_most() {
    let (world, model) = World::with_agent(
        "",
        [todo("doing")]
            .into_iter()
            .chain(vec![Scripted::text("Bye."); 7]),
    )
    .await;
    assert_has(world.go_on("Mend it").await.ok().stderr, "▸ Mend it");
    assert_eq!(model.requests().len(), 7);
    assert_has(
        model.question(6),
        r#"still has open items: [{"text":"Mend it","status":"doing"}]"#,
    );

    world.go_on("Thanks").await.ok();
    assert_has(model.question(7), "Your todo list from before");
    assert_has(world.go_on("/todo").await.ok().stdout, "▸ Mend it\n✓ Look");

    model.then([
        todo("open"),
        Scripted::text("Bye."),
        todo("done"),
        Scripted::text("Done."),
    ]);
    assert!(world.go_on("Go on").await.ok().stdout.ends_with("Done.\n"));
    assert_eq!(model.requests().len(), 12);
}

#[tokio::test]
async fn a_message_steers_the_next_step_or_else_is_the_next_turn() {
    let later = |scripted| Scripted::Later(Box::new(scripted));
    let (world, model) = World::with_agent(
        "",
        [
            later(Scripted::call("list_files", json!({}))),
            Scripted::text("In French."),
            Scripted::text("Third."),
        ],
    )
    .await;
    let server = world.serve(&[]).await;
    let first = server.begin("c", "List them").await;
    let mut events = server.events("c", "").await;
    model.wait_for_requests(1).await;
    let steer = |text: &str| {
        server.post(
            "/chat",
            json!({ "cid": "c", "text": text, "steer": true, "wait": true }),
        )
    };
    let rest = async {
        events.until("user").await;
        events.until("user").await;
        server.begin("c", "Wait your turn").await;
        model.release();
        events.until("task.done").await
    };
    let ((_, steered), seen) = tokio::join!(steer("In French, please"), rest);
    assert_eq!(
        (&steered["reply"], find(&seen, "steer")),
        (&json!("In French."), vec![&json!("In French, please")])
    );
    assert_eq!(
        find(&seen, "task.done"),
        [&json!({ "status": "completed", "steered": first })]
    );
    assert_eq!(model.question(1), "In French, please");

    model.then([Scripted::text("Alone.")]);
    model.wait_for_requests(3).await;
    assert_eq!(steer("Too late").await.1["reply"], "Alone.");
    let said = [
        "List them\n\nIn French, please",
        "In French.",
        "Wait your turn",
        "Third.",
        "Too late",
    ];
    assert_eq!(model.messages(3)[1..], said);
    assert_eq!(server.texts("c").await[..6].join("\n\n"), said.join("\n\n"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn what_is_entered_at_the_terminal_steers_and_reasoning_is_shown() {
    let first = Said {
        reasoning: "Let me look".into(),
        calls: vec![("list_files".into(), "{}".into())],
        ..Said::default()
    };
    let (world, model) = World::with_agent(
        "",
        [
            Scripted::Later(Box::new(Scripted::Said(first))),
            Scripted::text("Voilà."),
        ],
    )
    .await;
    let mut terminal = world.terminal(80, &["--cid", "c"]);
    terminal.enter("List them").await;
    terminal.shows("Working").await;
    terminal.press("In French\r").await;
    let mut events = std::pin::pin!(
        world
            .embed()
            .await
            .events("c".parse().unwrap(), Some(1))
            .unwrap()
    );
    patiently(futures::StreamExt::next(&mut events)).await;
    model.release();
    assert_has(terminal.shows("Voilà.").await, "┊ Let me look");
    assert_eq!(model.question(1), "In French");
}

#[tokio::test]
async fn the_next_turn_knows_what_was_done_before_an_outage_and_roles_still_alternate() {
    let write = Scripted::call("write_file", json!({ "path": "done.txt", "content": "x" }));
    let script = [
        Scripted::refusal(401, "no"),
        write,
        Scripted::refusal(401, "no"),
        Scripted::text("Fine."),
    ];
    let (world, model) = World::with_agent("", script).await;
    for (message, code) in [("First", 1), ("Second", 1), ("Go on", 0)] {
        world.go_on(message).await.exits(code);
    }
    let prompt = model.messages(3);
    assert_eq!(
        (prompt.len(), prompt[1].as_str(), prompt[3].as_str()),
        (6, "First", "Second")
    );
    assert_has(&prompt[2], "That request failed. No node had finished.");
    assert_has(&prompt[4], "done.txt");
}

#[tokio::test]
async fn it_learns_what_a_server_wants_of_tools_and_of_reasoning() {
    let refusal = Scripted::refusal(
        400,
        "Invalid schema for function 'neuro_list': object schema missing properties",
    );
    let (world, model) = World::with_model([refusal, Scripted::text("Fine.")]).await;
    write(
        &world.home.join("profiles/all.json"),
        r#"{"planner": "agent"}"#,
    );
    world.neo(&["--profile", "all", "-p", "Hi"]).await.ok();
    assert!(
        model.requests()[1]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .all(|tool| tool["function"]["parameters"]["properties"].is_object())
    );

    world.configure("effort = 'high'");
    model.then([
        Scripted::refusal(
            400,
            "Your organization must be verified to generate reasoning summaries",
        ),
        Scripted::text("Fine."),
    ]);
    world
        .neo(&["--model", "responses/scripted", "-p", "Hi"])
        .await
        .ok();
    assert_eq!(
        model.requests()[3]["reasoning"],
        json!({ "effort": "high" })
    );
}
