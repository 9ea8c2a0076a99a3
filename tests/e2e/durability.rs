//! What Neo acknowledged survives it, and several processes share one home.

use futures::future::join_all;
use rustix::process::Signal;

use crate::harness::*;

#[tokio::test]
async fn history_is_whole_after_kill_9_and_a_restart() {
    let (world, model) = World::with_model([Scripted::text("Nice to meet you, Ada.")]).await;
    let mut server = world.serve(&[]).await;
    server.chat("c", "I am Ada").await;
    server.begin("c", "wait seconds=3000").await;
    server.events("c", "").await.until("node.start").await;
    server.begin("c", "echo text=queued").await;
    // Each of these is acknowledged, and the kill comes while their turns are being written.
    join_all(
        (0..40)
            .map(|index| (format!("burst{index}"), &server))
            .map(async |(cid, server)| server.begin(&cid, "echo text=x").await),
    )
    .await;
    server.process.kill().await.unwrap();

    let server = world.serve(&[]).await;
    assert_eq!(
        server.texts("c").await,
        ["I am Ada", "Nice to meet you, Ada.", "wait seconds=3000", "echo text=queued"]
    );
    let mut events = server.events("c", "?after=0").await;
    for status in ["completed", "interrupted", "interrupted"] {
        assert_eq!(find(&events.until("task.done").await, "task.done")[0]["status"], status);
    }
    for index in 0..40 {
        assert_eq!(server.texts(&format!("burst{index}")).await[0], "echo text=x");
    }
    model.then([Scripted::text("Ada.")]);
    assert_eq!(server.chat("c", "Who am I?").await["reply"], "Ada.");
    assert_eq!(model.prompt(1)[1..3], ["I am Ada", "Nice to meet you, Ada."]);

    let db = rusqlite::Connection::open(world.home.join("neo.db")).unwrap();
    let ask = |sql| db.query_row(sql, [], |row| row.get::<_, String>(0)).unwrap();
    assert_eq!(ask("PRAGMA integrity_check"), "ok");
    let endings = "SELECT group_concat(DISTINCT (SELECT count(*) FROM events WHERE turn = turns.id AND topic = 'task.done')) FROM turns";
    assert_eq!(ask(endings), "1");
}

#[tokio::test]
async fn a_stopping_server_ends_its_turns_and_tells_its_readers() {
    let world = World::new();
    let mut server = world.serve(&[]).await;
    server.begin("c", "wait seconds=3000").await;
    let mut events = server.events("c", "").await;
    events.until("node.start").await;
    signal(&server.process, Signal::TERM);
    assert_eq!(find(&events.until("task.done").await, "task.done")[0]["status"], "interrupted");
    assert!(patiently(server.process.wait()).await.unwrap().success());
}

#[tokio::test]
async fn a_second_process_waits_its_turn_and_leaves_a_living_one_alone() {
    let (world, site) = (World::new(), Site::start().await);
    world.allow_site("http_get", &site).await;
    let server = world.serve(&[]).await;
    let mut events = server.events("c", "").await;
    server.begin("c", &format!("http_get url={}", site.at("/gate?first"))).await;
    site.wait_for_visits(1).await;
    events.until("node.start").await;

    let watching = async {
        assert_eq!(topics(&events.until("user").await), "user");
        site.open_gate();
        let first = events.until("task.done").await;
        assert_eq!(topics(&first), "node.done assistant task.done");
        assert_eq!(find(&first, "task.done")[0]["status"], "completed");
        assert_eq!(find(&events.until("task.done").await, "assistant"), ["Echo: second"]);
    };
    tokio::join!(world.neo(&["--cid", "c", "-p", "echo text=second"]), watching).0.ok();
}

#[tokio::test]
async fn many_processes_can_start_on_a_new_home_at_once() {
    let world = World::new();
    for run in join_all((0..8).map(|_| world.neo(&["--cid", "shared", "-p", "echo text=x"]))).await {
        assert_eq!(run.ok().stdout, "Echo: x\n");
    }
}
