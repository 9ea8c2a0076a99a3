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
async fn a_change_that_is_made_between_a_read_and_a_write_is_not_lost() {
    let read = || Scripted::call("read_file", json!({ "path": "list.txt" }));
    let write = |content| {
        let params = json!({ "path": "list.txt", "content": content });
        Scripted::call("write_file", params)
    };
    let edit = json!({ "path": "list.txt", "old": "a", "new": "A" });
    let (world, model) = World::with_agent("", [read(), Scripted::text("Read.")]).await;
    world.write("list.txt", "a");
    world.go_on("Read it").await.ok();
    world.write("list.txt", "a b");
    model.then([write("a c"), Scripted::text("Stopped.")]);
    world.go_on("Add c").await;
    assert_eq!(world.read("list.txt").unwrap(), "a b");
    assert_has(model.results(3).concat(), "has changed since it was read");

    let own_edit = Scripted::call("edit_file", edit);
    model.then([read(), own_edit, write("A b c"), Scripted::text("Done.")]);
    world.go_on("Try again").await.ok();
    assert_eq!(world.read("list.txt").unwrap(), "A b c");
}

#[tokio::test]
async fn of_two_plans_that_read_and_then_write_one_file_the_later_fails() {
    let (world, site) = (World::new(), Site::start().await);
    world.allow_site("http_get", &site).await;
    world.write("list.txt", "a");
    let adding = |letter: &str| {
        world.run_plan(json!({
            "r": node("read_file", json!({ "path": "list.txt" })),
            "both": { "neuro": "http_get", "params": { "url": site.at("/pair") }, "after": ["r"] },
            "w": { "neuro": "write_file", "params": { "path": "list.txt", "content": format!("{{{{r.content}}}}{letter}") }, "after": ["both"] },
        }))
    };
    let (first, second) = tokio::join!(adding("b"), adding("c"));
    let outcome = (first.code, second.code, world.read("list.txt").unwrap());
    assert!(
        outcome == (0, 1, "ab".into()) || outcome == (1, 0, "ac".into()),
        "{first:#?} {second:#?}"
    );
}

#[tokio::test]
async fn a_written_decimal_does_not_go_into_a_text_with_other_digits() {
    let world = World::new();
    let run = async |items: &str, text: &str| {
        let node =
            format!(r#""neuro": "echo", "params": {{"text": "{text}"}}, "for_each": {items}"#);
        let plan = format!(r#"{{"nodes": {{"a": {{{node}}}}}}}"#);
        Run::of(&mut world.command(&["plan", "run", "-"]), &plan).await
    };
    for (items, text) in [("[3.10]", "v{{item}}"), (r#"[{"v": 3.10}]"#, "v{{item.v}}")] {
        assert_has(run(items, text).await.exits(2).stdout, "put it in quotes");
    }
    let shown = run(r#"["3.10", 4]"#, "v{{item}}").await.ok().stdout;
    assert!(shown.contains("v3.10") && shown.contains("v4"), "{shown}");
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
