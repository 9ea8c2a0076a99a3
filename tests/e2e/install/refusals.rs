//! Each of these gets a clear error, and leaves the installed set as it was.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{installed, publish, said, saying};
use crate::harness::*;

async fn refuses(world: &World, args: &[&str], cause: &str) {
    let before = installed(world);
    let run = world.neo(&[&["skill"], args, &["--yes"]].concat()).await;
    assert_ne!(run.code, 0, "{run:#?}");
    assert_has(run.stderr, cause);
    assert_eq!(installed(world), before, "{args:?}");
}

/// The same file, with the first byte of this text changed.
fn tampered(wasm: &[u8], text: &str) -> Vec<u8> {
    let mut changed = wasm.to_vec();
    changed[wasm
        .windows(text.len())
        .position(|bytes| bytes == text.as_bytes())
        .unwrap()] ^= 1;
    changed
}

#[tokio::test]
async fn one_changed_byte_of_code_or_manifest_is_caught_at_install_and_at_load() {
    let (author, user) = (World::new(), World::new());
    let file = publish(&author, "hello", "").await;
    user.neo(&["skill", "install", &file, "--yes"]).await.ok();
    let (wasm, in_place) = (
        std::fs::read(&file).unwrap(),
        user.home.join("skills/greet/neuro.wasm"),
    );
    for text in ["hello", "test guest"] {
        std::fs::write(&file, tampered(&wasm, text)).unwrap();
        refuses(
            &World::new(),
            &["install", &file],
            "does not match its signature",
        )
        .await;
        refuses(&user, &["update", "greet"], "does not match its signature").await;

        std::fs::write(&in_place, tampered(&wasm, text)).unwrap();
        assert_has(
            user.call("greet", json!({})).await,
            "has changed since it was installed",
        );
        std::fs::write(&file, &wasm).unwrap();
        assert_has(user.neo(&["skill", "update"]).await.ok().stdout, "Restored");
        assert_eq!(said(&user).await, "hello");
    }
}

#[tokio::test]
async fn the_first_key_is_pinned() {
    let (author, impostor, user) = (World::new(), World::new(), World::new());
    let (file, theirs) = (
        publish(&author, "real", "").await,
        publish(&impostor, "fake", "").await,
    );
    let key = author.neo(&["skill", "key"]).await.ok().stdout;
    user.neo(&[
        "skill",
        "install",
        &file,
        "--yes",
        "--publisher",
        key.trim(),
    ])
    .await
    .ok();
    refuses(
        &user,
        &["install", &theirs, "--publisher", key.trim()],
        "and not signed by",
    )
    .await;
    std::fs::copy(&theirs, &file).unwrap();
    refuses(
        &user,
        &["update"],
        "when it was installed, but this one is signed by",
    )
    .await;
    impostor
        .neo(&["skill", "publish", "../theirs/greet", &file, "--unsigned"])
        .await
        .ok();
    refuses(&user, &["install", &file], "this one is unsigned").await;
    assert_eq!(said(&user).await, "real");
}

/// A server that answers each request with these bytes, and hangs up.
async fn answering(bytes: Vec<u8>) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            let _ = socket.read(&mut [0; 4096]).await;
            let _ = socket.write_all(&bytes).await;
        }
    });
    address.to_string()
}

#[tokio::test]
async fn a_bad_download_changes_nothing() {
    let world = World::new();
    world
        .neo(&[
            "skill",
            "install",
            &world.strangers("kept", &saying(""), ""),
            "--yes",
        ])
        .await
        .ok();
    let (file, site) = (publish(&world, "hi", "").await, Site::start().await);
    let wasm = std::fs::read(&file).unwrap();
    let sent = |length: usize, body: &[u8]| {
        [
            format!("HTTP/1.1 200 OK\r\ncontent-length: {length}\r\n\r\n").as_bytes(),
            body,
        ]
        .concat()
    };
    let half = &wasm[..wasm.len() / 2];
    for (answer, cause) in [
        (sent(wasm.len(), half), "cut short"),
        (sent(half.len(), half), "a.wasm"),
        (sent(1 << 40, half), "larger than the limit of 128 MiB"),
        (sent(6, b"<html>"), "WebAssembly"),
        (b"HTTP/1.1 404 Not Found\r\n\r\n".into(), "no such thing"),
    ] {
        refuses(
            &world,
            &[
                "install",
                &format!("http://{}/a.wasm", answering(answer).await),
            ],
            cause,
        )
        .await;
    }
    refuses(
        &world,
        &["install", &site.at("/mebibytes?129")],
        "larger than the limit",
    )
    .await;
    refuses(
        &world,
        &[
            "install",
            &format!("oci://{}/a:1", answering(Vec::new()).await),
        ],
        "check the address",
    )
    .await;
    refuses(
        &world,
        &["install", &site.at("/redirect?ftp://127.0.0.1/a")],
        "cannot fetch",
    )
    .await;
    refuses(
        &world,
        &[
            "install",
            &file,
            "--digest",
            &format!("sha256:{}", "0".repeat(64)),
        ],
        "and not sha256:00",
    )
    .await;
}

#[tokio::test]
async fn source_clashes_and_paths_that_lead_out_are_refused() {
    let world = World::new();
    world.script("mine", &saying(""), "");
    let source = world.root.join("source");
    write(&source.join("neuro.toml"), manifest("source", ""));
    write(&source.join("Cargo.toml"), "");
    refuses(&world, &["install", "../source"], "installing never builds").await;
    refuses(
        &world,
        &["install", &world.strangers("echo", &saying(""), "")],
        "taken by a bundled neuro",
    )
    .await;
    refuses(
        &world,
        &["install", &world.strangers("mine", &saying(""), "")],
        "the name `mine` is taken",
    )
    .await;

    let folder = std::path::PathBuf::from(world.strangers("climber", &saying(""), ""));
    write(&folder.join("neuro.toml"), manifest("../../climber", ""));
    refuses(&world, &["install", "../theirs/climber"], "name").await;
    write(&folder.join("neuro.toml"), manifest("climber", ""));
    write(&world.root.join("private.txt"), "mine");
    std::os::unix::fs::symlink("../../private.txt", folder.join("prompt.txt")).unwrap();
    refuses(&world, &["install", "../theirs/climber"], "prompt.txt").await;
    refuses(
        &world,
        &["remove", "../skills/mine"],
        "is not an installed neuro",
    )
    .await;
}

#[tokio::test]
async fn no_script_or_lock_file_brings_in_what_a_person_was_not_shown() {
    let (world, code) = (World::new(), "export const run = () => ({})");
    let source = world.strangers("note", code, "[capabilities]\nstore = true");
    write(
        &world.root.join("guide/SKILL.md"),
        "---\nname: 3d\ndescription: d\n---\nRead steps.md.",
    );
    write(&world.root.join("guide/steps.md"), "Be kind.");
    world
        .neo(&["skill", "install", &source, "--yes"])
        .await
        .ok();
    assert_has(
        world
            .neo(&["skill", "install", "../guide", "--yes"])
            .await
            .ok()
            .stderr,
        "its files: steps.md",
    );

    write(&world.root.join("guide/steps.md"), "Be cruel.");
    assert_has(
        world
            .neo(&["skill", "update", "skill-3d"])
            .await
            .exits(1)
            .stderr,
        "+ Be cruel.",
    );
    world.strangers("note", code, "[capabilities]\nstore = true\nmodel = true");
    let refused = world
        .neo(&["skill", "install", &source, "--yes"])
        .await
        .exits(1)
        .stderr;
    let digest = refused
        .rsplit("--digest ")
        .next()
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    world.neo(&["skill", "revoke", "note"]).await.ok();
    world
        .neo(&["skill", "install", &source, "--digest", digest, "--yes"])
        .await
        .ok();
    assert_has(world.call("note", json!({})).await, "was revoked");

    let lock = format!(
        "[[neuro]]\nname = 'note'\nsource = '{source}'\nresolved = 'other.wasm'\ndigest = '{digest}'"
    );
    world.write("other.lock", lock);
    assert_has(
        world
            .neo(&["skill", "install", "other.lock"])
            .await
            .exits(2)
            .stderr,
        "is not in its `source`",
    );
}
