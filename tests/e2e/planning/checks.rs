//! The checks on a planner's plans and words, whatever its model.

use crate::harness::*;

fn writing(more: Value) -> Value {
    let mut params = json!({ "path": "./list.txt", "content": "new" });
    params
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    node("write_file", params)
}

#[tokio::test]
async fn a_file_that_was_not_read_is_replaced_only_if_the_plan_says_so() {
    let reading = |neuro, path| node(neuro, json!({ "path": path, "pattern": "o" }));
    let after = |first: Value| {
        let mut second = writing(json!({}));
        second["after"] = json!(["r"]);
        json!({ "r": first, "w": second })
    };
    let read = |path| node("read_file", json!({ "path": path }));
    for (nodes, expected) in [
        (json!({ "w": writing(json!({})) }), "old"),
        (after(read("other.txt")), "old"),
        (after(reading("grep", "list.txt")), "old"),
        (after(writing(json!({ "append": true }))), "oldnew"),
        (after(read("list.txt")), "new"),
        (json!({ "w": writing(json!({ "append": true })) }), "oldnew"),
        (json!({ "w": writing(json!({ "overwrite": true })) }), "new"),
    ] {
        let (world, model) =
            World::with_model([Scripted::plan(nodes.clone()), Scripted::text("Well.")]).await;
        world.write("list.txt", "old");
        world.write("other.txt", "x");
        world.say("Add a line").await;
        assert_eq!(world.read("list.txt").unwrap(), expected, "{nodes}");
        assert_eq!(
            model.question(1).contains("exists, and has not been read"),
            expected == "old"
                || nodes
                    .get("r")
                    .is_some_and(|first| first["neuro"] == "write_file")
        );
    }
}

#[tokio::test]
async fn a_read_in_an_earlier_turn_counts_and_a_person_needs_none() {
    let script = [
        Scripted::call("read_file", json!({ "path": "list.txt" })),
        Scripted::text("Read."),
        Scripted::call(
            "write_file",
            json!({ "path": "list.txt", "content": "new" }),
        ),
        Scripted::text("Written."),
    ];
    let (world, _model) = World::with_agent("", script).await;
    world.write("list.txt", "old");
    world.go_on("Read it").await.ok();
    world.go_on("Write it").await.ok();
    assert_eq!(world.read("list.txt").unwrap(), "new");
    world
        .say("write_file path=list.txt content=mine")
        .await
        .ok();
    assert_eq!(world.read("list.txt").unwrap(), "mine");
}

#[tokio::test]
async fn a_claim_that_the_results_do_not_bear_out_is_not_the_last_word() {
    let deleting = json!({ "a": { "neuro": "delete_file", "params": { "path": "absent" }, "on_error": "skip" } });
    let (world, _model) = World::with_model([
        Scripted::plan(deleting),
        Scripted::text("It has been deleted."),
    ])
    .await;
    let events = world.turn("Delete it").await;
    assert_has(
        find(&events, "assistant").last().unwrap(),
        "Nothing was changed",
    );
}

#[tokio::test]
async fn under_a_schema_neither_json_nor_words_beside_a_plan_are_shown_and_a_repeat_ends_the_turn()
{
    let plan =
        json!({ "nodes": { "a": node("echo", json!({ "text": "ran" })) }, "reply": "All done." });
    let script = [
        "{",
        r#"{"reply": "wait"}"#,
        &plan.to_string(),
        r#"{"step": 1}"#,
        r#"{"step": 1}"#,
    ]
    .map(Scripted::text);
    let (world, model) = World::with_model(script).await;
    world.configure("[models.'openai/scripted']\ntools = false");
    assert_eq!(find(&world.turn("Go").await, "assistant"), ["Echo: ran"]);
    assert_has(
        world.say("Go").await.exits(1).stdout,
        "could not make a sound plan",
    );
    assert_eq!(model.requests().len(), 5);
}
