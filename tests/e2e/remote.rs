//! The chat in a pipe, in its own process and through a server.

use crate::harness::*;

#[tokio::test]
async fn a_pipe_is_plain_and_gets_the_same_through_a_server() {
    let world = World::new();
    world.write("a", "x");
    let server = world.serve(&["--require-token"]).await;
    let port = server.url.rsplit(':').next().unwrap();
    let input =
        "read_file path=a | write_file path=b | read_file\n/dag show\n/clear\n/profile general\n";
    for flags in [
        &["--no-dag"][..],
        &["--url", &server.url],
        &["--host", "127.0.0.1", "--port", port],
    ] {
        let run = Run::of(&mut world.command(flags), input).await.ok();
        assert!(
            run.stdout.starts_with("content: x\n●  n0  read_file"),
            "{run:?}"
        );
        assert!(
            run.stdout.ends_with(
                "    n2[\"n2: read_file\"]\n    n1 --> n2\nswitched to profile **general**.\n"
            ),
            "{run:?}"
        );
        assert!(!(run.stdout + &run.stderr).contains('\x1b'));
    }
}

#[tokio::test]
async fn flags_become_the_conversations_choices_or_are_refused() {
    let world = World::new();
    world.configure("unconfined_commands = true");
    let server = world.serve(&[]).await;
    let remote = async |flags: &[&str], message: &str| {
        world
            .neo(&[&["--url", &server.url, "-p", message], flags].concat())
            .await
    };
    assert_eq!(
        remote(&["--dev"], "/profile").await.ok().stdout,
        "Current profile: neuro_dev\n"
    );
    assert_eq!(
        remote(&["--mode", "strict"], "/mode").await.ok().stdout,
        "Current mode: strict\n"
    );
    assert_has(
        remote(&["--profile", "nope"], "echo text=a")
            .await
            .exits(2)
            .stderr,
        "unknown profile 'nope'",
    );
    assert_has(
        remote(&["--workspace", "."], "hi").await.exits(2).stderr,
        "give it to `neo serve`",
    );

    assert_has(
        remote(&[], "run_command command='touch a'")
            .await
            .exits(1)
            .stdout,
        "you said no",
    );
    assert_eq!(world.read("a"), None);
    remote(&["--yes"], "run_command command='touch a'")
        .await
        .ok();
    assert_eq!(world.read("a"), Some(String::new()));
}

#[tokio::test]
async fn the_homes_token_goes_to_no_other_server_and_a_wrong_address_is_named() {
    let (world, site) = (World::new(), Site::start().await);
    let mut server = world.serve(&[]).await;
    assert_has(
        world
            .neo(&["--url", &site.url, "-p", "hi"])
            .await
            .exits(1)
            .stderr,
        "does not answer as Neo does",
    );
    assert!(!site.visits()[0].headers.contains_key("authorization"));

    let stranger = World::new();
    let loosen = async |url: &str| {
        stranger
            .neo(&["--url", url, "-p", "/mode autonomous"])
            .await
    };
    loosen(&server.url).await.exits(1);
    loosen(&format!(
        "{}/#token={}",
        server.url,
        server.token.as_ref().unwrap()
    ))
    .await
    .ok();
    server.process.kill().await.unwrap();
    assert_has(
        loosen(&server.url).await.exits(1).stderr,
        "start it with `neo serve`",
    );
}
