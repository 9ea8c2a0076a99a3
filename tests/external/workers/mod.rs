//! Calls on workers, through a real `nats-server`. `tests/external/run` also sends the sandbox's own tests through one.

mod dishonest;
mod losses;
mod secured;

use crate::harness::workers::{Nats, Worker};
use crate::harness::*;

/// Appends a line, so that a call which ran twice would show. Then it waits for `url`, if it has one.
const STEP: &str = r#"
import { files } from "neo";
export async function run({ path, before, url, method }) {
  console.log(`at ${path}`);
  files.append(path, `after ${before ?? "nothing"}\n`);
  if (url) await (await fetch(url, { method: method ?? "GET" })).text();
  return { total: (before ?? 0) + files.read(path).length };
}"#;

/// A world with the neuro `step`, which may reach these sites.
async fn with_step(sites: &[&Site]) -> World {
    let (world, hosts) = (
        World::new(),
        json!(sites.iter().map(|site| &site.url).collect::<Vec<_>>()),
    );
    let rights =
        format!("[capabilities]\nwrite = ['out/**']\npost = {hosts}\n[limits]\ntimeout = '10m'");
    world.script(
        "step",
        STEP,
        &format!(
            "{}path = {{ format = 'path' }}\n{rights}",
            optional("before url method")
        ),
    );
    world.write("out/kept.txt", "mine\n");
    world.neo(&["skill", "grant", "step"]).await.ok();
    world
}

fn flags(nats: &Nats) -> [&str; 6] {
    ["--nats", &nats.url, "--remote", "*", "--mode", "autonomous"]
}

#[tokio::test]
async fn only_the_named_neuros_go_to_workers_and_the_trace_the_metrics_and_the_doctor_say_where() {
    let (world, nats) = (World::new(), Nats::start());
    let _workers = [nats.worker("left", 2), nats.worker("right", 3)];
    world.configure(&format!(
        "mode = 'autonomous'\n[workers]\nnats = '{}'\nremote = ['prime_*', 'run_command']",
        nats.url
    ));
    let server = world.serve(&[]).await;

    let turn = server.chat("c", "prime_checker number=97").await["turn"].to_string();
    assert_eq!(
        server.call("echo", json!({ "text": "a" })).await["reply"],
        "Echo: a"
    );
    let ran = server
        .call("run_command", json!({ "command": "echo here" }))
        .await;
    assert_has(&ran, "here");
    let calls = server.get("/audit").await.1;
    assert_eq!(
        (&calls[0]["workers"], &calls[1]["workers"]),
        (&Value::Null, &Value::Null),
        "{calls}"
    );
    let worker = calls[2]["workers"][0].as_str().unwrap();

    assert_has(
        world.neo(&["trace", &turn]).await.ok().stdout,
        &format!("ran on {worker}"),
    );
    assert_has(world.neo(&["replay", &turn]).await.ok().stdout, "same");
    let metrics = server
        .client
        .get(server.at("/metrics"))
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    assert_has(
        &metrics,
        &format!("neo_worker_calls_total{{worker=\"{worker}\"}} 1"),
    );
    assert_has(&metrics, "neo_worker_slots{worker=\"right\"} 3");
    assert_has(
        world.neo(&["doctor"]).await.ok().stdout,
        "✓ worker   left runs 2 calls at once",
    );
}

#[tokio::test]
async fn a_swap_applies_to_the_next_call_and_large_values_travel_whole() {
    let (world, nats) = (World::new(), Nats::start());
    let (_worker, server) = (nats.worker("w", 2), world.serve(&flags(&nats)).await);
    for (guest, version) in [
        ("version_one", "one"),
        ("version_two", "two"),
        ("version_one", "one"),
    ] {
        world.install("swapped", guest, "");
        assert_eq!(server.call("swapped", json!({})).await["version"], version);
    }
    world.install("reflect", "reflect", &optional("value"));
    let value = json!({ "text": "ü".repeat(3 << 20) });
    assert!(server.call("reflect", json!({ "value": value })).await == value);
    let calls = server.get("/audit").await.1;
    assert!(
        calls
            .as_array()
            .unwrap()
            .iter()
            .all(|call| call["workers"] == json!(["w"])),
        "{calls}"
    );
}

#[tokio::test]
async fn a_log_comes_while_the_call_runs_and_a_cancel_reaches_the_worker() {
    let (site, nats) = (Site::start().await, Nats::start());
    let (
        world,
        Worker {
            daemon,
            world: theirs,
        },
    ) = (with_step(&[&site]).await, nats.worker("w", 1));
    let server = world.serve(&flags(&nats)).await;
    let mut events = server.events("c", "").await;
    server
        .begin(
            "c",
            &format!("step path=out/a.txt url={}", site.at("/gate")),
        )
        .await;
    assert_eq!(
        events.until("node.log.delta").await.pop().unwrap()["data"]["logs"],
        "at out/a.txt\n"
    );
    site.wait_for_visits(1).await;
    assert!(world.read("out/a.txt").is_some() && tree(&theirs.workspace).is_empty());

    server.post("/chat/c/cancel", json!({})).await;
    let rest = events.until("task.done").await;
    assert_eq!(
        (status(&rest), world.read("out/a.txt")),
        (&json!("cancelled"), None)
    );
    assert_eq!(find(&rest, "node.log")[0]["logs"], "at out/a.txt\n");
    daemon.wait_for_log("outcome=\"cancelled\"").await;
    assert_eq!(
        server.call("echo", json!({ "text": "free" })).await["reply"],
        "Echo: free"
    );
}

#[tokio::test]
async fn with_no_broker_or_no_worker_a_call_fails_and_is_never_run_later_unless_it_may_run_here() {
    let (world, mut nats) = (with_step(&[]).await, Nats::start());
    let config = format!(
        "[workers]\nnats = '{}'\nremote = 'step'\nwait = '2s'\n",
        nats.url
    );
    world.configure(&config);
    let server = world.serve(&[]).await;
    let failure = server
        .call("step", json!({ "path": "out/early.txt" }))
        .await;
    assert_has(&failure, "no worker took it within 2s, so it was not run");
    assert_has(&failure, "has no worker; start one with `neo worker");
    assert_has(
        world.neo(&["doctor"]).await.exits(1).stdout,
        "the broker answers, but no worker does",
    );

    // With one slot, it has dealt with the earlier ticket before it takes this one.
    let worker = nats.worker("late", 1);
    assert_eq!(
        server.call("step", json!({ "path": "out/late.txt" })).await["total"],
        14
    );
    assert_eq!(world.read("out/early.txt"), None);

    drop(worker);
    nats.server.kill();
    assert_has(
        server.call("step", json!({ "path": "out/a.txt" })).await,
        "so it was not run",
    );
    assert_has(
        world.call("step", json!({ "path": "out/a.txt" })).await,
        "cannot connect to the broker at nats://127.0.0.1:",
    );
    world.configure(&format!("{config}fallback = 'local'"));
    assert_eq!(
        world.call("step", json!({ "path": "out/a.txt" })).await["total"],
        14
    );
    assert_eq!(
        world.neo(&["audit", "--json"]).await.json()[0]["workers"],
        Value::Null
    );
}
