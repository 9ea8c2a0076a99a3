//! Benchmarks: `cargo bench --bench neo`, or with `-- NAME` only one. Each prints a ratio from one run.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::print_stdout,
    reason = "it stops at any error, and prints"
)]

#[path = "../e2e/harness/mod.rs"]
#[allow(unused, reason = "the tests use the rest of it")]
mod harness;

mod bare;
mod calls;
mod commands;
mod fuel;
mod graphs;
mod growth;
mod history;
mod languages;
mod load;
mod mcp;
mod planners;
mod process;
mod scale;
mod scripts;
mod search;
mod steady;
mod storage;
mod undo;
mod waiting;
mod workers;

use std::time::Duration;

/// Those that `peers` stands for come first.
const PEERS: usize = 6;
const PARTS: [&str; 26] = [
    "echo",
    "mcp",
    "plans",
    "turns",
    "throughput",
    "starts",
    "first-start",
    "writes",
    "waiting",
    "storage",
    "fuel",
    "files",
    "undo",
    "languages",
    "scripts",
    "commands",
    "search",
    "planners",
    "history",
    "loops",
    "crowd",
    "stall",
    "long-run",
    "tenfold",
    "growth",
    "workers",
];

#[tokio::main]
async fn main() {
    let mut chosen: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    if chosen.is_empty() || chosen == ["peers"] {
        chosen = PARTS[..if chosen.is_empty() {
            PARTS.len()
        } else {
            PEERS
        }]
            .iter()
            .map(|part| part.to_string())
            .collect();
    }
    compile_ahead().await;
    for part in chosen {
        run(&part).await;
    }
}

/// Fills the shared cache, so that no part runs on baseline code or beside a background compile.
async fn compile_ahead() {
    let world = harness::World::new();
    let runtime = world.embed().await;
    for neuro in runtime.neuros().await.unwrap() {
        runtime.load(&neuro.manifest.name).await.unwrap();
    }
    runtime.interpreters().prepare_fully(&[]).await.unwrap();
}

/// For a part that calls Neo in this process: on one of the runtime's threads, as a call from the server is.
async fn spawned(part: impl Future<Output = ()> + Send + 'static) {
    tokio::spawn(part).await.unwrap();
}

async fn run(part: &str) {
    match part {
        "echo" => spawned(calls::echo()).await,
        "mcp" => mcp::calls(),
        "plans" => spawned(graphs::plans()).await,
        "turns" => graphs::turns().await,
        "throughput" => steady::throughput().await,
        "starts" => mcp::starts(),
        "first-start" => mcp::first_ever_start().await,
        "writes" => spawned(graphs::writes()).await,
        "waiting" => waiting::ten_thousand().await,
        "storage" => storage::long_run().await,
        "fuel" => spawned(fuel::metering()).await,
        "files" => spawned(calls::files()).await,
        "undo" => spawned(undo::one_write()).await,
        "languages" => spawned(languages::templates()).await,
        "scripts" => scripts::scripts().await,
        "commands" => commands::an_empty_command().await,
        "search" => {
            search::many_files().await;
            search::large_files().await;
        }
        "planners" => planners::fan_out().await,
        "history" => history::long_conversation().await,
        "loops" => load::endless_loops().await,
        "crowd" => steady::crowd().await,
        "stall" => steady::stalled_reader().await,
        "long-run" => steady::long_run().await,
        "tenfold" => scale::tenfold().await,
        "growth" => growth::tenfold().await,
        "workers" => workers::workers().await,
        _ => panic!("there is no `{part}`; choose `peers`, or among {PARTS:?}"),
    }
}

/// Prints one side's times, and returns their median.
fn report(side: &str, mut times: Vec<Duration>) -> Duration {
    times.sort();
    let (median, p99) = (times[times.len() / 2], times[times.len() * 99 / 100]);
    println!("  {side:24} median {median:>9.1?}   p99 {p99:>9.1?}");
    median
}
