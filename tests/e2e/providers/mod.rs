//! The same tests for each provider, against a server that speaks its format and splits it anywhere.

mod first_model;
mod learning;
mod quirks;
mod schemas;
mod settings;

use crate::harness::*;

async fn agent_on(
    wire: Wire,
    config: &str,
    script: impl IntoIterator<Item = Scripted>,
) -> (World, Model) {
    let (mut world, model) = World::with_agent(config, script).await;
    world
        .env
        .push(("NEO_MODEL", format!("{}/m", wire.provider())));
    model.split_streams();
    (world, model)
}

fn writing(end: End) -> Scripted {
    let calls = vec![(
        "write_file".into(),
        json!({ "filename": "half", "content": "x" }).to_string(),
    )];
    Scripted::Said(Said {
        calls,
        end,
        ..Said::default()
    })
}

fn joined(events: &[Value], topic: &str, key: &str) -> String {
    find(events, topic)
        .iter()
        .map(|data| data[key].as_str().unwrap())
        .collect()
}

#[tokio::test]
async fn each_streams_reasoning_text_and_calls_and_gets_its_own_payload_back() {
    for wire in Wire::ALL {
        let calls = ["ä.md", "b.md"]
            .map(|path| ("read_file".to_owned(), json!({ "path": path }).to_string()))
            .into();
        let first = Said {
            reasoning: "Hm, 日本…".into(),
            text: "Lóoking 👀".into(),
            calls,
            end: End::Whole,
        };
        let script = [
            Scripted::Said(first),
            Scripted::text("<think>tagged</think>\nDöne."),
            Scripted::text("Again."),
        ];
        let (world, model) = agent_on(wire, "", script).await;
        world.write("ä.md", "one");
        world.write("b.md", "two");
        let server = world.serve(&[]).await;
        let events = server.chat_answering_all("c", "Read both", false).await;

        assert_eq!(
            find(&events, "assistant"),
            ["Lóoking 👀", "Döne."],
            "{wire:?}"
        );
        assert_eq!(
            joined(&events, "assistant.delta", "text"),
            "Lóoking 👀Döne."
        );
        assert_eq!(joined(&events, "thinking", "content"), "Hm, 日本…tagged");
        assert!(
            find(&events, "usage")
                .iter()
                .all(|usage| usage["input_tokens"] == 11 && usage["output_tokens"] == 7)
        );
        let second = &model.requests()[1];
        let results: Vec<String> = wire
            .calls_and_results(second)
            .1
            .into_iter()
            .map(|(_, text)| text)
            .collect();
        assert_eq!(results, [r#"{"content":"one"}"#, r#"{"content":"two"}"#]);
        assert_has(
            second,
            if wire == Wire::Ollama {
                "Hm, 日本…"
            } else {
                SIGNATURE
            },
        );

        assert_eq!(server.chat("c", "And?").await["reply"], "Again.");
        let third = model.requests()[2].to_string();
        assert!(
            third.contains("Döne.") && !third.contains("Hm,") && !third.contains("tagged"),
            "reasoning is no part of the transcript"
        );
    }
}

#[tokio::test]
async fn each_retries_what_may_pass_and_never_runs_half_a_call() {
    for wire in Wire::ALL {
        let script = [
            Scripted::refusal(429, "slow down"),
            writing(End::Cut),
            writing(End::Error),
            Scripted::text("Fine."),
        ];
        let (world, model) = agent_on(wire, "", script).await;
        let events = world.turn("Write it").await;
        assert_eq!(find(&events, "assistant"), ["Fine."], "{wire:?}");
        let warnings = joined(&events, "warning", "message");
        for expected in [
            "slow down; trying again in 0.0 s (1 of 3)",
            "stopped before the answer was finished",
            "reported an error: overloaded",
        ] {
            assert_has(&warnings, expected);
        }

        model.then([writing(End::OutOfTokens)]);
        assert_has(
            world.say("Write it").await.exits(1).stdout,
            "in the middle of a tool call",
        );
        assert_eq!((world.read("half"), model.requests().len()), (None, 5));
    }
}

#[tokio::test]
async fn each_says_what_is_wrong_and_the_conversation_goes_on() {
    for wire in Wire::ALL {
        let (mut world, model) = agent_on(wire, "", []).await;
        world.env.extend([
            ("OPENAI_API_KEY", "sk-test-key".into()),
            ("ANTHROPIC_API_KEY", "sk-test-key".into()),
        ]);
        let server = world.serve(&[]).await;
        let spoken = |end| {
            Scripted::Said(Said {
                text: "Hal".into(),
                end,
                ..Said::default()
            })
        };
        let key = [
            "OPENAI_API_KEY",
            "OPENAI_API_KEY",
            "ANTHROPIC_API_KEY",
            "`key_variable`",
        ][wire as usize];
        for (script, expected) in [
            (
                vec![Scripted::refusal(401, "Bad key")],
                format!("Bad key; check {key}"),
            ),
            (
                vec![Scripted::refusal(503, "busy"); 4],
                "busy; try again in a while".into(),
            ),
            (
                vec![Scripted::Refusal(429, ("retry-after", "3600"), "later")],
                "a wait of 3600 s".into(),
            ),
            (
                vec![Scripted::refusal(429, "insufficient_quota")],
                "add credit".into(),
            ),
            (
                vec![spoken(End::Cut)],
                "stopped before the answer was finished; send the message again".into(),
            ),
            (
                vec![spoken(End::Error)],
                "reported an error: overloaded".into(),
            ),
        ] {
            let asked = model.requests().len() + script.len();
            model.then(script);
            assert_has(&server.chat("c", "Hi").await["reply"], &expected);
            assert_eq!(model.requests().len(), asked, "{wire:?}: {expected}");
        }
        model.then([spoken(End::OutOfTokens)]);
        assert_eq!(
            server.chat("c", "Hi").await["reply"],
            "Hal\n\n[The model ran out of tokens here.]"
        );
    }
}

#[tokio::test]
async fn each_gives_malformed_arguments_back_as_the_calls_result() {
    for wire in Wire::ALL {
        let calls = [
            ("write_file", r#"{"filename": "a", "content": "#),
            ("write_file", r#"{"filename": "b", "content": "{{x}}"}"#),
        ];
        let first = Said {
            calls: calls
                .map(|(name, arguments)| (name.into(), arguments.into()))
                .into(),
            ..Said::default()
        };
        let (world, model) =
            agent_on(wire, "", [Scripted::Said(first), Scripted::text("Done.")]).await;
        world.say("Write both").await.ok();
        assert_eq!(
            (world.read("a"), world.read("b").as_deref()),
            (None, Some("{{x}}"))
        );
        assert_has(
            &wire.calls_and_results(&model.requests()[1]).1[0].1,
            "not a JSON object",
        );
    }
}

#[tokio::test]
async fn each_falls_back_to_no_stream_and_to_json_and_is_refused_only_once() {
    for wire in Wire::ALL {
        let write = |path: &str| json!({ "filename": path, "content": "x" });
        let script = [
            Scripted::refusal(400, "stream is not supported"),
            Scripted::call("write_file", write("a")),
            Scripted::refusal(400, "m does not support tools"),
            Scripted::text(json!({ "calls": [{ "name": "write_file", "arguments": write("b") }] })),
            Scripted::text(json!({ "reply": "Done." })),
        ];
        let (world, model) = agent_on(wire, "", script).await;
        assert_eq!(
            world.say("Write both").await.ok().stdout,
            "Done.\n",
            "{wire:?}"
        );
        assert!(world.read("a").is_some() && world.read("b").is_some());
        let last = &model.requests()[4];
        assert!(last["stream"] == false && last["tools"].is_null());
        assert_has(last, "required");
    }
}

#[tokio::test]
async fn each_times_out_in_a_silence_and_keeps_its_key_at_home() {
    for wire in Wire::ALL {
        let (world, _model) =
            agent_on(wire, "model_timeout = '200ms'", [Scripted::Held("Hal", "")]).await;
        assert_has(world.say("Hi").await.exits(1).stdout, "took too long");
    }
    for (model, key) in [
        ("responses/m", "OPENAI_API_KEY"),
        ("anthropic/m", "ANTHROPIC_API_KEY"),
    ] {
        let world = World::new();
        let provider = model.split('/').next().unwrap();
        world.configure(&format!(
            "[providers.{provider}]\nurl = '{}'\nkey_variable = '{key}'",
            Model::start([]).await.url
        ));
        assert_has(
            world
                .neo(&["--model", model, "-p", "Hi"])
                .await
                .exits(1)
                .stdout,
            &format!("{key} is not set"),
        );
    }
}

#[tokio::test]
async fn a_request_is_changed_to_what_the_server_asks_for() {
    let thinking = || {
        Scripted::Said(Said {
            reasoning: "hm".into(),
            calls: vec![("todo".into(), "{}".into())],
            ..Said::default()
        })
    };
    for (wire, config, complaint, pointer, expected) in [
        (
            Wire::Openai,
            "[models.'openai/m']\nmax_output = 9",
            "Use 'max_completion_tokens' instead",
            "/max_completion_tokens",
            json!(9),
        ),
        (
            Wire::Openai,
            "",
            "Function tools with reasoning_effort are not supported",
            "/reasoning_effort",
            json!("none"),
        ),
        (
            Wire::Openai,
            "",
            "Unknown field: stream_options",
            "/stream_options",
            json!(null),
        ),
        (
            Wire::Responses,
            "",
            "Encrypted content is not supported with this model",
            "/include",
            json!(null),
        ),
        (
            Wire::Anthropic,
            "effort = 'medium'",
            "adaptive thinking is not supported",
            "/thinking/budget_tokens",
            json!(8000),
        ),
        (
            Wire::Anthropic,
            "",
            "max_tokens: 32000 > 8192",
            "/max_tokens",
            json!(4096),
        ),
        (
            Wire::Ollama,
            "effort = 'low'",
            "think value \"low\" is not supported",
            "/think",
            json!(true),
        ),
    ] {
        let (world, model) = agent_on(
            wire,
            config,
            [Scripted::refusal(400, complaint), Scripted::text("Fine.")],
        )
        .await;
        world.say("Hi").await.ok();
        assert_eq!(
            model.requests()[1].pointer(pointer).unwrap_or(&Value::Null),
            &expected,
            "{complaint}"
        );
    }
    let script = [
        thinking(),
        Scripted::refusal(400, "Invalid `signature` in `thinking` block"),
        Scripted::text("Fine."),
    ];
    let (world, model) = agent_on(Wire::Anthropic, "", script).await;
    world.say("Hi").await.ok();
    assert_eq!(
        model.requests()[1..]
            .iter()
            .map(|request| request.to_string().contains(SIGNATURE))
            .collect::<Vec<_>>(),
        [true, false]
    );
    assert_eq!(
        model.requests()[0]["system"][0]["cache_control"]["type"],
        "ephemeral"
    );
}
