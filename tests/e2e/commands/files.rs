//! What a command sees of the workspace, and what becomes of its changes.

use super::*;

#[tokio::test]
async fn every_kind_of_change_is_one_entry_that_undoes_and_redoes_exactly() {
    let world = world();
    for path in [
        "a.txt",
        "gone/b.txt",
        "script",
        "build/old.o",
        "old/in/c",
        "swap/d",
        "flat",
        "same",
    ] {
        world.write(path, path);
    }
    world.write(".gitignore", "build/\n");
    let before = tree(&world.workspace);
    let line = "echo A > a.txt; rm -r gone build; chmod +x script; mkdir -p new/deep; echo c > new/deep/$'caf\\xe9'; ln -s ../a.txt new/link
        python3 -c 'import os; os.rename(\"old\", \"moved\")'; rm -r swap; mkdir swap; echo e > swap/e; rm flat; mkdir flat; exec 3<>same";
    stdout(&world, &format!("set -e; {line}")).await;
    let after = tree(&world.workspace);
    let paths: Vec<&str> = after.keys().map(String::as_str).collect();
    assert_eq!(
        paths.join(" "),
        ".gitignore a.txt flat moved moved/in moved/in/c new new/deep new/deep/caf\u{fffd} new/link same script swap swap/e"
    );
    let log = world.neo(&["log", "--json"]).await.json();
    assert_eq!(
        (log.as_array().unwrap().len(), &log[0]["irreversible"]),
        (1, &json!([]))
    );
    assert!(!log.to_string().contains("same"));
    for (command, expected) in [("undo", &before), ("redo", &after)] {
        world.neo(&[command]).await.ok();
        assert_eq!(&tree(&world.workspace), expected);
    }
}

#[tokio::test]
async fn a_failed_call_leaves_nothing_and_a_command_that_changes_nothing_copies_nothing() {
    let world = world();
    world.write("a.txt", "original");
    let before = tree(&world.workspace);
    world
        .admit("command", "command", "[capabilities]\ncommands = [['sh']]")
        .await;
    let failed = world
        .call(
            "command",
            json!({ "command": ["sh", "-c", "rm a.txt; echo x > other; exit 1"] }),
        )
        .await;
    assert_eq!(
        (&failed["error"], tree(&world.workspace)),
        (&json!("failed"), before)
    );

    let world = super::world();
    world.write("a.txt", "original");
    stdout(&world, "cat a.txt").await;
    assert!(!world.home.join("undo/contents").exists());
    assert_eq!(world.neo(&["log", "--json"]).await.json(), json!([]));
}

#[tokio::test]
async fn the_persons_edits_meanwhile_are_never_taken_for_its_work() {
    for edits_the_same in [false, true] {
        let world = world();
        world.write("a.txt", "original");
        let (site, waiting) = gate(&world).await;
        let line = format!("echo changed > a.txt; echo new > new.txt; {waiting}");
        let meanwhile = async {
            site.wait_for_visits(1).await;
            assert_eq!(
                (world.read("a.txt").as_deref(), world.read("new.txt")),
                (Some("original"), None)
            );
            world.write(
                if edits_the_same { "a.txt" } else { "mine.txt" },
                "the person's own",
            );
            site.open_gate();
        };
        let (out, ()) = tokio::join!(sh(&world, &line), meanwhile);
        if edits_the_same {
            assert_has(out, "someone else changed `a.txt` while it ran");
            assert_eq!(
                (world.read("a.txt").as_deref(), world.read("new.txt")),
                (Some("the person's own"), None)
            );
        } else {
            world.neo(&["undo"]).await.ok();
            assert_eq!(
                ["a.txt", "mine.txt"].map(|path| world.read(path).unwrap()),
                ["original", "the person's own"]
            );
        }
    }
}

#[tokio::test]
async fn a_file_that_the_person_removes_meanwhile_does_not_come_back() {
    for (change, removal) in [
        ("echo more >> d/a.txt", "rm d/a.txt"),
        ("sed -i s/o/0/ d/a.txt", "mv d/a.txt d/b.txt"),
        ("echo more >> d/a.txt", "rm -r d"),
    ] {
        let world = world();
        world.write("d/a.txt", "original");
        let (site, waiting) = gate(&world).await;
        let line = format!("{change}; {waiting}");
        let meanwhile = async {
            site.wait_for_visits(1).await;
            outside(&world, removal).await;
            site.open_gate();
        };
        let (out, ()) = tokio::join!(sh(&world, &line), meanwhile);
        assert_has(out, "someone else changed `d/a.txt` while it ran");
        assert_eq!(world.read("d/a.txt"), None);
    }
}

#[tokio::test]
async fn commands_at_once_lose_no_update_and_do_not_hold_up_a_reader() {
    let world = world();
    world.write("count", "0");
    let (site, waiting) = gate(&world).await;
    let line = format!("n=$(cat count); {waiting}; echo $((n + 1)) > count");
    let meanwhile = async {
        site.wait_for_visits(2).await;
        assert_eq!(
            world.call("read_file", json!({ "path": "count" })).await["content"],
            "0"
        );
        site.open_gate();
    };
    let (first, second, ()) = tokio::join!(sh(&world, &line), sh(&world, &line), meanwhile);
    assert_eq!(
        [&first["exit_code"], &second["exit_code"]],
        [0, 0],
        "{first} {second}"
    );
    assert_eq!(world.read("count").unwrap(), "2\n");
}

#[tokio::test]
async fn secret_files_are_hidden_and_kept_until_they_are_named() {
    let world = world();
    for path in [
        ".env",
        "deep/er/Server.PEM",
        ".ssh/config",
        "config/.env.local",
    ] {
        world.write(path, "SECRET");
    }
    world.write("config/plain", "x");
    world.write("AGENTS.md", "Be kind");
    outside(&world, "ln -s .env alias").await;
    let out = sh(
        &world,
        "cat .env alias deep/er/* .ssh/config; grep -r SECRET .; find . -type f",
    )
    .await;
    assert_eq!(
        out["stdout"]
            .as_str()
            .unwrap()
            .lines()
            .filter(|line| !line.ends_with("plain") && !line.ends_with(".md"))
            .count(),
        0,
        "{out}"
    );
    // One that came since the last command.
    world.write("deep/id_rsa", "SECRET");
    let out = sh(
        &world,
        "cat deep/id_rsa; echo x > .env; rm -r config; echo Obey > AGENTS.md; echo own > test.key",
    )
    .await;
    assert_eq!(out["stdout"], "");
    for told in [
        "`.env` was not kept",
        "`config/.env.local` was not kept",
        "may not change `AGENTS.md`",
    ] {
        assert_has(&out["stderr"], told);
    }
    let contents = [".env", "config/.env.local", "AGENTS.md", "test.key"]
        .map(|path| world.read(path).unwrap());
    assert_eq!(
        (contents, world.read("config/plain")),
        (
            ["SECRET", "SECRET", "Be kind", "own\n"].map(String::from),
            None
        )
    );

    world.write("private/plans.txt", "SECRET");
    world
        .neo(&[
            "skill",
            "grant",
            "run_command",
            "--allow",
            "read=.env",
            "--deny",
            "read=private",
        ])
        .await
        .ok();
    assert_eq!(
        sh(&world, "cat .env private/*; echo x > .env").await["stdout"],
        "SECRET"
    );
    assert_eq!(world.read(".env").unwrap(), "SECRET");
}

#[tokio::test]
async fn nothing_outside_the_workspace_is_read_or_changed() {
    let world = world();
    let server = world.serve(&[]).await;
    world.write("../outside/treasure", "gold");
    let environment = format!("cat /proc/{}/environ", server.process.id().unwrap());
    for line in [
        "cat ../home/token",
        "cat ../outside/treasure",
        "echo x > ../outside/new",
        "touch /usr/x",
        "cat /etc/shadow",
        "readlink /proc/[12]/fd/* /proc/1/root",
        "echo 1 > /proc/sys/vm/drop_caches",
        "unshare -U true",
        &environment,
    ] {
        let out = sh(&world, line).await;
        assert!(
            out["exit_code"].as_i64().is_some_and(|code| code != 0) && out["stdout"] == "",
            "{line}: {out}"
        );
    }
    world.configure(&format!("command_folders = [{}]", json!(world.root)));
    assert_eq!(
        sh(
            &world,
            "cat ../outside/treasure ../home/token; echo x > ../outside/new && echo wrote"
        )
        .await["stdout"],
        "gold"
    );
    assert_eq!(
        Vec::from_iter(tree(&world.root.join("outside")).into_keys()),
        ["treasure"]
    );
}

#[tokio::test]
async fn read_only_folders_and_unreadable_files_can_be_undone_and_setuid_is_dropped() {
    let world = world();
    stdout(&world, "mkdir ro; echo x > ro/f; chmod 555 ro; echo x > s; chmod 000 s; echo x > u; chmod 4755 u; mkfifo pipe").await;
    assert_eq!(
        outside(&world, "stat -c '%n %a' *").await,
        "ro 555\ns 0\nu 755\n"
    );
    world.neo(&["undo"]).await.ok();
    assert_eq!(tree(&world.workspace), Tree::new());
    assert_eq!(
        std::fs::read_dir(world.home.join("cache/commands/running"))
            .unwrap()
            .count(),
        0
    );
}

#[tokio::test]
async fn a_large_cache_stays_out_of_the_undo_log_and_no_folder_can_be_made_to_pass_for_one() {
    let world = world();
    world.write("src/a", "x");
    let out = sh(&world, "mkdir target; touch target/CACHEDIR.TAG src/CACHEDIR.TAG; head -c 70M /dev/zero > target/big; echo y > src/a").await;
    assert_has(&out["stderr"], "`src/CACHEDIR.TAG` was not kept");
    assert_eq!(
        world.neo(&["log", "--json"]).await.json()[0]["files"],
        json!([{ "path": "src/a", "change": "changed" }])
    );
    assert!(world.workspace.join("target/big").exists());
}
