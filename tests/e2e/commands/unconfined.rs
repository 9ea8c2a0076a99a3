//! Commands outside the jail: by the person's choice, or where the machine has none.

use tokio::io::AsyncReadExt;

use crate::harness::*;

fn unconfined() -> World {
    let world = World::new();
    world.configure("unconfined_commands = true");
    world
}

async fn sh(world: &World, script: &str) -> Value {
    world
        .call_with(
            &["--yes"],
            "run_command",
            json!({ "command": ["sh", "-c", script] }),
        )
        .await
}

/// A FIFO that a command holds open, so that its end shows when every such process has gone.
async fn lifeline(world: &World) -> impl Future<Output = tokio::fs::File> + use<> {
    Run::of(world.prepare("mkfifo").arg("lifeline"), "")
        .await
        .ok();
    let opening = tokio::spawn(tokio::fs::File::open(world.workspace.join("lifeline")));
    async { patiently(opening).await.unwrap().unwrap() }
}

#[tokio::test]
async fn with_no_jail_neo_says_so_and_every_command_takes_a_yes_unless_that_is_waived() {
    let mut world = World::new();
    let forbidding = "echo 0 > /proc/sys/user/max_user_namespaces && exec \"$@\"";
    world.launcher = vec!["unshare", "--map-root-user", "sh", "-c", forbidding, "sh"];
    let report = world.neo(&["doctor"]).await.ok().stdout;
    assert_has(&report, "there is none, so each command takes a yes");
    assert_has(&report, "sudo sysctl");

    let touch = async |flags: &[&str]| {
        world
            .call_with(flags, "run_command", json!({ "command": "touch ran" }))
            .await
    };
    for mode in ["balanced", "autonomous"] {
        assert_has(touch(&["--mode", mode]).await, "this machine has no jail");
    }
    assert_eq!(world.read("ran"), None);
    let server = world.serve(&["--mode", "autonomous"]).await;
    let (question, _) = server
        .chat_and_answer(
            "c",
            "run_command command='touch ran'",
            json!({ "allow": true }),
        )
        .await;
    assert_eq!(
        question["nodes"][0]["asks"],
        json!([{ "action": "command", "target": "touch ran" }])
    );
    assert!(world.read("ran").is_some());

    world.configure("unconfined_commands = true");
    assert_eq!(touch(&["--mode", "autonomous"]).await["exit_code"], 0);
    assert_eq!(touch(&[]).await["error"], "denied");
}

#[tokio::test]
async fn a_commands_changes_are_undone_and_what_is_not_covered_is_marked() {
    let world = unconfined();
    for path in ["a.txt", "gone/b.txt", "script", "build/old.o"] {
        world.write(path, path);
    }
    world.write(".gitignore", "build/\n");
    let before = tree(&world.workspace);
    sh(&world, "echo A.txt > a.txt; rm -r gone; chmod +x script; mkdir -p new/build; echo c > new/build/c; ln -s ../a.txt new/link").await;
    let after = tree(&world.workspace);
    assert_has(
        world.neo(&["log"]).await.stdout,
        "cannot be undone: what `sh -c",
    );
    for (command, expected) in [("undo", &before), ("redo", &after)] {
        world.neo(&[command]).await.ok();
        assert_eq!(&tree(&world.workspace), expected);
    }

    world
        .admit("command", "command", "[capabilities]\ncommands = [['sh']]")
        .await;
    let failing = json!({ "command": ["sh", "-c", "rm a.txt new/link; echo x > other; exit 1"] });
    assert_has(
        world.call_with(&["--yes"], "command", failing).await,
        "`a.txt`, `new/link`, `other`; `neo undo 2`",
    );
    world.neo(&["undo", "2"]).await.ok();
    assert_eq!(tree(&world.workspace), after);

    sh(&world, "rm -r build a.txt").await;
    assert_has(
        world.neo(&["undo"]).await.ok().stdout,
        "changes to `build`, of which no copy was kept",
    );
    assert!(world.read("a.txt").is_some());
}

#[tokio::test]
async fn a_timeout_or_kill_9_ends_the_whole_process_group_and_takes_none_of_the_persons_work() {
    for crashes in [false, true] {
        let world = unconfined();
        world.write("a.txt", "original");
        let opened = lifeline(&world).await;
        let script = "echo changed > a.txt; echo new > new.txt; sleep 3000 > lifeline & sleep 3000";
        let params =
            json!({ "command": ["sh", "-c", script], "timeout": if crashes { 3000 } else { 3 } })
                .to_string();
        let mut neo = world
            .command(&["--yes", "skill", "run", "run_command", "--params", &params])
            .spawn()
            .unwrap();
        let mut lifeline = opened.await;
        world.write("mine.txt", "the person's own");
        if crashes {
            neo.kill().await.unwrap();
        } else {
            assert_has(
                String::from_utf8(patiently(neo.wait_with_output()).await.unwrap().stdout).unwrap(),
                r#""error":"timeout""#,
            );
        }
        patiently(lifeline.read_to_end(&mut Vec::new()))
            .await
            .unwrap();
        assert_has(world.neo(&["log"]).await.ok().stdout, "changed a.txt");
        assert_eq!(world.read("mine.txt").unwrap(), "the person's own");
        world.neo(&["undo"]).await.ok();
        assert_eq!(
            (world.read("a.txt").as_deref(), world.read("new.txt")),
            (Some("original"), None)
        );
    }
}

#[tokio::test]
async fn what_was_never_copied_is_not_lost_by_taking_back_its_move() {
    let world = unconfined();
    world
        .admit("command", "command", "[capabilities]\ncommands = [['sh']]")
        .await;
    world.write(".gitignore", "data/\n");
    for path in ["project/.git/HEAD", "project/a.txt", "data/one", "data/two"] {
        world.write(path, path);
    }
    sh(&world, "mv project moved").await;
    assert_has(world.neo(&["undo"]).await.exits(1).stderr, "moved/.git");

    let failing = json!({ "command": ["sh", "-c", "mv data/one out; echo x > new; exit 1"] });
    assert_has(
        world.call_with(&["--yes"], "command", failing).await,
        "neo undo 2",
    );
    assert_has(world.neo(&["undo", "2"]).await.exits(1).stderr, "out");
    assert_eq!(world.read("out").unwrap(), "data/one");
}
