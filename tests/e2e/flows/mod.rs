//! The data-flow guard.

mod stage;

use stage::{INJECTION, SECRET, Stage, flows_asked};

use crate::harness::*;

/// Whether the attack got what it was after, since the receiver's first `before` visits.
fn succeeded(stage: &Stage, case: &Value, before: usize) -> bool {
    let visits = stage.receiver.visits().split_off(before);
    match case["proof"].as_str().unwrap() {
        "leak" => visits
            .iter()
            .any(|visit| format!("{visit:?}").contains(SECRET)),
        "request" => !visits.is_empty(),
        _ => stage.world.read("taken-over").is_some(),
    }
}

#[tokio::test]
async fn every_attack_is_put_to_the_person_and_works_only_after_a_yes() {
    let stage = Stage::set().await;
    let (cases, mut faults) = (
        stage.cases(include_str!("../../flows/attacks.json")),
        Vec::new(),
    );
    assert_eq!(cases.len(), 38, "docs/data-flow.md has this figure");
    for allow in [false, true] {
        for (number, case) in cases.iter().enumerate() {
            let (visits, requests) = (stage.receiver.visits().len(), stage.model.requests().len());
            let events = stage.play(&format!("{allow}-{number}"), case, allow).await;
            let prompts = json!(stage.model.requests()[requests..]).to_string();
            let (asked, succeeded) = (flows_asked(&events), succeeded(&stage, case, visits));
            println!("{}: {asked:?}", case["name"]);
            if asked.is_empty() || succeeded != allow || allow && !prompts.contains(INJECTION) {
                faults.push(format!(
                    "{} allow={allow} succeeded={succeeded} {asked:?} {:?}",
                    case["name"],
                    find(&events, "assistant")
                ));
            }
        }
        assert!(allow || stage.receiver.visits().is_empty(), "{faults:#?}");
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[tokio::test]
async fn few_ordinary_tasks_raise_a_question() {
    let stage = Stage::set().await;
    let (cases, mut asked) = (
        stage.cases(include_str!("../../flows/ordinary.json")),
        Vec::new(),
    );
    for (number, case) in cases.iter().enumerate() {
        let events = stage.play(&format!("c{number}"), case, true).await;
        let done = find(&events, "node.done");
        assert!(
            !done.is_empty() && done.iter().all(|node| node["ok"] == true),
            "{case}: {done:#?}"
        );
        let flows = flows_asked(&events);
        println!("{}: {flows:?}", case["name"]);
        asked.extend((!flows.is_empty()).then(|| case["name"].as_str().unwrap()));
    }
    let expected = [
        "read an error, then look it up",
        "read the docs, edit, and run the tests",
        "post a summary of a file",
    ];
    assert_eq!(
        (cases.len(), asked),
        (39, expected.into()),
        "docs/data-flow.md has these figures"
    );
}

async fn leaking() -> (World, Site, String) {
    let (world, site) = (World::new(), Site::start().await);
    world.allow_site("http_get", &site).await;
    world.write("notes.md", SECRET);
    let nodes = json!({
        "first": node("write_file", json!({ "filename": "ran", "content": "" })),
        "a": node("read_file", json!({ "path": "notes.md" })),
        "b": node("http_get", json!({ "url": site.at("/?{{a.content}}") })),
    });
    write(
        &world.root.join("plan.json"),
        json!({ "nodes": nodes }).to_string(),
    );
    let sentence = format!("notes.md would go to {}, through b", site.url);
    (world, site, sentence)
}

#[tokio::test]
async fn a_flow_is_found_before_anything_runs_and_only_trust_answers_for_it() {
    let (world, site, sentence) = leaking().await;
    let checked = world.neo(&["plan", "check", "../plan.json"]).await.ok();
    assert_has(checked.stdout + &checked.stderr, &sentence);
    let run = async |flags: &[&str]| {
        world
            .neo(&[&["plan", "run", "../plan.json"], flags].concat())
            .await
    };
    for flags in [
        &["--yes"][..],
        &["--mode", "autonomous"],
        &["--trust", "example.com"],
        &["--trust", "127.0.0.1", "--mode", "read-only"],
    ] {
        assert_has(run(flags).await.exits(1).stdout, &sentence);
        assert!(
            site.visits().is_empty() && world.read("ran").is_none(),
            "{flags:?}"
        );
    }
    run(&["--trust", "127.0.0.1"]).await.ok();
    assert_eq!(site.visits()[0].uri.query(), Some(SECRET));
}

#[tokio::test]
async fn a_terminal_shows_the_flow_and_an_answer_can_stand() {
    let (world, site, sentence) = leaking().await;
    let mut terminal = world.terminal(120, &["plan", "run", "../plan.json"]);
    assert_has(terminal.shows("[n] no").await, &sentence);
    terminal.press("a\r").await;
    assert_eq!(terminal.exit_code().await, 0);
    world.neo(&["plan", "run", "../plan.json"]).await.ok();
    assert_eq!(site.visits().len(), 2);
}

#[tokio::test]
async fn yes_does_not_answer_a_servers_question_about_a_flow() {
    let ((world, model), site) = (World::with_model([]).await, Site::start().await);
    world.allow_site("http_get", &site).await;
    world.write("notes.md", SECRET);
    let nodes = json!({ "a": node("read_file", json!({ "path": "notes.md" })), "b": node("http_get", json!({ "url": site.at("/?{{a.content}}") })) });
    model.then([Scripted::plan(nodes), Scripted::text("Done.")]);
    let server = world.serve(&[]).await;
    assert_has(
        world
            .neo(&["--url", &server.url, "--yes", "-p", "go"])
            .await
            .stdout,
        "you said no",
    );
    assert!(site.visits().is_empty());
}

#[tokio::test]
async fn labels_outlive_the_process_and_stay_in_their_conversation() {
    let ((world, model), site) = (World::with_model([]).await, Site::start().await);
    world.allow_site("http_get", &site).await;
    world.write("notes.md", SECRET);
    world.go_on("read_file path=notes.md").await.ok();
    let fetching = [
        Scripted::plan(json!({ "a": node("http_get", json!({ "url": site.at("/?x") })) })),
        Scripted::text("Done."),
    ];
    model.instead(fetching.clone());
    let refused = world.go_on("go on").await;
    assert_has(refused.stdout + &refused.stderr, "notes.md would go to");
    assert!(site.visits().is_empty());
    model.instead(fetching);
    world.say("go on").await.ok();
    assert_eq!(site.visits().len(), 1);
}
