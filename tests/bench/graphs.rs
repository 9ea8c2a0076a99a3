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
        for (side, sync) in [(1, "FULL"), (2, "NORMAL")] {
            let seconds = tokio::task::block_in_place(|| peer.ask(&format!("{work} {sync}")));
            times[side].push(Duration::from_secs_f64(seconds.trim().parse().unwrap()));
        }
    }
    let sides = ["Neo", "LangGraph", "LangGraph, at Neo's sync"];
    let [neo, as_it_comes, alike] =
        [0, 1, 2].map(|side| report(sides[side], times[side].split_off(1)));
    println!(
        "  Neo is {:.1} times as fast, and {:.1} times at the same sync",
        as_it_comes.div_duration_f64(neo),
        alike.div_duration_f64(neo)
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
