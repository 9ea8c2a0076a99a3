//! The same work by three ways of using a model that takes a fixed time for each call.

use std::time::{Duration, Instant};

use crate::harness::*;
use crate::report;

const DELAY: Duration = Duration::from_millis(500);
const WIDTH: usize = 8;
const ROUNDS: usize = 3;

/// Each of 8 files names another, which must then be read, and the answer needs them all.
pub async fn fan_out() {
    let read = |path: String| ("read_file", json!({ "path": path }));
    let stages = ["pointer", "target"].map(|name| {
        (0..WIDTH)
            .map(|index| read(format!("{name}{index}")))
            .collect::<Vec<_>>()
    });
    let mut nodes = json!({});
    for index in 0..WIDTH {
        nodes[format!("a{index}")] =
            node("read_file", json!({ "path": format!("pointer{index}") }));
        nodes[format!("b{index}")] = node(
            "read_file",
            json!({ "path": format!("{{{{a{index}.content}}}}") }),
        );
    }
    let sides = [
        ("DAG planner", "general", vec![Scripted::plan(nodes)]),
        (
            "parallel tool loop",
            "agent",
            stages.iter().cloned().map(Scripted::calls).collect(),
        ),
        (
            "one call a step",
            "agent",
            stages
                .concat()
                .into_iter()
                .map(|call| Scripted::calls([call]))
                .collect(),
        ),
    ];

    println!("\nAn {WIDTH}-way fan-out with a dependent second stage, at {DELAY:?} a model call");
    let mut first = None;
    for (side, profile, script) in sides {
        let (world, model) = World::with_model([]).await;
        for index in 0..WIDTH {
            world.write(&format!("pointer{index}"), format!("target{index}"));
            world.write(&format!("target{index}"), format!("found {index}"));
        }
        let (server, mut times) = (world.serve(&["--profile", profile]).await, Vec::new());
        for round in 0..=ROUNDS {
            let slow = |scripted| Scripted::After(DELAY, Box::new(scripted));
            model.then(
                script
                    .iter()
                    .cloned()
                    .chain([Scripted::text("Done.")])
                    .map(slow),
            );
            let started = Instant::now();
            assert_eq!(
                server.chat(&round.to_string(), "Follow each pointer").await["reply"],
                "Done."
            );
            // The first round compiles the neuros.
            times.extend((round > 0).then(|| started.elapsed()));
        }
        let requests = model.requests();
        assert!((0..WIDTH).all(|index| {
            requests
                .last()
                .unwrap()
                .to_string()
                .contains(&format!("found {index}"))
        }));
        let time = report(side, times);
        let ratio = time.as_secs_f64() / first.get_or_insert(time).as_secs_f64();
        println!(
            "  {:24} {} model calls, {ratio:.2} times the DAG planner's time",
            "",
            requests.len() / (ROUNDS + 1)
        );
    }
}
