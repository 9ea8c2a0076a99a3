//! What is shipped: the archive, and the example of embedding.

use crate::harness::*;

/// `NEO_ARCHIVE` names one that was built for release. Else it packs the debug build.
#[tokio::test]
async fn the_archive_works_with_nothing_of_the_checkout_and_no_rust() {
    let (mut world, model) = World::with_model([Scripted::text("Hello.")]).await;
    let archive = match std::env::var("NEO_ARCHIVE") {
        Ok(archive) => archive,
        Err(_) => Run::of(
            world
                .prepare("bash")
                .arg(guests::repository().join("packaging/release"))
                .arg(program()),
            "",
        )
        .await
        .ok()
        .stdout
        .trim()
        .to_owned(),
    };
    Run::of(
        world
            .prepare("sha256sum")
            .args(["-c", "SHA256SUMS"])
            .current_dir(std::path::Path::new(&archive).parent().unwrap()),
        "",
    )
    .await
    .ok();
    Run::of(
        world
            .prepare("tar")
            .args(["-xf", &archive, "--strip-components=1"]),
        "",
    )
    .await
    .ok();
    assert_has(world.read("completions/neo.bash").unwrap(), "--workspace");

    world.home = world.root.join("new home");
    let neo = async |args: &[&str]| {
        let mut command = world.prepare("./neo");
        Run::of(
            command
                .env_clear()
                .env("NEO_HOME", &world.home)
                .envs(world.env.clone())
                .args(args),
            "",
        )
        .await
        .ok()
        .stdout
    };
    assert_eq!(
        (neo(&["-p", "Hi"]).await.as_str(), model.requests().len()),
        ("Hello.\n", 1)
    );
    neo(&["skill", "new", "greet", "--lang", "js"]).await;
    assert_has(neo(&["skill", "run", "greet", "name=Ada"]).await, "Ada");
}

#[tokio::test]
async fn the_example_embeds_the_runtime() {
    let example = std::path::Path::new(env!("CARGO_BIN_EXE_neo")).with_file_name("examples/embed");
    let world = World::new();
    assert_has(
        Run::of(
            world.prepare(example.to_str().unwrap()).arg("echo text=hi"),
            "",
        )
        .await
        .ok()
        .stdout,
        "assistant: \"Echo: hi\"",
    );
}
