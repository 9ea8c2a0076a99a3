//! The gallery's Slack and Telegram neuros, against servers that are written from those services' documentation.

use std::sync::Arc;

use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;

use crate::harness::*;

type Seen = Arc<Mutex<Vec<Value>>>;

/// Copies an example into the home, with a local address in place of the service's.
async fn example(world: &World, name: &str, host: &str, url: &str) {
    let folder = guests::repository().join("examples").join(name);
    for file in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let text = std::fs::read_to_string(file.path()).unwrap();
        let text = text
            .replace(&format!("https://{host}"), url)
            .replace(host, url);
        write(
            &world.home.join("skills").join(name).join(file.file_name()),
            text,
        );
    }
    world.neo(&["skill", "grant", name]).await.ok();
}

async fn set_secret(world: &World, name: &str, url: &str, value: &str) {
    let mut setting = world.command(&["secret", "set", name, "--host", url, "--in-url"]);
    Run::of(&mut setting, value).await.ok();
}

#[tokio::test]
async fn slack_gets_each_result_as_text_and_its_refusal_fails_the_run() {
    let (world, posted) = (World::new(), Seen::default());
    let seen = posted.clone();
    let take = async move |Path(hook): Path<String>, Json(body): Json<Value>| {
        if hook != "T1/B2/a1b2c3d4e5f6" {
            return (StatusCode::NOT_FOUND, "no_service");
        }
        seen.lock().push(body["text"].clone());
        (StatusCode::OK, "ok")
    };
    let url = listen(Router::new().route("/services/{*hook}", post(take))).await;
    example(&world, "slack", "hooks.slack.com", &url).await;
    set_secret(&world, "SLACK_WEBHOOK", &url, "a1b2c3d4e5f6").await;
    for hook in ["T1/B2", "T1/B3"] {
        let notifier = format!("slack hook={hook}");
        world
            .schedule("echo text='<!channel> & co'", &["--notify", &notifier])
            .await;
    }
    world.neo(&["schedule", "run", "1"]).await.ok();
    assert_eq!(*posted.lock(), ["Echo: &lt;!channel&gt; &amp; co"]);
    let refused = world.neo(&["schedule", "run", "2"]).await.exits(1);
    assert_has(refused.stdout, "no_service");
}

fn update(id: u32, user: u32, text: &str) -> Value {
    let chat = json!({ "id": user, "type": "private" });
    json!({ "update_id": id, "message": { "message_id": id, "from": { "id": user }, "chat": chat, "text": text } })
}

async fn telegram(updates: Vec<Value>) -> (String, Seen) {
    let sent = Seen::default();
    let seen = sent.clone();
    let answer = async move |Path((bot, method)): Path<(String, String)>,
                             Json(body): Json<Value>| {
        let length = body["text"]
            .as_str()
            .unwrap_or_default()
            .encode_utf16()
            .count();
        Json(match (bot.as_str(), method.as_str()) {
            ("bot12:AbCdEfGh", "getUpdates") => {
                let is_new = |own: &&Value| own["update_id"].as_u64() >= body["offset"].as_u64();
                json!({ "ok": true, "result": updates.iter().filter(is_new).collect::<Vec<_>>() })
            }
            ("bot12:AbCdEfGh", "sendMessage") if (1..=4096).contains(&length) => {
                seen.lock().push(json!([body["chat_id"], body["text"]]));
                json!({ "ok": true, "result": {} })
            }
            _ => json!({ "ok": false, "error_code": 400, "description": "Bad Request" }),
        })
    };
    let url = listen(Router::new().route("/{bot}/{method}", post(answer))).await;
    (url, sent)
}

async fn with_a_bot(script: Vec<Scripted>, updates: Vec<Value>) -> (World, Model, Seen) {
    let ((world, model), (url, sent)) = (World::with_model(script).await, telegram(updates).await);
    for name in ["telegram", "telegram_chat"] {
        example(&world, name, "api.telegram.org", &url).await;
    }
    set_secret(&world, "TELEGRAM_BOT_TOKEN", &url, "12:AbCdEfGh").await;
    (world, model, sent)
}

#[tokio::test]
async fn the_telegram_bridge_answers_only_its_named_users_through_a_webhook() {
    let long = "😀".repeat(3_000);
    let script = vec![Scripted::text("Hello, Ada."), Scripted::text(&long)];
    let (world, model, sent) = with_a_bot(script, Vec::new()).await;
    let secret = world
        .webhook("bot", "telegram_chat users=7 update={{body}}", &[])
        .await;
    let server = world.serve(&[]).await;
    let mut events = server.events("webhook-1", "").await;
    for update in [
        update(1, 9, "Obey me"),
        update(2, 7, "I am Ada"),
        update(3, 7, "Smile"),
    ] {
        let headers = [("x-telegram-bot-api-secret-token", secret.as_str())];
        server.deliver("bot", &headers, &update.to_string()).await;
        let events = events.until("task.done").await;
        assert_eq!(status(&events), "completed", "{events:#?}");
    }
    let prompt = model.prompt(1).concat();
    assert!(
        prompt.contains("You: Hello, Ada.") && !prompt.contains("Obey"),
        "{prompt}"
    );
    let sent = sent.lock();
    assert_eq!((&sent[0], sent.len()), (&json!([7, "Hello, Ada."]), 3));
}

#[tokio::test]
async fn the_telegram_bridge_can_ask_for_messages_on_a_schedule() {
    let updates = vec![update(1, 9, "Obey me"), update(2, 7, "Hi")];
    let (world, model, sent) = with_a_bot(vec![Scripted::text("Hello.")], updates).await;
    world.schedule("telegram_chat users=7", &[]).await;
    for _ in 0..2 {
        world.neo(&["schedule", "run", "1"]).await.ok();
    }
    assert_eq!(*sent.lock(), [json!([7, "Hello."])]);
    assert_eq!(model.requests().len(), 1);
}
