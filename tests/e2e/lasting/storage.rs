//! What Neo acknowledged survives it, and several processes share one home.

use futures::future::join_all;

use crate::harness::*;

#[tokio::test]
async fn a_second_process_waits_its_turn_and_leaves_a_living_one_alone() {
    let (world, site) = (World::new(), Site::start().await);
    world.allow_site("http_get", &site).await;
    let server = world.serve(&[]).await;
    let mut events = server.events("c", "").await;
    server
        .begin("c", &format!("http_get url={}", site.at("/gate?first")))
        .await;
    site.wait_for_visits(1).await;
    events.until("node.start").await;

    let watching = async {
        assert_eq!(topics(&events.until("user").await), "user");
        site.open_gate();
        let first = events.until("task.done").await;
        assert_eq!(topics(&first), "node.done assistant task.done");
        assert_eq!(find(&first, "task.done")[0]["status"], "completed");
        assert_eq!(
            find(&events.until("task.done").await, "assistant"),
            ["Echo: second"]
        );
    };
    tokio::join!(
        world.neo(&["--cid", "c", "-p", "echo text=second"]),
        watching
    )
    .0
    .ok();
}

#[tokio::test]
async fn many_processes_can_start_on_a_new_home_at_once() {
    let world = World::new();
    for run in join_all((0..8).map(|_| world.neo(&["--cid", "shared", "-p", "echo text=x"]))).await
    {
        assert_eq!(run.ok().stdout, "Echo: x\n");
    }
}

#[tokio::test]
async fn a_backup_made_while_turns_run_is_a_home_that_works() {
    let world = World::new();
    world.script(
        "own",
        "export function run() { return { reply: 'mine' }; }",
        "",
    );
    Run::of(
        &mut world.command(&["secret", "set", "KEY", "--host", "example.com"]),
        "a secret value",
    )
    .await
    .ok();
    world.write("a.txt", "before");
    let server = world.serve(&[]).await;
    server
        .chat("c", "write_file path=a.txt content=after")
        .await;
    let copy = world.root.join("copy").display().to_string();
    let chatting =
        join_all((0..30).map(async |index| server.chat(&index.to_string(), "echo text=x").await));
    tokio::join!(async { world.neo(&["backup", &copy]).await.ok() }, chatting);
    assert_has(
        world.neo(&["backup", &copy]).await.exits(2).stderr,
        "there already",
    );
    let saved = format!("{:?}", tree(copy.as_ref()));
    assert!(!saved.contains("a secret value") && !saved.contains(server.token.as_ref().unwrap()));
    assert!(
        std::path::Path::new(
            server.post("/backup", json!({})).await.1["path"]
                .as_str()
                .unwrap()
        )
        .join("neo.db")
        .exists()
    );
    assert_has(
        &server.chat("c", "/backup").await["reply"],
        "Copied Neo's home",
    );
    world.neo(&["backup", "only.db"]).await.ok();
    assert!(world.workspace.join("only.db").is_file());
    drop(server);

    std::fs::rename(world.home.join("cache"), format!("{copy}/cache")).unwrap();
    std::fs::rename(&world.home, world.root.join("lost")).unwrap();
    std::fs::rename(&copy, &world.home).unwrap();
    assert_has(
        world
            .neo(&["conversations", "export", "c"])
            .await
            .ok()
            .stdout,
        "content=after",
    );
    assert_eq!(world.say("own").await.ok().stdout, "mine\n");
    world.neo(&["undo"]).await.ok();
    assert_eq!(world.read("a.txt").unwrap(), "before");
}

#[tokio::test]
async fn a_newer_damaged_or_emptied_database_is_refused_and_left_as_it_is() {
    let world = World::new();
    world.go_on("echo text=x").await.ok();
    let path = world.home.join("neo.db");
    world
        .database()
        .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
        .unwrap();
    let sound = std::fs::read(&path).unwrap();
    let changed = |place: std::ops::Range<usize>| {
        (0..)
            .zip(&sound)
            .map(|(at, byte)| if place.contains(&at) { 99 } else { *byte })
            .collect::<Vec<u8>>()
    };
    // The header's `user_version` ends at byte 63.
    for (content, advice) in [
        (changed(63..64), "upgrade Neo"),
        (changed(0..16), "backup"),
        (changed(4096..sound.len()), "backup"),
        (Vec::new(), "backup"),
    ] {
        std::fs::write(&path, &content).unwrap();
        assert_has(world.go_on("echo text=y").await.exits(1).stderr, advice);
        assert!(std::fs::read(&path).unwrap() == content, "{advice}");
    }
}

#[tokio::test]
async fn a_full_disk_acknowledges_only_what_it_stored() {
    let world = World::new();
    world.go_on("echo text=x").await.ok();
    // Past the limit a write fails as it does on a full disk.
    let mut limited = world.prepare("bash");
    limited.args([
        "-c",
        "trap '' XFSZ; ulimit -f 600; exec \"$0\" serve --listen 127.0.0.1:0",
        &program(),
    ]);
    let (mut server, mut acknowledged) = (Server::start(&mut limited).await, 1);
    let refusal = loop {
        match server
            .post(
                "/chat",
                json!({ "cid": "c", "text": format!("echo text={}", "x".repeat(9_000)), "wait": true }),
            )
            .await
        {
            (200, end) if end["status"] == "completed" || end["reply"].as_str().unwrap().contains("disk") => {
                acknowledged += 1
            }
            refusal => break refusal,
        }
    };
    assert!(
        refusal.0 == 500 && refusal.1["message"].as_str().unwrap().contains("disk"),
        "{refusal:?}"
    );
    server.process.kill().await.unwrap();

    world.go_on("echo text=later").await;
    assert_eq!(
        world.query("SELECT count(*) FROM events WHERE topic = 'user'"),
        (acknowledged + 1).to_string()
    );
    assert_eq!(
        world.query("SELECT count(*) FROM events WHERE topic = 'task.done'"),
        (acknowledged + 1).to_string()
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_read_only_home_is_named_as_the_cause() {
    let world = World::new();
    world.go_on("echo text=x").await.ok();
    let change = async |how: &str| {
        Run::of(
            world.prepare("chmod").args(["-R", how]).arg(&world.home),
            "",
        )
        .await
        .ok()
    };
    change("a-w").await;
    // Root would write there all the same.
    let flags: &[&str] = if rustix::process::geteuid().is_root() {
        &["--bounding-set=-dac_override"]
    } else {
        &[]
    };
    let run = Run::of(
        world
            .prepare("setpriv")
            .args(flags)
            .args([&program(), "--cid", "c", "-p", "echo text=y"]),
        "",
    )
    .await;
    change("u+w").await;
    assert_has(run.exits(1).stderr, "writable");
    assert_eq!(world.query("SELECT count(*) FROM turns"), "1");
}

/// `tests/fixtures/README.md` says what each holds.
#[tokio::test]
async fn every_kept_database_opens_whole() {
    let kept = std::fs::read_dir(guests::repository().join("tests/fixtures"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let kept: Vec<_> = kept
        .filter(|path| path.extension().is_some_and(|end| end == "db"))
        .collect();
    assert!(!kept.is_empty());
    for path in kept {
        let world = World::new();
        std::fs::copy(&path, world.home.join("neo.db")).unwrap();
        let expected: Value =
            serde_json::from_slice(&std::fs::read(path.with_extension("json")).unwrap()).unwrap();
        let export = world
            .neo(&["conversations", "export", "kept", "--json"])
            .await
            .ok()
            .json();
        expected
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(key, value)| assert_eq!(&export[key], value, "{key}"));
        assert_has(
            world
                .neo(&["conversations", "search", "héllo"])
                .await
                .ok()
                .stdout,
            "kept",
        );
        assert_has(
            world.neo(&["trace", "2"]).await.ok().stdout,
            "wrote notes.txt",
        );
        assert_has(
            world.neo(&["replay", "2"]).await.ok().stdout,
            "1 the same, 0 different",
        );
        assert_has(
            world
                .neo(&["--cid", "kept", "-p", "/goal"])
                .await
                .ok()
                .stdout,
            "[x] M1 Draft it",
        );
        assert_has(
            world
                .neo(&["--cid", "kept", "-p", "/mode"])
                .await
                .ok()
                .stdout,
            "strict",
        );
        assert_eq!(
            world.query("SELECT integrity_check FROM pragma_integrity_check"),
            "ok"
        );
    }
}
