//! What metering costs a guest that only computes.

#[path = "../guests/src/crunch.rs"]
mod crunch;

use std::time::Instant;

use neo_runtime::CancellationToken;

use crate::bare::Bare;
use crate::harness::*;
use crate::report;

pub async fn metering() {
    let world = World::new();
    world.install("crunch", "crunch", &optional("work size"));
    let (runtime, wasm) = (world.embed().await, guests::wasm("crunch"));
    let (neuro, bare) = (
        runtime.load("crunch").await.unwrap(),
        [Bare::unmetered(&wasm), Bare::new(&wasm, None)],
    );
    for (work, size) in [("sort", 2_000_000), ("mandelbrot", 700)] {
        let (params, mut times) = (
            json!({ "work": work, "size": size }),
            [const { Vec::new() }; 4],
        );
        for _ in 0..9 {
            let started = Instant::now();
            let expected = json!({ "sum": crunch::run(work, std::hint::black_box(size)) });
            times[0].push(started.elapsed());
            for (bare, times) in bare.iter().zip(&mut times[1..]) {
                let started = Instant::now();
                let output = std::thread::scope(|scope| {
                    scope.spawn(|| bare.call(&params.to_string())).join()
                });
                times.push(started.elapsed());
                assert_eq!(output.unwrap(), expected.to_string());
            }
            let called = runtime
                .run(
                    &neuro,
                    params.as_object().unwrap().clone(),
                    CancellationToken::new(),
                )
                .await;
            times[3].push(called.elapsed);
            assert_eq!(Value::from(called.result.unwrap()), expected);
        }
        println!("\nMetering: {work}");
        let sides = [
            "native",
            "wasm, unmetered",
            "wasm, with fuel",
            "Neo: fuel and epochs",
        ];
        let [native, off, _, on] =
            [0, 1, 2, 3].map(|side| report(sides[side], times[side].clone()));
        println!(
            "  Neo takes {:.2} times as long as unmetered, and {:.2} as native",
            on.div_duration_f64(off),
            on.div_duration_f64(native)
        );
    }
}
