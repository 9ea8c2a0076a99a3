//! How the server answers while endless loops hold every core.

use std::time::{Duration, Instant};

use crate::harness::*;
use crate::process::memory;
use crate::report;

const LOOPS: usize = 32;
const PROBES: usize = 1000;

pub async fn endless_loops() {
    let world = World::new();
    world
        .admit(
            "spin",
            "rounds",
            "[limits]\nfuel = 9_000_000_000_000_000_000\ntimeout = '5m'",
        )
        .await;
    let server = world.serve(&[]).await;
    server.chat("warm", "spin rounds=1").await;
    server.call("echo", json!({ "text": "hi" })).await;

    let resident = || memory(server.process.id().unwrap(), "VmRSS");
    println!("\n{LOOPS} endless loops, {PROBES} requests of each kind over HTTP");
    probe(&server, "idle").await;
    let before = resident();
    for cid in (0..LOOPS).map(|index| index.to_string()) {
        server.begin(&cid, "spin").await;
        server.events(&cid, "").await.until("node.start").await;
    }
    probe(&server, "under load").await;
    let during = resident();
    for cid in (0..LOOPS).map(|index| index.to_string()) {
        assert_eq!(
            server
                .post(&format!("/chat/{cid}/cancel"), json!({}))
                .await
                .1["cancelled"],
            1,
            "it was still running"
        );
        server.events(&cid, "").await.until("task.done").await;
    }
    let after = resident();
    println!("  resident: {before:.1} MiB before, {during:.1} during, {after:.1} after");
}

async fn probe(server: &Server, when: &str) {
    let (mut health, mut echo) = (Vec::new(), Vec::new());
    for _ in 0..PROBES {
        // Each request finds the server's threads asleep, as a person's would.
        tokio::time::sleep(Duration::from_millis(2)).await;
        let started = Instant::now();
        assert_eq!(server.get("/healthz").await.0, 200);
        health.push(started.elapsed());
        tokio::time::sleep(Duration::from_millis(2)).await;
        let started = Instant::now();
        assert_eq!(
            server.call("echo", json!({ "text": "hi" })).await["reply"],
            "Echo: hi"
        );
        echo.push(started.elapsed());
    }
    report(&format!("/healthz, {when}"), health);
    report(&format!("echo, {when}"), echo);
}
