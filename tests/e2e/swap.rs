//! Neuros that change under a running server.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::harness::*;

fn replace_atomically(path: &Path, content: impl AsRef<[u8]>) {
    let staged = path.with_file_name(".staged");
    fs::write(&staged, content).unwrap();
    fs::rename(staged, path).unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn fifty_swaps_under_concurrent_calls_fail_no_call() {
    let world = World::new();
    let code = world
        .install("swapped", "version_one", "")
        .join("neuro.wasm");
    let server = world.serve(&[]).await;
    let done = AtomicBool::new(false);
    let caller = async |index: usize| {
        let mut calls = 0;
        while !done.load(Ordering::Relaxed) {
            let out = server.call("swapped", json!({})).await;
            assert!(out["version"] == "one" || out["version"] == "two", "{out}");
            assert_eq!(
                server.chat(&index.to_string(), "swapped").await["status"],
                "completed"
            );
            calls += 2;
        }
        calls
    };
    let swapper = async {
        for swap in 0..50 {
            let version = ["two", "one"][swap % 2];
            let wasm = guests::wasm(&format!("version_{version}"));
            if swap % 4 < 2 {
                replace_atomically(&code, wasm);
            } else {
                // Callers see half a file first.
                fs::write(&code, &wasm[..wasm.len() / 2]).unwrap();
                assert_eq!(
                    server.call("swapped", json!({})).await["version"],
                    ["one", "two"][swap % 2]
                );
                fs::write(&code, wasm).unwrap();
            }
            assert_eq!(
                server.call("swapped", json!({})).await["version"],
                version,
                "the next call gets the save"
            );
        }
        done.store(true, Ordering::Relaxed);
    };
    let (calls, ()) = tokio::join!(futures::future::join_all((0..4).map(caller)), swapper);
    assert!(calls.iter().all(|calls| *calls > 0));
}

#[tokio::test]
async fn a_running_call_and_the_rest_of_its_plan_stay_on_the_old_version() {
    let (world, site) = (World::new(), Site::start().await);
    let rest = format!(
        "{}[capabilities]\nhosts = ['{}']",
        optional("url"),
        site.url
    );
    world.install("swapped", "version_one", &rest);
    world.neo(&["skill", "grant", "swapped"]).await.ok();
    let server = world.serve(&[]).await;
    let plan = json!({ "nodes": { "held": node("swapped", json!({ "url": site.at("/gate") })), "later": { "neuro": "swapped", "after": "held" } } });
    let swapping = async {
        site.wait_for_visits(1).await;
        world.install("swapped", "version_two", &rest);
        assert_eq!(server.call("swapped", json!({})).await["version"], "two");
        site.open_gate();
    };
    let ((_, run), ()) = tokio::join!(server.post("/plans/run", plan), swapping);
    assert_eq!(
        (
            &run["outputs"]["held"]["version"],
            &run["outputs"]["later"]["version"]
        ),
        (&json!("one"), &json!("one"))
    );
}

#[tokio::test]
async fn the_watcher_reports_each_add_change_rename_and_delete() {
    let world = World::new();
    let server = world.serve(&[]).await;
    let folder = world.install("first", "version_one", "");
    server.wait_for_log("`first` is live").await;

    replace_atomically(&folder.join("prompt.txt"), "\u{feff}Be brief.");
    server.wait_for_log("`first` is live").await;
    assert_eq!(server.call("first", json!({})).await["prompt"], "Be brief.");

    fs::write(folder.join("neuro.toml"), manifest("second", "")).unwrap();
    server.wait_for_log("`second` is live").await;
    assert_eq!(server.post("/skills/first/run", json!({})).await.0, 404);

    let moved = world.home.join("skills/group/moved");
    fs::create_dir_all(moved.parent().unwrap()).unwrap();
    fs::rename(&folder, &moved).unwrap();
    assert_eq!(server.call("second", json!({})).await["version"], "one");
    server
        .wait_for_log(&format!("`second` was removed from {}", folder.display()))
        .await;
    assert_eq!(server.call("second", json!({})).await["version"], "one");

    fs::remove_dir_all(&moved).unwrap();
    server.wait_for_log("`second` was removed").await;
    assert_eq!(server.post("/skills/second/run", json!({})).await.0, 404);
}

#[tokio::test]
async fn a_broken_save_keeps_the_last_good_version_and_says_why_even_after_a_restart() {
    let world = World::new();
    let folder = world.install("kept", "version_one", "");
    let server = world.serve(&[]).await;
    server.call("kept", json!({})).await;
    let good = guests::wasm("version_two");
    let wat = |text: &str| wat::parse_str(text).unwrap();
    let pretending = |rest| {
        format!(
            r#"(component (import "neo:skill/types@0.1.0" (instance)) (export "run" (instance 0)) {rest})"#
        )
    };
    for (file, content, why) in [
        (
            "neuro.wasm",
            b"#!/bin/sh\necho hello".to_vec(),
            "neuro.wasm is not WebAssembly",
        ),
        (
            "neuro.wasm",
            good[..good.len() / 2].to_vec(),
            "is cut short",
        ),
        (
            "neuro.wasm",
            wat("(component)"),
            "does not export the `run`",
        ),
        ("neuro.wasm", wat("(module)"), "is a core module"),
        (
            "neuro.wasm",
            wat(&pretending("(core module (func (result i32)))")),
            "not a valid component",
        ),
        (
            "neuro.wasm",
            wat(&pretending("(import \"a:b/c\" (func))")),
            "imports what Neo does not offer",
        ),
        (
            "neuro.toml",
            b"name = 'kept'\ndescri".to_vec(),
            "neuro.toml: line 2",
        ),
    ] {
        fs::write(folder.join(file), content).unwrap();
        server.wait_for_log(why).await;
        assert_eq!(
            server.call("kept", json!({})).await["version"],
            "one",
            "{why}"
        );
        assert_has(server.get("/skills").await.1, why);

        let restarted = world.neo(&["skill", "run", "kept"]).await.ok();
        assert_eq!(restarted.json()["version"], "one");
        assert_has(&restarted.stderr, why);
        assert_has(restarted.stderr, "its last good version still runs");
    }
    world.install("kept", "version_two", "");
    assert_eq!(server.call("kept", json!({})).await["version"], "two");
}

#[tokio::test]
async fn listing_compiles_nothing_and_shows_what_is_broken() {
    let world = World::with_own_cache();
    world.install("fine", "version_one", "");
    write(
        &world
            .install("never_good", "version_one", "")
            .join("neuro.wasm"),
        "",
    );
    write(
        &world.install("twin", "version_two", "").join("neuro.toml"),
        manifest("fine", ""),
    );
    write(
        &world.home.join("skills/old/deep/conf.json"),
        r#"{"name": "original", "inputs": ["url"], "model": null}"#,
    );
    write(
        &world.home.join("skills/old/deep/neuro.wasm"),
        guests::wasm("version_two"),
    );

    let listed = world.neo(&["skill", "list"]).await.ok();
    assert!(
        listed.stdout.contains("fine ")
            && listed.stdout.contains("original ")
            && !listed.stdout.contains("never_good")
    );
    assert_has(&listed.stderr, "never_good: neuro.wasm is empty");
    assert_has(&listed.stderr, "has the name `fine` too");
    assert_has(
        world.neo(&["skill", "show", "original"]).await.ok().stdout,
        "url: any, optional",
    );
    assert!(world.compiled().is_empty());

    assert_has(
        world.call("never_good", json!({})).await,
        "`never_good` cannot run",
    );
    assert_eq!(world.call("fine", json!({})).await["version"], "one");
    assert_eq!(world.compiled().len(), 1);
}

#[tokio::test]
async fn a_broken_neuro_is_pointed_out_to_whoever_calls_for_it() {
    let world = World::new();
    write(
        &world
            .install("my-folder", "version_one", "")
            .join("neuro.toml"),
        manifest("my_tool", "[capabilites]"),
    );
    assert_has(
        world.call("my_tool", json!({})).await,
        "my-folder: neuro.toml: line 3",
    );
    write(
        &world.install("echo", "version_one", "").join("neuro.wasm"),
        "junk",
    );
    assert_has(
        world
            .neo(&["skill", "run", "echo", "text=a"])
            .await
            .ok()
            .stderr,
        "is not WebAssembly",
    );
}
