//! Neo's cost per call, beside bare wasmtime on the same component.

use std::time::Instant;

use neo_runtime::CancellationToken;

use crate::bare::Bare;
use crate::harness::*;
use crate::report;

/// The two sides take turns in rounds, so that a noisy moment costs both alike.
const ROUNDS: usize = 40;

pub async fn echo() {
    let echo = neo_bundled::NEUROS
        .iter()
        .find(|neuro| neuro.manifest.starts_with("name = \"echo\""))
        .unwrap();
    let neo_bundled::BundledCode::Component(wasm) = echo.code else {
        panic!("echo is a script")
    };
    let (params, expected) = (
        json!({ "text": "hello" }),
        json!({ "reply": "Echo: hello" }),
    );
    compare(
        &World::new(),
        "echo",
        Some(&Bare::new(wasm, None)),
        &params,
        &expected,
        500,
    )
    .await;
}

pub async fn files() {
    let world = World::new();
    world
        .admit("read_many", "count", "[capabilities]\nread = ['data/**']")
        .await;
    (0..1000).for_each(|n| world.write(&format!("data/{n}"), [b'x'; 1024]));
    let bare = Bare::new(&guests::wasm("read_many"), Some(&world.workspace));
    compare(
        &world,
        "read_many",
        Some(&bare),
        &json!({ "count": 1000 }),
        &json!({ "bytes": 1_024_000 }),
        5,
    )
    .await;
}

/// Neo's side is all that `POST /skills/NAME/run` does short of HTTP: find the neuro, check the
/// params, make the grant, run it under every limit, check the output, and record the call.
pub async fn compare(
    world: &World,
    name: &str,
    bare: Option<&Bare>,
    params: &Value,
    expected: &Value,
    calls: usize,
) {
    let runtime = world.embed().await;
    let (mut bare_times, mut neo_times) = (Vec::new(), Vec::new());
    let (text, object) = (params.to_string(), params.as_object().unwrap());
    runtime.load(name).await.unwrap();
    for _ in 0..ROUNDS {
        // Wasmtime's synchronous WASI must not be called from an async task.
        let mut on_the_floor = |bare: &Bare| {
            for _ in 0..calls {
                let started = Instant::now();
                let output = bare.call(&text);
                bare_times.push(started.elapsed());
                assert_eq!(output, expected.to_string());
            }
        };
        std::thread::scope(|scope| drop(bare.map(|bare| scope.spawn(move || on_the_floor(bare)))));
        for _ in 0..calls {
            let started = Instant::now();
            let neuro = runtime.load(name).await.unwrap();
            let called = runtime
                .run(&neuro, object.clone(), CancellationToken::new())
                .await;
            neo_times.push(started.elapsed());
            assert_eq!(Value::from(called.result.unwrap()), *expected);
        }
        // So that Neo's records are not written during the other side's turn.
        runtime.audit_trail(None, 0).await.unwrap();
    }
    println!("\n{name}, {} calls a side", ROUNDS * calls);
    let cost = report("Neo", neo_times);
    if bare.is_some() {
        println!(
            "  Neo takes {:.2} times as long",
            cost.div_duration_f64(report("bare wasmtime", bare_times))
        );
    }
}
