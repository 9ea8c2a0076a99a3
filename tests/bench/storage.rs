//! The size of the database after a long run of the agent.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::harness::*;

const STEPS: usize = 200;

pub async fn long_run() {
    let (world, model) = World::with_agent("[budget]\nsteps = 500", []).await;
    let (mut dice, mut results) = (Dice(1), 0);
    for step in 0..STEPS {
        let mut word = || dice.below(1 << 30);
        let line = |line| {
            format!(
                "{step} line {line} {}\n",
                [(); 4].map(|()| format!("{:08x}", word())).concat()
            )
        };
        let text: String = (0..670).map(line).collect();
        results += text.len();
        world.write(&format!("{step}.txt"), text);
    }
    let steps = AtomicUsize::new(0);
    model.answering(move |request| match request["tools"].is_array() {
        false => Scripted::text("A summary"),
        true => match steps.fetch_add(1, Ordering::Relaxed) {
            STEPS.. => Scripted::text("Done"),
            step => Scripted::call("read_file", json!({ "path": format!("{step}.txt") })),
        },
    });
    let megabytes = || world.home.join("neo.db").metadata().unwrap().len() as f64 / 1e6;
    world.neo(&["--cid", "c", "-p", "Read them all"]).await.ok();
    let (full, results) = (megabytes(), results as f64 / 1e6);
    world
        .neo(&["conversations", "delete", "c", "--yes"])
        .await
        .ok();
    println!(
        "\n{STEPS} steps that each read another file of random digits, {results:.1} MB in all"
    );
    println!(
        "  neo.db has {full:.1} MB, {:.2} times that, and {:.1} MB once the conversation is deleted",
        full / results,
        megabytes()
    );
}
