//! `neo import`. `tests/external` builds and runs an imported neuro.

use crate::harness::*;

fn said(sender: &str, text: &str, second: u8) -> Value {
    json!({ "sender": sender, "text": text, "ts": format!("2025-05-01T12:00:{second:02}+00:00") })
}

/// Each thing's outcome and notes, by name.
async fn import(world: &World, exit: i32) -> Value {
    let items = world
        .neo(&["--json", "import", "öld neo", "--no-build"])
        .await
        .exits(exit)
        .json();
    let entry = |item: &Value| {
        (
            item["name"].as_str().unwrap().to_owned(),
            json!(format!(
                "{} {}",
                item["outcome"].as_str().unwrap(),
                item["notes"]
            )),
        )
    };
    items.as_array().unwrap().iter().map(entry).collect()
}

#[tokio::test]
async fn a_conversation_comes_with_its_times_grows_and_is_never_doubled() {
    let (world, model) = World::with_model([Scripted::text("Ada")]).await;
    let mut messages = vec![
        said("user", "I am Ådå", 1),
        said("assistant", "Hello", 2),
        said("assistant", "there", 3),
        said("user", "/dev on", 4),
    ];
    let save = |messages: &[Value]| {
        world.write(
            "öld neo/conversations/c.json",
            format!("\u{feff}{:#}", json!(messages)).replace('\n', "\r\n"),
        )
    };
    save(&messages);
    assert_eq!(import(&world, 0).await["c"], "imported []");
    assert_eq!(import(&world, 0).await["c"], "unchanged []");
    messages.extend([said("assistant", "Yes", 5), said("user", "Bye", 6)]);
    save(&messages);
    assert_eq!(import(&world, 0).await["c"], "imported []");
    let server = world.serve(&[]).await;
    assert_eq!(
        server.get("/conversations/c/messages").await.1,
        json!(messages)
    );

    assert_eq!(server.chat("c", "Who am I?").await["reply"], "Ada");
    assert_eq!(model.prompt(0)[1], "I am Ådå");
    assert_eq!(import(&world, 0).await["c"], "unchanged []");
    messages.push(said("user", "Meanwhile", 7));
    save(&messages);
    assert_has(
        &import(&world, 1).await["c"],
        "rename the file to keep both",
    );
    assert_eq!(server.texts("c").await.len(), 8);
}

#[tokio::test]
async fn it_says_what_it_could_not_bring_and_overwrites_nothing() {
    let world = World::new();
    let old = |path: &str, content: &str| world.write(&format!("öld neo/{path}"), content);
    let neuro = |folder: &str, name: &str, code: &str| {
        old(
            &format!("neuros/{folder}/conf.json"),
            &json!({ "name": name, "icon": "x" }).to_string(),
        );
        old(&format!("neuros/{folder}/code.py"), code);
    };
    old("conversations/cut.json", "[\n{\"sender\": \"user\",");
    old(
        "conversations/when.json",
        r#"[{"sender": "user", "text": "a", "ts": "yesterday"}]"#,
    );
    old(
        "profiles/neuro_dev.json",
        r#"{"planner": "dev_planner", "replier": "dev_reply", "neuros": ["dev_*", "neuro_list", "load_neuro", "dev_diff"]}"#,
    );
    old(
        "profiles/quiet.json",
        r#"{"neuros": "echo", "mode": "autonomous"}"#,
    );
    old(
        "profiles/code_dev.json",
        r#"{"planner": "code_planner", "replier": "gone", "neuros": ["code_*"]}"#,
    );
    neuro("own_grep", "grep", "");
    old("profiles/mine.json", "{}");
    write(
        &world.home.join("profiles/mine.json"),
        r#"{"neuros": "wait"}"#,
    );
    neuro(
        "deep/er/folder",
        "notes",
        "open('a', 'w').write('x'); import subprocess",
    );
    neuro("load_skill", "load_neuro", "");
    neuro("lock", "screen_lock_ubuntu", "");
    neuro("taken", "taken", "");
    world.script("taken", "export const run = () => ({})", "");
    old("neuros/shortcut/neuro.json", "{}");
    old("neuros/shortcut/code.py", "");
    let before = tree(&world.workspace);

    let first = import(&world, 1).await;
    for (name, expected) in [
        ("cut", "cut.json: line 2: EOF"),
        ("when", "the `ts` of message 1"),
        ("neuro_dev", "skipped"),
        ("quiet", "`mode` is left out"),
        ("code_dev", "it now also has `run_command`"),
        ("code_dev", "it needs `gone`"),
        ("grep", "rename it"),
        ("mine", "is different, and was kept"),
        ("notes", "it starts programs"),
        ("notes", "neo skill build notes"),
        ("load_neuro", "Neo has its own"),
        ("screen_lock_ubuntu", "examples/desktop"),
        ("taken", "is different, and was kept"),
        ("shortcut", "the original did not load it either"),
    ] {
        assert_has(&first[name], expected);
    }
    let imported = (
        tree(&world.home.join("skills")),
        tree(&world.home.join("profiles")),
    );
    assert_has(&imported.0["notes/conf.json"].1, "write");
    let second = import(&world, 1).await;
    assert!(
        ["quiet", "notes"]
            .iter()
            .all(|name| second[name].as_str().unwrap().starts_with("unchanged")),
        "{second}"
    );
    assert_eq!(
        (
            tree(&world.home.join("skills")),
            tree(&world.home.join("profiles"))
        ),
        imported
    );
    assert_eq!(tree(&world.workspace), before);
    assert_eq!(
        world
            .neo(&["--profile", "quiet", "-p", "/mode"])
            .await
            .stdout,
        "Current mode: balanced\n"
    );
    assert_has(
        world.neo(&["import", "öld neo", "--no-build"]).await.stdout,
        "neuros: 0 imported, 1 here already, 3 skipped, 2 failed",
    );
    assert_has(
        world.neo(&["import", "."]).await.exits(2).stderr,
        "has no conversations/",
    );
}
