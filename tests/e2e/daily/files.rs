//! The bundled file tools.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::harness::*;

#[tokio::test]
async fn a_range_and_a_search_work_in_a_large_log_with_stray_bytes() {
    let world = World::new();
    let lines: String = (1..=200_000)
        .map(|number| format!("{number:07} served in 12 ms with status 200\r\n"))
        .collect();
    world.write(
        "app.log",
        [
            b"\xa9 1999\n",
            lines.as_bytes(),
            &[0; 99],
            "x".repeat(9_000).as_bytes(),
            b"needle",
        ]
        .concat(),
    );
    let read = async |line: u64| {
        world
            .call(
                "read_file",
                json!({ "path": "app.log", "line": line, "lines": 1 }),
            )
            .await
    };
    assert_eq!(
        read(150_001).await["content"],
        "0150000 served in 12 ms with status 200\r\n"
    );
    assert_eq!(
        read(300_000).await,
        json!({ "content": "", "total_lines": 200_002 })
    );
    assert_has(read(1).await, "name its `encoding`");
    assert_has(
        world.call("read_file", json!({ "path": "app.log" })).await,
        "lines fit from line 1",
    );

    let found = world
        .call("grep", json!({ "pattern": "^0199999.*200$|1999$|needle" }))
        .await;
    let matches = found["matches"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(matches.iter().map(|found| found["line"].as_u64().unwrap())),
        [1, 200_000, 200_002]
    );
    assert!(
        matches[2]["text"].as_str().unwrap().ends_with("xneedle")
            && matches[2]["text"].as_str().unwrap().len() < 600
    );
}

#[tokio::test]
async fn the_three_searches_agree_and_name_what_they_pass_over() {
    let world = World::new().with_an_ordinary_user();
    world.write(".gitignore", "node_modules\n");
    for path in ["src/a.txt", "node_modules/p/b.txt", "locked/c.txt"] {
        world.write(path, "needle\n");
    }
    symlink("src", world.workspace.join("linked")).unwrap();
    let lock = |mode| {
        std::fs::set_permissions(
            world.workspace.join("locked"),
            PermissionsExt::from_mode(mode),
        )
        .unwrap()
    };
    lock(0);
    let whole = world.workspace.to_str().unwrap();
    for (neuro, key) in [
        ("glob", "pattern"),
        ("list_files", "glob"),
        ("grep", "glob"),
    ] {
        let search = async |path: &str, glob: &str| {
            let mut params = json!({ "path": path, key: glob });
            if neuro == "grep" {
                params["pattern"] = "needle".into();
            }
            let out = world.call(neuro, params).await;
            let matches = out["matches"]
                .as_array()
                .map(|all| all.iter().map(|found| found["path"].clone()).collect());
            (matches.unwrap_or_else(|| out["files"].clone()), out)
        };
        let (files, out) = search(".", "**/*.txt").await;
        assert_eq!(
            (files, &out["ignored"]),
            (json!(["src/a.txt"]), &json!(["node_modules/"])),
            "{out}"
        );
        assert_has(&out["left_out"], "linked/: a link to a folder");
        assert_has(&out["left_out"], "locked/: ");
        assert_eq!(
            search(&format!("{whole}/src"), &format!("{whole}/src/*.txt"))
                .await
                .0,
            json!(["src/a.txt"])
        );
        assert_eq!(
            search(".", "node_modules/p/*").await.0,
            json!(["node_modules/p/b.txt"])
        );
        assert_eq!(search("/etc", "*").await.1["error"], "denied");
        assert_has(search("scr", "*").await.1, "did you mean `src`");
    }
    lock(0o700);
}

#[tokio::test]
async fn a_missing_name_brings_its_near_misses_but_no_hidden_one() {
    let world = World::new();
    for path in ["docs/Report.md", "notes.txt", ".env", "private/report.md"] {
        world.write(path, "x");
    }
    world
        .neo(&["skill", "grant", "read_file", "--deny", "read=private"])
        .await
        .ok();
    let read = async |path: &str| {
        world.call("read_file", json!({ "path": path })).await["message"].to_string()
    };
    assert_has(read("report.md").await, "did you mean `docs/Report.md`?");
    assert_has(read("notes.md").await, "did you mean `notes.txt`?");
    assert!(!read("env").await.contains("did you mean"));
}

#[tokio::test]
async fn edits_are_all_made_or_none_and_a_miss_shows_the_nearest_text() {
    let world = World::new();
    world.write("a.py", "x = 1\nif ready:\r\n\treturn x\r\n");
    let edit = async |edits: Value| {
        world
            .call("edit_file", json!({ "path": "a.py", "edits": edits }))
            .await
    };
    let rename = json!({ "old": "x", "new": "total", "all": true });
    let missed = edit(json!([rename, { "old": "if ready:\n    return total", "new": "" }])).await;
    assert_has(
        missed["message"].as_str().unwrap(),
        "at line 2:\nif ready:\n\treturn total",
    );
    assert!(world.read("a.py").unwrap().starts_with("x = 1"));
    assert_eq!(
        edit(json!([rename, { "old": "ready:\n", "new": "done:\n\tlog()\n" }])).await["replaced"],
        3
    );
    assert_eq!(
        world.read("a.py").unwrap(),
        "total = 1\nif done:\r\n\tlog()\r\n\treturn total\r\n"
    );
}

#[tokio::test]
async fn a_csv_from_excel_is_read_searched_edited_and_added_to_in_its_encoding() {
    let world = World::new();
    world.write("a.csv", b"M\xfcller;5 \x80\r\n");
    assert_has(
        &world.call("grep", json!({ "pattern": "ü" })).await["left_out"],
        "a.csv: it is not UTF-8",
    );
    let call = async |neuro, mut params: Value| {
        (params["path"], params["encoding"]) = ("a.csv".into(), "windows-1252".into());
        world.call(neuro, params).await
    };
    assert_has(
        world
            .call(
                "write_file",
                json!({ "path": "a.csv", "content": "é", "append": true }),
            )
            .await,
        "name its `encoding`",
    );
    assert_eq!(
        call("read_file", json!({})).await["content"],
        "Müller;5 €\r\n"
    );
    assert_eq!(
        call("grep", json!({ "pattern": "ü" })).await["matches"][0]["text"],
        "Müller;5 €"
    );
    assert_has(
        call("edit_file", json!({ "old": "€", "new": "₿" })).await,
        "windows-1252 has no `₿`",
    );
    call("edit_file", json!({ "old": "ü", "new": "ö" })).await;
    call("write_file", json!({ "content": "é;1\n", "append": true })).await;
    assert_eq!(
        std::fs::read(world.workspace.join("a.csv")).unwrap(),
        b"M\xf6ller;5 \x80\r\n\xe9;1\r\n"
    );
}

#[tokio::test]
async fn of_two_moves_to_one_name_only_one_is_made_and_appends_at_once_are_all_kept() {
    let world = World::new();
    let server = world.serve(&[]).await;
    for round in 0..10 {
        let to = format!("to{round}");
        let moving = async |name: &str| {
            world.write(name, name);
            server
                .call("move_file", json!({ "path": name, "to": to }))
                .await;
            let line = json!({ "path": "log", "content": format!("{name}\n"), "append": true });
            server.call("write_file", line).await;
        };
        tokio::join!(moving("a"), moving("b"));
        let mut left: Vec<String> = ["a", "b", &to]
            .into_iter()
            .filter_map(|path| world.read(path))
            .collect();
        left.sort();
        assert_eq!(left, ["a", "b"]);
    }
    assert_eq!(world.read("log").unwrap().lines().count(), 20);
}

#[tokio::test]
async fn files_of_any_kind_are_copied_and_moved_over_nothing_unasked_and_undone() {
    let (world, bytes) = (World::new(), super::document("talk.pptx"));
    world.write("a.bin", &bytes);
    world.write("kept", "mine");
    let before = tree(&world.workspace);
    for neuro in ["copy_file", "move_file"] {
        assert_has(
            world
                .call(neuro, json!({ "path": "a.bin", "to": "kept" }))
                .await,
            "is there already",
        );
    }
    world
        .call(
            "copy_file",
            json!({ "path": "a.bin", "to": "./a.bin", "overwrite": true }),
        )
        .await;
    let copy = node("copy_file", json!({ "path": "a.bin", "to": "x/" }));
    world.run_plan(json!({ "c": copy, "m": node("move_file", json!({ "path": "{{c.path}}", "to": "y/z/b.bin" })) })).await.ok();
    assert_eq!(
        std::fs::read(world.workspace.join("y/z/b.bin")).unwrap(),
        bytes
    );
    assert!(!world.workspace.join("x/a.bin").exists());
    world.neo(&["undo"]).await.ok();
    assert_eq!(tree(&world.workspace), before);
}
