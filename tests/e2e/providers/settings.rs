//! Sampling, effort and prices.

use super::{agent_on, joined};
use crate::harness::*;

#[tokio::test]
async fn a_profiles_sampling_and_effort_off_reach_each_and_what_it_does_not_take_is_named() {
    let profile = json!({ "sampling": { "temperature": 0.25, "seed": 4, "max_tokens": 77 } });
    for (wire, expected, takes_a_seed) in [
        (
            Wire::Openai,
            [r#""max_tokens":77"#, r#""reasoning_effort":"none""#],
            true,
        ),
        (
            Wire::Responses,
            [r#""max_output_tokens":77"#, r#""effort":"none""#],
            false,
        ),
        (
            Wire::Anthropic,
            [r#""max_tokens":77"#, r#""thinking":{"type":"disabled"}"#],
            false,
        ),
        (
            Wire::Ollama,
            [r#""num_predict":77"#, r#""think":false"#],
            true,
        ),
    ] {
        let (world, model) = agent_on(wire, "effort = 'off'", [Scripted::text("Fine.")]).await;
        write(&world.home.join("profiles/agent.json"), profile.to_string());
        let warnings = joined(&world.turn("Hi").await, "warning", "message");
        let request = model.requests()[0].to_string();
        for part in expected.into_iter().chain([r#""temperature":0.25"#]) {
            assert_has(&request, part);
        }
        assert_eq!(
            (request.contains(r#""seed":4"#), warnings.contains("`seed`")),
            (takes_a_seed, !takes_a_seed)
        );
    }
}

#[tokio::test]
async fn a_clients_sampling_holds_for_its_turn_and_a_refused_setting_is_left_out_aloud() {
    let script = [
        Scripted::refusal(400, "Unsupported parameter: 'temperature'"),
        Scripted::text("A."),
        Scripted::text("B."),
    ];
    let (world, model) = World::with_model(script).await;
    let server = world.serve(&[]).await;
    let complete = async |temperature: f64| {
        let messages = json!([{ "role": "user", "content": "Hi" }]);
        let body = json!({ "model": "general", "messages": messages, "temperature": temperature, "stop": "END" });
        server.post("/v1/chat/completions", body).await
    };
    assert_has(
        complete(9.0).await.1,
        "`temperature`: this sampling setting must be from 0 to 2",
    );
    assert_eq!(complete(0.5).await.0, 200);
    let sent: Vec<Value> = model
        .requests()
        .iter()
        .map(|request| json!([request["temperature"], request["stop"]]))
        .collect();
    assert_eq!(sent, [json!([0.5, ["END"]]), json!([null, null])]);
    assert_has(
        world.query("SELECT group_concat(data) FROM events WHERE topic = 'warning'"),
        "does not take `temperature`",
    );
}

#[tokio::test]
async fn a_conf_jsons_temperature_goes_with_its_own_questions() {
    let (world, model) = World::with_model([Scripted::text("Fine.")]).await;
    let folder = world.script(
        "old",
        "import { model } from 'neo'; export const run = () => ({ said: model.ask('Hi') });",
        "",
    );
    std::fs::remove_file(folder.join("neuro.toml")).unwrap();
    write(
        &folder.join("conf.json"),
        json!({ "name": "old", "temperature": 0.1, "capabilities": { "model": true } }).to_string(),
    );
    world.neo(&["skill", "grant", "old"]).await.ok();
    world.call("old", json!({})).await;
    assert_eq!(model.requests()[0]["temperature"], 0.1);
}

#[tokio::test]
async fn a_known_model_has_its_price_and_context_and_calls_that_do_not_finish_count() {
    let cut = Said {
        calls: vec![("todo".into(), "{".into())],
        end: End::OutOfTokens,
        ..Said::default()
    };
    let (mut world, model) =
        World::with_model([Scripted::Said(cut), Scripted::Held("Hal", "f")]).await;
    world.env.push(("NEO_MODEL", "openai/gpt-4o".into()));
    world.configure("[budget]\ncost = 1");
    let server = world.serve(&[]).await;
    let events = server.chat_answering_all("c", "Hi", false).await;
    let [call] = find(&events, "usage")[..] else {
        panic!("{events:?}")
    };
    assert_eq!(
        (&call["unfinished"], &call["cost"]),
        (&json!(true), &json!((11.0 * 2.5 + 7.0 * 10.0) / 1e6))
    );

    server.begin("c", "Again").await;
    model.wait_for_requests(2).await;
    server.post("/chat/c/cancel", json!({})).await;
    let usage = server.chat("c", "/usage").await;
    assert_has(&usage["reply"], ", unfinished: about");
    assert_has(&usage["reply"], "Conversation: 2 model calls");
}
