//! The record of each call.

use super::Arena;
use crate::harness::*;

#[tokio::test]
async fn each_call_is_recorded_with_its_grant_its_cost_and_what_it_touched() {
    let arena = Arena::new().await;
    arena
        .with_files("rename")
        .await
        .works(json!({ "path": "out/old.md", "to": "out/new.md" }))
        .await;
    arena
        .with_site("request", "hosts")
        .await
        .works(json!({ "url": arena.site.at("/a?private=query") }))
        .await;
    arena
        .with_files("read")
        .await
        .fails("denied", json!({ "path": "private/diary.md" }))
        .await;
    let turn = arena.server.chat("c", "read_file path=docs/guide.md").await["turn"].clone();
    arena
        .with("hog", "")
        .await
        .works(json!({ "mib": 20 }))
        .await;

    let calls = arena.server.get("/audit?limit=5").await.1;
    let [hog, in_chat, refused, request, rename] = &calls.as_array().unwrap()[..] else {
        panic!("{calls}")
    };
    assert!(
        hog["peak_memory"].as_u64().unwrap() > 20 << 20 && hog["fuel"].as_u64().unwrap() > 20 << 20
    );
    assert_eq!(
        (&in_chat["turn"], &in_chat["node"], &in_chat["read"]),
        (&turn, &json!("n0"), &json!(["docs/guide.md"]))
    );
    assert_eq!(in_chat["grant"]["only_paths"], json!(["docs/guide.md"]));
    assert_eq!(refused["outcome"], "denied");
    assert_has(
        refused["refusals"][0]["message"].as_str().unwrap(),
        "add `read = [\"private/diary.md\"]` under [capabilities]",
    );
    assert_eq!(request["hosts"], json!([arena.site.url]));
    assert_eq!(rename["written"], json!(["out/new.md", "out/old.md"]));
    assert_eq!(
        (
            &rename["grant"]["mode"],
            &rename["grant"]["capabilities"]["write"]
        ),
        (&json!("autonomous"), &json!(["out/**"]))
    );
    assert_has(
        arena.world.neo(&["audit", "rename"]).await.ok().stdout,
        "  changed out/new.md, out/old.md",
    );
}

#[tokio::test]
async fn a_call_that_only_computed_is_recorded_before_its_process_exits() {
    let world = World::new();
    world.call("echo", json!({ "text": "a" })).await;
    assert_eq!(
        world.neo(&["audit", "--json"]).await.ok().json()[0]["neuro"],
        "echo"
    );
}
