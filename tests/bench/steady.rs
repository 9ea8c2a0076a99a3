//! The server under load: throughput, a crowd of conversations, a reader that stalls, and a long run.

use std::time::{Duration, Instant};

use futures::future::join_all;

use crate::harness::*;
use crate::process::{PEERS, allow_many_descriptors, descriptors, memory};
use crate::report;

async fn wrk(world: &World, url: &str, body: Option<&str>) -> f64 {
    world.write(
        "request.lua",
        body.map(|body| {
            format!(
                "wrk.method = 'POST'\nwrk.body = '{body}'\nwrk.headers['Content-Type'] = 'application/json'"
            )
        })
        .unwrap_or_default(),
    );
    let run = Run::of(
        world
            .prepare("wrk")
            .args(["-t1", "-c32", "-d3s", "-s", "request.lua", url]),
        "",
    )
    .await
    .ok();
    assert!(
        !run.stdout.contains("Non-2xx") && !run.stdout.contains("errors"),
        "{}",
        run.stdout
    );
    run.stdout
        .split("Requests/sec:")
        .nth(1)
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

pub async fn throughput() {
    std::sync::LazyLock::force(&PEERS);
    let world = World::new();
    let server = world.serve(&[]).await;
    server.call("echo", json!({ "text": "hello" })).await;
    let (mut health, mut echo) = (0.0, 0.0);
    for _ in 0..3 {
        health += wrk(&world, &server.at("/healthz"), None).await / 3.0;
        echo += wrk(
            &world,
            &server.at("/skills/echo/run"),
            Some(r#"{"text": "hello"}"#),
        )
        .await
            / 3.0;
    }
    println!("\nwrk with 32 connections, 9 s a side");
    println!(
        "  /healthz {health:.0} a second, echo {echo:.0}, which is {:.2} of it",
        echo / health
    );
}

/// Each version is one that has never been compiled.
async fn swap(world: &World, server: &Server, version: usize) {
    let folder = world.home.join("skills/changing");
    write(&folder.join("neuro.toml"), manifest("changing", ""));
    write(
        &folder.join(".next"),
        guests::wat("recurse", version as i64),
    );
    std::fs::rename(folder.join(".next"), folder.join("neuro.wasm")).unwrap();
    assert_eq!(server.call("changing", json!({})).await, json!({}));
}

pub async fn crowd() {
    const CONVERSATIONS: usize = 1_000;
    const TURNS: usize = 3;
    const DELAY: Duration = Duration::from_secs(1);
    allow_many_descriptors();
    let (world, model) = World::with_model([]).await;
    let plan = json!({ "a": node("changing", json!({})), "b": node("echo", json!({ "text": "got {{a}}" })) });
    model.answering(move |_| Scripted::After(DELAY, Box::new(Scripted::plan(plan.clone()))));
    let server = &world.serve(&[]).await;
    swap(&world, server, 0).await;
    server.chat("warm", "Go").await;
    let mut readers = Vec::new();
    for cid in 0..CONVERSATIONS {
        let mut reader = server.websocket(&format!("/ws/{cid}")).await;
        reader.until("system").await;
        readers.push(reader);
    }
    let converse = |(cid, mut reader): (usize, Events)| async move {
        let (cid, mut seen, mut times) = (cid.to_string(), Vec::new(), Vec::new());
        for _ in 0..TURNS {
            let started = Instant::now();
            server.begin(&cid, "Go").await;
            let turn = reader.until("task.done").await;
            times.push(started.elapsed());
            assert_eq!(
                (status(&turn), find(&turn, "assistant")),
                (&json!("completed"), vec![&json!("Echo: got {}")])
            );
            seen.extend(turn);
        }
        assert!(
            seen.iter().zip(1..).all(|(event, seq)| event["seq"] == seq),
            "{seen:#?}"
        );
        (seen.len(), times)
    };
    let (started, mut swaps) = (Instant::now(), 0);
    let swapping = async {
        loop {
            swaps += 1;
            swap(&world, server, swaps).await;
        }
    };
    let ended = tokio::select! {
        ended = join_all(readers.into_iter().enumerate().map(converse)) => ended,
        () = swapping => unreachable!(),
    };
    let events: usize = ended.iter().map(|(events, _)| events).sum();
    println!(
        "\n{CONVERSATIONS} conversations of {TURNS} turns at once, each with a WebSocket, at {DELAY:?} a model call"
    );
    println!(
        "  {events} events in order and no failed turn, in {:.1?}, with {swaps} swaps",
        started.elapsed()
    );
    report(
        "a turn",
        ended.into_iter().flat_map(|(_, times)| times).collect(),
    );
    println!(
        "  at most {:.0} MiB resident",
        memory(server.process.id().unwrap(), "VmHWM")
    );
}

pub async fn stalled_reader() {
    println!(
        "\n2000 turns, each with events of 30 KB, about the largest that Neo holds for a reader"
    );
    let message = format!("echo text={}", "x".repeat(30_000));
    for (side, readers) in [("no reader", 0), ("a reader that stalls", 1)] {
        let world = World::new();
        let (server, mut times) = (world.serve(&[]).await, Vec::new());
        let _stalled = join_all((0..readers).map(|_| server.websocket("/ws/c"))).await;
        for _ in 0..2_000 {
            let started = Instant::now();
            assert_eq!(server.chat("c", &message).await["status"], "completed");
            times.push(started.elapsed());
        }
        report(side, times);
        println!(
            "  {:24} at most {:.0} MiB resident",
            "",
            memory(server.process.id().unwrap(), "VmHWM")
        );
    }
}

pub async fn long_run() {
    const SWAPS: usize = 1_000;
    const CLIENTS: usize = 8;
    let world = World::with_own_cache();
    let server = world.serve(&[]).await;
    let pid = server.process.id().unwrap();
    println!("\nA million calls over HTTP, of a neuro that is swapped after each thousand");
    for version in 1..=SWAPS {
        swap(&world, &server, version).await;
        let client = async |_| {
            for _ in 0..1_000 / CLIENTS {
                assert_eq!(server.call("changing", json!({})).await, json!({}));
            }
        };
        join_all((0..CLIENTS).map(client)).await;
        if [SWAPS / 10, SWAPS / 2, SWAPS].contains(&version) {
            let code: u64 = world
                .compiled()
                .iter()
                .map(|file| file.metadata().unwrap().len())
                .sum();
            println!(
                "  after {version:4} swaps: {:.1} MiB resident, {} descriptors, {} KiB of compiled code",
                memory(pid, "VmRSS"),
                descriptors(pid),
                code >> 10
            );
        }
    }
}
