//! WASI commands as neuros, and `[build]`. `tests/external` has real Go and C.

use std::fs;

use tokio::io::{AsyncBufReadExt, BufReader};

use crate::harness::*;

/// A preview 1 module that writes this JSON to stdout, after it has overwritten all of memory as Go's heap does.
fn module(json: &str) -> Vec<u8> {
    let text = format!(
        r#"(module
          (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
          (memory (export "memory") 1)
          (data (i32.const 0) "\10\00\00\00\{:02x}\00\00\00")
          (data (i32.const 16) {json:?})
          (func $print (param $to i32) (drop (call $write (local.get $to) (i32.const 0) (i32.const 1) (i32.const 8))))
          (func (export "_start")
            (call $print (i32.const 2))
            (if (i32.ne (memory.grow (i32.const 1)) (i32.const 1)) (then unreachable))
            (memory.fill (i32.const 1024) (i32.const 255) (i32.sub (i32.shl (memory.size) (i32.const 16)) (i32.const 1024)))
            (call $print (i32.const 1))))"#,
        json.len()
    );
    wat::parse_str(text).unwrap()
}

#[tokio::test]
async fn stdout_is_the_output_stderr_the_log_and_a_bad_status_a_failure() {
    let world = World::new();
    world.install("filter", "filter", &optional("stdout times status"));
    let run = world
        .neo(&[
            "skill",
            "run",
            "filter",
            "--params",
            r#"{"stdout": "{\"ü\": 1}\n"}"#,
        ])
        .await
        .ok();
    assert_eq!(run.json(), json!({ "ü": 1 }));
    assert_has(run.stderr, "a line of log");
    for (params, error, message) in [
        (
            json!({ "stdout": "{}", "status": 3 }),
            "failed",
            "its log ends: a line of log",
        ),
        (
            json!({ "stdout": r#"{"error": "invalid-input", "message": "no"}"#, "status": 1 }),
            "invalid-input",
            "no",
        ),
        (
            json!({ "stdout": r#"{"error": "cancelled", "message": "no"}"#, "status": 1 }),
            "failed",
            "no",
        ),
        (json!({}), "invalid-output", "wrote nothing to stdout"),
        (
            json!({ "stdout": "hello\n{}" }),
            "invalid-output",
            "logs to stderr",
        ),
        (
            json!({ "stdout": "123456789", "times": 1 << 20 }),
            "quota",
            "over 8 MiB",
        ),
    ] {
        let failure = world.call("filter", params).await;
        assert_eq!(failure["error"], error, "{failure}");
        assert_has(&failure["message"], message);
    }
}

#[tokio::test]
async fn a_preview_1_module_is_adapted_and_any_other_module_is_explained() {
    let world = World::new();
    let code = world.install("old", "filter", "").join("neuro.wasm");
    for (other, expected) in [
        (
            r#"(module (memory (export "memory") 1) (func (export "add")))"#,
            "_start",
        ),
        (
            r#"(module (import "env" "magic" (func)) (memory (export "memory") 1) (func (export "_start")))"#,
            "env",
        ),
    ] {
        write(&code, wat::parse_str(other).unwrap());
        let failure = world.call("old", json!({})).await;
        assert_has(&failure, "not a WASI command");
        assert_has(failure, expected);
    }
    write(&code, module(r#"{"n": 1}"#));
    assert_eq!(world.call("old", json!({})).await, json!({ "n": 1 }));
}

#[tokio::test]
async fn a_build_command_that_goes_wrong_replaces_nothing_and_watch_goes_on() {
    let world = World::new();
    let folder = world.home.join("skills/made");
    write(
        &folder.join("neuro.toml"),
        manifest("made", "[build]\ncommand = ['sh', 'make it.sh']"),
    );
    write(&folder.join("make it.sh"), "cp source neuro.wasm");
    write(&folder.join("source"), module(r#"{"n": 1}"#));
    let mut watching = world
        .command(&["--json", "skill", "build", "made", "--watch"])
        .spawn()
        .unwrap();
    let mut reports = BufReader::new(watching.stdout.take().unwrap()).lines();
    let mut next = async || patiently(reports.next_line()).await.unwrap().unwrap();
    assert_has(next().await, r#""live":true"#);
    let good = fs::read(folder.join("neuro.wasm")).unwrap();

    for (script, expected) in [
        ("echo junk > neuro.wasm; exit 1", "the build failed"),
        ("head -c 40 source > neuro.wasm", "cut short"),
        ("rm neuro.wasm", "set `output` under [build]"),
    ] {
        write(&folder.join("make it.sh"), script);
        assert_has(next().await, expected);
        assert!(fs::read(folder.join("neuro.wasm")).unwrap() == good);
    }
    write(&folder.join("make it.sh"), "cp source neuro.wasm");
    next().await;
    write(&folder.join("source"), module(r#"{"n": 2}"#));
    assert_has(next().await, r#""live":true"#);
    assert_eq!(world.call("made", json!({})).await, json!({ "n": 2 }));

    write(&folder.join("make it.sh"), "rm neuro.wasm; kill -9 $PPID");
    patiently(watching.wait()).await.unwrap();
    assert_eq!(world.call("made", json!({})).await, json!({ "n": 2 }));

    write(
        &folder.join("neuro.toml"),
        manifest("made", "[build]\ncommand = ['no-such-compiler']"),
    );
    assert_has(
        world.neo(&["skill", "build", "made"]).await.exits(1).stderr,
        "cannot run `no-such-compiler`",
    );
    assert!(folder.join("neuro.wasm").exists());
}

#[tokio::test]
async fn exceptions_and_collected_objects_work_within_the_memory_limit() {
    let world = World::new();
    let module = |kept: &str| {
        let text = format!(
            r#"(module
              (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
              (type $bytes (array (mut i8)))
              (type $link (struct (field (ref $bytes)) (field (ref null $link))))
              (tag $done)
              (memory (export "memory") 1)
              (data (i32.const 0) "\10\00\00\00\02\00\00\00")
              (data (i32.const 16) "{{}}")
              (func (export "_start") (local $last (ref null $link)) (local $count i32)
                (block $caught (try_table (catch $done $caught) (loop $again
                  (local.set $last (struct.new $link (array.new_default $bytes (i32.const 1048576)) {kept}))
                  (local.set $count (i32.add (local.get $count) (i32.const 1)))
                  (br_if $again (i32.lt_u (local.get $count) (i32.const 600)))
                  (throw $done))))
                (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))"#
        );
        wat::parse_str(text).unwrap()
    };
    for (name, kept) in [
        ("drops", "(ref.null $link)"),
        ("keeps", "(local.get $last)"),
    ] {
        let folder = world.home.join("skills").join(name);
        write(&folder.join("neuro.wasm"), module(kept));
        write(&folder.join("neuro.toml"), manifest(name, ""));
    }
    let server = world.serve(&[]).await;
    let (drops, keeps) = tokio::join!(
        server.call("drops", json!({})),
        server.call("keeps", json!({}))
    );
    assert_eq!(
        (&drops, &keeps["error"]),
        (&json!({}), &json!("out-of-memory")),
        "{keeps}"
    );
}
