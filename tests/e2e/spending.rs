//! Tokens and cost, and a turn's budget.

use crate::harness::*;

const PRICE: &str = "[models.'openai/scripted']\nprice = { input = 1000, output = 2000 }";

fn busy() -> Vec<Scripted> {
    (0..9)
        .map(|number| {
            Scripted::call(
                "write_file",
                json!({ "filename": format!("f{number}"), "content": "x" }),
            )
        })
        .collect()
}

#[tokio::test]
async fn usage_is_told_by_call_turn_and_conversation_and_a_missing_price_is_unknown() {
    let cached = "[models.'anthropic/m']\nprice = { input = 1000, output = 0, cached = 100, cache_write = 2000 }";
    let script = [Scripted::text("Hi"), Scripted::call("todo", json!({}))]
        .into_iter()
        .chain(vec![Scripted::text("Hi"); 3]);
    let (world, _model) = World::with_agent(&format!("{PRICE}\n{cached}"), script).await;
    let server = world.serve(&[]).await;
    let usage_after = async |messages: &[&str]| {
        for message in messages {
            server.chat("c", message).await;
        }
        server.chat("c", "/usage").await["reply"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let call = "- `agent` on `openai/scripted`: 11 tokens in, 7 out, cost $0.0250\n";
    assert_eq!(
        usage_after(&["Hi", "Work"]).await,
        format!(
            "Last turn: 2 model calls, 22 tokens in, 14 out, cost $0.0500\n{call}{call}\nConversation: 3 model calls, 33 tokens in, 21 out, cost $0.0750"
        )
    );
    assert_has(
        usage_after(&["/model anthropic/m", "Hi"]).await,
        "11 tokens in (4 cached), 7 out, cost $0.0094",
    );
    assert!(
        usage_after(&["/model openai/m", "Hi"])
            .await
            .ends_with("55 tokens in (4 cached), 35 out, cost unknown")
    );
}

#[tokio::test]
async fn each_budget_ends_the_turn_with_what_it_has_and_the_next_turn_knows_that() {
    for (budget, limit) in [
        ("tokens = 30", "30 tokens"),
        ("cost = 0.04", "$0.0400"),
        ("steps = 2", "2 steps"),
    ] {
        let (world, model) =
            World::with_agent(&format!("{PRICE}\n[budget]\n{budget}"), busy()).await;
        let told = world.go_on("Write them all").await.exits(1).stdout;
        for expected in [
            &format!("Stopped at the limit of {limit}."),
            "Finished so far: 2",
            "filepath: f1",
        ] {
            assert_has(&told, expected);
        }
        assert_eq!(
            (tree(&world.workspace).len(), model.requests().len()),
            (2, 2)
        );
        model.instead([Scripted::text("Fine.")]);
        world.go_on("Go on").await.ok();
        assert_has(&model.prompt(2)[2], "filepath: f1");
    }
}

#[tokio::test]
async fn a_profiles_fuel_budget_cuts_a_call_short_and_a_cost_budget_needs_a_price() {
    let (world, model) =
        World::with_model([Scripted::plan(json!({ "a": node("spin", json!({})) }))]).await;
    world.install("spin", "spin", &optional("rounds"));
    write(
        &world.home.join("profiles/lean.json"),
        r#"{"budget": {"fuel": 500000000}}"#,
    );
    let told = world
        .neo(&["--profile", "lean", "-p", "Spin it"])
        .await
        .exits(1)
        .stdout;
    assert_has(told, "Stopped at the limit of 500000000 fuel");

    world.configure("[budget]\ncost = 1");
    assert_has(
        world.say("Hi there").await.exits(1).stdout,
        "`openai/scripted` has no price",
    );
    assert_eq!(model.requests().len(), 1);
}
