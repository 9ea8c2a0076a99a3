//! How a turn's time and memory grow at ten times the size.

use std::time::{Duration, Instant};

use crate::graphs::{additions, save_workflow};
use crate::harness::*;
use crate::process::memory;

const WORKS: [(&str, usize); 7] = [
    ("nodes in a chain", 200),
    ("nodes side by side", 200),
    ("nodes that write files", 200),
    ("for_each items", 1_000),
    ("bytes in a value", 400_000),
    ("earlier turns", 1_000),
    ("files searched", 1_000),
];

/// The median time of a turn, and the MiB by which its server's peak has risen.
async fn measure(work: &str, size: usize) -> (Duration, f64) {
    let (world, model) = World::with_model([]).await;
    model.answering(|_| Scripted::text("Hi"));
    world.install("add", "add", &optional("a b"));
    let put = |index| {
        (
            format!("n{index}"),
            node(
                "write_file",
                json!({ "path": format!("{index}"), "content": "x" }),
            ),
        )
    };
    let nodes = match work {
        "nodes in a chain" | "nodes side by side" => additions(size, work.ends_with("chain")),
        "nodes that write files" => (0..size).map(put).collect(),
        "for_each items" => {
            json!({ "a": { "neuro": "add", "params": { "a": "{{item}}", "b": 1 }, "for_each": Vec::from_iter(0..size) } })
        }
        "bytes in a value" => {
            world.write("large", "x".repeat(size));
            json!({ "a": node("read_file", json!({ "path": "large" })), "b": node("write_file", json!({ "path": "copy", "content": "{{a.content}}" })) })
        }
        _ => {
            (0..size * usize::from(work == "files searched"))
                .for_each(|n| world.write(&format!("{}/{n}", n / 100), "hay"));
            json!({ "a": node("grep", json!({ "pattern": "needle" })) })
        }
    };
    save_workflow(&world, "work", nodes).await;
    let server = world.serve(&[]).await;
    for warming in [
        "add a=1 b=1",
        "write_file path=w content=x",
        "read_file path=w",
        "grep pattern=x path=w",
        "Hello",
    ] {
        server.chat("warm", warming).await;
    }
    let (pid, has_a_history) = (server.process.id().unwrap(), work == "earlier turns");
    let (before, mut times) = (memory(pid, "VmHWM"), Vec::new());
    for _ in 0..size * usize::from(has_a_history) {
        server.chat("c", "echo text=x").await;
    }
    for _ in 0..5 {
        let started = Instant::now();
        let end = server
            .chat("c", if has_a_history { "Hello" } else { "work" })
            .await;
        times.push(started.elapsed());
        assert_eq!(end["status"], "completed", "{end:.500}");
    }
    times.sort();
    (times[2], memory(pid, "VmHWM") - before)
}

pub async fn tenfold() {
    println!(
        "\nA turn at the usual size and at ten times that: its time, and the rise in peak memory"
    );
    for (work, size) in WORKS {
        let ((time, rise), (longer, higher)) =
            (measure(work, size).await, measure(work, size * 10).await);
        println!(
            "  {size:>6} {work:24} {time:>8.1?} to {longer:>8.1?}, {:4.1} times; {rise:.1} to {higher:.1} MiB",
            longer.div_duration_f64(time)
        );
    }
}
