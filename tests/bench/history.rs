//! What a turn costs in a short conversation and in a long one.

use std::time::Instant;

use crate::harness::*;
use crate::report;

const SIZES: [u64; 2] = [100, 100_000];
const ROUNDS: usize = 100;
const TURNS: usize = 3;

pub async fn long_conversation() {
    let (world, model) = World::with_model([]).await;
    model.answering(|request| match request["tools"].is_array() {
        true => Scripted::plan(json!({ "a": node("echo", json!({ "text": "x" })) })),
        false => Scripted::text("A summary."),
    });
    let server = world.serve(&[]).await;
    let grow = async |cid: &str, size: u64| {
        while server.get(&format!("/conversations/{cid}")).await.1["seq"].as_u64() < Some(size) {
            server.chat(cid, "echo text=x").await;
        }
    };
    grow("long", SIZES[1]).await;
    println!(
        "\nA turn over HTTP, at {} and at {} stored events in its conversation",
        SIZES[0], SIZES[1]
    );
    for (kind, message) in [
        ("a direct call", "echo text=x"),
        ("a planned turn", "Say x"),
    ] {
        let mut times = [Vec::new(), Vec::new()];
        for round in 0..ROUNDS {
            let short = format!("{kind} {round}").replace(' ', "-");
            grow(&short, SIZES[0]).await;
            for (side, cid) in [short.as_str(), "long"].into_iter().enumerate() {
                // So that both sides send the model as much, which it would take its own time over.
                server.chat(cid, "/compact").await;
                for _ in 0..TURNS {
                    let started = Instant::now();
                    assert_eq!(server.chat(cid, message).await["reply"], "Echo: x");
                    times[side].push(started.elapsed());
                }
            }
        }
        let [short, long] =
            [0, 1].map(|side| report(&format!("{kind}, {}", SIZES[side]), times[side].clone()));
        println!(
            "  {kind} takes {:.2} times as long",
            long.div_duration_f64(short)
        );
    }
}
