//! What Neo learns from a refusal, and what it sends back.

use super::agent_on;
use crate::harness::*;

fn stream(frames: &[Value]) -> Scripted {
    Scripted::Raw(
        200,
        "text/event-stream",
        frames
            .iter()
            .map(|frame| format!("data: {frame}\n\n"))
            .collect(),
    )
}

#[tokio::test]
async fn a_refusal_teaches_only_what_a_retry_confirms() {
    let script = [
        Scripted::refusal(400, "Unknown field: stream_options"),
        Scripted::refusal(400, "Something else"),
        Scripted::refusal(
            400,
            "Invalid 'tools[3].function.parameters': unsupported keyword",
        ),
        Scripted::text(json!({ "reply": "Fine." })),
        Scripted::text("Fine."),
    ];
    let (world, model) = agent_on(Wire::Openai, "", script).await;
    let server = world.serve(&[]).await;
    for _ in 0..3 {
        server.chat("c", "Hi").await;
    }
    let has = |key: &str| {
        model
            .requests()
            .iter()
            .map(|request| !request[key].is_null())
            .collect::<Vec<_>>()
    };
    assert_eq!(has("stream_options"), [true, false, true, true, true]);
    assert_eq!(has("tools"), [true, true, true, false, true]);
}

#[tokio::test]
async fn a_model_that_takes_tools_only_through_responses_is_asked_there_from_then_on() {
    let refusal = Scripted::refusal(
        400,
        "Function tools with reasoning_effort are not supported. Please use /v1/responses instead.",
    );
    let script = [
        refusal,
        Scripted::call("todo", json!({})),
        Scripted::text("Fine."),
    ];
    let (world, model) = agent_on(Wire::Openai, "", script).await;
    assert_eq!(world.say("Hi").await.ok().stdout, "Fine.\n");
    let is_responses: Vec<bool> = model
        .requests()
        .iter()
        .map(|request| request["input"].is_array())
        .collect();
    assert_eq!(is_responses, [false, true, true]);
}

#[tokio::test]
async fn reasoning_details_go_back_merged_and_a_phase_as_it_came() {
    let detail = |more: Value| {
        let mut detail = json!({ "type": "reasoning.text", "index": 0 });
        detail
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        detail
    };
    let delta = |delta: Value| json!({ "choices": [{ "delta": delta }] });
    let call =
        json!([{ "index": 0, "id": "x", "function": { "name": "todo", "arguments": "{}" } }]);
    let frames = [
        delta(json!({ "reasoning_details": [detail(json!({ "text": "One " }))] })),
        delta(json!({ "reasoning_details": [detail(json!({ "text": "two", "signature": "s" }))] })),
        json!({ "choices": [{ "delta": { "tool_calls": call }, "finish_reason": "tool_calls" }] }),
    ];
    let (world, model) =
        agent_on(Wire::Openai, "", [stream(&frames), Scripted::text("Fine.")]).await;
    world.say("Hi").await.ok();
    assert_has(
        &model.requests()[1],
        &json!([detail(json!({ "text": "One two", "signature": "s" }))]).to_string(),
    );

    let output = json!([
        { "type": "message", "phase": "commentary", "content": [{ "text": "Looking." }] },
        { "type": "function_call", "call_id": "x", "name": "todo", "arguments": "{}" },
    ]);
    let frames = [json!({ "type": "response.completed", "response": { "output": output } })];
    let (world, model) = agent_on(
        Wire::Responses,
        "",
        [stream(&frames), Scripted::text("Fine.")],
    )
    .await;
    world.say("Hi").await.ok();
    assert_has(
        &model.requests()[1],
        r#""content":"Looking.","phase":"commentary""#,
    );
}

#[tokio::test]
async fn anthropics_spend_limit_and_failed_schema_are_final() {
    let call = json!({ "type": "tool_use", "id": "x", "name": "write_file", "input": { "path": "a", "content": "x" } });
    let failed =
        json!({ "type": "message", "content": [call], "stop_reason": "schema_enforcement_failed" });
    let script = [
        Scripted::refusal(
            429,
            "This request would exceed your account's monthly spend limit.",
        ),
        Scripted::Raw(200, "application/json", failed.to_string()),
    ];
    let (world, model) = agent_on(Wire::Anthropic, "", script).await;
    assert_has(world.say("Hi").await.exits(1).stdout, "raise its limit");
    assert_has(
        world.say("Hi").await.exits(1).stdout,
        "schema_enforcement_failed",
    );
    assert_eq!((model.requests().len(), world.read("a")), (2, None));
}
