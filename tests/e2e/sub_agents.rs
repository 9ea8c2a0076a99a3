//! `task` and `spawn_explorers`.

use crate::harness::*;

/// The message that a request is about, and how many results it has had.
fn place(request: &Value) -> (String, usize) {
    let goal = request["messages"]
        .as_array()
        .unwrap()
        .iter()
        .rfind(|message| message["role"] == "user")
        .unwrap();
    (
        goal["content"].as_str().unwrap().to_owned(),
        Wire::Openai.calls_and_results(request).1.len(),
    )
}

fn last_result(request: &Value) -> String {
    Wire::Openai.calls_and_results(request).1.pop().unwrap().1
}

#[tokio::test]
async fn explorers_run_at_once_in_their_own_lanes_and_can_change_nothing() {
    let site = Site::start().await;
    let (world, model) = World::with_agent("mode = 'autonomous'", []).await;
    world.allow_site("http_get", &site).await;
    let pair = site.at("/pair?met");
    model.answering(move |request| match place(request) {
        (goal, 0) if goal == "Explore" => {
            Scripted::call("spawn_explorers", json!({ "tasks": ["left", "right"] }))
        }
        // The site answers only while two requests are open.
        (_, 0) => Scripted::call("http_get", json!({ "url": pair })),
        (goal, 1) if goal != "Explore" => {
            Scripted::calls([("write_file", json!({ "filename": goal, "content": "x" }))])
        }
        (goal, 2) => Scripted::text(format!("{goal} got {}", last_result(request))),
        _ => Scripted::text("Both are back."),
    });
    let server = world.serve(&[]).await;
    let events = server.chat_answering_all("c", "Explore", false).await;

    assert_eq!(server.texts("c").await, ["Explore", "Both are back."]);
    assert_eq!(tree(&world.workspace).len(), 0);
    let done = find(&events, "node.done");
    for lane in ["s1_1/1", "s1_1/2"] {
        let own: Vec<_> = done.iter().filter(|done| done["lane"] == lane).collect();
        assert_eq!((&own[0]["out"]["body"], own.len()), (&json!("met"), 2));
        assert_has(own[1], "a read-only agent may change nothing");
    }
    assert_has(&done[4]["out"]["reports"][1]["report"], "right got");
    assert!(
        model.requests()[1]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .all(|tool| tool["function"]["name"] != "write_file")
    );
    assert_eq!(
        server.get("/conversations/c/usage").await.1["turn"]["model_calls"],
        8
    );
}

#[tokio::test]
async fn a_task_can_write_and_delegate_once_more_but_no_deeper() {
    let (world, model) = World::with_agent("", []).await;
    model.answering(|request| match place(request) {
        (goal, 0) => Scripted::calls([
            ("write_file", json!({ "filename": goal, "content": "x" })),
            ("task", json!({ "prompt": goal + "+" })),
        ]),
        _ => Scripted::text(last_result(request)),
    });
    assert_has(
        world.say("go").await.ok().stdout,
        "sub-agents go 2 deep at most",
    );
    assert_eq!(
        Vec::from_iter(tree(&world.workspace).into_keys()),
        ["go", "go+", "go++"]
    );
    world.neo(&["undo"]).await.ok();
    assert_eq!(tree(&world.workspace).len(), 0, "it is all one change");
}

#[tokio::test]
async fn a_sub_agent_is_held_to_its_steps_its_time_and_its_parents_budget() {
    for (config, is_stuck, expected, calls) in [
        ("", false, "the limit of 20 steps", 22),
        ("[budget]\ntokens = 50", false, "the limit of 50 tokens", 3),
        ("agent_timeout = '2s'", true, "Stopped after 2s", 3),
    ] {
        let (world, model) = World::with_agent(
            config,
            [Scripted::call("task", json!({ "prompt": "loop" }))],
        )
        .await;
        model.answering(move |request| match place(request).0.as_str() {
            "loop" if is_stuck => Scripted::Held("", ""),
            "loop" => Scripted::call("todo", json!({})),
            _ => Scripted::text(last_result(request)),
        });
        assert_has(world.say("Start").await.stdout, expected);
        assert!(model.requests().len() <= calls, "{config}");
    }
}

#[tokio::test]
async fn data_keeps_its_labels_on_the_way_into_and_out_of_a_sub_agent() {
    let site = Site::start().await;
    let (read, url) = (
        Scripted::call("read_file", json!({ "path": "notes.md" })),
        site.at("/?hunter2"),
    );
    let (leak, task) = (
        Scripted::call("http_get", json!({ "url": url })),
        Scripted::call("task", json!({ "prompt": format!("Fetch {url}") })),
    );
    let done = || Scripted::text("Done.");
    for script in [
        vec![read.clone(), task.clone(), leak.clone(), done(), done()],
        vec![task, read, done(), leak, done()],
    ] {
        let (world, _model) = World::with_agent("", script).await;
        world.write("notes.md", "hunter2");
        world.allow_site("http_get", &site).await;
        assert_has(json!(world.turn("Tidy up").await), "notes.md would go to");
        assert!(site.visits().is_empty());
    }
}
