//! The chat on a pseudo-terminal.

use crate::harness::*;

const CTRL_C: &str = "\x03";

#[tokio::test]
async fn ctrl_c_cancels_a_turn_or_a_question_and_the_chat_goes_on() {
    let (world, _model) = World::with_model([Scripted::Held("Once **upon**", " a time")]).await;
    world.configure("unconfined_commands = true");
    let mut neo = world.terminal(80, &[]);
    for (message, awaited) in [
        ("Tell a story", "Once upon"),
        ("wait seconds=3000", "n0 wait"),
        ("run_command command='touch a'", "[n] no"),
    ] {
        neo.enter(message).await;
        neo.shows(awaited).await;
        neo.press(CTRL_C).await;
        assert!(neo.prompt().await.ends_with("Cancelled.\n\n›"));
    }
    neo.enter("echo text=on").await;
    assert_has(neo.prompt().await, "Echo: on\n\n✓ n0 echo");
    neo.press("\x04").await;
    assert_eq!((neo.exit_code().await, world.read("a")), (0, None));
}

#[tokio::test]
async fn a_person_is_asked_for_a_yes_and_for_consent() {
    let world = World::new();
    world.configure("unconfined_commands = true");
    let mut neo = world.terminal(120, &[]);
    for (answer, made) in [("n", None), ("y", Some(String::new()))] {
        neo.enter("/clear").await;
        neo.enter("run_command command='touch a'").await;
        assert_has(
            neo.shows("[n] no").await,
            "runs touch a\n    outside the jail",
        );
        neo.press(&format!("{answer}\r")).await;
        neo.prompt().await;
        assert_eq!(world.read("a"), made);
    }

    world.install(
        "write",
        "write",
        &format!("{}[capabilities]\nwrite = ['*.md']", optional("path")),
    );
    let mut neo = world.terminal(80, &["skill", "run", "write", "path=b.md", "--yes"]);
    assert_has(
        neo.shows("[n] no").await,
        "is granted from now on: read and change the files `*.md`",
    );
    neo.press("y\r").await;
    assert_eq!(neo.exit_code().await, 0);
    assert_eq!(
        world.call("write", json!({ "path": "c.md" })).await,
        json!({})
    );
}

#[tokio::test]
async fn a_streamed_reply_is_rendered_once_even_if_it_is_taller_than_the_screen() {
    let numbers: String = (0..50).map(|number| format!("  {number}\n")).collect();
    let first = format!(
        "A **bold** {}end.\n\n```\n{}",
        "word ".repeat(14),
        numbers.replace(' ', "")
    );
    let (world, model) = World::with_model([Scripted::Held(first.leak(), "```\n- last")]).await;
    let mut neo = world.terminal(80, &[]);
    neo.enter("Count").await;
    neo.shows("  49").await;
    model.release();
    let expected = format!(
        "› Count\nA bold {}\nend.\n\n{numbers}\n• last\n\n›",
        "word ".repeat(14).trim_end()
    );
    assert!(
        neo.prompt().await.ends_with(&expected),
        "{}",
        neo.prompt().await
    );
}

#[tokio::test]
async fn a_diff_is_coloured_unless_no_color_is_set() {
    let mut world = World::new();
    for colour in [vt100::Color::Idx(2), vt100::Color::Default] {
        let mut neo = world.terminal(80, &[]);
        neo.enter("dev_diff original=a updated=b").await;
        let row = neo
            .prompt()
            .await
            .lines()
            .position(|line| line == "  +b")
            .unwrap();
        assert_eq!(neo.screen().cell(row as u16, 2).unwrap().fgcolor(), colour);
        let has_styles = String::from_utf8_lossy(&neo.bytes).contains("\x1b[0m");
        assert_eq!(has_styles, colour != vt100::Color::Default);
        world.env.push(("NO_COLOR", "1".into()));
    }
}

#[tokio::test]
async fn tab_completes_a_paste_is_one_message_and_history_outlasts_the_chat() {
    let (world, model) = World::with_model([Scripted::text("Got it")]).await;
    let mut neo = world.terminal(80, &[]);
    neo.enter("\x1b[200~one\ntwo\x1b[201~\x1b\rthree").await;
    neo.enter("prime_c\t\t97").await;
    neo.enter("/prof\tco\t").await;
    let shown = neo.prompt().await;
    assert_has(&shown, "› prime_checker number=97\n✓ n0 prime_checker");
    assert!(
        shown.ends_with("switched to profile code_dev.\n\ncode_dev ›"),
        "{shown}"
    );
    assert_eq!(model.question(0), "one\ntwo\nthree");

    let mut later = world.terminal(80, &[]);
    later.enter("\x1b[A\x1b[A").await;
    assert_has(later.prompt().await, "is_prime: true");
}

#[tokio::test]
async fn a_plan_is_drawn_until_that_is_turned_off() {
    let world = World::new();
    world.write("a", "x");
    let mut neo = world.terminal(80, &[]);
    let pipe = "read_file path=a | write_file path=b";
    neo.enter(pipe).await;
    assert_has(
        neo.prompt().await,
        "●  n0  read_file  path=\"a\"\n│\n●  n1  write_file  path=\"b\"\n\n✓ n0",
    );
    for message in ["/DAG off", "/debug", pipe] {
        neo.enter(message).await;
    }
    let shown = neo.prompt().await;
    assert_eq!(shown.matches('●').count(), 2);
    assert_has(shown, r#"[task.done] {"status":"completed"}"#);
}

#[tokio::test]
async fn through_a_server_it_answers_a_waiting_question_and_waits_out_a_restart() {
    let world = World::new();
    world.configure("unconfined_commands = true");
    let mut server = world.serve(&[]).await;
    let mut events = server.events("c", "").await;
    server.begin("c", "run_command command='touch a'").await;
    events.until("approval.request").await;
    let mut neo = world.terminal(120, &["--url", &server.url, "--cid", "c"]);
    neo.shows("[n] no").await;
    neo.press("y\r").await;
    neo.enter("wait seconds=3000").await;
    assert_eq!(world.read("a"), Some(String::new()));

    neo.shows("n0 wait").await;
    server.process.kill().await.unwrap();
    neo.shows("trying again").await;
    let _again =
        Server::start(&mut world.command(&["serve", "--listen", &server.url["http://".len()..]]))
            .await;
    neo.shows("Neo had stopped here, and goes on.").await;
    neo.press("\x1b").await;
    neo.enter("echo text=back").await;
    let shown = neo.prompt().await;
    assert_has(&shown, "Cancelled.\n\n› echo text=back\nEcho: back");
}

#[tokio::test]
async fn what_is_typed_during_a_turn_shows_and_is_sent_after_it_or_kept_after_a_cancel() {
    let (world, model) =
        World::with_model([Scripted::Held("Wait", "ed"), Scripted::text("Got it")]).await;
    let mut neo = world.terminal(80, &["--cid", "c"]);
    neo.enter("Hello").await;
    neo.shows("Wait").await;
    neo.press("\x1b[200~one\rtwo\x1b[201~\rwait seconds=3000\recho text=kept\r")
        .await;
    neo.shows("› one ↵ two\n› wait seconds=3000\n› echo text=kept")
        .await;
    model.release();
    neo.shows("n0 wait").await;
    neo.press("\x1b").await;
    neo.shows("Cancelled.\n\n› echo text=kept").await;
    assert_eq!(model.question(1), "one\ntwo");
    neo.press("\r").await;
    neo.shows("✓ n0 echo").await;
    neo.prompt().await;

    let resumed = world.terminal(80, &["--cid", "c"]).prompt().await;
    assert!(
        resumed.ends_with("6 earlier messages are not shown.\n› echo text=kept\n\nEcho: kept\n\n›"),
        "{resumed}"
    );
}

#[tokio::test]
async fn cancelling_a_command_says_what_it_left_and_how_to_take_that_back() {
    let (world, listener) = (
        World::new(),
        tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(),
    );
    world.configure("unconfined_commands = true");
    let port = listener.local_addr().unwrap().port();
    world.write(
        "run.sh",
        format!("echo a > made; echo > /dev/tcp/127.0.0.1/{port}; sleep 3000"),
    );
    let mut neo = world.terminal(200, &["--yes"]);
    neo.enter("run_command command='bash run.sh'").await;
    patiently(listener.accept()).await.unwrap();
    neo.press(CTRL_C).await;
    assert_has(neo.prompt().await, "made; neo undo 1 takes that back");
}
