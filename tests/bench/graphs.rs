//! Plans and turns that are stored as they go, beside LangGraph with its SQLite checkpointer.

use std::time::{Duration, Instant};

use neo_protocol::{ConversationId, TurnStatus};
use neo_runtime::Authority;

use crate::harness::*;
use crate::process::{Dialogue, PEERS};
use crate::report;

const NODES: usize = 100;

fn langgraph(world: &World) -> Dialogue {
    let mut python = world.prepare(PEERS.join("bin/python").to_str().unwrap());
    Dialogue::start(python.arg(guests::repository().join("tests/bench/graphs.py")))
}

/// The sides take turns, after a round to warm up. Each round is a new conversation.
async fn compare<F: Future>(
    peer: &mut Dialogue,
    work: &str,
    rounds: usize,
    neo: impl Fn(ConversationId) -> F,
) {
    let mut times = [const { Vec::new() }; 3];
    for round in 0..=rounds {
        let started = Instant::now();
        neo(format!("{work}{round}").parse().unwrap()).await;
        times[0].push(started.elapsed());
        for (side, durability) in [(1, "sync"), (2, "async")] {
            let seconds = tokio::task::block_in_place(|| peer.ask(&format!("{work} {durability}")));
            times[side].push(Duration::from_secs_f64(seconds.trim().parse().unwrap()));
        }
    }
    let sides = ["Neo", "LangGraph, sync", "LangGraph, async"];
    let [neo, waiting, not_waiting] =
        [0, 1, 2].map(|side| report(sides[side], times[side].split_off(1)));
    println!(
        "  Neo is {:.1} times as fast as with sync, and {:.1} times as with async",
        waiting.div_duration_f64(neo),
        not_waiting.div_duration_f64(neo)
    );
}

pub fn additions(count: usize, is_chain: bool) -> Value {
    let add = |index: usize| {
        let before = if is_chain && index > 0 {
            json!(format!("{{{{n{}.sum}}}}", index - 1))
        } else {
            json!(0)
        };
        (
            format!("n{index}"),
            node("add", json!({ "a": before, "b": 1 })),
        )
    };
    (0..count).map(add).collect()
}

/// A plan in a conversation with no model to write it.
pub async fn save_workflow(world: &World, name: &str, nodes: Value) {
    let folder = world.home.join("skills").join(name);
    write(
        &folder.join("neuro.toml"),
        manifest(name, "capabilities.plan = true"),
    );
    write(
        &folder.join("plan.json"),
        json!({ "nodes": nodes }).to_string(),
    );
    world.neo(&["skill", "grant", name]).await.ok();
}

pub async fn plans() {
    let world = World::new();
    world.install(
        "add",
        "add",
        "inputs = { a.type = 'integer', b.type = 'integer' }",
    );
    let mut peer = langgraph(&world);
    for work in ["chain", "fan-out"] {
        save_workflow(&world, work, additions(NODES, work == "chain")).await;
        let runtime = &world.embed().await;
        println!("\nA {NODES}-node {work}, each node stored, in each side's own process");
        let turn = |cid| async move {
            let end = runtime
                .submit(&cid, work, Authority::Owner)
                .await
                .unwrap()
                .wait()
                .await;
            assert_eq!(end.status, TurnStatus::Completed, "{}", end.reply);
        };
        compare(&mut peer, work, 60, turn).await;
        let stored = runtime
            .trace(runtime.tasks(None, 1).await.unwrap()[0].turn)
            .await
            .unwrap();
        assert_eq!(
            stored
                .steps
                .iter()
                .filter(|step| step.neuro == "add" && step.status == "ok")
                .count(),
            NODES
        );
    }
}

pub async fn writes() {
    const FILES: usize = 200;
    let world = World::new();
    let put = |index| {
        let params = json!({ "path": format!("{index}"), "content": "{{inputs.text}}" });
        (format!("n{index}"), node("write_file", params))
    };
    save_workflow(&world, "work", (0..FILES).map(put).collect()).await;
    let rest = "inputs.text.type = 'string'\ncapabilities.plan = true";
    write(
        &world.home.join("skills/work/neuro.toml"),
        manifest("work", rest),
    );
    let (runtime, mut neo, mut plain) = (world.embed().await, Vec::new(), Vec::new());
    for round in 0..=15 {
        let (cid, text, started) = (
            "c".parse().unwrap(),
            format!("round{round}"),
            Instant::now(),
        );
        let message = format!("work text={text}");
        let end = runtime
            .submit(&cid, &message, Authority::Owner)
            .await
            .unwrap()
            .wait()
            .await;
        neo.push(started.elapsed());
        assert_eq!(end.status, TurnStatus::Completed, "{}", end.reply);
        let started = Instant::now();
        for index in 0..FILES {
            let mut file = std::fs::File::create(world.root.join(index.to_string())).unwrap();
            std::io::Write::write_all(&mut file, text.as_bytes()).unwrap();
            file.sync_all().unwrap();
        }
        plain.push(started.elapsed());
    }
    println!("\n{FILES} nodes that each replace a file");
    let ratio = report("Neo", neo.split_off(1))
        .div_duration_f64(report("write and sync", plain.split_off(1)));
    println!("  Neo takes {ratio:.2} times as long");
}

pub async fn turns() {
    let (world, model) = World::with_model([]).await;
    model.answering(
        |request| match request["tools"][0]["function"]["name"] == "echo" {
            true => Scripted::call("echo", json!({ "text": "x" })),
            false => Scripted::plan(json!({ "a": node("echo", json!({ "text": "x" })) })),
        },
    );
    let (server, mut peer) = (world.serve(&[]).await, langgraph(&world));
    println!(
        "\nA chat turn with one call of an instant model and one of echo; Neo's is over HTTP too"
    );
    let turn = async |cid: ConversationId| {
        assert_eq!(server.chat(cid.as_str(), "Say x").await["reply"], "Echo: x")
    };
    compare(&mut peer, "turn", 300, turn).await;
}
