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
        .map(async |turn| server.begin(&(turn % 64).to_string(), "Hello").await);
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
async fn conversations_that_wait_for_the_model_or_sleep_hold_up_no_call() {
    const CROWD: usize = 300;
    let (world, model) = World::with_model([]).await;
    model.answering(|request| {
        let message = request["messages"].as_array().unwrap().last().unwrap();
        let (_, name) = message["content"]
            .as_str()
            .unwrap()
            .rsplit_once("I am ")
            .unwrap();
        let plan = json!({ "a": node("echo", json!({ "text": name.split('.').next() })) });
        Scripted::Later(Box::new(Scripted::plan(plan)))
    });
    let server = &world.serve(&[]).await;
    for cid in 0..CROWD {
        server
            .begin(&format!("asleep{cid}"), "wait seconds=3000")
            .await;
    }
    let ask = async |cid: usize| server.chat(&cid.to_string(), &format!("I am {cid}.")).await;
    let meanwhile = async {
        model.wait_for_requests(CROWD).await;
        assert_eq!(
            server.call("echo", json!({ "text": "a" })).await["reply"],
            "Echo: a"
        );
        let slept = std::time::Instant::now();
        assert_has(
            server.call("wait", json!({ "seconds": 0.2 })).await,
            "Waited",
        );
        assert!(slept.elapsed().as_secs_f64() >= 0.2);
        let mut events = server.events("asleep299", "").await;
        server.post("/chat/asleep299/cancel", json!({})).await;
        assert_eq!(status(&events.until("task.done").await), "cancelled");
        model.release();
    };
    let (ended, ()) = tokio::join!(futures::future::join_all((0..CROWD).map(ask)), meanwhile);
    for (cid, end) in ended.iter().enumerate() {
        assert_eq!(end["reply"], format!("Echo: {cid}"));
    }
    assert_eq!(model.requests().len(), CROWD, "none was asked twice");
    assert_eq!(
        server.get("/conversations/299/usage").await.1["calls"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(
        server
            .post(&format!("/tasks/{}/replay", ended[299]["turn"]), json!({}))
            .await
            .1["same"],
        true
    );
}

#[tokio::test]
async fn a_long_run_takes_less_than_twice_its_results_and_deleting_gives_that_back() {
    const FILES: usize = 30;
    let read = |number| Scripted::call("read_file", json!({ "path": format!("{number}.txt") }));
    let script = (0..FILES).map(read).chain([Scripted::text("Done")]);
    let (world, _model) =
        World::with_agent("[models.'openai/scripted']\ncontext = 2000000", script).await;
    let (mut dice, mut results) = (Dice(7), 0);
    for number in 0..FILES {
        let line = |line| format!("{line}: \"{}\"\n", dice.below(1 << 30));
        let text: String = (0..1_400).map(line).collect();
        results += text.len() as u64;
        world.write(&format!("{number}.txt"), text);
    }
    let size = || world.home.join("neo.db").metadata().unwrap().len();
    world.neo(&["--cid", "other", "-p", "/mode"]).await.ok();
    let empty = size();
    world.neo(&["--cid", "c", "-p", "Read them all"]).await.ok();
    assert!(
        size() - empty < 2 * results,
        "{} for {results}",
        size() - empty
    );
    world.neo(&["replay", "2"]).await.ok();
    world
        .neo(&["conversations", "delete", "c", "--yes"])
        .await
        .ok();
    assert!(size() - empty < results / 8, "{} are left", size() - empty);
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
