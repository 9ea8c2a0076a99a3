//! Scripts on the interpreters: a short one beside native Python, a save, a large CSV, and the first call in a home.

use std::time::{Duration, Instant};

use crate::harness::*;
use crate::process::{Dialogue, PEERS};
use crate::report;

const SHORT: &str = "import argparse, json, pathlib
argparse.ArgumentParser().parse_args()
print(json.dumps(sorted(path.name for path in pathlib.Path().iterdir())))";
const SUM: &str =
    "import csv\nprint(sum(int(row['amount']) for row in csv.DictReader(open('big.csv'))))";
const SUM_IN_JAVASCRIPT: &str = "import { files } from 'neo';
export function run() {
    const rows = files.read('big.csv').trim().split(/\\r?\\n/).slice(1);
    return { sum: rows.reduce((sum, row) => sum + Number(row.split(',')[2]), 0) };
}";
const LINE: &str = "grep -c import short.py | tr 1 2";
const RUNS: usize = 100;
const WITH_THE_DOWNLOAD: &str = "Python, with its download";

async fn timed<T>(work: impl Future<Output = T>) -> (T, Duration) {
    let started = Instant::now();
    (work.await, started.elapsed())
}

async fn first_calls() {
    println!("The first script call in a new home");
    let python = json!({ "code": "print(1)" });
    for (side, neuro, params) in [
        ("JavaScript", "run_js", json!({ "code": "1" })),
        ("The shell", "run_shell", json!({ "command": "true" })),
        ("Python", "run_python", python.clone()),
        (WITH_THE_DOWNLOAD, "run_python", python),
    ] {
        let mut times = Vec::new();
        for _ in 0..3 {
            let world = World::with_own_cache();
            if side == WITH_THE_DOWNLOAD {
                std::fs::remove_file(world.home.join("cache/interpreters")).unwrap();
            }
            let (answer, time) = timed(world.call(neuro, params.clone())).await;
            assert!(answer["error"].is_null(), "{answer}");
            times.push(time);
            // The background compile would slow the next round.
            while !world.on_baseline().is_empty() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
        report(side, times);
    }
}

pub async fn scripts() {
    first_calls().await;
    let world = World::new();
    world.write("short.py", SHORT);
    let server = world.serve(&[]).await;
    // The program itself, since a version manager's shim would count against it.
    let python = Run::of(
        world
            .prepare("python3")
            .args(["-c", "import sys; print(sys.executable)"]),
        "",
    )
    .await
    .ok()
    .stdout;

    println!("A short Python script, from start to exit");
    let (mut native, mut sandboxed) = (Vec::new(), Vec::new());
    for _ in 0..=RUNS {
        let (expected, time) =
            timed(Run::of(world.prepare(python.trim()).arg("short.py"), "")).await;
        native.push(time);
        let (ran, time) =
            timed(server.call("run_shell", json!({ "command": "python3 short.py" }))).await;
        sandboxed.push(time);
        assert_eq!(ran["stdout"], expected.stdout);
    }
    let (native, sandboxed) = (
        report("python3", native.split_off(1)),
        report("Neo, over HTTP", sandboxed.split_off(1)),
    );
    println!(
        "  Neo takes {:.2} of the time",
        sandboxed.div_duration_f64(native)
    );

    println!("A line in the shell");
    let mut peer = world.prepare(PEERS.join("bin/python").to_str().unwrap());
    let mut peer =
        Dialogue::start(peer.arg(guests::repository().join("tests/bench/bashkit_peer.py")));
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..=RUNS {
        let (ran, time) = timed(server.call("run_shell", json!({ "command": LINE }))).await;
        times[0].push(time);
        let (expected, time) = timed(Run::of(world.prepare("bash").args(["-c", LINE]), "")).await;
        times[1].push(time);
        assert_eq!(ran["stdout"], expected.stdout);
        let seconds = tokio::task::block_in_place(|| peer.ask(LINE));
        times[2].push(Duration::from_secs_f64(seconds.trim().parse().unwrap()));
    }
    let sides = ["Neo, over HTTP", "bash", "bashkit, in Python"];
    let [neo, bash, bashkit] = [0, 1, 2].map(|side| report(sides[side], times[side].split_off(1)));
    println!(
        "  Neo takes {:.2} of bash's time, and {:.2} of bashkit's",
        neo.div_duration_f64(bash),
        neo.div_duration_f64(bashkit)
    );

    println!("A main.py, from save to answer");
    world
        .neo(&["skill", "new", "greet", "--lang", "python"])
        .await
        .ok();
    let mut times = Vec::new();
    for _ in 0..=RUNS / 2 {
        let word = std::time::UNIX_EPOCH
            .elapsed()
            .unwrap()
            .as_nanos()
            .to_string();
        let source =
            format!("import neo\n@neo.neuro\ndef run(name):\n    return {{'reply': '{word}'}}");
        write(&world.home.join("skills/greet/main.py"), source);
        let (answer, time) = timed(server.call("greet", json!({}))).await;
        assert_eq!(answer["reply"], word);
        times.push(time);
    }
    report("Neo, over HTTP", times.split_off(1));

    println!("Summing a column of a 5 MB CSV, under a neuro's default limits");
    let rows = 5_000_000 / "north,2026-01-01,12,a note\n".len();
    world.write(
        "big.csv",
        format!(
            "region,day,amount,note\n{}",
            "north,2026-01-01,12,a note\n".repeat(rows)
        ),
    );
    world
        .neo(&["skill", "grant", "run_python", "--deny", "limits"])
        .await
        .ok();
    let (ran, time) = timed(server.call("run_python", json!({ "code": SUM }))).await;
    assert_eq!(ran["stdout"], format!("{}\n", rows * 12));
    println!("  Python takes {time:.2?}");
    world.script(
        "sum",
        SUM_IN_JAVASCRIPT,
        "[capabilities]\nread = ['big.csv']",
    );
    world.neo(&["skill", "grant", "sum"]).await.ok();
    let (answer, time) = timed(server.call("sum", json!({}))).await;
    assert_eq!(answer["sum"], rows * 12);
    println!("  JavaScript takes {time:.2?}");
}
