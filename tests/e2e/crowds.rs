//! Too much at once, too many neuros, and readers that do not keep up.

use futures::{StreamExt, stream};
use neo_protocol::limits;

use crate::harness::*;

#[tokio::test]
async fn past_the_limit_of_open_turns_the_answer_is_429_and_nothing_is_stored() {
    let (world, model) = World::with_model([]).await;
    model.answering(|_| Scripted::Later(Box::new(Scripted::text("Hi"))));
    let server = &world.serve(&[]).await;
    let filling = stream::iter(0..limits::OPEN_TURNS)
        .map(async |turn| server.begin(&(turn % 16).to_string(), "Hello").await);
    filling.buffer_unordered(8).count().await;

    let message = json!({ "role": "user", "content": "Hello" });
    for (path, body) in [
        ("/chat", json!({ "cid": "late", "text": "Hello" })),
        ("/conversations/0/rewind", json!({})),
        (
            "/v1/chat/completions",
            json!({ "model": "general", "messages": [message] }),
        ),
    ] {
        let refused = server
            .client
            .post(server.at(path))
            .json(&body)
            .send()
            .await
            .unwrap();
        assert_eq!(
            (
                refused.status().as_u16(),
                refused.headers()["retry-after"].to_str().unwrap()
            ),
            (429, "1")
        );
    }
    assert_eq!(server.get("/conversations/late/messages").await.0, 404);
    assert_eq!(
        server.call("echo", json!({ "text": "a" })).await["reply"],
        "Echo: a"
    );

    let mut events = server.events("0", "").await;
    server.post("/chat/0/cancel", json!({})).await;
    for _ in 0..3 {
        events.until("task.done").await;
    }
    assert_eq!(server.chat("late", "echo text=b").await["reply"], "Echo: b");
}

#[tokio::test]
async fn a_reader_that_stalls_delays_nobody_and_misses_nothing() {
    let world = World::new();
    let server = world.serve(&[]).await;
    let (mut stalled, mut prompt) = (
        server.websocket("/ws/c").await,
        server.websocket("/ws/c").await,
    );
    // More than the socket's buffers hold, and then more events than Neo holds for a reader.
    let (sizes, mut expected) = ([[1 << 20, 1].repeat(6), vec![1; 150]].concat(), Vec::new());
    for size in &sizes {
        server
            .chat("c", &format!("echo text={}", "x".repeat(*size)))
            .await;
        expected.extend(prompt.until("task.done").await);
    }
    let mut caught_up = Vec::new();
    for _ in &sizes {
        caught_up.extend(stalled.until("task.done").await);
    }
    assert!(caught_up == expected);
    assert!(
        expected[1..]
            .iter()
            .zip(1..)
            .all(|(event, seq)| event["seq"] == seq)
    );
}

#[tokio::test]
async fn only_a_neuros_latest_versions_stay_compiled() {
    let world = World::with_own_cache();
    let folder = world.home.join("skills/changing");
    write(&folder.join("neuro.toml"), manifest("changing", ""));
    for version in 0..limits::CACHED_VERSIONS + 2 {
        write(
            &folder.join("neuro.wasm"),
            guests::wat("recurse", version as i64),
        );
        assert_eq!(world.call("changing", json!({})).await, json!({}));
        assert_eq!(
            world.compiled().len(),
            limits::CACHED_VERSIONS.min(version + 1)
        );
    }
}

#[tokio::test]
async fn a_first_call_finds_its_neuro_however_its_manifest_names_it() {
    let world = World::new();
    for (name, opening) in [
        ("plain", "name = 'plain'\ndescription = ''"),
        ("late", "description = \"name = 'other'\"\nname = 'late'"),
        ("escaped", "name = \"\\u0065scaped\"\ndescription = ''"),
        (
            "long",
            "# name = 'other'\r\nname = \"\"\"long\"\"\"\r\ndescription = ''",
        ),
    ] {
        // It must win over one that is easier to find.
        world.install(name, "version_one", "");
        let folder = world.root.join("more").join(format!("z{}", name.len()));
        write(&folder.join("neuro.wasm"), guests::wasm("version_two"));
        write(&folder.join("neuro.toml"), opening);
        assert_eq!(
            world
                .call_with(&["--skills", "../more"], name, json!({}))
                .await["version"],
            "two",
            "{name}"
        );
    }
}
