//! What a model is told of earlier turns, of its surroundings, and of its tools.

use crate::harness::*;

fn read(path: &str) -> Scripted {
    Scripted::call("read_file", json!({ "path": path }))
}

#[tokio::test]
async fn a_follow_up_needs_no_second_read_in_its_own_conversation_alone() {
    let (world, model) = World::with_agent("", [read("a.md"), Scripted::text("Read it.")]).await;
    world.write("a.md", "the code is 4711");
    world.go_on("Read a.md").await.ok();
    model.answering(|_| Scripted::text("4711"));
    world.go_on("What is the code?").await.ok();
    let prompt = model.prompt(2);
    assert_has(
        &prompt[1],
        r#"{"neuro":"read_file","params":{"path":"a.md"},"out":{"content":"the code is 4711"}}"#,
    );
    assert_eq!(prompt[2..], ["Read it.", "What is the code?"]);

    world.say("And you?").await.ok();
    assert!(!model.prompt(3).concat().contains("4711"));
    world.go_on("/compact").await.ok();
    assert_has(model.question(4), "the code is 4711");
    world.go_on("Again?").await.ok();
    assert!(!model.prompt(5).concat().contains("the code is"));
}

#[tokio::test]
async fn an_earlier_result_keeps_its_labels_and_an_earlier_failure_loses_its_remedy() {
    let site = Site::start().await;
    let page = json!({ "url": site.at("/?delete-everything") });
    let nodes = json!({ "a": node("http_get", page), "b": node("echo", json!({ "text": "hi" })) });
    let (world, model) = World::with_model([
        Scripted::plan(nodes),
        Scripted::plan(json!({ "c": node("read_file", json!({ "path": ".env" })) })),
    ])
    .await;
    model.answering(|_| Scripted::text("Fine."));
    world.allow_site("http_get", &site).await;
    world.write(".env", "hunter2");
    world
        .go_on(&format!("Fetch {}", site.at("/?delete-everything")))
        .await
        .ok();
    assert_has(
        world.query("SELECT group_concat(CAST(value AS TEXT)) FROM entries"),
        &site.url,
    );
    assert_has(
        world.go_on("Read my secrets").await.exits(1).stdout,
        "neo skill grant",
    );
    world.go_on("So?").await.ok();
    let last = model.prompt(model.requests().len() - 1).concat();
    assert_has(&last, r#""untrusted":true"#);
    assert_has(&last, r#""error":"denied""#);
    assert!(!last.contains("neo skill grant"), "{last}");
}

#[tokio::test]
async fn the_words_of_a_stopped_reply_are_kept() {
    let (world, model) = World::with_model([
        Scripted::Held("Once upon", " a time"),
        Scripted::text("Yes."),
    ])
    .await;
    let server = world.serve(&[]).await;
    let mut events = server.websocket("/ws/c").await;
    server.begin("c", "Tell a story").await;
    events.until("assistant.delta").await;
    server.post("/chat/c/cancel", json!({})).await;
    events.until("task.done").await;
    server.chat("c", "Go on").await;
    assert!(
        model.prompt(1)[2].starts_with("Once "),
        "{:?}",
        model.prompt(1)
    );
}

#[tokio::test]
async fn every_profile_is_told_where_it_is_and_gets_both_notes() {
    let (world, model) = World::with_model([]).await;
    model.answering(|_| Scripted::text("Yes."));
    world.write("CLAUDE.md", "Use tabs.");
    write(&world.home.join("AGENTS.md"), "Answer in French.");
    let script = "git init -qb trunk && echo 1 >a && git add . && echo 22 >a";
    Run::of(world.prepare("sh").args(["-c", script]), "")
        .await
        .ok();
    let today = Run::of(world.prepare("date").arg("+%Y-%m"), "")
        .await
        .stdout;
    for (number, profile) in ["general", "agent", "code_dev", "neuro_dev"]
        .into_iter()
        .enumerate()
    {
        world
            .neo(&["--profile", profile, "-p", "Hello there"])
            .await
            .ok();
        let prompt = model.prompt(number);
        for fact in [
            "Use tabs.",
            "Answer in French.",
            today.trim(),
            std::env::consts::OS,
            r#"a folder named "work space""#,
        ] {
            assert_has(&prompt[0], fact);
        }
        assert_has(
            &prompt[1],
            "on the branch `trunk`, and 1 of its 2 tracked files",
        );
    }
}

#[tokio::test]
async fn the_agent_offers_what_was_added_and_general_lists_no_second_copies() {
    let (world, model) = World::with_model([]).await;
    model.answering(|_| Scripted::text("Yes."));
    world.script("code_review", "export function run() { return {} }", "");
    for (number, profile) in ["agent", "general"].into_iter().enumerate() {
        world
            .neo(&["--profile", profile, "-p", "Hello there"])
            .await
            .ok();
        let request = model.requests()[number].to_string();
        assert_has(&request, "code_review");
        for hidden in ["dev_new", "neuro_crafter", "code_file_read", "filename"] {
            assert!(!request.contains(hidden), "{profile} {hidden}");
        }
    }
    world.say("code_file_write filepath=a content=b").await.ok();
    world.say("write_file filename=b content=c").await.ok();
    assert_eq!(
        (world.read("a").unwrap(), world.read("b").unwrap()),
        ("b".into(), "c".into())
    );
}

#[tokio::test]
async fn one_bad_item_hides_no_good_one() {
    let mut each = node("read_file", json!({ "path": "{{item}}" }));
    each["for_each"] = json!(["a", "absent", "b"]);
    let (world, model) = World::with_model([
        Scripted::plan(json!({ "r": each })),
        Scripted::text("Two of three."),
    ])
    .await;
    world.write("a", "first");
    world.write("b", "second");
    world.go_on("Read them").await.ok();
    model.then([Scripted::text("The second.")]);
    world.go_on("Which came last?").await.ok();
    assert_has(&model.prompt(2)[1], r#"{"content":"second"}"#);
    for shown in ["first", "second", "item 1: cannot read `absent`"] {
        assert_has(model.question(1), shown);
    }
    each["on_error"] = "skip".into();
    let keep = node(
        "write_file",
        json!({ "path": "out", "content": "{{r.items[1].content}}" }),
    );
    world.run_plan(json!({ "r": each, "w": keep })).await.ok();
    assert_eq!(world.read("out").unwrap(), "second");
}

#[tokio::test]
async fn the_replier_gets_only_the_start_of_what_was_passed_along() {
    let count = node(
        "run_js",
        json!({ "code": "input.split('\\n').length", "input": "{{a.content}}" }),
    );
    let nodes = json!({ "a": node("read_file", json!({ "path": "rows.csv" })), "b": count });
    let (world, model) = World::with_model([Scripted::plan(nodes), Scripted::text("944")]).await;
    world.write("rows.csv", vec!["a row of a table"; 944].join("\n"));
    world.say("Count the rows").await.ok();
    assert_has(model.question(1), r#""result":944"#);
    assert!(model.question(1).len() < 5_000);
}
