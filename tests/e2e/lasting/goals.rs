//! A conversation's goal.

use crate::harness::*;

#[tokio::test]
async fn the_planner_sees_the_goal_and_turns_link_to_it_until_its_evidence_is_in() {
    let (world, model) = World::with_model(["One.", "Two."].map(Scripted::text)).await;
    let server = world.serve(&[]).await;
    for message in [
        "/goal Ship the Report",
        "/goal milestone Draft it",
        "/goal evidence The tests pass",
        "/goal check m1 in draft.md",
        "/goal show",
        "Go on",
    ] {
        assert_eq!(
            server.chat("c", message).await["status"],
            "completed",
            "{message}"
        );
    }
    for part in [
        "Goal: Ship the Report",
        "[x] M1 Draft it (in draft.md)",
        "[ ] E1 The tests pass",
    ] {
        assert_has(&model.prompt(0)[0], part);
    }
    assert_eq!(server.get("/tasks?cid=c").await.1[0]["goal"], 1);
    assert_has(
        &server.chat("c", "/goal done").await["reply"],
        "still open: E1",
    );
    assert_has(
        &server.chat("c", "/goal check E2").await["reply"],
        "no `E2`",
    );
    assert_eq!(
        server
            .post(
                "/conversations/c/goal",
                json!({ "action": "check", "text": "E1" })
            )
            .await
            .1["evidence"][0]["done"],
        true
    );
    assert_has(
        &server.chat("c", "/goal done").await["reply"],
        "The goal is met",
    );
    server.chat("c", "And now?").await;
    assert!(
        !model.prompt(1).concat().contains("Ship")
            && server.get("/tasks").await.1[0]["goal"].is_null()
    );
}
