//! Settings for workers that could never work. The tests that need a broker are in `tests/external/workers`.

use crate::harness::*;

#[tokio::test]
async fn a_setting_that_cannot_work_or_would_be_ignored_is_refused_with_its_fix() {
    let (world, nats) = (World::new(), "--nats=127.0.0.1:1");
    for (flags, expected) in [
        (&["-p", "hi", nats][..], "name some with --remote GLOB"),
        (&["-p", "hi", "--remote", "echo"], "give --nats URL"),
        (&["-p", "hi", nats, "--remote", "[a"], "--remote: "),
        (
            &[
                "-p",
                "hi",
                "--nats",
                "http://neo:hunter2@host",
                "--remote",
                "*",
            ],
            "write it like nats://",
        ),
        (
            &["-p", "hi", nats, "--remote", "*", "--nats-cert", "a.pem"],
            "give both --nats-cert and --nats-key",
        ),
        (
            &[
                "-p",
                "hi",
                nats,
                "--remote",
                "*",
                "--nats-credentials",
                "absent",
            ],
            "cannot read absent",
        ),
        (&["log", nats], "--nats does nothing here"),
        (
            &["chat", "--url", "127.0.0.1:1", nats],
            "give it to `neo serve`",
        ),
        (&["worker"], "give --nats URL"),
        (
            &["worker", nats, "--remote", "*"],
            "a worker takes any call",
        ),
        (&["worker", nats, "--slots", "0"], "1..=256"),
        (&["worker", nats, "--name", "a b"], "ASCII letters"),
    ] {
        let said = world.neo(flags).await.exits(2).stderr;
        assert!(
            said.contains(expected) && !said.contains("hunter2"),
            "{flags:?}: {said}"
        );
    }
    for (line, expected) in [
        ("wait = '0s'", "from 1s to 1h"),
        ("remot = '*'", "`remote`"),
        ("fallback = 'here'", "local"),
    ] {
        world.configure(&format!("[workers]\n{line}"));
        let said = world.say("hi").await.exits(2).stderr;
        assert!(
            said.contains("config.toml") && said.contains(expected),
            "{line}: {said}"
        );
    }
}

#[tokio::test]
async fn a_glob_that_matches_nothing_is_pointed_out_and_a_bad_setting_stops_only_what_needs_it() {
    let world = World::new();
    world.configure("[workers]\nnats = '127.0.0.1:1'\nremote = 'ecko'");
    assert_has(
        world.say("echo text=a").await.ok().stderr,
        "`ecko` is meant to run on workers, but matches no neuro",
    );
    world.configure("[workers]\nremote = 'echo'\ncredentials = 'gone.creds'");
    world.neo(&["log"]).await.ok();
}
