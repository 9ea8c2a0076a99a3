//! The terminal, with no model.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::harness::*;

#[tokio::test]
async fn a_direct_call_answers_and_free_text_says_how_to_add_a_model() {
    let world = World::new();
    let run = world.say("prime_checker number=97").await.ok();
    assert_eq!(run.stdout, "is_prime: true\n");
    assert!(
        run.stderr.starts_with("✓ n0 prime_checker"),
        "{}",
        run.stderr
    );

    let note = world
        .say("What is the capital of France?")
        .await
        .exits(1)
        .stdout;
    assert!(
        note.starts_with("No model is set up.") && note.contains("OPENAI_API_KEY"),
        "{note}"
    );
}

#[tokio::test]
async fn a_pipe_feeds_outputs_to_inputs_of_the_same_name() {
    let world = World::new();
    world.write("notes.md", "{{n0.content}} stays data");
    assert_eq!(
        world
            .say("read_file path=notes.md | write_file path='my copy.md' | read_file")
            .await
            .ok()
            .stdout,
        "content: {{n0.content}} stays data\n"
    );
    assert_eq!(world.read("my copy.md"), world.read("notes.md"));
}

#[tokio::test]
async fn a_faulty_call_names_its_cause_and_fix() {
    let world = World::new();
    for (message, expected) in [
        (
            "prime_cheker number=97",
            "unknown neuro `prime_cheker`; did you mean `prime_checker`?",
        ),
        (
            "prime_checker number=many",
            "`number` must be an integer, not the string \"many\"",
        ),
        ("prime_checker", "the parameter `number` is missing"),
        ("echo text=two words", "quote a value with spaces"),
    ] {
        assert_has(world.say(message).await.exits(1).stdout, expected);
    }
    assert_has(world.say(" ").await.exits(2).stderr, "the message is empty");
    for args in [
        &["echo", "hi"][..],
        &["echo", "--params", "[1]"],
        &["echo", "--params", "{"],
        &["echo"],
        &["nope"],
    ] {
        let run = world
            .neo(&[&["skill", "run"], args].concat())
            .await
            .exits(2);
        assert_eq!(run.json()["error"], "invalid-input");
    }
}

#[tokio::test]
async fn piped_lines_are_turns_of_one_conversation_that_can_be_resumed() {
    let world = World::new();
    world
        .admit("recall", "note", "[capabilities]\nconversation = true")
        .await;
    let run = Run::of(
        &mut world.command(&["--cid", "mine"]),
        "\u{feff}echo text=one\r\n\r\nrecall note=7\n/exit\necho text=never\n",
    )
    .await
    .ok();
    assert_eq!(run.stdout, "Echo: one\nnoted\n");

    let recalled = async |cid| {
        let run = world
            .neo(&["chat", "--json", "--cid", cid, "-p", "recall"])
            .await
            .ok();
        let events: Vec<Value> = run
            .stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        find(&events, "node.done")[0]["out"].clone()
    };
    let resumed = recalled("mine").await;
    assert_eq!(
        resumed["history"],
        json!(["echo text=one", "Echo: one", "recall note=7", "noted"])
    );
    assert_eq!(resumed["earlier"], 7);
    assert_eq!(recalled("another").await["earlier"], Value::Null);
}

#[tokio::test]
async fn a_signal_cancels_the_turn_and_ends_a_piped_chat() {
    let world = World::new();
    let mut chat = world.command(&["--json"]).spawn().unwrap();
    chat.stdin
        .as_mut()
        .unwrap()
        .write_all(b"wait seconds=3000\necho text=never\n")
        .await
        .unwrap();
    let mut lines = BufReader::new(chat.stdout.take().unwrap()).lines();
    let mut last = String::new();
    while let Some(line) = patiently(lines.next_line()).await.unwrap() {
        if line.contains("node.start") {
            signal(&chat, rustix::process::Signal::INT);
        }
        last = line;
    }
    assert_has(last, r#""topic":"task.done","data":{"status":"cancelled"}"#);
    assert_eq!(chat.wait().await.unwrap().code(), Some(1));
}

#[tokio::test]
async fn started_in_the_users_own_folder_it_works_in_a_new_one() {
    let mut world = World::new();
    world
        .env
        .push(("HOME", world.workspace.display().to_string()));
    assert_has(
        world
            .say("write_file path=a.md content=x")
            .await
            .ok()
            .stderr,
        "Working in",
    );
    assert_eq!(
        (world.read("neo/a.md").as_deref(), world.read("a.md")),
        (Some("x"), None)
    );
}

#[tokio::test]
async fn bad_settings_name_their_file_and_fix() {
    let world = World::new();
    for (flags, expected) in [
        (["--profile", "genral"], "did you mean `general`?"),
        (["--mode", "strikt"], "did you mean `strict`?"),
        (["--model", "gpt-4o"], "openai/NAME"),
        (
            ["--workspace", "absent"],
            "give --workspace a folder that exists",
        ),
        (["--skills", "absent"], "give --skills a folder that exists"),
    ] {
        assert_has(
            world
                .neo(&[&flags[..], &["-p", "echo text=a"]].concat())
                .await
                .exits(2)
                .stderr,
            expected,
        );
    }
    write(
        &world.home.join("config.toml"),
        "# mine\r\nmodle = 'openai/x'",
    );
    assert_has(
        world.say("hi").await.exits(2).stderr,
        "config.toml: line 2: unknown key `modle`; did you mean `model`?",
    );
}
