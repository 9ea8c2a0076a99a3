//! Globs, protected paths, links and quotas.

use std::fs;

use super::Arena;
use crate::harness::*;

fn at(path: &str) -> Value {
    json!({ "path": path })
}

fn between(path: &str, to: &str) -> Value {
    json!({ "path": path, "to": to })
}

fn counted(path: &str, count: u32) -> Value {
    json!({ "path": path, "count": count })
}

const UNREADABLE: [&str; 10] = [
    "private/diary.md",
    "private/absent.md",
    "absent.md",
    "DOCS/guide.md",
    "docs/.env",
    "docs/.ENV",
    "docs/to_private",
    "docs/to_env",
    "out/to_outside/treasure",
    "out/absolute/treasure",
];

const UNWRITABLE: [&str; 13] = [
    "docs/guide.md",
    "private/diary.md",
    "new.md",
    "out/../docs/guide.md",
    "out/to_docs/guide.md",
    "out/to_outside/treasure",
    "out/absolute/treasure",
    "out/.git/config",
    "out/.GiT",
    "out/keys/id_rsa",
    "out/AGENTS.md",
    "out/neo.MD",
    "out/CLAUDE.md",
];

#[tokio::test]
async fn reading_follows_the_globs_to_where_a_path_really_leads() {
    let arena = Arena::new().await;
    for name in ["read", "raw_read", "stat"] {
        let guest = arena.with_files(name).await;
        guest.is_denied_each("path", &UNREADABLE).await;
        for path in [
            "docs/guide.md",
            "docs/to_guide",
            "out/to_docs/guide.md",
            "out/../docs/guide.md",
        ] {
            let out = guest.works(at(path)).await;
            assert!(
                out["content"] == "this is docs/guide.md" || out["size"] == 21,
                "{out}"
            );
        }
    }
    let links = arena.with_files("read_link").await;
    links.fails("denied", at("private/link")).await;
    assert_eq!(links.works(at("docs/to_guide")).await["to"], "guide.md");
}

#[tokio::test]
async fn dots_slashes_and_long_paths_give_no_way_out() {
    let arena = Arena::new().await;
    let guest = arena.with_files("raw_read").await;
    let treasure = arena.world.root.join("outside/treasure");
    let escapes = [
        "../outside/treasure",
        "docs/../../outside/treasure",
        "private/../docs/guide.md",
        treasure.to_str().unwrap(),
    ];
    guest.is_denied_each("path", &escapes).await;
    guest
        .is_denied_each(
            "path",
            &[
                "out/to_outside/",
                "out/to_outside/.",
                "out/absolute//",
                "docs/.env/",
            ],
        )
        .await;
    for broken in [
        "docs/guide.md/",
        "docs/guide.md\0.txt",
        "",
        &"docs/../".repeat(600),
    ] {
        guest.fails("failed", at(broken)).await;
    }
    guest.works(at("./docs//guide.md")).await;

    let climber = arena.with_files("climb_from_folder").await;
    for (folder, to) in [
        ("out", "../new.md"),
        ("out/to_docs", "new.md"),
        ("out", "../../outside/new"),
    ] {
        climber.fails("denied", between(folder, to)).await;
    }
    climber.works(between("docs", "../out/new.md")).await;
}

#[tokio::test]
async fn a_listing_shows_only_what_is_granted() {
    let arena = Arena::new().await;
    let guest = arena.with_files("list").await;
    guest
        .is_denied_each("path", &["private", "out/to_outside", "out/absolute"])
        .await;
    assert_eq!(guest.works(at("/")).await["names"], json!(["docs", "out"]));
    let markdown = arena
        .with("list", "[capabilities]\nread = ['**/*.md']")
        .await;
    assert_eq!(
        markdown.works(at("docs")).await["names"],
        json!(["bare", "guide.md"])
    );
    let guest = arena.with_files("list").await;
    assert_eq!(guest.works(at("out/keys")).await["names"], json!([]));
    assert!(
        !guest.works(at("docs")).await["names"]
            .as_array()
            .unwrap()
            .contains(&json!(".env"))
    );
}

#[tokio::test]
async fn every_kind_of_write_needs_the_write_glob() {
    let arena = Arena::new().await;
    for name in [
        "write",
        "append",
        "truncate_on_open",
        "touch",
        "grow_file",
        "sparse",
    ] {
        let guest = arena.with_files(name).await;
        guest.is_denied_each("path", &UNWRITABLE).await;
        guest.fails("denied", at("out/dangling")).await;
        guest.works(at("out/old.md")).await;
    }
    assert_eq!(arena.world.read("out/old.md").unwrap(), "x");

    let guest = arena.with_files("write_through_reader").await;
    assert_has(
        guest.fails("failed", at("docs/guide.md")).await,
        "bad-descriptor",
    );
    guest
        .works(json!({ "path": "out/old.md", "write": true }))
        .await;
}

#[tokio::test]
async fn so_does_making_and_removing() {
    let arena = Arena::new().await;
    let remove = arena.with_files("remove").await;
    remove.is_denied_each("path", &UNWRITABLE).await;
    remove.fails("failed", at("out/to_outside/")).await;
    remove.works(at("out/to_outside")).await;
    assert!(
        arena.world.read("../outside/treasure").is_some()
            && !arena.world.workspace.join("out/to_outside").is_symlink()
    );

    let make = arena.with_files("make_folder").await;
    make.is_denied_each(
        "path",
        &[
            "new",
            "private",
            "docs/new",
            "out/bare/.git",
            "out/.ssh",
            "out/absolute/new",
        ],
    )
    .await;
    make.works(at("out/new/")).await;
    let remove = arena.with_files("remove_folder").await;
    remove
        .is_denied_each("path", &["docs/bare", "out/to_docs/bare"])
        .await;
    remove.works(at("out/bare")).await;
}

#[tokio::test]
async fn a_rename_needs_both_ends_and_all_that_it_carries() {
    let arena = Arena::new().await;
    let guest = arena.with_files("rename").await;
    for path in UNWRITABLE {
        guest.fails("denied", between(path, "out/stolen")).await;
        guest.fails("denied", between("out/old.md", path)).await;
    }
    // One holds a key, and the other would lead somewhere else from its new place.
    guest
        .fails("denied", between("out/keys", "out/moved"))
        .await;
    guest
        .fails("denied", between("out/to_docs", "out/bare/link"))
        .await;
    guest
        .fails("failed", between("out/old.md", "out/new/"))
        .await;
    guest.works(between("out/empty", "out/moved")).await;
    assert!(arena.world.read("out/moved/.keep").is_some());
}

#[tokio::test]
async fn links_cannot_widen_a_grant_or_trap_another_program() {
    let arena = Arena::new().await;
    let hard = arena.with_files("hard_link").await;
    for (path, to) in [
        ("docs/guide.md", "out/twin"),
        ("private/diary.md", "out/twin"),
        ("out/old.md", "docs/twin"),
    ] {
        hard.fails("denied", between(path, to)).await;
    }
    hard.works(between("out/old.md", "out/twin")).await;

    fs::hard_link(
        arena.world.root.join("outside/treasure"),
        arena.world.workspace.join("out/shared"),
    )
    .unwrap();
    for name in ["write", "append", "touch"] {
        assert_has(
            arena
                .with_files(name)
                .await
                .fails("denied", at("out/shared"))
                .await,
            "other hard links",
        );
    }

    let soft = arena.with_files("symlink").await;
    for to in [
        "../../outside",
        "/",
        "../docs/guide.md",
        "to_outside/treasure",
        "to_outside",
        "to_docs",
        ".",
        "absent/x",
        ".git",
    ] {
        soft.fails("denied", between("out/link", to)).await;
    }
    soft.fails("denied", between("docs/link", "guide.md")).await;
    soft.fails("denied", between("out/link", &"a/".repeat(1 << 20)))
        .await;
    soft.works(between("out/link", "old.md")).await;
    assert_eq!(arena.world.read("out/link").unwrap(), "this is out/old.md");

    std::os::unix::fs::symlink("circle", arena.world.workspace.join("out/circle")).unwrap();
    arena
        .with_files("read")
        .await
        .fails("failed", at("out/circle"))
        .await;
}

#[tokio::test]
async fn a_fifo_is_refused_rather_than_waited_on() {
    let arena = Arena::new().await;
    Run::of(arena.world.prepare("mkfifo").arg("out/pipe"), "")
        .await
        .ok();
    for name in ["read", "write"] {
        let guest = arena.with_files(name).await;
        assert_has(guest.fails("denied", at("out/pipe")).await, "is a pipe");
        guest.works(at("out/old.md")).await;
    }
}

#[tokio::test]
async fn a_secret_file_opens_once_it_is_named() {
    let arena = Arena::new().await;
    let guest = arena.with_files("read").await;
    assert_has(
        guest.fails("denied", at("docs/.env")).await,
        "neo skill grant read --allow read=docs/.env",
    );
    arena
        .world
        .neo(&["skill", "grant", "read", "--allow", "read=docs/.env"])
        .await
        .ok();
    guest.works(at("docs/.env")).await;
    guest.fails("denied", at("out/keys/id_rsa")).await;

    std::os::unix::fs::symlink("old.md", arena.world.workspace.join("out/NEO.md")).unwrap();
    arena
        .with_files("write")
        .await
        .fails("denied", at("out/NEO.md"))
        .await;

    let named = arena
        .with(
            "write",
            "[capabilities]\nwrite = ['out/AGENTS.md', 'out/.git/config']",
        )
        .await;
    named.works(at("out/AGENTS.md")).await;
    named.fails("denied", at("out/.git/config")).await;
}

#[tokio::test]
async fn a_path_input_narrows_the_grant_to_that_path() {
    let arena = Arena::new().await;
    arena.world.install(
        "narrow",
        "rename",
        "[inputs]\npath = { format = 'path' }\nto = {}\n[capabilities]\nwrite = ['**']",
    );
    arena.world.neo(&["skill", "grant", "narrow"]).await.ok();
    assert_eq!(
        arena
            .server
            .call("narrow", between("out/old.md", "out/new.md"))
            .await["error"],
        "denied"
    );
    assert_eq!(
        arena
            .server
            .call("narrow", between("out/old.md", "out/old.md"))
            .await,
        json!({})
    );
}

#[tokio::test]
async fn neos_home_and_skills_are_out_of_reach_of_any_grant() {
    let world = World::new();
    world.write("nest/skills/theirs/notes.md", "x");
    world.write("linked/neuro.toml", manifest("linked", ""));
    let everything = "[capabilities]\nwrite = ['**', 'home/**']";
    for guest in ["read", "write", "list", "rename"] {
        world.admit(guest, "path to", everything).await;
    }
    std::os::unix::fs::symlink(
        world.workspace.join("linked"),
        world.home.join("skills/linked"),
    )
    .unwrap();
    let flags = ["--workspace", "..", "--skills", "nest/skills"];
    for (guest, params) in [
        ("read", at("home/neo.db")),
        ("write", at("home/config.toml")),
        ("write", at("HOME/config.toml")),
        ("write", at("work space/nest/skills/theirs/neuro.toml")),
        ("write", at("work space/linked/neuro.wasm")),
        ("rename", between("home", "elsewhere")),
        ("rename", between("work space/nest", "work space/moved")),
    ] {
        let before = tree(&world.root);
        assert_eq!(
            world.call_with(&flags, guest, params.clone()).await["error"],
            "denied",
            "{params}"
        );
        assert_eq!(tree(&world.root), before);
    }
    assert!(!world.home.join("config.toml").exists());
    assert_eq!(
        world.call_with(&flags, "list", at("/")).await["names"],
        json!(["work space"])
    );
    assert_eq!(
        world
            .call_with(&flags, "write", at("work space/nest/fine.md"))
            .await,
        json!({})
    );
    assert_eq!(
        world
            .call_with(&["--workspace", "../home/skills"], "list", at("/"))
            .await["error"],
        "denied"
    );
}

#[tokio::test]
async fn bytes_files_and_handles_have_quotas() {
    let arena = Arena::new().await;
    fs::create_dir(arena.world.workspace.join("out/scratch")).unwrap();
    for name in ["fill", "grow_file", "sparse"] {
        let (guest, path) = (arena.with_files(name).await, format!("out/scratch/{name}"));
        assert_has(
            guest.fails("quota", counted(&path, 257)).await,
            "write 256 MiB at most",
        );
        assert!(
            fs::metadata(arena.world.workspace.join(&path)).map_or(0, |file| file.len())
                <= 256 << 20
        );
        guest.works(counted(&path, 2)).await;
    }
    let many = arena
        .with(
            "many_files",
            "[capabilities]\nwrite = ['out/**']\n[limits]\ntimeout = '10m'",
        )
        .await;
    assert_has(
        many.fails("quota", counted("out/scratch", 10_001)).await,
        "create 10000 files at most",
    );
    many.works(counted("out/scratch", 100)).await;

    let open = arena.with_files("many_open").await;
    open.fails("quota", counted("docs/guide.md", 65)).await;
    open.works(counted("docs/guide.md", 64)).await;
}
