//! The `commands` capability. These need Linux with Landlock, as confined commands do.
#![cfg(target_os = "linux")]

use tokio::io::AsyncReadExt;

use crate::harness::*;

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
async fn a_command_has_no_shell_a_cleared_environment_and_capped_output() {
    let mut world = World::new();
    world
        .env
        .push(("OPENAI_API_KEY", "sk-not-for-commands".into()));
    let run = async |params| world.call_with(&["--yes"], "run_command", params).await;
    assert_eq!(
        run(json!({ "command": ["echo", "$HOME; *"] })).await["stdout"],
        "$HOME; *\n"
    );
    assert_eq!(
        run(json!({ "command": "tr 'a b' 'A_B'", "stdin": "a b" })).await["stdout"],
        "A_B"
    );
    assert_has(
        run(json!({ "command": "ls | wc" })).await,
        "there is no shell",
    );
    assert_has(
        run(json!({ "command": "no-such-program" })).await,
        "cannot run `no-such-program`",
    );

    let variables = run(json!({ "command": "env" })).await["stdout"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(
        variables
            .lines()
            .map(|line| line.split('=').next().unwrap())
            .collect::<Vec<_>>(),
        ["HOME", "LANG", "PATH", "TMPDIR"]
    );
    let out = sh(&world, "yes | head -c 3000000; echo oops >&2; exit 3").await;
    assert_eq!(
        (out["stdout"].as_str().unwrap().len(), &out["truncated"]),
        (1 << 20, &json!(true))
    );
    assert_eq!(
        (&out["stderr"], &out["exit_code"]),
        (&json!("oops\n"), &json!(3))
    );
}

#[tokio::test]
async fn only_a_granted_prefix_runs_and_never_beside_neos_home() {
    let world = World::new();
    world
        .admit(
            "command",
            "command",
            "[capabilities]\ncommands = [['echo', 'hello']]",
        )
        .await;
    let run = async |flags: &[&str], argv: Value| {
        world
            .call_with(flags, "command", json!({ "command": argv }))
            .await
    };
    assert_eq!(
        run(&["--yes"], json!(["echo", "hello", "you"])).await["stdout"],
        "hello you\n"
    );
    for argv in [
        json!(["echo"]),
        json!(["echo", "hello2"]),
        json!(["/bin/echo", "hello"]),
        json!([]),
    ] {
        assert_eq!(run(&["--yes"], argv).await["error"], "denied");
    }
    for flags in [
        &["--mode", "strict", "--yes"][..],
        &["--mode", "read-only", "--yes"],
        &["--yes", "--workspace", ".."],
    ] {
        assert_eq!(
            run(flags, json!(["echo", "hello"])).await["error"],
            "denied",
            "{flags:?}"
        );
    }
}

#[tokio::test]
async fn landlock_keeps_a_command_to_the_workspace_and_away_from_neo() {
    let (world, site) = (World::new(), Site::start().await);
    let server = world.serve(&[]).await;
    world.write("../outside/treasure", "gold");
    let connect = |url: &str| format!("bash -c 'exec 3<>/dev/tcp/127.0.0.1/{}'", &url[17..]);
    let environment = format!("cat /proc/{}/environ", server.process.id().unwrap());
    for script in [
        "cat ../home/token",
        "cat ../outside/treasure",
        "echo x > ../outside/new",
        "truncate -s0 ../outside/treasure",
        "ln ../outside/treasure .",
        &environment,
        &connect(&server.url),
    ] {
        let out = sh(&world, script).await;
        assert!(
            out["exit_code"].as_i64().is_some_and(|code| code != 0) && out["stdout"] == "",
            "{script}: {out}"
        );
    }
    assert_eq!(
        tree(&world.root.join("outside"))
            .into_values()
            .map(|(_, content)| content)
            .collect::<Vec<_>>(),
        ["gold"]
    );
    for script in [
        "echo x > inside && cat /etc/passwd > $TMPDIR/copy",
        &connect(&site.url),
    ] {
        assert_eq!(sh(&world, script).await["exit_code"], 0, "{script}");
    }

    write(
        &world.home.join("config.toml"),
        format!("command_folders = [{}]", json!(world.root)),
    );
    assert_eq!(
        sh(
            &world,
            "cat ../outside/treasure; cat ../home/token; echo x > ../outside/new && echo wrote"
        )
        .await["stdout"],
        "gold"
    );
    write(
        &world.home.join("config.toml"),
        "unconfined_commands = true",
    );
    assert_eq!(sh(&world, "echo x > ../outside/new").await["exit_code"], 0);
}

#[tokio::test]
async fn a_commands_changes_are_undone_and_what_is_not_covered_is_marked() {
    let world = World::new();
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
        let world = World::new();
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
    let world = World::new();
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

#[tokio::test]
async fn read_only_folders_and_unreadable_files_can_be_undone() {
    let world = World::new();
    // Root ignores modes unless it gives up that right.
    let neo = async |args: &[&str]| {
        let is_root = rustix::process::geteuid().is_root();
        let mut command = world.prepare(if is_root { "setpriv" } else { "env" });
        command
            .args(is_root.then_some("--bounding-set=-dac_override,-dac_read_search"))
            .arg(env!("CARGO_BIN_EXE_neo"));
        Run::of(command.args(args), "").await.ok()
    };
    let script = "command=sh -c 'mkdir ro; echo x > ro/f; chmod 555 ro; echo x > s; chmod 000 s'";
    neo(&["--yes", "skill", "run", "run_command", script]).await;
    neo(&["undo"]).await;
    assert_eq!(tree(&world.workspace), Tree::new());
}
