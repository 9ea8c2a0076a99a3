//! Large bundled code starts on the baseline compiler's output, under the same limits, and then moves on.

use std::sync::Arc;
use std::time::Duration;

use neo_policy::sandbox::Sandbox;
use neo_runtime::{CancellationToken, Home, Options, Runtime};
use neo_sandbox::{Compiler, Wasmtime};

use crate::harness::*;

/// `script` stands in for the background compiler.
async fn with_compiler(world: &World, script: &str) -> (Runtime, Arc<Wasmtime>) {
    let home = Home::new(&world.home);
    let compiler = Compiler {
        program: "/bin/sh".into(),
        arguments: vec!["-c".into(), script.into()],
        ..compiler()
    };
    let sandbox = Arc::new(Wasmtime::new(home.code_cache(), compiler));
    let options = Options::new(home, world.workspace.clone());
    let (runtime, _) = Runtime::open(options, sandbox.clone()).await.unwrap();
    (runtime, sandbox)
}

/// Its background compiler does not end while the home is there.
async fn on_baseline_code(world: &World) -> Runtime {
    let stalls = r#"while [ -d "$PWD" ]; do sleep 1; done"#;
    with_compiler(world, stalls).await.0
}

/// The output, or the kind of failure.
async fn call(runtime: &Runtime, name: &str, params: Value) -> Value {
    let neuro = runtime.load(name).await.unwrap();
    let params = params.as_object().unwrap().clone();
    let called = patiently(runtime.run(&neuro, params, CancellationToken::new())).await;
    called
        .result
        .map_or_else(|failure| json!(failure.kind), Value::from)
}

#[tokio::test(flavor = "multi_thread")]
async fn baseline_code_has_every_limit_and_recurses_as_deep() {
    let world = World::with_own_cache_and_no_worker();
    let deep = "const depth = (n) => (n ? depth(n - 1) + 1 : 0);
        try { depth(1e6); } catch { return { depth: depth(10_000) }; }";
    let cases = [
        (deep, "", json!({ "depth": 10_000 })),
        ("for (;;);", "fuel = 500_000_000", json!("out-of-fuel")),
        ("for (;;);", "timeout = '1s'", json!("timeout")),
        (
            "for (const all = []; ; ) all.push('x'.repeat(1e6));",
            "memory = '16MiB'",
            json!("out-of-memory"),
        ),
    ];
    for (index, (body, limit, _)) in cases.iter().enumerate() {
        let main = format!("export function run() {{ {body} }}");
        world.script(&format!("s{index}"), &main, &format!("[limits]\n{limit}"));
    }
    let runtime = &on_baseline_code(&world).await;
    let calls = cases
        .iter()
        .enumerate()
        .map(async |(index, (.., expected))| {
            assert_eq!(
                call(runtime, &format!("s{index}"), json!({})).await,
                *expected
            );
        });
    futures::future::join_all(calls).await;
    assert_eq!((world.on_baseline().len(), world.compiled().len()), (1, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_shell_and_python_run_on_baseline_code() {
    let world = World::with_own_cache_and_no_worker();
    let runtime = on_baseline_code(&world).await;
    let command =
        "python3 -c 'import json; print(json.dumps({\"n\": 2 ** 70}))' | jq -r 'keys[0]' > out
        python3 -c 'f = lambda: f(); f()' 2>&1 | tail -1 >> out; cat out";
    let ran = call(&runtime, "run_shell", json!({ "command": command })).await;
    assert_eq!(
        ran["stdout"],
        "n\nRecursionError: maximum recursion depth exceeded\n"
    );
    assert_eq!((world.on_baseline().len(), world.compiled().len()), (2, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn neo_optimises_the_code_itself_if_the_background_compiler_dies() {
    let world = World::with_own_cache_and_no_worker();
    let (runtime, sandbox) = with_compiler(&world, "exit 1").await;
    let run = async || call(&runtime, "run_js", json!({ "code": "1 + 1" })).await["result"].clone();
    assert_eq!(run().await, 2);
    patiently(sandbox.finish_compiling()).await;
    assert_eq!((world.on_baseline().len(), world.compiled().len()), (0, 1));
    assert_eq!(run().await, 2);
}

#[tokio::test]
async fn the_optimised_code_is_made_once_even_after_the_commands_that_asked_have_ended() {
    let world = World::with_own_cache_and_no_worker();
    let run = async || world.call("run_js", json!({ "code": "1 + 1" })).await["result"].clone();
    assert_eq!(tokio::join!(run(), run()), (json!(2), json!(2)));
    // The process that does it is no child of this one, so there is no event to wait for.
    let mut looks = tokio::time::interval(Duration::from_millis(100));
    patiently(async {
        while !world.on_baseline().is_empty() {
            looks.tick().await;
        }
    })
    .await;
    assert_eq!(run().await, 2);
    assert_eq!((world.on_baseline().len(), world.compiled().len()), (0, 1));
}
