//! The requests that Open WebUI 0.12.4 sends with its default settings, for a chat of two messages. They are in its order
//! and have its keys and marks, with its long prompts and its 36 tools cut short.

use crate::harness::*;

fn own_request(task: &str, history: &str) -> Value {
    let prompt =
        format!("### Task:\n{task}\n### Chat History:\n<chat_history>\n{history}\n</chat_history>");
    json!({ "model": "general", "messages": [{ "role": "user", "content": prompt }], "stream": false })
}

fn chat(messages: &[&str]) -> Value {
    let message = |(role, content)| json!({ "role": role, "content": content });
    let messages: Value = ["user", "assistant"]
        .iter()
        .cycle()
        .zip(messages)
        .map(message)
        .collect();
    let parameters = json!({ "properties": {}, "type": "object" });
    let tool = json!({ "name": "get_current_timestamp", "description": "The time", "parameters": parameters });
    json!({ "stream": true, "model": "general", "messages": messages, "tools": [{ "type": "function", "function": tool }] })
}

#[tokio::test]
async fn its_chat_is_one_conversation_and_its_own_requests_run_no_neuro() {
    let about_the_chat = r#"{"title": "Primes"}"#;
    let (world, model) = World::with_model([
        Scripted::text(about_the_chat),
        Scripted::plan(json!({ "a": node("prime_checker", json!({ "number": 97 })) })),
        Scripted::text("It is."),
        Scripted::text(about_the_chat),
        Scripted::plan(json!({ "a": node("write_file", json!({ "path": "a", "content": "" })) })),
        Scripted::text("Gladly."),
    ])
    .await;
    let server = world.serve(&["--mode", "autonomous"]).await;
    let send = async |body: Value| {
        let request = server.client.post(server.at("/v1/chat/completions"));
        let request = request.bearer_auth(server.token.as_ref().unwrap());
        let response = request.json(&body).send().await.unwrap();
        assert_eq!(response.status(), 200);
        response.text().await.unwrap()
    };
    assert_eq!(
        server.get("/v1/models").await.1["data"][0]["id"],
        "general",
        "it starts with the first"
    );

    let mut title = own_request("A title", "USER: Is 97 prime?\nASSISTANT: ");
    title["max_tokens"] = 1000.into();
    assert_has(send(title).await, "Primes");
    assert_has(send(chat(&["Is 97 prime?"])).await, "It is");
    let history = "USER: Is 97 prime?\nASSISTANT: It is.";
    assert_has(send(own_request("Follow-ups", history)).await, "Primes");
    send(own_request("Tags", history)).await;
    assert_has(
        send(chat(&["Is 97 prime?", "It is.", "Thanks"])).await,
        "Glad",
    );

    let conversations = server.get("/conversations").await.1;
    assert_eq!(
        (&conversations[0]["turns"], &conversations[1]),
        (&json!(2), &Value::Null)
    );
    assert!(
        [0, 3, 4]
            .iter()
            .all(|own| model.requests()[*own]["tools"].is_null())
    );
    assert!(!world.workspace.join("a").exists());
}
