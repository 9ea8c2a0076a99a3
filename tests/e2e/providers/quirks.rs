//! The habits of servers that resemble OpenAI's. A frame that is a string is sent as it is.

use super::joined;
use crate::harness::*;

const ASK: &str = "import { model } from 'neo';
export const run = () => model.send({ messages: [{ role: 'user', text: 'x' }], tools: [{ name: 'a', description: '', parameters: {} }] });";

#[tokio::test]
async fn each_quirk_is_read_as_its_server_meant_it() {
    let (world, model) = World::with_model([]).await;
    world.configure("model_retries = 0");
    world.script("probe", ASK, "[capabilities]\nmodel = true");
    world.neo(&["skill", "grant", "probe"]).await.ok();
    model.split_streams();
    let server = world.serve(&[]).await;
    for case in serde_json::from_str::<Vec<Value>>(include_str!("quirks.json")).unwrap() {
        let framed = |frame: &Value| {
            frame
                .as_str()
                .map_or(format!("data: {frame}"), str::to_owned)
                + "\n\n"
        };
        model.then([Scripted::Raw(
            200,
            "text/event-stream",
            case["frames"]
                .as_array()
                .unwrap()
                .iter()
                .map(framed)
                .collect(),
        )]);
        let events = server.chat_answering_all("c", "probe", false).await;
        let (out, expect, quirk) = (
            &find(&events, "node.done")[0]["out"],
            &case["expect"],
            &case["quirk"],
        );
        let expected = |key: &str| expect[key].as_str().unwrap_or_default();
        if !expect["error"].is_null() {
            assert_has(&out["message"], expected("error"));
            continue;
        }
        let calls: Vec<Value> = out["toolCalls"]
            .as_array()
            .unwrap()
            .iter()
            .map(|call| json!([call["name"], call["arguments"]]))
            .collect();
        assert_eq!(
            (&calls, &out["text"]),
            (
                expect["calls"].as_array().unwrap_or(&Vec::new()),
                &json!(expected("text"))
            ),
            "{quirk}"
        );
        assert_eq!(
            joined(&events, "thinking", "content"),
            expected("reasoning"),
            "{quirk}"
        );
        assert_has(joined(&events, "warning", "message"), expected("warning"));
        let usage = find(&events, "usage")[0];
        assert!(
            expect["output_tokens"].is_null() || usage["output_tokens"] == expect["output_tokens"]
        );
        assert!(
            if expect["input_tokens"].is_null() {
                usage["estimated"] == true
            } else {
                usage["input_tokens"] == expect["input_tokens"]
            },
            "{quirk}"
        );
    }
}
