//! Switching profiles, and what a profile's keys do.

use crate::harness::*;

fn profile(world: &World, name: &str, source: impl ToString) {
    write(
        &world.home.join(format!("profiles/{name}.json")),
        source.to_string(),
    );
}

#[tokio::test]
async fn commands_and_plain_words_switch_with_no_model_call_and_the_choice_is_stored() {
    let (world, model) = World::with_model([Scripted::text("In Settings")]).await;
    for (message, reply) in [
        ("/profile", "Current profile: general"),
        ("/profile code_dev", "switched to profile **code_dev**."),
        ("turn on neuro dev mode", "neuro-dev profile enabled."),
        ("/dev on", "neuro-dev profile enabled."),
        ("/profile", "Current profile: neuro_dev"),
        ("/dev off", "Switched to code-dev profile."),
        (
            "/profile ../x",
            "unknown profile '../x'.\n\nThe profiles are agent, code_dev, general, neuro_dev.",
        ),
        ("Please switch to general mode.", "General profile enabled."),
        ("How do I turn on dev mode?", "In Settings"),
        ("/dev on", "neuro-dev profile enabled."),
    ] {
        assert_eq!(world.go_on(message).await.ok().stdout.trim_end(), reply);
    }
    assert_eq!(model.requests().len(), 1);
    assert_has(
        world.go_on("echo text=a").await.exits(1).stdout,
        "the profile `neuro_dev` hides `echo`",
    );
    assert_eq!(
        world.say("/profile").await.stdout,
        "Current profile: general\n"
    );

    let with_flag = async |message| {
        world
            .neo(&["--profile", "code_dev", "--cid", "c", "-p", message])
            .await
            .ok()
            .stdout
    };
    assert_eq!(with_flag("/profile").await, "Current profile: code_dev\n");
    with_flag("/dev on").await;
    assert_eq!(with_flag("/profile").await, "Current profile: neuro_dev\n");
}

#[tokio::test]
async fn each_bundled_profile_has_its_own_guidance_and_neuros() {
    let (world, model) = World::with_model([Scripted::text("a"), Scripted::text("b")]).await;
    for (request, (name, guidance, shown, hidden)) in [
        (
            "code_dev",
            "To run JavaScript",
            ["code_file_diff", "run_js", "run_command"],
            ["code_reply", "code_planner", "dev_new"],
        ),
        (
            "neuro_dev",
            "call dev_new",
            ["dev_codegen", "load_neuro", "neuro_crafter"],
            ["dev_reply", "dev_planner", "run_js"],
        ),
    ]
    .into_iter()
    .enumerate()
    {
        world.neo(&["--profile", name, "-p", "Hi"]).await.ok();
        let system = &model.prompt(request)[0];
        assert!(
            system.contains("A plan is a set of nodes") && system.contains(guidance),
            "{system}"
        );
        let lists = |neuro: &&str| system.contains(&format!("\n- {neuro}("));
        assert!(
            shown.iter().all(lists) && !hidden.iter().any(lists),
            "{system}"
        );
    }
}

#[tokio::test]
async fn a_saved_profile_counts_at_once_and_a_broken_one_runs_nothing() {
    let (world, model) = World::with_model([Scripted::text("Ahoy")]).await;
    let server = world.serve(&[]).await;
    let name = "Mein Prüfer";
    profile(
        &world,
        name,
        "\u{feff}{\r\n\"neuros\": \"echo\", \"model\": \"openai/other\",\r\n\"instructions\": \"Talk like a pirate.\"}",
    );
    assert_eq!(
        server.chat("c", "/profile mein prüfer").await["reply"],
        "switched to profile **Mein Prüfer**."
    );
    server.chat("c", "Hello").await;
    assert_eq!(model.requests()[0]["model"], "other");
    assert!(model.prompt(0)[0].ends_with("Talk like a pirate."));
    assert_eq!(
        server.get("/conversations/c").await.1["neuros"],
        json!({ "echo": ["text"] })
    );

    profile(&world, name, r#"{"neuros": "wait"}"#);
    assert_has(server.chat("c", "echo text=a").await, "hides `echo`");
    profile(&world, name, "{\n\"neuros\": [\"echo\",]}");
    assert_has(
        server.chat("c", "echo text=a").await,
        "Mein Prüfer.json: line 2: trailing comma",
    );
    server.chat("c", "/profile general").await;
    assert_eq!(server.chat("c", "echo text=a").await["reply"], "Echo: a");

    profile(&world, "general", r#"{"neuros": "wait"}"#);
    assert_eq!(
        server.call("echo", json!({ "text": "a" })).await["error"],
        "denied"
    );
}

#[tokio::test]
async fn a_profile_loosens_the_mode_only_for_the_owner() {
    let world = World::new();
    profile(&world, "careful", r#"{"mode": "read-only"}"#);
    profile(&world, "bold", r#"{"mode": "autonomous"}"#);
    let server = world.serve(&[]).await;
    let mode = async || server.get("/conversations/c").await.1["mode"].take();
    for message in ["/profile bold", "switch to the bold profile"] {
        assert_has(
            server.chat("c", message).await,
            "autonomous mode allows something that balanced mode does not",
        );
    }
    server.chat("c", "/profile careful").await;
    assert_has(
        server.chat("c", "write_file path=a content=x").await,
        "in read-only mode",
    );
    profile(&world, "careful", "{");
    assert_has(
        world.go_on("/profile general").await.exits(1).stdout,
        "the profile `careful` cannot be read",
    );
    for message in ["/profile general", "/dev on", "/mode balanced"] {
        assert_eq!(
            (
                server.chat("c", message).await["status"].take(),
                mode().await
            ),
            (json!("failed"), json!("read-only"))
        );
    }
    let token = server.token.as_ref().unwrap();
    server
        .send(
            server
                .client
                .post(server.at("/chat"))
                .bearer_auth(token)
                .json(&json!({ "cid": "c", "text": "/profile bold", "wait": true })),
        )
        .await;
    assert_eq!(mode().await, "autonomous");

    for (flags, expected) in [
        (&["--profile", "bold"][..], "autonomous"),
        (&["--profile", "bold", "--mode", "strict"], "strict"),
        (&["--cid", "c", "--mode", "strict"], "strict"),
        (&["--cid", "c", "--mode", "balanced"], "balanced"),
    ] {
        assert_eq!(
            world.neo(&[flags, &["-p", "/mode"]].concat()).await.stdout,
            format!("Current mode: {expected}\n")
        );
    }
    profile(&world, "careful", r#"{"mode": "read-only"}"#);
    assert_has(
        world
            .neo(&["--profile", "careful", "--mode", "strict", "-p", "/mode"])
            .await
            .exits(2)
            .stderr,
        "clashes",
    );
}

#[tokio::test]
async fn a_profile_that_names_the_classifier_has_each_message_labelled() {
    let answers = [
        r#"{"intent": "question"}"#,
        "Because",
        "not JSON",
        "Hm",
        r#"{"intent": "dev_on"}"#,
    ];
    let (world, model) = World::with_model(answers.map(Scripted::text)).await;
    profile(&world, "old", r#"{"neuros": ["*", "intent_classifier"]}"#);
    for (message, reply) in [
        ("/profile old", "switched"),
        ("Why?", "Because"),
        ("Eh", "Hm"),
        ("I'd like to build a skill", "neuro-dev profile enabled."),
    ] {
        assert_has(world.go_on(message).await.ok().stdout, reply);
    }
    assert!(
        model
            .question(1)
            .ends_with("labelled the message `question`.")
            && model.question(3).ends_with("`generic`.")
    );
    assert_eq!(
        (model.requests().len(), world.go_on("/profile").await.stdout),
        (5, "Current profile: neuro_dev\n".into())
    );
}
