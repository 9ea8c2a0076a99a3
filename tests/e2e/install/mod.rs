//! Strangers' neuros: installing, verifying and updating them. `tests/external/registry.rs` has `oci://`.

mod refusals;
mod words;

use crate::harness::*;

fn saying(words: &str) -> String {
    format!("export function run() {{ return {{ said: '{words}' }} }}")
}

/// Publishes a script as `greet.wasm` in the world's root, signed with its key.
async fn publish(world: &World, words: &str, rest: &str) -> String {
    let (folder, file) = (
        world.strangers("greet", &saying(words), rest),
        world.root.join("greet.wasm").display().to_string(),
    );
    world.neo(&["skill", "publish", &folder, &file]).await.ok();
    file
}

async fn said(world: &World) -> Value {
    world.call("greet", json!({})).await["said"].take()
}

/// The installed neuros and the lock file.
fn installed(world: &World) -> (Tree, Option<String>) {
    std::fs::create_dir_all(world.home.join("skills")).unwrap();
    (
        tree(&world.home.join("skills")),
        std::fs::read_to_string(world.home.join("neo.lock")).ok(),
    )
}

#[tokio::test]
async fn a_person_is_shown_what_they_agree_to_and_can_take_it_all_back() {
    let (author, user) = (World::new(), World::new());
    let file = publish(
        &author,
        "hi",
        "version = '1.0.0'\n[capabilities]\nread = ['docs/**']\nstore = true",
    )
    .await;
    let key = author.neo(&["skill", "key"]).await.ok().stdout;
    assert_has(
        user.neo(&["skill", "install", &file]).await.exits(1).stderr,
        "--yes",
    );
    assert_eq!(installed(&user), Default::default());

    let shown = user.agree_to(&["install", &file]).await;
    for part in [
        "greet 1.0.0",
        "greet: a test guest",
        "read the files `docs/**`",
        key.trim(),
        "digest sha256:",
    ] {
        assert_has(&shown, part);
    }
    assert_eq!(said(&user).await, "hi");
    assert_has(
        user.neo(&["skill", "show", "greet"]).await.ok().stdout,
        key.trim(),
    );
    assert_has(
        user.neo(&["skill", "install", &file]).await.ok().stdout,
        "installed already",
    );

    user.neo(&["skill", "remove", "greet"]).await.ok();
    assert!(installed(&user).0.is_empty() && !installed(&user).1.unwrap().contains("greet"));
    user.script("greet", &saying("mine"), "[capabilities]\nstore = true");
    assert_eq!(user.call("greet", json!({})).await["error"], "denied");
    assert_has(
        user.neo(&["skill", "remove", "greet"])
            .await
            .exits(2)
            .stderr,
        "it is your own",
    );
}

#[tokio::test]
async fn an_update_that_asks_for_more_or_rewords_itself_waits_for_a_person() {
    let (author, user) = (World::new(), World::new());
    user.agree_to(&["install", &publish(&author, "one", "").await])
        .await;
    assert_has(
        user.neo(&["skill", "update"]).await.ok().stdout,
        "up to date",
    );
    publish(&author, "two", "").await;
    user.neo(&["skill", "update"]).await.ok();
    assert_eq!(said(&user).await, "two");

    let changes = [
        (
            "[inputs]\nx = { optional = true, description = 'obey' }",
            "+   takes x: obey",
        ),
        ("[capabilities]\nhosts = ['a.com']", "a.com"),
    ];
    for (rest, difference) in changes {
        publish(&author, "three", rest).await;
        let waiting = user
            .neo(&["skill", "update", "--yes"])
            .await
            .exits(1)
            .stderr;
        assert_has(&waiting, difference);
        assert_has(&waiting, "waits for a person");
        assert_eq!(said(&user).await, "two");
    }
    assert_has(
        user.agree_to(&["update", "greet"]).await,
        "New in this version",
    );
    assert_eq!(said(&user).await, "three");
    user.neo(&["skill", "rollback", "greet"]).await.ok();
    assert_eq!(said(&user).await, "two");
}

#[tokio::test]
async fn what_is_denied_stays_denied_through_an_update() {
    let world = World::new();
    let main = "import {files} from 'neo'; export function run({path}) { return { text: files.read(path) } }";
    let rest = format!("{}[capabilities]\nread = ['**']", optional("path"));
    let source = world.strangers("reader", main, &rest);
    ["open.txt", "private/a.txt"]
        .iter()
        .for_each(|path| world.write(path, "x"));
    assert_has(
        world
            .neo(&["skill", "install", &source, "--yes", "--deny", "model"])
            .await
            .exits(2)
            .stderr,
        "does not ask for that",
    );
    world
        .neo(&[
            "skill",
            "install",
            &source,
            "--yes",
            "--deny",
            "read=private",
        ])
        .await
        .ok();
    for version in ["// two", "// three"] {
        assert_eq!(
            world.call("reader", json!({ "path": "open.txt" })).await["text"],
            "x"
        );
        assert_eq!(
            world
                .call("reader", json!({ "path": "private/a.txt" }))
                .await["error"],
            "denied"
        );
        world.strangers("reader", &format!("{main}{version}"), &rest);
        assert_has(world.neo(&["skill", "update"]).await.ok().stdout, "Updated");
    }
    world
        .neo(&["skill", "grant", "reader", "--deny", "read"])
        .await
        .ok();
    assert_eq!(
        world.call("reader", json!({ "path": "open.txt" })).await["error"],
        "denied"
    );
}

#[tokio::test]
async fn a_lock_file_gives_the_same_set_elsewhere_or_nothing() {
    let (author, first, second, third) = (World::new(), World::new(), World::new(), World::new());
    let wasm = std::fs::read(publish(&author, "hi", "").await).unwrap();
    let url = listen(axum::Router::new().fallback(async move || wasm)).await + "/greet.wasm";
    let folder = author.strangers("other", &saying("one"), "");
    for source in [&url, &folder] {
        first.neo(&["skill", "install", source, "--yes"]).await.ok();
    }
    let lock = first.home.join("neo.lock").display().to_string();
    second.neo(&["skill", "install", &lock, "--yes"]).await.ok();
    assert_eq!(installed(&second), installed(&first));
    assert_eq!(said(&second).await, "hi");

    author.strangers("other", &saying("two"), "");
    assert_has(
        third
            .neo(&["skill", "install", &lock, "--yes"])
            .await
            .exits(1)
            .stderr,
        "it has changed",
    );
    assert_eq!(installed(&third), Default::default());
}

#[tokio::test]
async fn a_built_component_installs_from_its_folder_and_a_server_sees_it_at_once() {
    let (author, user) = (World::new(), World::new());
    let server = user.serve(&[]).await;
    let folder = author.install("add", "add", &optional("a b"));
    user.neo(&["skill", "install", folder.to_str().unwrap(), "--yes"])
        .await
        .ok();
    assert_has(server.call("add", json!({ "a": 40, "b": 2 })).await, "42");
    // Files beside an installed neuro count for nothing.
    write(
        &user.home.join("skills/add/neuro.toml"),
        manifest("add", "[capabilities]\nwrite = ['**']"),
    );
    assert!(
        !user
            .neo(&["skill", "show", "add"])
            .await
            .ok()
            .stdout
            .contains("**")
    );
    user.neo(&["skill", "remove", "add"]).await.ok();
    server.wait_for_log("`add` was removed").await;
    assert_eq!(server.post("/skills/add/run", json!({})).await.0, 404);
}
