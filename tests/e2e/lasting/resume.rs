//! A turn goes on after its process has died, and repeats nothing that it must not.

use rustix::process::Signal;

use super::{answer, poster};
use crate::harness::*;

async fn restart(world: &World, mut server: Server, flags: &[&str]) -> (Server, Events) {
    server.process.kill().await.unwrap();
    let server = world.serve(flags).await;
    let events = server.events("c", "?after=0").await;
    (server, events)
}

#[tokio::test]
async fn finished_nodes_and_plans_are_kept_and_a_half_done_write_is_made_again() {
    let (site, slow) = (Site::start().await, "import * as neo from 'neo'; export async function run({ url }) {
        neo.files.write('log.txt', neo.files.read('log.txt') + ' more'); await fetch(url); return { reply: 'Appended.' }; }");
    let nodes = json!({
        "a": node("http_get", json!({ "url": site.at("/?first") })),
        "b": { "neuro": "write_file", "params": { "path": "log.txt", "content": "start" }, "after": ["a"] },
        "c": { "neuro": "slow", "params": { "url": site.at("/gate") }, "after": ["b"] },
    });
    let (world, model) = World::with_model([Scripted::plan(nodes)]).await;
    world.script(
        "slow",
        slow,
        &format!(
            "{}[capabilities]\nwrite = ['log.txt']\nhosts = ['{}']",
            optional("url"),
            site.url
        ),
    );
    world.neo(&["skill", "grant", "slow"]).await.ok();
    world.allow_site("http_get", &site).await;
    let flags = ["--trust", "127.0.0.1"];
    let server = world.serve(&flags).await;
    server.begin("c", "Go").await;
    server.begin("c", "echo text=queued").await;
    site.wait_for_visits(2).await;
    assert_eq!(world.read("log.txt").unwrap(), "start more");

    let (server, mut events) = restart(&world, server, &flags).await;
    site.open_gate();
    let first = events.until("task.done").await;
    assert_eq!(
        topics(&first[first.len() - 5..]),
        "node.start resumed assistant node.done task.done"
    );
    assert_eq!(
        (status(&first), find(&first, "node.done").len()),
        (&json!("completed"), 3)
    );
    assert_eq!(
        find(&events.until("task.done").await, "assistant"),
        ["Echo: queued"]
    );
    assert_eq!(
        (
            world.read("log.txt").unwrap().as_str(),
            site.visits().len(),
            model.requests().len()
        ),
        ("start more", 3, 1)
    );
    assert_eq!(server.post("/undo", json!({})).await.0, 200);
    assert_eq!(world.read("log.txt"), None);
}

#[tokio::test]
async fn a_post_that_may_have_arrived_is_put_to_the_person_even_with_yes() {
    for allow in [false, true] {
        let (world, site) = (World::new(), Site::start().await);
        poster(&world, &site).await;
        let server = world.serve(&["--yes"]).await;
        server
            .begin("c", &format!("poster url={}", site.at("/gate")))
            .await;
        site.wait_for_visits(1).await;

        let (server, mut events) = restart(&world, server, &["--yes"]).await;
        let seen = events.until("approval.request").await;
        assert_has(&find(&seen, "node.interrupted")[0]["what"], "POST to");
        assert_eq!(server.get("/tasks").await.1[0]["status"], "waiting");
        // The question itself outlives a second crash.
        let (server, mut events) = restart(&world, server, &["--yes"]).await;
        site.open_gate();
        answer(&server, find(&seen, "approval.request")[0], allow).await;
        let all = events.until("task.done").await;
        assert_eq!(
            status(&all),
            if allow { "completed" } else { "interrupted" }
        );
        assert_eq!(
            (site.visits().len(), find(&all, "approval.request").len()),
            (1 + usize::from(allow), 1)
        );
    }
}

#[tokio::test]
async fn with_nobody_to_ask_it_is_not_repeated_and_the_conversation_goes_on() {
    let (world, site) = (World::new(), Site::start().await);
    poster(&world, &site).await;
    let mut process = world
        .command(&[
            "--yes",
            "--cid",
            "c",
            "-p",
            &format!("poster url={}", site.at("/gate")),
        ])
        .spawn()
        .unwrap();
    site.wait_for_visits(1).await;
    process.kill().await.unwrap();
    assert_has(world.neo(&["tasks"]).await.ok().stdout, "stopped");
    let run = world
        .neo(&["--yes", "--continue", "-p", "echo text=next"])
        .await
        .ok();
    assert_has(&run.stdout, "may or may not have happened");
    assert!(run.stdout.ends_with("Echo: next\n") && site.visits().len() == 1);
}

#[tokio::test]
async fn an_open_question_keeps_its_id_and_looser_flags_do_not_answer_it() {
    let world = World::new();
    let server = world.serve(&["--mode", "strict"]).await;
    server.begin("c", "write_file path=a.txt content=x").await;
    let question = server
        .events("c", "")
        .await
        .until("approval.request")
        .await
        .pop()
        .unwrap()["data"]
        .take();

    let (server, mut events) = restart(&world, server, &["--mode", "autonomous", "--yes"]).await;
    assert_eq!(server.get("/approvals").await.1[0]["id"], question["id"]);
    answer(&server, &question, false).await;
    assert_eq!(
        (
            status(&events.until("task.done").await),
            world.read("a.txt")
        ),
        (&json!("failed"), None)
    );
}

#[tokio::test]
async fn the_agent_goes_on_inside_a_sub_agent_with_its_todos_and_what_it_has_spent() {
    let (site, todo) = (
        Site::start().await,
        json!({ "items": [{ "text": "Look", "status": "done" }] }),
    );
    let script = [
        Scripted::call("todo", todo),
        Scripted::call("task", json!({ "prompt": "Fetch it" })),
        Scripted::call("http_get", json!({ "url": site.at("/gate?page") })),
    ];
    let (world, model) = World::with_agent("", script).await;
    world.allow_site("http_get", &site).await;
    let flags = ["--trust", "127.0.0.1"];
    let server = world.serve(&flags).await;
    server.begin("c", "Go").await;
    site.wait_for_visits(1).await;

    model.then([Scripted::text("It says page."), Scripted::text("Done.")]);
    let (server, mut events) = restart(&world, server, &flags).await;
    site.open_gate();
    let all = events.until("task.done").await;
    assert_eq!(
        (find(&all, "assistant"), find(&all, "lane.start").len()),
        (vec![&json!("Done.")], 1)
    );
    assert_has(model.results(4).concat(), "It says page.");
    assert_eq!(
        server.get("/conversations/c").await.1["todos"][0]["text"],
        "Look"
    );
    assert_eq!(server.get("/tasks/1").await.1["usage"]["model_calls"], 5);
}

#[tokio::test]
async fn sigterm_lets_turns_finish_and_leaves_the_rest_for_the_next_start() {
    let (world, site) = (World::new(), Site::start().await);
    world.allow_site("http_get", &site).await;
    let mut server = world.serve(&["--drain", "10m"]).await;
    server
        .begin("c", &format!("http_get url={}", site.at("/gate")))
        .await;
    server.begin("c", "wait seconds=3000").await;
    let mut events = server.events("c", "").await;
    site.wait_for_visits(1).await;
    signal(&server.process, Signal::TERM);
    while server
        .post("/chat", json!({ "cid": "other", "text": "/mode" }))
        .await
        .0
        != 503
    {}
    site.open_gate();
    assert_eq!(status(&events.until("task.done").await), "completed");
    assert!(patiently(server.process.wait()).await.unwrap().success());

    let mut server = world.serve(&["--drain", "0s"]).await;
    let mut events = server.events("c", "").await;
    events.until("resumed").await;
    events.until("node.start").await;
    signal(&server.process, Signal::TERM);
    assert!(patiently(server.process.wait()).await.unwrap().success());
    assert_eq!(
        world.query(
            "SELECT group_concat(topic, ' ') FROM events WHERE turn = 2 AND topic != 'debug'"
        ),
        "user resumed node.start"
    );
}

#[tokio::test]
async fn a_turn_that_is_stale_or_from_another_workspace_is_closed_and_says_why() {
    for (change, why) in [
        ("UPDATE events SET ts = ts - 90000000", "more than a day"),
        (
            "UPDATE turns SET setting = json_set(setting, '$.workspace', '/else')",
            "/else",
        ),
    ] {
        let world = World::new();
        let mut server = world.serve(&[]).await;
        server.begin("c", "wait seconds=3000").await;
        server.events("c", "").await.until("node.start").await;
        server.process.kill().await.unwrap();
        world.database().execute_batch(change).unwrap();
        let server = world.serve(&[]).await;
        assert_eq!(server.chat("c", "echo text=x").await["status"], "completed");
        assert_has(&server.texts("c").await[1], why);
    }
}

#[tokio::test]
async fn a_turn_keeps_the_profile_that_it_began_in() {
    let world = World::new();
    write(
        &world.home.join("profiles/careful.json"),
        r#"{"mode": "strict"}"#,
    );
    let server = world.serve(&["--profile", "careful"]).await;
    server.begin("c", "write_file path=a.txt content=x").await;
    let question = server
        .events("c", "")
        .await
        .until("approval.request")
        .await
        .pop()
        .unwrap()["data"]
        .take();
    let (server, mut events) = restart(&world, server, &[]).await;
    answer(&server, &question, false).await;
    assert_eq!(
        (
            status(&events.until("task.done").await),
            world.read("a.txt")
        ),
        (&json!("failed"), None)
    );
}

#[tokio::test]
async fn a_post_is_not_repeated_by_a_new_plan_a_changed_workflow_or_a_rewind() {
    for change in ["neuro", "workflow", "rewind"] {
        let site = Site::start().await;
        let nodes = json!({ "a": node("poster", json!({ "url": site.at("/gate") })), "b": { "neuro": "extra", "after": ["a"] } });
        let (world, model) = World::with_model([Scripted::plan(nodes.clone())]).await;
        model.answering({
            let again = json!({ "again": nodes["a"] });
            move |_| Scripted::plan(again.clone())
        });
        poster(&world, &site).await;
        let (extra, saved) = (
            world.script("extra", "export const run = () => ({});", ""),
            world.home.join("skills/saved"),
        );
        write(
            &saved.join("plan.json"),
            json!({ "nodes": nodes }).to_string(),
        );
        write(
            &saved.join("neuro.toml"),
            manifest("saved", "capabilities.plan = true"),
        );
        world.neo(&["skill", "grant", "saved"]).await.ok();
        let mut server = world.serve(&["--yes"]).await;
        server
            .begin("c", if change == "workflow" { "saved" } else { "Go" })
            .await;
        site.wait_for_visits(1).await;
        server.process.kill().await.unwrap();
        site.open_gate();
        match change {
            "neuro" => std::fs::remove_dir_all(extra).unwrap(),
            "workflow" => write(
                &saved.join("plan.json"),
                json!({ "nodes": { "renamed": nodes["a"] } }).to_string(),
            ),
            _ => assert_has(
                world
                    .neo(&["--yes", "--cid", "c", "-p", "/rewind"])
                    .await
                    .ok()
                    .stdout,
                "Rewound turn 1",
            ),
        }
        let server = world.serve(&["--yes"]).await;
        let all = server
            .events("c", "?after=0")
            .await
            .until("task.done")
            .await;
        assert_eq!(
            (status(&all), site.visits().len()),
            (&json!("interrupted"), 1),
            "{change}"
        );
        assert_has(
            json!(find(&all, "assistant")),
            if change == "rewind" {
                "being rewound"
            } else {
                "may or may not have happened"
            },
        );
    }
}

#[tokio::test]
async fn a_turn_in_a_restored_backup_is_not_taken_up_and_names_what_is_in_doubt() {
    let (world, site) = (World::new(), Site::start().await);
    poster(&world, &site).await;
    let mut server = world.serve(&["--yes"]).await;
    server
        .begin("c", &format!("poster url={}", site.at("/gate")))
        .await;
    server
        .begin("c", &format!("poster url={}", site.at("/")))
        .await;
    site.wait_for_visits(1).await;
    world.neo(&["backup", "copy.db"]).await.ok();
    site.open_gate();
    server.chat("c", "echo text=x").await;
    server.process.kill().await.unwrap();
    std::fs::remove_file(world.home.join("neo.db-wal")).unwrap();
    std::fs::rename(world.workspace.join("copy.db"), world.home.join("neo.db")).unwrap();

    let server = world.serve(&["--yes"]).await;
    server.chat("c", "echo text=x").await;
    let texts = server.texts("c").await;
    assert_has(json!(texts), "this is a backup");
    assert_has(json!(texts), "may or may not have happened: ");
    assert_eq!(site.visits().len(), 2);
}
