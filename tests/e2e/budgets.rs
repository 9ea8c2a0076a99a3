//! Fuel, memory and time.

use crate::harness::*;

#[tokio::test]
async fn each_runaway_ends_in_its_own_way_while_other_chats_go_on() {
    let world = World::new();
    world
        .admit("spin", "", "[limits]\nfuel = 500_000_000")
        .await;
    world.admit("hog", "", "").await;
    world.admit("sleep", "", "[limits]\ntimeout = '1s'").await;
    world.install(
        "endless",
        "spin",
        "[limits]\nfuel = 9_000_000_000_000_000_000\ntimeout = '1h'",
    );
    world.neo(&["skill", "grant", "endless"]).await.ok();
    let server = world.serve(&[]).await;

    // More of them than there are cores, and they run until the end of the test.
    let endless = std::thread::available_parallelism().unwrap().get().min(16) * 2;
    for index in 0..endless {
        server.begin(&format!("endless{index}"), "endless").await;
        server
            .events(&format!("endless{index}"), "")
            .await
            .until("node.start")
            .await;
    }
    assert_eq!(
        server.chat("other", "echo text=hi").await["reply"],
        "Echo: hi"
    );
    for index in 1..endless {
        server
            .post(&format!("/chat/endless{index}/cancel"), json!({}))
            .await;
    }

    let runaways = [
        ("spin", "out-of-fuel"),
        ("hog", "out-of-memory"),
        ("sleep", "timeout"),
    ];
    for (name, _) in runaways {
        server.begin(name, name).await;
    }
    assert_eq!(
        server.chat("other", "prime_checker number=97").await["reply"],
        "is_prime: true"
    );
    server.post("/chat/endless0/cancel", json!({})).await;
    for (cid, kind) in runaways.into_iter().chain([("endless0", "cancelled")]) {
        let events = server.events(cid, "").await.until("task.done").await;
        assert_eq!(find(&events, "node.done")[0]["out"]["error"], kind);
        assert_eq!(
            find(&events, "task.done")[0]["status"],
            if kind == "cancelled" { kind } else { "failed" }
        );
    }
}

#[tokio::test]
async fn the_deadline_ends_a_loop_and_a_host_call() {
    let (world, site) = (World::new(), Site::start().await);
    world
        .admit(
            "spin",
            "",
            "[limits]\nfuel = 9_000_000_000_000_000_000\ntimeout = '200ms'",
        )
        .await;
    world
        .admit(
            "request",
            "url",
            &format!(
                "[capabilities]\nhosts = ['{}']\n[limits]\ntimeout = '200ms'",
                site.url
            ),
        )
        .await;
    assert_eq!(world.call("spin", json!({})).await["error"], "timeout");
    assert_eq!(
        world
            .call("request", json!({ "url": site.at("/gate") }))
            .await["error"],
        "timeout"
    );
}

#[tokio::test]
async fn waiting_on_the_model_does_not_count() {
    let (world, model) = World::with_model([Scripted::Held("slow ", "answer")]).await;
    world
        .admit(
            "ask_model",
            "",
            "[capabilities]\nmodel = true\n[limits]\ntimeout = '2s'",
        )
        .await;
    let server = world.serve(&[]).await;
    server.begin("c", "ask_model").await;
    let mut events = server.events("c", "").await;
    events.until("node.start").await;
    server.chat("clock", "wait seconds=2.5").await;
    model.release();
    assert_eq!(
        find(&events.until("task.done").await, "node.done")[0]["out"]["answers"][0],
        "slow answer"
    );
}

#[tokio::test]
async fn a_crash_and_a_bad_output_are_told_apart_and_logs_are_kept() {
    let world = World::new();
    world.admit("panic", "", "").await;
    world
        .admit(
            "reflect",
            "value log",
            "[outputs]\nn = { type = 'integer' }",
        )
        .await;
    let crashed = world.neo(&["skill", "run", "panic"]).await.exits(1);
    assert_eq!(crashed.json()["error"], "trap");
    assert_has(crashed.stdout, "the walls came down");
    assert_eq!(
        world
            .call("reflect", json!({ "value": { "n": "1" } }))
            .await["error"],
        "invalid-output"
    );

    let run = world
        .neo(&[
            "skill",
            "run",
            "reflect",
            "value={\"n\": 1}",
            "log=to the log",
        ])
        .await
        .ok();
    assert_eq!(run.stdout, "{\"n\":1}\n");
    assert!(
        run.stderr.starts_with("to the log\n") && run.stderr.ends_with(" fuel\n"),
        "{}",
        run.stderr
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn it_runs_where_address_space_is_short() {
    let world = World::new();
    world.admit("hog", "mib", "").await;
    let mut shell = world.prepare("sh");
    shell.args([
        "-c",
        "ulimit -v 8000000 && exec \"$0\" serve --listen 127.0.0.1:0",
        env!("CARGO_BIN_EXE_neo"),
    ]);
    let server = Server::start(&mut shell).await;
    assert_eq!(
        server.call("hog", json!({})).await["error"],
        "out-of-memory"
    );
    // Together these want more address space than there is, so they must take turns.
    let burst =
        futures::future::join_all((0..48).map(|_| server.call("hog", json!({ "mib": 180 })))).await;
    assert!(burst.iter().all(|out| out["mib"] == 180), "{burst:?}");
    assert_eq!(server.chat("c", "echo text=hi").await["reply"], "Echo: hi");
}
