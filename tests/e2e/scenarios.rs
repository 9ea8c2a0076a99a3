//! `neo scenario`. `tests/external` runs the one in `tests/scenarios` that needs Python.

use crate::harness::*;

async fn run(world: &World, steps: Value, flags: &[&str]) -> Run {
    world.write("my steps.json", steps.to_string());
    world
        .neo(&[&["scenario", "my steps.json"], flags].concat())
        .await
}

#[tokio::test]
async fn the_originals_first_three_conversations_pass_and_leave_nothing_behind() {
    let world = World::new();
    let files = ["1_general", "2_3_lock_screen"]
        .map(|name| guests::repository().join(format!("tests/scenarios/{name}.json")));
    let run = Run::of(world.command(&["scenario"]).args(files), "")
        .await
        .ok();
    assert!(
        run.stdout.ends_with("9 passed, 0 failed, 0 skipped\n"),
        "{run:?}"
    );
    assert!(tree(&world.workspace).is_empty() && tree(&world.home.join("skills")).is_empty());
    assert!(!world.home.join("neo.db").exists());
}

#[tokio::test]
async fn an_original_file_runs_on_the_users_model_and_waits_for_each_whole_turn() {
    let mut slow = json!({ "n0": node("echo", json!({ "text": "first" })), "n1": node("wait", json!({ "seconds": 0.2 })) });
    slow["n1"]["after"] = json!(["n0"]);
    let (world, model) = World::with_model([Scripted::plan(slow), Scripted::text("Neo")]).await;
    world.write(
        "öld.json",
        "\u{feff}[\r\n{\"text\": \"Go\", \"comment\": 1},\r\n{\"text\": \"Who?\", \"expcet\": {}}\r\n]",
    );
    let run = world.neo(&["scenario", "öld.json"]).await.ok();
    assert_has(&run.stdout, "    │ Waited for 0.2 seconds.\n✓ Who?");
    assert_has(
        &run.stderr,
        "step 2 has the key `expcet`, which has no effect; did you mean `expect`?",
    );
    assert_eq!(
        model.messages(1)[1..],
        ["Go", "Echo: first\n\nWaited for 0.2 seconds.", "Who?"]
    );
}

#[tokio::test]
async fn each_unmet_expectation_fails_the_step_and_says_why() {
    let world = World::new();
    world.configure("unconfined_commands = true");
    let (echo, touch) = ("echo text=a", "run_command command='touch a'");
    for (step, fault) in [
        (
            json!({ "text": echo, "expect": { "reply": ["Echo", "b"] } }),
            r#"the reply lacks "b""#,
        ),
        (
            json!({ "text": echo, "expect": { "neuros": "wait" } }),
            "`wait` did not run to its end; these did: echo",
        ),
        (
            json!({ "text": echo, "expect": { "neuros": [] } }),
            "no neuro should have run",
        ),
        (
            json!({ "text": echo, "files": { "a": "1" }, "expect": { "files": { "a": "2" } } }),
            r#"a holds "1", not "2""#,
        ),
        (
            json!({ "text": "read_file path=absent" }),
            r#"its status is "failed", not "completed""#,
        ),
        (
            json!({ "text": echo, "model": ["a"] }),
            "1 of its `model` replies were never asked for",
        ),
        (
            json!({ "text": "Hello", "model": [] }),
            "no reply left under `model`",
        ),
        (
            json!({ "text": echo, "answers": ["yes"] }),
            "1 of its answers were never asked for",
        ),
        (
            json!({ "text": touch }),
            "Neo asked for a yes to `run_command`",
        ),
        (
            json!({ "text": "wait seconds=3000", "timeout": "10ms" }),
            "it timed out after 10ms",
        ),
    ] {
        let report = run(&world, json!([step, { "text": echo }]), &["--json"])
            .await
            .exits(1)
            .json();
        assert_has(
            report["scenarios"][0]["steps"][0]["faults"][0]
                .as_str()
                .unwrap(),
            fault,
        );
        assert_eq!(
            (&report["failed"], &report["skipped"]),
            (&json!(1), &json!(1))
        );
    }
    let refused = json!({ "text": touch, "answers": [false], "expect": { "status": "failed", "files": { "a": false } } });
    run(
        &world,
        json!([refused, { "text": touch, "answers": ["yes"] }]),
        &["--workspace", "."],
    )
    .await
    .ok();
    assert!(world.read("a").is_some());
}

#[tokio::test]
async fn junit_has_a_case_for_each_step_and_keeps_text_as_text() {
    let world = World::new();
    let steps = json!([{ "text": "echo text='<a & \"b\">\u{1}'" }, { "text": "wait seconds=3000", "timeout": 0.01 }, { "text": "/log" }]);
    run(&world, steps, &["--junit", "out/report.xml"])
        .await
        .exits(1);
    let xml = world.read("out/report.xml").unwrap();
    assert_has(
        &xml,
        r#"<testsuite name="my steps.json" tests="3" failures="1" errors="0" skipped="1""#,
    );
    assert_has(
        &xml,
        "<system-out>Echo: &lt;a &amp; &quot;b&quot;&gt;</system-out>",
    );
    assert_has(&xml, r#"<failure message="it timed out after 10ms">"#);
}

#[tokio::test]
async fn a_malformed_file_gets_its_name_and_line_and_nothing_runs() {
    let world = World::new();
    world.write(
        "good.json",
        r#"[{"text": "write_file path=ran content=x"}]"#,
    );
    for (source, expected) in [
        ("[\n{\"text\": \"a\"},\n]", "line 3: trailing comma"),
        ("[\n{\"txet\": \"a\"}]", "line 2: `text` is missing"),
        (
            "[{\"text\": \"a\",\n\"expect\": {\"repyl\": \"b\"}}]",
            "line 2: unknown key `repyl`; did you mean `reply`?",
        ),
        (
            "[{\"text\": \"a\", \"files\": {\"../a\": \"\"}}]",
            "line 1: `../a` is not inside the workspace",
        ),
        (
            "[{\"text\": \"a\", \"answers\": [\"maybe\"]}]",
            "line 1: \"maybe\" is not an answer",
        ),
        ("[]", "it has no steps"),
    ] {
        world.write("bad.json", source);
        assert_has(
            world
                .neo(&["scenario", "--workspace", ".", "good.json", "bad.json"])
                .await
                .exits(2)
                .stderr,
            &format!("bad.json: {expected}"),
        );
    }
    assert_eq!(world.read("ran"), None);
}

#[tokio::test]
async fn the_real_home_is_out_of_a_scenarios_reach_even_inside_its_workspace() {
    let world = World::new();
    write(&world.home.join("token"), "private");
    let step = json!({ "text": "read_file path=home/token", "expect": { "status": "failed", "reply": "Neo's home" } });
    run(&world, json!([step]), &["--workspace", ".."])
        .await
        .ok();
}

#[tokio::test]
async fn each_planning_task_can_be_solved_and_a_model_that_only_talks_solves_none() {
    let (world, model) = World::with_model([]).await;
    model.answering(|_| Scripted::text("I have done it."));
    let files = ["planning", "more", "held_out"]
        .into_iter()
        .flat_map(|set| {
            std::fs::read_dir(guests::repository().join("scenarios").join(set)).unwrap()
        });
    let files: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    assert!(files.len() >= 106);
    let score = async |flags: &[&str]| {
        Run::of(
            world
                .command(&["scenario", "--json"])
                .args(flags)
                .args(&files),
            "",
        )
        .await
    };

    assert_eq!(score(&[]).await.ok().json()["solved"], files.len());
    let live = score(&["--live"]).await.exits(1).json();
    let calls = model.requests().len();
    assert_eq!(
        (
            &live["solved"],
            &live["usage"]["model_calls"],
            &live["usage"]["input_tokens"]
        ),
        (&json!(0), &json!(calls), &json!(calls * 11))
    );
}
