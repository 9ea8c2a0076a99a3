//! Long conversations, long turns and many neuros, in a small context.

use crate::harness::*;

const SMALL: &str = "[models.'openai/scripted']\ncontext = 8000";

fn is_for_a_summary(request: &Value) -> bool {
    request["messages"][0]["content"]
        .as_str()
        .unwrap()
        .starts_with("You write the notes")
}

/// The whole request, JSON and all, at three bytes a token. Real tokenizers give fewer.
fn tokens(request: &Value) -> usize {
    request.to_string().len() / 3
}

fn many_neuros(world: &World, count: usize) {
    for number in 0..count {
        let folder = world.home.join(format!("skills/gauge_{number}"));
        let description = format!(
            "Read the level of tank number {number} in the {} plant",
            ["north", "south", "east"][number % 3]
        );
        let inputs = "[inputs]\nunit = { type = 'string', default = 'litres', description = 'litres or gallons' }";
        write(
            &folder.join("neuro.toml"),
            format!("name = 'gauge_{number}'\ndescription = '{description}'\n{inputs}"),
        );
        write(
            &folder.join("main.js"),
            format!(
                "export const run = () => ({{ reply: 'Tank {number} is at {}.' }});",
                "half ".repeat(30)
            ),
        );
    }
}

#[tokio::test]
async fn five_hundred_turns_with_a_thousand_neuros_stay_within_eight_thousand_tokens() {
    let (world, model) = World::with_model([]).await;
    world.configure(SMALL);
    many_neuros(&world, 1_000);
    model.answering(|request| {
        let question = request["messages"].as_array().unwrap().last().unwrap()["content"]
            .as_str()
            .unwrap();
        match question
            .strip_prefix("How full is tank ")
            .and_then(|rest| rest.split_once('?'))
        {
            // As long as it is allowed to be, and longer.
            _ if is_for_a_summary(request) => {
                Scripted::text("The tanks were half full. ".repeat(200))
            }
            Some((number, _)) if question.contains(&format!("- gauge_{number}(")) => {
                Scripted::plan(json!({ "a": node(&format!("gauge_{number}"), json!({})) }))
            }
            _ => Scripted::text("That is good to know. ".repeat(20)),
        }
    });
    let server = world.serve(&[]).await;
    for turn in 0..500 {
        let (message, expected) = match turn % 10 {
            0 => (
                format!("How full is tank {}?", turn * 2),
                format!("Tank {} is at", turn * 2),
            ),
            _ => (
                format!(
                    "Note {turn}: {}",
                    "the pumps were checked and found sound. ".repeat(turn % 7)
                ),
                "good to know".into(),
            ),
        };
        assert_has(&server.chat("c", &message).await["reply"], &expected);
    }
    let (summaries, plannings): (Vec<_>, Vec<_>) =
        model.requests().into_iter().partition(is_for_a_summary);
    let largest = summaries
        .iter()
        .chain(&plannings)
        .map(tokens)
        .max()
        .unwrap();
    println!(
        "largest request: {largest} tokens; {} summaries",
        summaries.len()
    );
    assert!(largest <= 7_000, "{largest} leaves no room for an answer");
    assert!(plannings.len() == 500 && summaries.len() < 100);
    assert!(plannings.iter().all(
        |request| request["messages"][0] == plannings[0]["messages"][0]
            && request["tools"] == plannings[0]["tools"]
    ));
    assert_eq!(
        server.texts("c").await.len(),
        1_000,
        "the record keeps them all"
    );
}

#[tokio::test]
async fn a_neuro_that_is_not_listed_can_be_found_and_called() {
    let (world, model) = World::with_agent(
        "",
        [
            Scripted::call("find_neuros", json!({ "query": "tank 123" })),
            Scripted::call("call_neuro", json!({ "name": "gauge_123", "params": {} })),
            Scripted::text("Half."),
        ],
    )
    .await;
    many_neuros(&world, 300);
    write(
        &world.home.join("profiles/agent.json"),
        r#"{"planner": "agent"}"#,
    );
    assert_has(world.say("Check it").await.ok().stdout, "Tank 123 is at");
    assert!(!model.requests()[0].to_string().contains("gauge_123"));
    assert!(model.results(1)[0].starts_with(r#"{"neuros":"- gauge_123(unit?: string"#));
}

#[tokio::test]
async fn one_long_turn_is_compacted_a_whole_step_at_a_time() {
    // The server refuses any request in which a call lacks its result.
    let (world, model) = World::with_agent(SMALL, []).await;
    world.write("log", "a line of the log\n".repeat(2_000));
    let steps = std::sync::atomic::AtomicUsize::new(0);
    model.answering(move |request| match is_for_a_summary(request) {
        true => Scripted::text("The log was read."),
        false if steps.fetch_add(1, std::sync::atomic::Ordering::Relaxed) < 30 => {
            Scripted::calls(vec![("read_file", json!({ "path": "log" })); 2])
        }
        false => Scripted::text("Done."),
    });
    let events = world.turn("Read the log, and never delete it").await;
    assert_eq!(
        (find(&events, "assistant"), find(&events, "node.done").len()),
        (vec![&json!("Done.")], 60)
    );
    assert!(!find(&events, "compaction.steps").is_empty());
    let requests = model.requests();
    assert!(requests.iter().all(|request| tokens(request) <= 7_000));
    let last = requests.len() - 1;
    assert!(
        model.prompt(last)[1].starts_with("Read the log, and never delete it")
            && model.prompt(last)[1].contains("The log was read.")
    );
    assert!(
        model.results(last).len() >= 2,
        "the latest step is never summarised unseen"
    );
}

#[tokio::test]
async fn an_overflow_teaches_neo_the_real_size_and_the_turn_goes_on() {
    let (world, model) = World::with_model([]).await;
    model.answering(|request| match is_for_a_summary(request) {
        _ if tokens(request) > 9_000 => {
            Scripted::refusal(400, "The input exceeds the context window of this model")
        }
        true => Scripted::text("They talked."),
        false => Scripted::text("Yes. ".repeat(400)),
    });
    let server = world.serve(&[]).await;
    for _ in 0..20 {
        assert_eq!(server.chat("c", "Is it so?").await["status"], "completed");
    }
    assert_eq!(
        model
            .requests()
            .iter()
            .filter(|request| tokens(request) > 9_000)
            .count(),
        1
    );
    assert_has(
        &server.chat("c", &"word ".repeat(9_000)).await["reply"],
        "send less at once",
    );
    assert_eq!(server.chat("c", "Is it so?").await["status"], "completed");
}

#[tokio::test]
async fn compact_takes_instructions_and_a_failed_one_changes_nothing() {
    let (world, model) =
        World::with_model(["Hello, Ada.", "", "She is Ada.", "Ada."].map(Scripted::text)).await;
    assert_has(
        world.go_on("/compact").await.ok().stdout,
        "nothing to compact",
    );
    world.go_on("I am Ada").await.ok();
    assert_has(
        world.go_on("/compact").await.exits(1).stdout,
        "nothing was compacted",
    );
    world.go_on("/compact keep names").await.ok();
    assert!(model.question(2).contains("I am Ada") && model.question(2).contains("keep names"));
    world.go_on("Who am I?").await.ok();
    assert!(
        model.prompt(3)[1].contains("She is Ada.")
            && !model.requests()[3].to_string().contains("I am Ada")
    );
}
