//! The journal: rollback, recovery, log, diff, undo and redo.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

const EVERYTHING: &str = "[capabilities]\nwrite = ['**']";

async fn put(world: &World, path: &str, content: &str) {
    assert_eq!(
        world
            .call("write_file", json!({ "path": path, "content": content }))
            .await["filepath"],
        path
    );
}

async fn with_site(guest: &str, inputs: &str) -> (World, Site) {
    let (world, site) = (World::new(), Site::start().await);
    world
        .admit(
            guest,
            inputs,
            &format!(
                "{EVERYTHING}\nhosts = ['{}']\n[limits]\ntimeout = '10m'",
                site.url
            ),
        )
        .await;
    (world, site)
}

#[tokio::test]
async fn random_changes_undo_and_redo_byte_for_byte_and_a_trap_leaves_nothing() {
    let world = World::new();
    world.admit("scramble", "seed count trap", EVERYTHING).await;
    let server = world.serve(&[]).await;
    let now = || tree(&world.workspace);
    world.write("a/b", b"\0\xff binary");
    world.write("c", "#!/bin/sh");
    fs::set_permissions(world.workspace.join("c"), PermissionsExt::from_mode(0o751)).unwrap();
    fs::set_permissions(world.workspace.join("a"), PermissionsExt::from_mode(0o750)).unwrap();
    std::os::unix::fs::symlink("../c", world.workspace.join("a/c")).unwrap();

    let mut trees = vec![now()];
    for seed in 0..100u64 {
        let before = now();
        let trapped = server
            .call(
                "scramble",
                json!({ "seed": seed, "count": seed * 37 % 80, "trap": true }),
            )
            .await;
        assert!(
            trapped["error"].is_string() && !trapped.to_string().contains("except for"),
            "seed {seed}: {trapped}"
        );
        assert_eq!(now(), before, "seed {seed}, trapped");

        assert_eq!(
            server
                .call("scramble", json!({ "seed": seed, "count": 80 }))
                .await,
            json!({})
        );
        let after = now();
        if after == before {
            continue;
        }
        for (route, expected) in [("/undo", &before), ("/redo", &after)] {
            let (status, answer) = server.post(route, json!({})).await;
            assert_eq!(
                (status, &now()),
                (200, expected),
                "seed {seed}, {route}: {answer}"
            );
        }
        trees.push(after);
    }
    assert!(trees.len() > 80, "the guest changed little");
    for (route, expected) in trees
        .iter()
        .rev()
        .skip(1)
        .map(|tree| ("/undo", tree))
        .chain(trees[1..].iter().map(|tree| ("/redo", tree)))
    {
        assert_eq!(
            (server.post(route, json!({})).await.0, &now()),
            (200, expected)
        );
    }
}

#[tokio::test]
async fn kill_9_in_the_middle_of_writing_leaves_the_workspace_as_it_was() {
    let (world, site) = with_site("write_then_fetch", "paths url endless").await;
    let paths: Vec<String> = (0..20).map(|index| format!("data/{index}")).collect();
    paths
        .iter()
        .step_by(2)
        .for_each(|path| world.write(path, format!("the original {path}")));
    let before = tree(&world.workspace);
    let params = json!({ "paths": paths, "url": site.url, "endless": true }).to_string();
    for round in 0..20 {
        let mut neo = world
            .command(&["skill", "run", "write_then_fetch", "--params", &params])
            .spawn()
            .unwrap();
        site.wait_for_visits(round + 1).await;
        // It writes without pause from here on. Each round stops it at a later file.
        let reached = world.workspace.join(format!("data/{round}.{}", round % 3));
        patiently(async {
            while !reached.exists() {
                tokio::task::yield_now().await;
            }
        })
        .await;
        neo.kill().await.unwrap();
        assert_ne!(tree(&world.workspace), before);
        assert_has(
            world.neo(&["log"]).await.ok().stderr,
            "its changes were rolled back;",
        );
        assert_eq!(tree(&world.workspace), before, "round {round}");
    }
}

#[tokio::test]
async fn a_rollback_keeps_and_reports_what_someone_else_changed_and_spares_a_living_process() {
    for crashes in [false, true] {
        let (world, site) = with_site("write_then_fetch", "paths url").await;
        world.write("mine", "original");
        world.write("other", "original");
        let params =
            json!({ "paths": ["mine", "other", "new"], "url": site.at("/gate") }).to_string();
        let mut neo = world
            .command(&["skill", "run", "write_then_fetch", "--params", &params])
            .spawn()
            .unwrap();
        site.wait_for_visits(1).await;
        assert_eq!(world.neo(&["log"]).await.ok().stderr, "");
        assert_eq!(
            world.read("other").unwrap(),
            "written",
            "another process's call is still running"
        );

        world.write("mine", "my edit");
        let report = if crashes {
            neo.kill().await.unwrap();
            world.neo(&["log"]).await.ok().stderr
        } else {
            site.open_gate();
            String::from_utf8(patiently(neo.wait_with_output()).await.unwrap().stdout).unwrap()
        };
        assert_has(
            report,
            "except for `mine`, which someone else has changed since",
        );
        assert_eq!(
            ["mine", "other", "new"].map(|path| world.read(path)),
            [Some("my edit".into()), Some("original".into()), None]
        );
        assert_has(world.neo(&["log"]).await.stdout, "kept `mine`");
        assert_has(
            world.neo(&["undo"]).await.exits(1).stderr,
            "nothing to undo",
        );
        if crashes {
            world.neo(&["undo", "2", "--force"]).await.ok();
            assert_eq!(world.read("mine").unwrap(), "original");
        }
    }
}

#[tokio::test]
async fn running_out_of_fuel_a_bad_output_and_a_cancel_are_rolled_back() {
    let (world, site) = with_site("scramble", "seed count url").await;
    world.write("a", "original");
    let before = tree(&world.workspace);
    let server = world.serve(&[]).await;
    server
        .begin(
            "c",
            &format!("scramble seed=1 count=50 url={}", site.at("/gate")),
        )
        .await;
    site.wait_for_visits(1).await;
    assert_ne!(tree(&world.workspace), before);
    server.post("/chat/c/cancel", json!({})).await;
    server.events("c", "").await.until("task.done").await;
    assert_eq!(tree(&world.workspace), before);

    for (rest, count, kind) in [
        ("[limits]\nfuel = 2_000_000", 100_000, "out-of-fuel"),
        ("[outputs]\nabsent = {}", 50, "invalid-output"),
    ] {
        world
            .admit("scramble", "seed count", &format!("{EVERYTHING}\n{rest}"))
            .await;
        assert_eq!(
            server
                .call("scramble", json!({ "seed": 1, "count": count }))
                .await["error"],
            kind
        );
        assert_eq!(tree(&world.workspace), before);
    }
    assert_eq!(server.get("/log").await.1, json!([]));
}

#[tokio::test]
async fn a_turn_is_one_entry_in_the_chat_on_the_command_line_and_over_http() {
    let plan = json!({
        "a": node("write_file", json!({ "path": "new/ü.md", "content": "one\n" })),
        "b": node("edit_file", json!({ "path": "notes.md", "old": "old", "new": "newer" })),
        "c": node("edit_file", json!({ "path": "notes.md", "old": "newer", "new": "newest" })),
        "d": node("delete_file", json!({ "path": "gone.bin" })),
    });
    let (world, model) = World::with_model([Scripted::plan(plan)]).await;
    world.write("notes.md", "same\nold\n");
    world.write("gone.bin", b"\0\x01");
    let before = tree(&world.workspace);
    world.say("Tidy up").await.ok();
    let after = tree(&world.workspace);

    let log = world.neo(&["log"]).await.ok().stdout;
    assert!(
        log.ends_with(
            "UTC  Tidy up\n    created new, new/ü.md\n    changed notes.md\n    deleted gone.bin\n"
        ),
        "{log}"
    );
    let diff = world.neo(&["diff"]).await.ok().stdout;
    assert_has(
        &diff,
        "--- a/notes.md\n+++ b/notes.md\n@@ -1,2 +1,2 @@\n same\n-old\n+newest\n",
    );
    assert_has(&diff, "--- /dev/null\n+++ b/new/ü.md\n");
    assert_has(&diff, "gone.bin: a file of 2 bytes");
    assert_has(world.say("/diff 1").await.ok().stdout, &diff);
    assert_has(world.say("/log").await.ok().stdout, &log);
    let server = world.serve(&[]).await;
    assert_eq!(server.get("/diff?id=1").await.1["diff"], diff);
    assert_eq!(
        server.get("/log").await.1[0]["files"][0],
        json!({ "path": "gone.bin", "change": "deleted" })
    );

    assert_has(
        world.say("/undo").await.ok().stdout,
        "Undid entry 1: Tidy up",
    );
    assert_eq!(tree(&world.workspace), before);
    assert_has(
        world.neo(&["undo"]).await.exits(1).stderr,
        "nothing to undo",
    );
    assert_has(
        world.neo(&["undo", "9"]).await.exits(2).stderr,
        "no entry 9",
    );
    assert_has(
        world.say("/undo it all").await.exits(1).stdout,
        "write it as `/undo [ID] [--force]`",
    );
    assert_eq!(server.post("/undo", json!({ "id": 1 })).await.0, 409);
    world.neo(&["redo"]).await.ok();
    assert_eq!((tree(&world.workspace), model.requests().len()), (after, 1));
    fs::create_dir(world.root.join("other")).unwrap();
    assert_eq!(
        world
            .neo(&["log", "--json", "--workspace", "../other"])
            .await
            .json(),
        json!([])
    );
}

#[tokio::test]
async fn undo_never_destroys_later_work_and_force_keeps_what_it_overwrites() {
    let world = World::new();
    world.write("notes.md", "original");
    let write = |path| {
        node(
            "write_file",
            json!({ "path": path, "content": "the neuro's" }),
        )
    };
    world
        .run_plan(json!({ "a": write("notes.md"), "b": write("new/b.md") }))
        .await
        .ok();
    put(&world, "unrelated.md", "later").await;
    world.write("notes.md", "my edit");
    world.write("new/mine.md", "my file");
    let mine = tree(&world.workspace);

    assert_has(
        world.neo(&["undo", "1"]).await.exits(1).stderr,
        "later work in `new/mine.md`, `notes.md`",
    );
    assert_eq!(tree(&world.workspace), mine);
    assert_has(
        world.neo(&["undo", "1", "--force"]).await.ok().stdout,
        "`neo redo 1` brings it back",
    );
    assert_eq!(
        tree(&world.workspace).keys().collect::<Vec<_>>(),
        ["notes.md", "unrelated.md"]
    );
    assert_eq!(world.read("notes.md").unwrap(), "original");

    world.write("notes.md", "another edit");
    world.neo(&["redo"]).await.exits(1);
    world.neo(&["redo", "--force"]).await.ok();
    assert_eq!(tree(&world.workspace), mine);
    world.neo(&["undo", "1"]).await.ok();
    assert_eq!(world.read("notes.md").unwrap(), "another edit");
}

#[tokio::test]
async fn undo_follows_no_link_and_trusts_no_damaged_copy() {
    let world = World::new();
    world.write("docs/a.md", "original");
    world.write("../outside/a.md", "changed");
    put(&world, "docs/a.md", "changed").await;
    fs::remove_dir_all(world.workspace.join("docs")).unwrap();
    std::os::unix::fs::symlink("../outside", world.workspace.join("docs")).unwrap();
    world.neo(&["undo"]).await.exits(1);
    world.neo(&["undo", "--force"]).await.ok();
    assert_eq!(
        (
            world.read("docs/a.md").unwrap(),
            world.read("../outside/a.md").unwrap()
        ),
        ("original".into(), "changed".into())
    );

    put(&world, "docs/a.md", "again").await;
    fs::read_dir(world.home.join("undo/contents"))
        .unwrap()
        .for_each(|copy| fs::write(copy.unwrap().path(), "bit rot!").unwrap());
    assert_has(world.neo(&["undo"]).await.exits(1).stderr, "damaged");
    assert_eq!(world.read("docs/a.md").unwrap(), "again");
}

#[tokio::test]
async fn old_entries_are_collected_by_age_and_size_with_their_contents() {
    let world = World::new();
    for index in 0..4 {
        put(&world, &index.to_string(), &index.to_string().repeat(1000)).await;
    }
    let contents = || {
        fs::read_dir(world.home.join("undo/contents"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    contents().for_each(|copy| {
        fs::File::open(copy)
            .unwrap()
            .set_modified(std::time::UNIX_EPOCH)
            .unwrap()
    });
    let db = rusqlite::Connection::open(world.home.join("neo.db")).unwrap();
    db.execute("UPDATE changesets SET ts = 0 WHERE id = 1", [])
        .unwrap();
    let runtime = world.embed().await;
    for (bytes, left) in [(1 << 20, vec![4, 3, 2]), (2500, vec![4, 3]), (1, vec![4])] {
        runtime.collect(1, bytes).await.unwrap();
        assert_eq!(
            runtime
                .log(10)
                .await
                .unwrap()
                .iter()
                .map(|entry| entry.id)
                .collect::<Vec<_>>(),
            left
        );
        assert_eq!(contents().count(), left.len());
    }
    world.neo(&["undo"]).await.ok();
    world.neo(&["redo"]).await.ok();
}

#[tokio::test]
async fn the_synced_log_alone_is_enough_to_get_a_file_back() {
    let (world, site) = with_site("write_then_fetch", "paths url").await;
    world.write("notes.md", "original");
    let params = json!({ "paths": ["notes.md"], "url": site.at("/gate") }).to_string();
    let mut neo = world
        .command(&["skill", "run", "write_then_fetch", "--params", &params])
        .spawn()
        .unwrap();
    site.wait_for_visits(1).await;
    neo.kill().await.unwrap();

    // What a power cut could leave: the log's content under its old name, and nothing else.
    let undo = world.home.join("undo");
    fs::remove_dir_all(undo.join("contents")).unwrap();
    for file in fs::read_dir(undo.join("journals"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect::<Vec<_>>()
    {
        let is_the_log = file.extension().is_some_and(|kind| kind == "log");
        if is_the_log {
            fs::rename(file, undo.join("journals/spare-0"))
        } else {
            fs::remove_file(file)
        }
        .unwrap();
    }
    assert_has(
        world.neo(&["log"]).await.ok().stderr,
        "`neo undo 1 --force` takes back what was kept",
    );
    world.neo(&["undo", "1", "--force"]).await.ok();
    assert_eq!(world.read("notes.md").unwrap(), "original");
}
