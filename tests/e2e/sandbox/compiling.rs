//! Compiling is bounded, and only Neo's own cache is ever loaded as native code.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use neo_policy::sandbox::{Code, Sandbox};
use neo_sandbox::{Compiler, Wasmtime};

use crate::harness::*;

#[tokio::test]
async fn a_damaged_or_swapped_entry_is_compiled_again() {
    let world = World::with_own_cache();
    world.install("one", "version_one", "");
    world.install("two", "version_two", "");
    world.call("two", json!({})).await;
    let other = world.compiled().remove(0);
    world.call("one", json!({})).await;
    let entry = world
        .compiled()
        .into_iter()
        .find(|entry| *entry != other)
        .unwrap();

    let good = fs::read(&entry).unwrap();
    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 1;
    for damaged in [
        flipped,
        good[..100].to_vec(),
        Vec::new(),
        fs::read(other).unwrap(),
    ] {
        fs::write(&entry, damaged).unwrap();
        assert_eq!(world.call("one", json!({})).await["version"], "one");
        assert!(fs::read(&entry).unwrap() == good);
    }
}

#[tokio::test]
async fn native_code_or_a_huge_file_in_a_skills_folder_is_refused() {
    let world = World::with_own_cache();
    world.call("echo", json!({ "text": "" })).await;
    let native = fs::read(&world.compiled()[0]).unwrap().split_off(32);
    let folder = world.install("theirs", "version_one", "");
    fs::write(folder.join("neuro.wasm"), &native).unwrap();
    assert_has(world.call("theirs", json!({})).await, "is not WebAssembly");

    fs::write(folder.join("neuro.wasm"), guests::wasm("version_one")).unwrap();
    fs::File::options()
        .write(true)
        .open(folder.join("neuro.wasm"))
        .unwrap()
        .set_len(129 << 20)
        .unwrap();
    assert_has(
        world.call("theirs", json!({})).await,
        "larger than the limit of 128 MiB",
    );

    let greedy = wat::parse_str(format!(
        "(component (core module $m (memory 1) (func (export \"f\"))) {} (func (export \"f\") (canon lift (core func 0 \"f\"))))",
        "(core instance (instantiate $m))".repeat(5)
    ));
    fs::write(folder.join("neuro.wasm"), greedy.unwrap()).unwrap();
    assert_has(
        world.call("theirs_f", json!({})).await,
        "needs more than a neuro may have",
    );

    fs::write(folder.join("neuro.cwasm"), native).unwrap();
    fs::write(folder.join("neuro.wasm"), guests::wasm("version_one")).unwrap();
    assert_eq!(world.call("theirs", json!({})).await["version"], "one");
}

#[tokio::test]
async fn a_compile_that_passes_its_time_or_memory_ends_only_the_child() {
    let world = World::new();
    let load = async |compiler| {
        let sandbox = Wasmtime::new(world.root.join("cache"), compiler);
        sandbox
            .load(Code {
                wasm: guests::wasm("request").into(),
                bundled: false,
                source: None,
            })
            .await
            .map(drop)
    };
    assert_has(
        load(Compiler {
            time: Duration::from_nanos(1),
            ..compiler()
        })
        .await
        .unwrap_err(),
        "took longer than the limit",
    );
    if cfg!(target_os = "linux") {
        assert_has(
            load(Compiler {
                memory: 1 << 20,
                ..compiler()
            })
            .await
            .unwrap_err(),
            "more than the limit of 1 MiB",
        );
    }
    load(compiler()).await.unwrap();
    assert_eq!(
        world
            .root
            .join("cache")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o700
    );
}
