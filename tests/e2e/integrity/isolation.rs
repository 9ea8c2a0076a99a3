//! Calls that touch the same things take turns, and the rest run at once.

use futures::future::join_all;

use super::with_transact;
use crate::harness::*;

#[tokio::test]
async fn edits_to_one_file_from_turns_requests_plans_and_processes_are_all_kept() {
    let world = World::new();
    let padding = "pad line\n".repeat(3_000);
    let lines = |word: &str| {
        (0..16)
            .map(|line| format!("<{line}>{word}\n"))
            .collect::<String>()
            + &padding
    };
    world.write("f.txt", lines("todo"));
    let edit = |line: usize| json!({ "path": "f.txt", "old": format!("<{line}>todo"), "new": format!("<{line}>finished") });
    let server = world.serve(&[]).await;
    let in_a_turn = async |line: usize| {
        let text = format!("edit_file path=f.txt old=<{line}>todo new=<{line}>finished");
        assert_eq!(
            server.chat(&line.to_string(), &text).await["status"],
            "completed"
        );
    };
    let nodes = (12..16)
        .map(|line| (format!("n{line}"), node("edit_file", edit(line))))
        .collect();
    tokio::join!(
        join_all((0..4).map(in_a_turn)),
        join_all((4..8).map(|line| server.call("edit_file", edit(line)))),
        join_all((8..12).map(|line| world.call("edit_file", edit(line)))),
        world.run_plan(Value::Object(nodes)),
    );
    assert!(world.read("f.txt").unwrap() == lines("finished"));
}

#[tokio::test]
async fn nodes_that_count_in_one_store_each_get_their_own_number() {
    let world = World::new();
    world
        .admit("counter", "", "[capabilities]\nstore = true")
        .await;
    let nodes: Value = (0..10)
        .map(|index| (format!("n{index}"), node("counter", json!({}))))
        .collect();
    let runs = join_all((0..3).map(|_| world.run_plan(nodes.clone()))).await;
    let outputs = runs
        .into_iter()
        .flat_map(|run| run.ok().json()["outputs"].as_object().unwrap().clone());
    let mut counts: Vec<u64> = outputs
        .map(|(_, out)| out["count"].as_u64().unwrap())
        .collect();
    counts.sort();
    assert_eq!(counts, Vec::from_iter(1..=30));
}

#[tokio::test]
async fn calls_that_touch_different_things_or_only_read_run_at_once() {
    let site = Site::start().await;
    let world = with_transact(&site).await;
    let server = world.serve(&[]).await;
    // The site answers only while both requests are open.
    let params = |steps: &str| json!({ "steps": steps, "url": site.at("/pair") });
    let (one, other) = tokio::join!(
        server.call("transact", params("file/c file/a! key/a!")),
        world.call("transact", params("file/c file/b! key/b!")),
    );
    assert_eq!(
        (&one["reply"], &other["reply"]),
        (&json!("done"), &json!("done"))
    );
}

#[tokio::test]
async fn a_call_waits_for_half_done_work_and_never_sees_what_is_rolled_back() {
    for is_killed in [false, true] {
        let site = Site::start().await;
        let world = with_transact(&site).await;
        let params =
            json!({ "steps": "file/a! key/a! folder/a!", "url": site.at("/gate"), "fail": true })
                .to_string();
        let mut writer = world
            .command(&["skill", "run", "transact", "--params", &params])
            .spawn()
            .unwrap();
        site.wait_for_visits(1).await;

        let server = world.serve(&[]).await;
        let mut events = server.events("c", "").await;
        server
            .begin("c", "transact steps=\"folder/a file/a key/a\"")
            .await;
        assert_has(events.until("warning").await.pop().unwrap(), "wait");
        if is_killed {
            writer.kill().await.unwrap();
        }
        site.open_gate();
        let events = events.until("task.done").await;
        assert_eq!(
            find(&events, "node.done")[0]["out"]["saw"],
            json!({ "folder/a": 0, "file/a": 0, "key/a": 0 })
        );
    }
}

#[tokio::test]
async fn a_call_that_waits_can_be_cancelled() {
    let site = Site::start().await;
    let world = with_transact(&site).await;
    let server = world.serve(&[]).await;
    let mut events = server.events("second", "").await;
    server
        .begin(
            "first",
            &format!("transact steps=file/a! url={}", site.at("/gate")),
        )
        .await;
    site.wait_for_visits(1).await;
    server
        .begin("second", "write_file path=file/a content=second")
        .await;
    events.until("warning").await;
    server.post("/chat/second/cancel", json!({})).await;
    assert_eq!(status(&events.until("task.done").await), "cancelled");
    assert_has(world.read("file/a").unwrap(), "saw");
}

#[tokio::test]
async fn grants_and_revocations_from_many_processes_are_each_one_transaction() {
    let world = World::new();
    let allow = async |file: &str| {
        world
            .neo(&[
                "skill",
                "grant",
                "read_file",
                "--allow",
                &format!("read={file}"),
                "--yes",
            ])
            .await
            .ok();
    };
    let allowed = async || {
        let neuros = world.neo(&["skill", "list", "--json"]).await.ok().json();
        let read_file = neuros
            .as_array()
            .unwrap()
            .iter()
            .find(|neuro| neuro["name"] == "read_file")
            .unwrap();
        read_file["allowed"]["read"]
            .as_array()
            .cloned()
            .unwrap_or_default()
    };
    join_all((0..12).map(async |index| allow(&format!(".env{index}")).await)).await;
    assert_eq!(allowed().await.len(), 12);
    for _ in 0..5 {
        allow(".env").await;
        tokio::join!(
            allow(".npmrc"),
            world.neo(&["skill", "revoke", "read_file"])
        )
        .1
        .ok();
        assert!(!allowed().await.contains(&json!(".env")));
    }
}

#[tokio::test]
async fn secrets_that_are_set_at_once_are_all_kept() {
    let world = World::new();
    let set = async |index| {
        let mut command = world.command(&[
            "secret",
            "set",
            &format!("KEY_{index}"),
            "--host",
            "example.com",
        ]);
        Run::of(&mut command, "a secret value").await.ok();
    };
    join_all((0..12).map(set)).await;
    assert_eq!(
        world
            .neo(&["secret", "list"])
            .await
            .ok()
            .stdout
            .matches("KEY_")
            .count(),
        12
    );
}
