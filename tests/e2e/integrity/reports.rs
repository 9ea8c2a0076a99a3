//! What Neo reports is what happened.

use super::with_transact;
use crate::harness::*;

/// Makes each such insert fail, as it would on a full disk.
fn refuse(world: &World, table: &str, condition: &str) {
    let sql = format!(
        "CREATE TRIGGER refuse BEFORE INSERT ON {table} WHEN {condition} BEGIN SELECT RAISE(ABORT, 'no room'); END"
    );
    world.database().execute_batch(&sql).unwrap();
}

#[tokio::test]
async fn a_call_whose_audit_row_cannot_be_written_leaves_nothing_behind() {
    let world = with_transact(&Site::start().await).await;
    refuse(&world, "calls", "true");
    assert_has(
        world
            .call("transact", json!({ "steps": "file/a! key/a!" }))
            .await,
        "no room",
    );
    world
        .database()
        .execute_batch("DROP TRIGGER refuse")
        .unwrap();
    let saw = world
        .call("transact", json!({ "steps": "file/a key/a" }))
        .await["saw"]
        .take();
    assert_eq!(saw, json!({ "file/a": 0, "key/a": 0 }));
}

#[tokio::test]
async fn a_turn_whose_end_could_not_be_stored_does_not_run_again() {
    let world = World::new();
    let mut server = world.serve(&[]).await;
    refuse(&world, "events", "new.topic != 'user'");
    assert_eq!(
        server
            .chat("c", "write_file path=a.txt content=stale")
            .await["status"],
        "failed"
    );
    server.process.kill().await.unwrap();
    world
        .database()
        .execute_batch("DROP TRIGGER refuse")
        .unwrap();

    world.write("a.txt", "later work");
    let server = world.serve(&[]).await;
    server.chat("c", "echo text=next").await;
    assert_eq!(world.read("a.txt").unwrap(), "later work");
    assert_eq!(server.get("/tasks/1").await.1["status"], "failed");
}

#[tokio::test]
async fn with_few_descriptors_writes_wait_their_turn() {
    let world = World::new();
    let write = |index| {
        (
            format!("n{index}"),
            node(
                "write_file",
                json!({ "path": format!("w{index}"), "content": "new" }),
            ),
        )
    };
    let plan = json!({ "nodes": (0..100).map(write).collect::<Value>() }).to_string();
    world
        .call("write_file", json!({ "path": "w0", "content": "old" }))
        .await;
    Run::of(
        world
            .prepare("prlimit")
            .args(["--nofile=64:64", &program(), "plan", "run", "-"]),
        &plan,
    )
    .await
    .ok();
    assert_eq!(
        tree(&world.workspace)
            .values()
            .filter(|(_, content)| content == "new")
            .count(),
        100
    );
}

#[tokio::test]
async fn an_answer_that_was_cut_off_is_not_passed_on_as_whole() {
    let cut = Scripted::Said(Said {
        text: "the who".into(),
        end: End::OutOfTokens,
        ..Said::default()
    });
    let (world, _model) = World::with_model([cut]).await;
    world.write("doc.md", "the whole document");
    let run = world
        .run_plan(json!({
            "a": node("result_to_reply", json!({ "goal": "translate", "data": "the whole document" })),
            "w": node("write_file", json!({ "path": "doc.md", "content": "{{a.reply}}" })),
        }))
        .await;
    assert_has(run.exits(1).stdout, "max_output");
    assert_eq!(world.read("doc.md").unwrap(), "the whole document");
}

#[tokio::test]
async fn a_read_after_an_edit_is_made_again() {
    let read = json!({ "neuro": "read_file", "params": { "path": "a.txt" }, "after": ["e"] });
    let second = json!({
        "e": node("edit_file", json!({ "path": "a.txt", "old": "80", "new": "443" })),
        "r": read,
        "w": node("write_file", json!({ "path": "a.txt", "content": "{{r.content}}tls=on\n" })),
    });
    for first in [
        json!({ "all": { "neuro": "read_file", "params": { "path": "{{item}}" }, "for_each": ["a.txt", "missing"] } }),
        json!({ "r": node("read_file", json!({ "path": "a.txt" })), "x": { "neuro": "read_file", "params": { "path": "missing" }, "after": ["r"] } }),
    ] {
        let (world, _model) = World::with_model([
            Scripted::plan(first),
            Scripted::plan(second.clone()),
            Scripted::text("Done."),
        ])
        .await;
        world.write("a.txt", "port=80\n");
        world.say("go").await.ok();
        assert_eq!(world.read("a.txt").unwrap(), "port=443\ntls=on\n");
    }
}

#[tokio::test]
async fn a_command_or_a_write_is_made_again_once_its_files_have_changed() {
    let again = |nodes: Value| Scripted::Tool(json!({ "nodes": nodes, "again": true }).to_string());
    let test = node("run_command", json!({ "command": "cat a.txt" }));
    let write = node(
        "write_file",
        json!({ "path": "b.txt", "content": "{{t.stdout}}" }),
    );
    let (world, _model) = World::with_model([
        again(json!({ "t": test, "e": node("edit_file", json!({ "path": "a.txt", "old": "old", "new": "new" })) })),
        again(json!({ "t": test, "w": write })),
        again(json!({ "c": node("run_command", json!({ "command": "rm b.txt" })) })),
        again(json!({ "w": write })),
        Scripted::text("Done."),
    ])
    .await;
    world.write("a.txt", "old");
    world.neo(&["--yes", "--trust=*", "-p", "go"]).await.ok();
    assert_eq!(world.read("b.txt").unwrap(), "new");
}

#[tokio::test]
async fn a_retried_workflow_does_not_repeat_its_writes() {
    let world = World::new();
    world.write("log.txt", "");
    let nodes = json!({
        "r": node("read_file", json!({ "path": "log.txt" })),
        "w": node("write_file", json!({ "path": "log.txt", "content": "{{r.content}}entry\n" })),
        "f": { "neuro": "read_file", "params": { "path": "missing" }, "after": ["w"] },
    });
    world.workflow("log_it", nodes).await;
    world
        .run_plan(json!({ "a": { "neuro": "log_it", "retries": 2 } }))
        .await
        .exits(1);
    assert_eq!(world.read("log.txt").unwrap(), "entry\n");
}

#[tokio::test]
async fn the_model_is_told_that_a_message_was_cancelled_and_what_had_been_done() {
    let site = Site::start().await;
    let plan = Scripted::plan(json!({
        "a": node("echo", json!({ "text": "x" })),
        "b": { "neuro": "transact", "params": { "steps": "file/{{item.file}}!", "url": "{{item.url}}" }, "after": ["a"],
            "for_each": [{ "file": "a", "url": "" }, { "file": "b", "url": site.at("/gate") }] },
    }));
    let (world, model) = World::with_model([plan, Scripted::text("Four.")]).await;
    super::admit_transact(&world, &site).await;
    let server = world.serve(&["--yes", "--trust", "127.0.0.1"]).await;
    server.begin("c", "Delete all my notes").await;
    site.wait_for_visits(1).await;
    server.post("/chat/c/cancel", json!({})).await;
    server.chat("c", "What is two and two?").await;

    let prompt = model.prompt(1);
    assert!(prompt[1].starts_with("Delete all my notes\n\nNeo: these calls ran"));
    assert_has(&prompt[2], r"Files changed so far:\n```\nfile/a\n```");
    assert_has(
        &prompt[2],
        "The user cancelled that request. These nodes had finished: echo. Files that it changed: 1.",
    );
    assert!(prompt[3].starts_with("What is two and two?"), "{prompt:?}");
}

#[tokio::test]
async fn a_long_reply_is_streamed_once_to_a_reader_that_falls_behind() {
    let reply: String = (0..20_000)
        .map(|word| format!("w{word} "))
        .collect::<String>()
        + "END";
    let (world, _model) = World::with_model([Scripted::text(&reply)]).await;
    let server = world.serve(&[]).await;
    let mut events = server.events("c", "").await;
    let printing = world
        .command(&["--cid", "c", "-p", "hello"])
        .spawn()
        .unwrap();
    // Nothing reads its output until the turn has ended.
    events.until("task.done").await;
    let printed = patiently(printing.wait_with_output()).await.unwrap().stdout;
    assert!(String::from_utf8(printed).unwrap().trim() == reply);
}

#[tokio::test]
async fn readers_that_join_while_the_model_pauses_get_the_reply_so_far_once() {
    let (world, model) = World::with_model([Scripted::Held("Once upon", " a time")]).await;
    let server = world.serve(&[]).await;
    let streamed = |events: &[Value]| -> String {
        let deltas = find(events, "assistant.delta").into_iter();
        deltas.filter_map(|delta| delta["text"].as_str()).collect()
    };
    let mut first = server.events("c", "").await;
    server.begin("c", "Tell me a story").await;
    let mut seen = Vec::new();
    while streamed(&seen) != "Once upon" {
        seen.extend(first.until("assistant.delta").await);
    }

    let mut late = Vec::new();
    for _ in 0..2 {
        let mut events = server.events("c", "").await;
        assert_eq!(
            streamed(&events.until("assistant.delta").await),
            "Once upon"
        );
        late.push(events);
    }
    model.release();
    for mut events in late {
        assert_eq!(streamed(&events.until("task.done").await), " a time");
    }

    let mut after_the_end = server.events("c", "").await;
    let mut seen = after_the_end.until("task.done").await;
    server.begin("c", "echo text=a").await;
    seen.extend(after_the_end.until("task.done").await);
    assert_eq!(streamed(&seen), "");
}

#[tokio::test]
async fn one_large_reply_does_not_hide_what_came_before_it() {
    let (world, model) = World::with_model([]).await;
    model.answering(|_| Scripted::text("Noted."));
    world.write("big.log", "line of log\n".repeat(100_000));
    for message in [
        "The boat is called Tern",
        "read_file path=big.log",
        "What is the boat called?",
    ] {
        world.go_on(message).await.ok();
    }
    assert!(
        model.requests()[1..]
            .iter()
            .any(|request| request.to_string().contains("Tern"))
    );
}

#[tokio::test]
async fn a_failing_write_gives_people_and_guests_its_cause() {
    let world = World::new();
    let main = "import { files } from 'neo';
        export function run() { try { files.write('a', 'y'.repeat(3e6)); } catch (error) { return { seen: error.message }; } }";
    world.script("writer", main, "[capabilities]\nwrite = ['**']");
    world.neo(&["skill", "grant", "writer"]).await.ok();
    let params = json!({ "path": "a", "content": "y".repeat(3_000_000) });
    for (neuro, params) in [("write_file", params), ("writer", json!({}))] {
        // So that it is compiled before the limit.
        world.call(neuro, params.clone()).await;
        let mut limited = world.prepare("bash");
        limited.args([
            "-c",
            "trap '' XFSZ; ulimit -f 2000; rm a; exec \"$0\" skill run $1 --params -",
            &program(),
            neuro,
        ]);
        assert_has(
            Run::of(&mut limited, &params.to_string())
                .await
                .stdout
                .to_lowercase(),
            "file too large",
        );
    }
}

#[tokio::test]
async fn a_search_takes_any_text() {
    let world = World::new();
    let server = world.serve(&[]).await;
    server.chat("c", "echo text=\"null byte\"").await;
    let (status, hits) = server.get("/search?q=null%00byte").await;
    assert_eq!((status, &hits[0]["cid"]), (200, &json!("c")));
}

#[tokio::test]
async fn a_model_that_is_refused_comes_with_the_way_to_name_another() {
    let body = r#"{"type":"error","error":{"type":"not_found_error","message":"model: retired"}}"#;
    let (mut world, _model) =
        World::with_model([Scripted::Raw(404, "application/json", body.into())]).await;
    world.env.retain(|(name, _)| *name == "ANTHROPIC_BASE_URL");
    world.env.push(("ANTHROPIC_API_KEY", "sk-ant-test".into()));
    assert_has(
        world.say("Hello").await.exits(1).stdout,
        "`/model anthropic/NAME`, with --model, or in NEO_MODEL",
    );
}
