//! Pictures on their way to a model.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::document;
use crate::harness::*;

fn encoded(name: &str) -> String {
    BASE64_STANDARD.encode(document(name))
}

#[tokio::test]
async fn each_format_reaches_each_provider_in_its_own_form_and_in_later_turns() {
    let kinds = [
        ("png", "png"),
        ("jpg", "jpeg"),
        ("gif", "gif"),
        ("webp", "webp"),
    ];
    for (wire, (ending, kind)) in Wire::ALL.into_iter().zip(kinds) {
        let name = format!("shot.{ending}");
        let script = [
            Scripted::call("read_file", json!({ "path": name })),
            Scripted::text("Red."),
            Scripted::text("Still red."),
        ];
        let (mut world, model) = World::with_agent("", script).await;
        world
            .env
            .push(("NEO_MODEL", format!("{}/m", wire.provider())));
        world.write(&name, document(&name));
        world.go_on("What colour is it?").await.ok();
        world.go_on("And now?").await.ok();
        let (data, url) = (
            encoded(&name),
            format!("data:image/{kind};base64,{}", encoded(&name)),
        );
        let part = match wire {
            Wire::Openai => format!(r#"{{"type":"image_url","image_url":{{"url":"{url}"}}}}"#),
            Wire::Responses => format!(r#"{{"type":"input_image","image_url":"{url}""#),
            Wire::Anthropic => format!(
                r#""source":{{"type":"base64","media_type":"image/{kind}","data":"{data}"}}"#
            ),
            Wire::Ollama => format!(r#""images":["{data}"]"#),
        };
        for request in &model.requests()[1..] {
            assert_has(request, &part);
            assert_eq!(request.to_string().matches(&data).count(), 1);
        }
    }
}

#[tokio::test]
async fn a_model_that_cannot_see_gets_a_note_and_the_person_a_warning() {
    let refusal = Scripted::refusal(
        400,
        "Invalid content type. image_url is only supported by certain models.",
    );
    let (world, model) = World::with_model([refusal, Scripted::text("I cannot see it.")]).await;
    world.write("shot.png", document("shot.png"));
    assert_has(
        world.say("What is in @shot.png?").await.ok().stderr,
        "cannot see pictures",
    );
    assert_has(&model.requests()[0], &encoded("shot.png"));
    assert_has(model.question(1), "this model cannot see pictures");
}

#[tokio::test]
async fn a_picture_sent_over_http_stays_with_its_conversation_and_goes_with_it() {
    let (world, model) = World::with_model([]).await;
    model.answering(|_| Scripted::text("Red."));
    let (server, url) = (
        world.serve(&[]).await,
        format!("data:image/png;base64,{}", encoded("shot.png")),
    );
    server
        .post(
            "/chat",
            json!({ "cid": "c", "text": "Look at it", "images": [url], "wait": true }),
        )
        .await;
    server.chat("c", "Once more").await;
    let mention = server.texts("c").await[0].clone();
    server.chat("other", &mention).await;
    let shown: Vec<bool> = model
        .requests()
        .iter()
        .map(|request| request.to_string().contains(&url))
        .collect();
    assert_eq!(shown, [true, true, false]);
    server.chat("other", "/conversations delete c").await;
    assert_eq!(world.query("SELECT count(*) FROM pictures"), "0");

    let complete = async |url: &str| {
        let content = json!([{ "type": "text", "text": "Look at it" }, { "type": "image_url", "image_url": { "url": url } }]);
        server
            .post(
                "/v1/chat/completions",
                json!({ "model": "general", "messages": [{ "role": "user", "content": content }] }),
            )
            .await
    };
    assert_eq!(complete(&url).await.0, 200);
    assert_has(&model.requests()[3], &url);
    for (bad, why) in [
        ("data:image/tiff;base64,AAAA", "must be one of"),
        ("data:image/png;base64,%", "base64"),
        ("https://example.com/a.png", "starts like"),
    ] {
        assert_has(complete(bad).await.1, why);
    }
}
