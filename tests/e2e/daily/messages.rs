//! The forms that a message can take, and what the terminal shows of the work.

use crate::harness::*;

#[tokio::test]
async fn a_file_named_with_an_at_sign_is_read_first_under_the_usual_rights() {
    let (world, model) =
        World::with_agent("", [Scripted::text("Fine."), Scripted::text("No.")]).await;
    for (path, text) in [
        ("a.md", "alpha"),
        ("my notes.md", "beta"),
        ("src/gamma.rs", ""),
        (".env", "hunter2"),
    ] {
        world.write(path, text);
    }
    world
        .say("Ask @alice about @a.md, @\"my notes.md\" and @src\n\n+see @.env")
        .await
        .ok();
    for shown in ["alpha", "beta", "src/gamma.rs"] {
        assert_has(model.question(0), shown);
    }
    world.say("Show @.env").await.exits(1);
    assert!(!model.requests()[1].to_string().contains("hunter2"));
}

#[tokio::test]
async fn a_line_after_an_exclamation_mark_is_run_and_the_log_sums_up_gits_files() {
    let world = World::new();
    let run = world.say("!git init -q; echo hi >a; cat a; exit 3").await;
    assert_eq!(run.stdout, "```\nhi\n```\nIt exited with 3.\n");
    assert!(
        world
            .neo(&["log"])
            .await
            .stdout
            .ends_with(" a\n    changed git's files in .git\n")
    );
}

#[tokio::test]
async fn an_unknown_command_gets_a_suggestion_and_a_path_is_a_message() {
    let (world, model) = World::with_model([Scripted::text("A file.")]).await;
    assert_has(
        world.say("/hlep").await.exits(2).stderr,
        "did you mean `/help`?",
    );
    let server = world.serve(&[]).await;
    assert_has(
        &server.chat("c", "/udno").await["reply"],
        "did you mean `/undo`?",
    );
    server.chat("c", "/etc/hosts is what?").await;
    assert_eq!(model.prompt(0)[1..], ["/etc/hosts is what?"]);
}

#[tokio::test]
async fn one_turn_exits_with_1_if_its_work_stays_refused() {
    let write = |path| Scripted::call("write_file", json!({ "path": path, "content": "" }));
    let script = [
        write(".env"),
        Scripted::text("I may not."),
        write(".env"),
        write("a"),
        Scripted::text("Done."),
    ];
    let (world, _model) = World::with_agent("", script).await;
    assert!(
        world
            .say("Write it")
            .await
            .exits(1)
            .stdout
            .ends_with("I may not.\n")
    );
    world.say("Write it").await.ok();
}

#[tokio::test]
async fn a_changed_config_counts_from_the_next_turn_and_a_broken_one_is_named() {
    let world = World::new();
    let server = world.serve(&[]).await;
    assert_has(&server.chat("c", "/mode").await["reply"], "balanced");
    world.configure("mode = 'strict'\nreplay_days = 1");
    let events = server.chat_answering_all("c", "/mode", false).await;
    assert_has(find(&events, "assistant")[0], "strict");
    assert_has(
        find(&events, "warning")[0],
        "restart Neo for the change to `replay_days`",
    );
    world.configure("mode = 'strikt'");
    assert_has(
        &server.chat("c", "echo text=a").await["reply"],
        "config.toml",
    );
    world.configure("");
    assert_eq!(server.chat("c", "echo text=a").await["status"], "completed");
}

#[tokio::test]
async fn a_diff_is_piped_in_for_review() {
    let (world, model) = World::with_model([Scripted::text("Looks right.")]).await;
    let script = r#"git init -q && echo old >a && git add a && echo new >a && git diff | "$0" chat -p "review this""#;
    let run = Run::of(world.prepare("sh").args(["-c", script, &program()]), "")
        .await
        .ok();
    assert_eq!(run.stdout, "Looks right.\n");
    assert_has(model.question(0), "review this\n\ndiff --git a/a b/a");
}

#[tokio::test]
async fn the_terminal_shows_diffs_output_and_bad_exits_and_logs_one_entry() {
    let script = [
        Scripted::call(
            "edit_file",
            json!({ "path": "a.sh", "old": "bug", "new": "fine\u{1b}[2J" }),
        ),
        Scripted::call(
            "run_command",
            json!({ "command": "touch made; echo $((6 * 7)) failed; exit 3" }),
        ),
        Scripted::text("Mended."),
        Scripted::text("Hello."),
    ];
    let (world, model) = World::with_agent("", script).await;
    world.write("a.sh", "echo bug\n");
    let mut neo = world.terminal(100, &[]);
    neo.enter("Mend it").await;
    let shown = neo.prompt().await;
    for line in [
        "    a.sh\n",
        "    -echo bug\n    +echo fine",
        "✗ s2_1 run_command",
        "exit 3",
        "│ 42 failed",
    ] {
        assert_has(&shown, line);
    }
    assert_eq!(
        world
            .neo(&["log", "--json"])
            .await
            .json()
            .as_array()
            .unwrap()
            .len(),
        1
    );

    neo.enter("!echo step $((8 * 8)); sleep 600").await;
    neo.shows("│ step 64").await;
    neo.press("\x03").await;
    neo.prompt().await;
    neo.enter("/new").await;
    neo.enter("Hi there").await;
    neo.shows("Hello.").await;
    assert_eq!(model.prompt(3)[1..], ["Hi there"]);
}
