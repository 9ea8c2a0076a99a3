//! Neo's cost per call, beside bare wasmtime on the same component: `cargo bench --bench calls`.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark stops at any error, and prints")]

mod bare;

use std::sync::Arc;
use std::time::{Duration, Instant};

use neo_runtime::{CancellationToken, Home, Options, Runtime};
use neo_sandbox::{Compiler, Wasmtime};
use serde_json::{Value, json};

use crate::bare::Bare;

/// The two sides take turns in rounds, so that a noisy moment costs both alike.
const ROUNDS: usize = 40;

#[tokio::main]
async fn main() {
    // On a worker thread, as a call from the server is.
    tokio::spawn(async {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::new(folder.path().join("home"));
        let compiler = Compiler {
            program: env!("CARGO_BIN_EXE_neo").into(),
            ..Compiler::this_program("__compile").unwrap()
        };
        let sandbox = Arc::new(Wasmtime::new(home.code_cache(), compiler));
        let runtime = Runtime::open(Options::new(home, folder.path().into()), sandbox).await.unwrap();

        let echo =
            neo_bundled::NEUROS.iter().find(|neuro| neuro.manifest.starts_with("name = \"echo\"")).unwrap();
        let (params, expected) = (json!({ "text": "hello" }), json!({ "reply": "Echo: hello" }));
        compare(&runtime, "echo", &Bare::new(echo.wasm), &params, &expected, 500).await;
    })
    .await
    .unwrap();
}

/// Neo's side is all that `POST /skills/NAME/run` does short of HTTP: find the neuro, check the
/// params, make the grant, run it under every limit, and check the output.
async fn compare(runtime: &Runtime, name: &str, bare: &Bare, params: &Value, expected: &Value, calls: usize) {
    let (mut bare_times, mut neo_times) = (Vec::new(), Vec::new());
    let (text, object) = (params.to_string(), params.as_object().unwrap());
    for _ in 0..ROUNDS {
        tokio::task::block_in_place(|| {
            for _ in 0..calls {
                let started = Instant::now();
                let output = bare.call(&text);
                bare_times.push(started.elapsed());
                assert_eq!(output, expected.to_string());
            }
        });
        for _ in 0..calls {
            let started = Instant::now();
            let neuro = runtime.load(name).await.unwrap();
            let called = runtime.run(&neuro, object.clone(), CancellationToken::new()).await;
            neo_times.push(started.elapsed());
            assert_eq!(Value::from(called.result.unwrap()), *expected);
        }
    }
    println!("{name}, {} calls a side", ROUNDS * calls);
    let (floor, cost) = (report("bare wasmtime", bare_times), report("Neo", neo_times));
    println!("  Neo takes {:.2} times as long\n", cost.div_duration_f64(floor));
}

fn report(side: &str, mut times: Vec<Duration>) -> Duration {
    times.sort();
    let (median, p99) = (times[times.len() / 2], times[times.len() * 99 / 100]);
    println!("  {side:14} median {median:>9.1?}   p99 {p99:>9.1?}");
    median
}
