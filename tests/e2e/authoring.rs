//! `neo skill new` and `build`, with the real Rust toolchain, outside the repository.

use crate::harness::*;

#[tokio::test]
async fn a_new_neuro_answers_on_a_server_that_was_already_running() {
    let world = World::new();
    let server = world.serve(&[]).await;
    world
        .neo(&["skill", "new", "greet", "--lang", "rust"])
        .await
        .ok();
    assert_has(
        &server.chat("c", "greet name=Ada").await["reply"],
        "make one with `neo skill build`",
    );

    assert_has(
        world.neo(&["skill", "build", "greet"]).await.ok().stdout,
        "It is live",
    );
    assert_eq!(
        server.chat("c", "greet name=Ada").await["reply"],
        "Hello, Ada!"
    );

    let folder = world.home.join("skills/greet");
    let source = std::fs::read_to_string(folder.join("src/lib.rs")).unwrap();
    write(&folder.join("src/lib.rs"), "fn broken(");
    assert_has(
        world
            .neo(&["skill", "build", "greet"])
            .await
            .exits(1)
            .stderr,
        "src/lib.rs:1",
    );
    write(&folder.join("src/lib.rs"), "");
    assert_has(
        world
            .neo(&["skill", "build", "greet"])
            .await
            .exits(1)
            .stderr,
        "does not export the `run`",
    );
    assert_eq!(server.chat("c", "greet").await["reply"], "Hello, world!");

    write(
        &folder.join("src/lib.rs"),
        source.replace("Hello", "Grüezi"),
    );
    Run::of(world.command(&["skill", "build"]).current_dir(&folder), "")
        .await
        .ok();
    assert_eq!(server.chat("c", "greet").await["reply"], "Grüezi, world!");

    let mut cargo = world.prepare(env!("CARGO"));
    cargo
        .current_dir(&folder)
        .arg("test")
        .arg("--target-dir")
        .arg(world.home.join("cache/build"));
    assert_has(Run::of(&mut cargo, "").await.ok().stdout, "1 passed");

    // The one file carries its manifest.
    let elsewhere = World::new();
    write(
        &elsewhere.home.join("skills/shipped.wasm"),
        std::fs::read(folder.join("neuro.wasm")).unwrap(),
    );
    assert_eq!(
        elsewhere.call("greet", json!({})).await["reply"],
        "Grüezi, world!"
    );
}

#[tokio::test]
async fn two_folders_with_one_name_never_get_each_others_code() {
    let world = World::new();
    for place in ["first", "second"] {
        world
            .neo(&["skill", "new", "twin", "--dir", place])
            .await
            .ok();
        let path = format!("{place}/twin/src/lib.rs");
        world.write(&path, world.read(&path).unwrap().replace("Hello", place));
    }
    for place in ["second", "first", "second"] {
        assert_has(
            world
                .neo(&["skill", "build", &format!("{place}/twin")])
                .await
                .ok()
                .stdout,
            "--skills",
        );
        assert_eq!(
            world
                .call_with(&["--skills", place], "twin", json!({}))
                .await["reply"],
            format!("{place}, world!")
        );
    }
}

#[tokio::test]
async fn mistakes_name_their_cause_and_fix() {
    let world = World::new();
    world.neo(&["skill", "new", "taken"]).await.ok();
    write(
        &world.home.join("skills/taken/neuro.toml"),
        manifest("taken", "[capabilities]\nmodle = true"),
    );
    for (args, expected) in [
        (["skill", "new", "taken"], "exists already"),
        (["skill", "new", "../up"], "cannot be a name"),
        (
            ["skill", "build", "taken"],
            "neuro.toml: line 4: unknown key `modle`; did you mean `model`?",
        ),
        (["skill", "build", "."], "it has no neuro.toml"),
        (["skill", "build", "echo"], "has no source folder"),
        (["skill", "show", "ecco"], "did you mean `echo`?"),
    ] {
        assert_has(world.neo(&args).await.exits(2).stderr, expected);
    }
}
