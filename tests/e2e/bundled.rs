//! The bundled neuros that need no model.

use crate::harness::*;

#[tokio::test]
async fn files_are_written_read_and_listed() {
    let world = World::new();
    for (alias, path) in [
        ("filename", "a b/ü.md"),
        ("file_name", "top.md"),
        ("path", "a b/deep/c.txt"),
    ] {
        assert_eq!(
            world
                .call("write_file", json!({ alias: path, "content": "é\r\n" }))
                .await,
            json!({ "filepath": path })
        );
        assert_eq!(world.read(path).unwrap(), "é\r\n");
    }
    let absolute = world.workspace.join("a b/ü.md");
    assert_eq!(
        world.call("read_file", json!({ "path": absolute })).await,
        json!({ "content": "é\r\n" })
    );

    world.write(".env", "KEY=1");
    world.write(".git/HEAD", "");
    for (params, files) in [
        (json!({}), json!(["a b/deep/c.txt", "a b/ü.md", "top.md"])),
        (json!({ "glob": "*.md" }), json!(["top.md"])),
        (
            json!({ "path": "a b", "glob": "**/*.txt" }),
            json!(["a b/deep/c.txt"]),
        ),
    ] {
        assert_eq!(world.call("list_files", params).await["files"], files);
    }
}

#[tokio::test]
async fn file_mistakes_are_explained() {
    let world = World::new();
    world.write("folder/program", b"\x7fELF\xff");
    for (path, kind, expected) in [
        ("absent.md", "failed", "No such file"),
        ("folder", "failed", "use list_files"),
        ("folder/program", "invalid-input", "not UTF-8"),
        ("../home/neo.db", "denied", "outside the workspace"),
        (
            ".env",
            "denied",
            "neo skill grant read_file --allow read=.env",
        ),
    ] {
        let failure = world.call("read_file", json!({ "path": path })).await;
        assert_eq!(failure["error"], kind, "{failure}");
        assert_has(&failure["message"], expected);
    }
}

#[tokio::test]
async fn a_link_inside_the_workspace_just_works() {
    let world = World::new();
    world.write("real/notes.md", "hello");
    std::os::unix::fs::symlink("real", world.workspace.join("link")).unwrap();
    assert_eq!(
        world
            .call("read_file", json!({ "path": "link/notes.md" }))
            .await["content"],
        "hello"
    );
    world
        .call(
            "write_file",
            json!({ "path": "link/new/a.md", "content": "new" }),
        )
        .await;
    assert_eq!(world.read("real/new/a.md").unwrap(), "new");
}

#[tokio::test]
async fn http_get_reaches_loopback_only_by_name_and_stays_on_its_site() {
    let (world, site, other) = (World::new(), Site::start().await, Site::start().await);
    let refused = world.call("http_get", json!({ "url": site.at("/") })).await;
    assert_eq!(refused["error"], "denied");
    assert_has(
        &refused["message"],
        &format!("neo skill grant http_get --allow hosts={}", site.url),
    );
    assert!(site.visits().is_empty());

    world.allow_site("http_get", &site).await;
    world.allow_site("http_get", &other).await;
    let fetched = world
        .call("http_get", json!({ "url": site.at("/redirect?/latin1") }))
        .await;
    assert_eq!(
        (&fetched["status"], &fetched["body"], &fetched["url"]),
        (&json!(200), &json!("café"), &json!(site.at("/latin1")))
    );
    let away = world
        .call(
            "http_get",
            json!({ "url": site.at(&format!("/redirect?{}", other.url)) }),
        )
        .await;
    assert_has(&away["message"], "redirects to another site");
    assert!(other.visits().is_empty());
    assert_eq!(
        world
            .call("http_get", json!({ "url": "example.com" }))
            .await["error"],
        "invalid-input"
    );
}

#[tokio::test]
async fn the_originals_replies_are_kept() {
    let world = World::new();
    assert_eq!(
        world.call("echo", json!({ "text": "hi" })).await,
        json!({ "reply": "Echo: hi" })
    );
    assert_eq!(
        world.call("wait", json!({ "seconds": "0" })).await,
        json!({ "reply": "Waited for 0 seconds." })
    );
    for (number, is_prime) in [
        (json!("97"), true),
        (json!(-7), false),
        (json!(u64::MAX - 58), true),
    ] {
        assert_eq!(
            world
                .call("prime_checker", json!({ "number": number }))
                .await,
            json!({ "is_prime": is_prime })
        );
    }
    let listed = world.call("neuro_list", json!({})).await;
    let echo = json!({ "name": "echo", "desc": "Repeat a text to the user" });
    assert!(listed["neuros"].as_array().unwrap().contains(&echo));
    assert!(!listed["reply"].as_str().unwrap().contains("`planner`"));
}

#[tokio::test]
async fn edit_file_needs_one_match_and_keeps_line_ends_and_encoding() {
    let world = World::new();
    world.write("a.txt", "\u{feff}one\r\ntwo\r\naaa\r\n");
    let edit = async |old, new| {
        world
            .call(
                "edit_file",
                json!({ "path": "a.txt", "old": old, "new": new }),
            )
            .await
    };
    for (old, why) in [
        ("three", "is not in"),
        ("o", "more than once, from line 1 to line 2"),
        ("aa", "more than once"),
        ("", "is empty"),
    ] {
        assert_has(edit(old, "x").await, why);
    }
    assert_eq!(edit("two\naaa", "2\nü").await["line"], 2);
    assert_eq!(world.read("a.txt").unwrap(), "\u{feff}one\r\n2\r\nü\r\n");
}

#[tokio::test]
async fn grep_and_glob_respect_gitignore_at_every_level() {
    let world = World::new();
    world.write(".gitignore", "\u{feff}*.log\r\n/target/\r\n");
    world.write("src/.gitignore", "generated.rs\n!kept.log\n");
    for path in [
        "src/main.rs",
        "src/generated.rs",
        "src/debug.log",
        "src/kept.log",
        "target/out.rs",
        ".git/x.rs",
        ".env",
    ] {
        world.write(path, "first\r\nlet Needle = 1;\r\n");
    }
    world.write("src/image.rs", b"\xff Needle");
    assert_eq!(
        world.call("glob", json!({ "pattern": "**/*.rs" })).await["files"],
        json!(["src/image.rs", "src/main.rs"])
    );
    assert_eq!(
        world
            .call("glob", json!({ "pattern": "*.log", "path": "src" }))
            .await["files"],
        json!(["src/kept.log"])
    );

    let found = world
        .call(
            "grep",
            json!({ "pattern": "needle.*;$", "ignore_case": true, "glob": "*.rs" }),
        )
        .await;
    let matches = json!([{ "path": "src/main.rs", "line": 2, "text": "let Needle = 1;" }]);
    assert_eq!(
        found,
        json!({ "matches": matches, "truncated": false, "skipped": 0, "ignored": ["target/", "src/generated.rs"] })
    );
    assert_eq!(
        world.call("grep", json!({ "pattern": "Needle" })).await["matches"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    assert_eq!(
        world.call("grep", json!({ "pattern": "(" })).await["error"],
        "invalid-input"
    );
}
