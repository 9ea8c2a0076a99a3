//! What a schedule may do, and how the person agrees to that.

use super::{RARELY, bodies};
use crate::harness::*;

#[tokio::test]
async fn a_message_makes_a_schedule_after_a_yes_that_shows_its_times_and_rights() {
    let site = Site::start().await;
    let text = format!("Fetch {} and tell me what is new", site.at("/?news"));
    let params = json!({ "cron": "0 8 * * 1-5", "text": text, "notify": "poster" });
    let proposal = Scripted::plan(json!({ "a": node("schedule", params) }));
    let script = [proposal.clone(), Scripted::text("Very well."), proposal];
    let (mut world, model) = World::with_model(script).await;
    world.env.push(("TZ", "Asia/Tokyo".into()));
    world.poster("poster", &site).await;
    world.allow_site("http_get", &site).await;
    let server = world.serve(&["--yes"]).await;
    let message = "Every weekday at 8, fetch this feed and tell me what is new";
    server
        .chat_and_answer("c", message, json!({ "allow": false }))
        .await;
    assert_eq!(server.listed("/schedules").await, json!([]));
    let (question, end) = server
        .chat_and_answer("c", message, json!({ "allow": true }))
        .await;
    let (fetches, posts) = (
        format!("fetch from {}", site.url),
        "pass each result to `poster`",
    );
    for line in ["08:00", "Asia/Tokyo", &text, &fetches, posts] {
        assert_has(&question["nodes"][0]["proposes"], line);
    }
    assert_has(&end["reply"], "schedule 1");
    assert_has(
        &server.listed("/schedules").await[0]["next"],
        "T08:00:00+09:00",
    );
    drop(server);

    world.write("notes.md", "private");
    let fetching = json!({ "a": node("http_get", json!({ "url": site.at("/?news") })) });
    model.then([Scripted::plan(fetching), Scripted::text("There is news.")]);
    let run = world.neo(&["schedule", "run", "1"]).await.ok();
    assert_eq!(run.stdout, "There is news.\n");
    assert_eq!(bodies(&site), ["", "There is news."]);
}

#[tokio::test]
async fn no_mode_flag_or_answer_for_always_widens_a_run_and_any_process_can_answer_it() {
    let ((world, model), site) = (World::with_model([]).await, Site::start().await);
    world.poster("poster", &site).await;
    let flags = ["--allow", "write=out/**", "--notify", "poster path=/told"];
    world.schedule("Tidy up", &flags).await;
    let attended = world.serve(&[]).await;
    let always = json!({ "allow": true, "scope": "always" });
    attended
        .chat_and_answer("c", "poster text=mine", always.clone())
        .await;
    drop(attended);

    let server = world
        .serve(&["--mode", "autonomous", "--yes", "--trust", "*"])
        .await;
    let writing = |path| {
        node(
            "write_file",
            json!({ "path": path, "content": "x", "append": true }),
        )
    };
    let run = async |node: Value| {
        model.instead([
            Scripted::plan(json!({ "a": node })),
            Scripted::text("Done."),
        ]);
        let events = server.events("schedule-1", "?after=999999").await;
        world.let_their_time_come();
        events
    };
    run(writing("out/a")).await.until("task.done").await;
    assert_eq!(world.read("out/a").unwrap(), "x");

    for (node, answer) in [
        (node("poster", json!({ "text": "unasked" })), "no"),
        (writing("b"), "conversation"),
    ] {
        let mut events = run(node).await;
        events.until("approval.request").await;
        assert_eq!(world.read("b"), None);
        assert_has(world.neo(&["schedule", "list"]).await.stdout, "turn");
        let open = world.neo(&["approvals", "--json"]).await.json();
        let id = open[0]["id"].as_str().unwrap();
        world
            .neo(&["approvals", "answer", &id[..8], answer])
            .await
            .ok();
        world
            .neo(&["approvals", "answer", id, "once"])
            .await
            .exits(2);
        events.until("task.done").await;
    }
    let events = run(writing("b")).await.until("task.done").await;
    assert!(find(&events, "approval.request").is_empty());
    assert_eq!(world.read("b").unwrap(), "xx");
    assert!(!bodies(&site).contains(&"unasked".into()));
}

#[tokio::test]
async fn a_question_outlasts_its_server_and_another_servers_page_answers_it() {
    let plan = json!({ "a": node("write_file", json!({ "path": "a", "content": "x" })) });
    let (world, _model) = World::with_model([Scripted::plan(plan), Scripted::text("Done.")]).await;
    world.schedule("Write it", &[]).await;
    let mut server = world.serve(&[]).await;
    let mut events = server.events("schedule-1", "").await;
    world.let_their_time_come();
    events.until("approval.request").await;
    server.process.kill().await.unwrap();

    let elsewhere = world.root.join("elsewhere");
    std::fs::create_dir(&elsewhere).unwrap();
    let other = world
        .serve(&["--workspace", elsewhere.to_str().unwrap()])
        .await;
    let id = other.get("/approvals").await.1[0]["id"].take();
    let answering = other
        .client
        .post(other.at(&format!("/approvals/{}", id.as_str().unwrap())));
    let answering = answering.bearer_auth(other.token.as_ref().unwrap());
    assert_eq!(
        other
            .send(answering.json(&json!({ "allow": true })))
            .await
            .0,
        200
    );
    let server = world.serve(&[]).await;
    server
        .events("schedule-1", "")
        .await
        .until("task.done")
        .await;
    assert_eq!(world.read("a").unwrap(), "x");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_command_runs_in_the_jail_as_it_was_shown_and_a_failure_is_sent_too() {
    let (world, site) = (World::new(), Site::start().await);
    world.poster("poster", &site).await;
    let shown = world.schedule("!echo hi > said", &[]).await.stderr;
    assert_has(shown, "in the jail");
    world.neo(&["schedule", "run", "1"]).await.ok();
    assert_eq!(world.read("said").unwrap(), "hi\n");

    world
        .schedule("read_file path=absent", &["--notify", "poster"])
        .await;
    world.neo(&["schedule", "run", "2"]).await.exits(1);
    assert_has(bodies(&site).concat(), "read_file failed");
}

#[tokio::test]
async fn what_cannot_run_is_not_added_and_the_routes_that_add_need_the_token() {
    let world = World::new();
    world.script(
        "keeper",
        "export const run = () => ({});",
        "capabilities.store = true",
    );
    for (words, advice) in [
        (&["every day", "echo text=x"][..], "0 8 * * 1-5"),
        (&["0 0 30 2 *", "echo text=x"], "never come"),
        (
            &[RARELY, "echo text=x", "--time-zone", "Mars"],
            "Europe/Oslo",
        ),
        (&[RARELY, "ecko text=x"], "did you mean `echo`"),
        (&[RARELY, "echo"], "text"),
        (&[RARELY, "/mode autonomous"], "no slash command"),
        (&[RARELY, "keeper"], "neo skill grant keeper"),
        (&[RARELY, "Tidy up", "--allow", "all"], "write=GLOB"),
        (&[RARELY, "Tidy up", "--notify", "prime_checker"], "text"),
    ] {
        let run = world
            .neo(&[&["schedule", "add", "--yes"], words].concat())
            .await;
        assert!(run.code != 0 && run.stderr.contains(advice), "{run:#?}");
    }
    let unasked = world.neo(&["schedule", "add", RARELY, "echo text=x"]).await;
    assert_has(unasked.exits(1).stderr, "--yes");

    let server = world.serve(&[]).await;
    let as_owner = async |path: &str, body: Value| server.as_owner("POST", path, body).await.1;
    let wanted = |preview| json!({ "cron": RARELY, "text": "echo text=x", "preview": preview });
    assert_eq!(server.post("/schedules", wanted(false)).await.0, 401);
    assert_has(as_owner("/schedules", wanted(true)).await, "Next:");
    assert_eq!(server.listed("/schedules").await, json!([]));
    assert_eq!(as_owner("/schedules", wanted(false)).await["id"], "1");
    assert_eq!(
        as_owner("/schedules/1/pause", json!({})).await["paused"],
        true
    );
    assert_eq!(server.post("/schedules/1/resume", json!({})).await.0, 401);
    assert_eq!(
        as_owner("/schedules/1/run", json!({})).await["cid"],
        "schedule-1"
    );
    let removing = || server.as_owner("DELETE", "/schedules/1", Value::Null);
    assert_eq!((removing().await.0, removing().await.0), (200, 404));
}
