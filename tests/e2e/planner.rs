//! From a message to a plan, and back to the planner when it goes wrong.

use crate::harness::*;

const ADD: &str = "[inputs]\na = { type = 'integer' }\nb = { type = 'integer' }\n[outputs]\nsum = { type = 'integer' }";

fn started(events: &[Value]) -> Vec<&str> {
    find(events, "node.start")
        .iter()
        .map(|start| start["id"].as_str().unwrap())
        .collect()
}

#[tokio::test]
async fn one_model_call_yields_a_diamond_whose_branches_overlap_and_pass_typed_values() {
    let site = Site::start().await;
    // The site answers `/pair` only while two requests are open, so this ends only if they overlap.
    let diamond = json!({
        "top": node("add", json!({ "a": 40, "b": "2" })),
        "left": node("http_get", json!({ "url": site.at("/pair?{{top.sum}}") })),
        "right": node("http_get", json!({ "url": site.at("/pair?1{{top.sum}}") })),
        "bottom": node("reflect", json!({ "value": {
            "reply": "{{left.body}} and {{right.body}}",
            "typed": ["{{top.sum}}", "{{left.status}}", "{{right.body}}", "{{top}}"],
        }})),
    });
    let (world, model) = World::with_model([Scripted::plan(diamond)]).await;
    world.install("add", "add", ADD);
    world.install("reflect", "reflect", &optional("value"));
    world.allow_site("http_get", &site).await;

    let events = world.turn("Do the diamond").await;
    assert_has(
        topics(&events),
        "node.done node.start node.start node.done node.done node.start assistant node.done task.done",
    );
    assert_eq!(
        find(&events, "node.done")[3]["out"]["typed"],
        json!([42, 200, "142", { "sum": 42 }])
    );
    assert_eq!(find(&events, "assistant"), ["42 and 142"]);
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn a_faulty_plan_is_repaired_on_the_second_try_and_none_of_it_ran() {
    let plan = |file: &str, param: &str| {
        Scripted::plan(json!({
            "save": node("write_file", json!({ "filename": file, "content": "x" })),
            "tell": node("echo", json!({ param: "Saved {{save.filepath}}" })),
        }))
    };
    let (world, model) =
        World::with_model([plan("first.md", "txt"), plan("second.md", "text")]).await;
    let events = world.turn("Save it").await;
    assert_eq!(
        (world.read("first.md"), world.read("second.md").as_deref()),
        (None, Some("x"))
    );
    assert_eq!(started(&events), ["save", "tell"]);
    assert_eq!(find(&events, "assistant"), ["Echo: Saved second.md"]);
    assert_has(
        model.question(1),
        r#"{"node":"tell","message":"unknown parameter `txt` (did you mean `text`?)"}"#,
    );
    assert_has(model.question(1), "first.md");
}

#[tokio::test]
async fn nonsense_goes_back_three_times_and_then_fails_the_turn() {
    let nonsense = [
        "{\"nodes\": {\"a\": ",
        "7",
        "{}",
        r#"{"nodes": {"a": {"neuro": "rm_rf"}}}"#,
    ];
    let (world, model) = World::with_model(nonsense.map(|text| Scripted::Tool(text.into()))).await;
    let events = world.turn("Do it").await;
    assert_eq!(
        (
            status(&events),
            started(&events).len(),
            model.requests().len()
        ),
        (&json!("failed"), 0, 4)
    );
    assert_has(model.question(1), "not valid JSON");
    assert_has(
        find(&events, "assistant")[0],
        "node `a`: unknown neuro `rm_rf`",
    );
}

#[tokio::test]
async fn the_replier_words_results_when_no_node_replies() {
    let plan = json!({ "said": node("echo", json!({ "text": "x" })), "saved": node("write_file", json!({ "path": "a", "content": "{{said.reply}}" })) });
    let (world, model) =
        World::with_model([Scripted::plan(plan), Scripted::text("I saved it.")]).await;
    let events = world.turn("Save an echo").await;
    assert_eq!(
        find(&events, "assistant"),
        ["I saved it."],
        "a reply that another node uses is not shown"
    );
    assert_eq!(
        find(&events, "assistant.delta")[0],
        &json!({ "id": "replier", "text": "I sav" })
    );
    assert_has(model.question(1), r#""out":{"filepath":"a"}"#);
}

#[tokio::test]
async fn a_failure_replans_and_finished_nodes_stay_finished() {
    let plan = |path: &str| {
        Scripted::plan(json!({
            "count": node("counter", json!({})),
            "read": { "neuro": "read_file", "params": { "path": path }, "after": ["count"] },
            "tell": node("echo", json!({ "text": "{{count.count}} {{read.content}}" })),
        }))
    };
    let (world, model) = World::with_model([plan(".env"), plan("notes.md")]).await;
    world
        .admit("counter", "", "[capabilities]\nstore = true")
        .await;
    world.write("notes.md", "note");
    let events = world.turn("Read it").await;
    assert_eq!(
        (started(&events), status(&events)),
        (vec!["count", "read", "read", "tell"], &json!("completed"))
    );
    let [notice, reply] = find(&events, "assistant")[..] else {
        panic!("{events:#?}")
    };
    assert_has(notice, "--allow read=.env");
    assert_eq!(reply, "Echo: 1 note");
    assert_has(
        model.question(1),
        r#""error":"denied","message":"it may not read `.env`, which a wildcard does not cover""#,
    );
    assert!(
        !model.question(1).contains("--allow"),
        "the remedy is for the person alone"
    );
}

#[tokio::test]
async fn replanning_stops_after_three_attempts_and_abort_allows_none() {
    let failing = json!({ "a": node("read_file", json!({ "path": "absent" })) });
    let (world, model) = World::with_model(vec![Scripted::plan(failing); 4]).await;
    let events = world.turn("Read it").await;
    assert_eq!(
        (started(&events).len(), status(&events)),
        (4, &json!("failed"))
    );
    assert_eq!(
        find(&events, "assistant")[4],
        "⚠️ Replanning aborted after 3 attempts."
    );

    model.then([Scripted::plan(json!({
        "slow": node("wait", json!({ "seconds": 3000 })),
        "a": { "neuro": "read_file", "params": { "path": "absent" }, "on_error": "abort" },
    }))]);
    let events = world.turn("Read it").await;
    assert_eq!(
        (status(&events), model.requests().len()),
        (&json!("failed"), 5)
    );
    assert_eq!(find(&events, "node.done")[1]["out"]["error"], "cancelled");
}

#[tokio::test]
async fn an_output_can_ask_to_replan_and_the_next_plan_can_refer_to_it() {
    let first =
        json!({ "a": node("reflect", json!({ "value": { "replan": true, "found": [3, 4] } })) });
    let second = json!({ "b": node("echo", json!({ "text": "{{a.found[1]}}" })) });
    let (world, _model) = World::with_model([Scripted::plan(first), Scripted::plan(second)]).await;
    world.install("reflect", "reflect", &optional("value"));
    assert_eq!(world.say("Look around").await.ok().stdout, "Echo: 4\n");
}

#[tokio::test]
async fn again_spends_steps_and_not_replans() {
    let step = |id: usize| {
        Scripted::Tool(json!({ "nodes": { id.to_string(): node("prime_checker", json!({ "number": 7 })) }, "again": true }).to_string())
    };
    // The repeated node has finished, so it does not run again.
    let (world, model) = World::with_model(
        [0, 1, 2, 3, 4, 5, 5]
            .map(step)
            .into_iter()
            .chain([Scripted::text("Done.")]),
    )
    .await;
    let events = world.turn("Keep going").await;
    assert_eq!(
        (started(&events).len(), find(&events, "assistant")),
        (6, vec![&json!("Done.")])
    );

    model.then((0..50).map(step));
    let events = world.turn("Never stop").await;
    assert_eq!(
        (started(&events).len(), status(&events)),
        (40, &json!("failed"))
    );
    assert_has(find(&events, "assistant")[0], "limit of 40 steps");
}

#[tokio::test]
async fn the_originals_answers_work_as_json_messages() {
    let chain = json!({ "ok": true, "flow": { "start": "n0", "nodes": {
        "n0": { "neuro": "prime_checker", "params": { "number": "97" }, "next": "n1" },
        "n1": { "neuro": "echo", "params": { "text": "{{state.is_prime}}" }, "next": null },
    }}});
    let (world, model) = World::with_model([]).await;
    for (answers, expected) in [
        (vec![format!("```json\n{chain}\n```")], "Echo: true\n"),
        (
            vec![
                json!({ "ok": true, "flow": { "type": "reply" } }).to_string(),
                "Hello".into(),
            ],
            "Hello\n",
        ),
        (
            vec![json!({ "ok": false, "flow": null, "question": "Which file?" }).to_string()],
            "Which file?\n",
        ),
        (
            vec![json!({ "ok": false, "flow": null, "missing": ["echo", "fly"] }).to_string()],
            "⚠️ missing neuro(s): fly.\n",
        ),
        (
            vec![json!({ "colour": "blue" }).to_string()],
            "{\"colour\":\"blue\"}\n",
        ),
    ] {
        model.then(answers.into_iter().map(Scripted::Text));
        assert_eq!(world.say("Do it").await.stdout, expected);
    }
}

#[tokio::test]
async fn two_nodes_that_stream_at_once_are_shown_one_after_the_other() {
    let word = |data: &str| node("result_to_reply", json!({ "data": data }));
    let (first, second) = ("one ".repeat(200) + "end", "two ".repeat(200) + "end");
    let script = [
        Scripted::plan(json!({ "a": word("x"), "b": word("y") })),
        Scripted::text(&first),
        Scripted::text(&second),
    ];
    let (world, _model) = World::with_model(script).await;
    let run = world.say("Sum up both").await.ok();
    let mut lines: Vec<&str> = run.stdout.lines().collect();
    lines.sort();
    assert_eq!(lines, [first, second]);
}

#[tokio::test]
async fn a_planner_is_an_ordinary_neuro_that_a_profile_can_replace() {
    let world = World::new();
    let answer =
        "{ plan = { nodes = { a = { neuro = 'prime_checker', params = { number = 4 } } } } }";
    world.install(
        "fixed",
        "reflect",
        &format!("[inputs]\nvalue = {{ default = {answer} }}"),
    );
    write(
        &world.home.join("profiles/mine.json"),
        r#"{"planner": "fixed"}"#,
    );
    assert_eq!(
        world
            .neo(&["--profile", "mine", "-p", "Anything at all"])
            .await
            .ok()
            .stdout,
        "is_prime: false\n"
    );
}

#[tokio::test]
async fn a_replan_cannot_use_a_failed_node_or_redo_finished_items() {
    let site = Site::start().await;
    let each = |urls: [&str; 2]| json!({ "neuro": "http_get", "for_each": urls, "params": { "url": "{{item}}" } });
    let (world, model) = World::with_model([
        Scripted::plan(json!({ "a": each([&site.at("/?1"), "nonsense"]) })),
        Scripted::plan(json!({ "b": node("echo", json!({ "text": "See {{a.items}}." })), "p": node("planner", json!({ "goal": "" })) })),
        Scripted::plan(json!({ "a.2": each([&site.at("/?1"), &site.at("/?2")]), "b": node("echo", json!({ "text": "{{a.2.items[0].body}}!" })) })),
    ])
    .await;
    world.allow_site("http_get", &site).await;
    assert!(
        world
            .say("Fetch both")
            .await
            .ok()
            .stdout
            .ends_with("Echo: 1!\n")
    );
    assert_has(model.question(2), "`{{a.items}}` has no value: `a` failed");
    assert_has(model.question(2), "hides `planner`");
    assert_eq!(site.visits().len(), 2);
}
