//! Installing Agent Skills from folders, collections and repositories.

use std::path::Path;

use super::{exec, write_kit};
use crate::harness::*;

fn skill(name: &str) -> String {
    format!("---\nname: {name}\ndescription: Use for: {name}\n---\nGo.\n")
}

/// Gives the commit.
async fn commit(world: &World, repository: &Path, files: &[(&str, &str)]) -> String {
    files
        .iter()
        .for_each(|(path, content)| write(&repository.join(path), content));
    let line = "git init -q && git add -A && git -c user.name=a -c user.email=a@example.com commit -qm a && git rev-parse HEAD";
    let committed = Run::of(
        world
            .prepare("sh")
            .current_dir(repository)
            .args(["-c", line]),
        "",
    )
    .await;
    committed.ok().stdout.trim().into()
}

#[tokio::test]
async fn a_skill_from_git_is_pinned_to_its_commit_and_updates_rolls_back_and_locks() {
    let world = World::new();
    let repository = world.root.join("repository");
    let files = [
        ("skills/kit/SKILL.md", &*skill("kit")),
        ("skills/kit/scripts/say.sh", "echo one"),
        ("skills/other/SKILL.md", &skill("other")),
        (".gitattributes", "* filter=own"),
    ];
    let first = commit(&world, &repository, &files).await;
    let url = reqwest::Url::from_file_path(&repository)
        .unwrap()
        .to_string();
    write(
        &world.root.join("gitconfig"),
        format!(
            "[filter \"own\"]\nsmudge = touch '{}/ran'",
            world.root.display()
        ),
    );
    let mut installing = world.command(&["skill", "install", &url, "--skill", "kit", "--yes"]);
    let shown = Run::of(
        installing.env("GIT_CONFIG_GLOBAL", world.root.join("gitconfig")),
        "",
    )
    .await
    .ok()
    .stderr;
    assert_has(shown, &format!("commit {first}"));
    assert!(!world.root.join("ran").exists() && !world.home.join("skills/other").exists());
    let lock = world.root.join("first.lock");
    std::fs::copy(world.home.join("neo.lock"), &lock).unwrap();
    let says = async |world: &World| exec(world, &["scripts/say.sh"], "").await.ok().stdout;

    commit(&world, &repository, &[("README.md", "")]).await;
    assert_has(
        world.neo(&["skill", "update"]).await.ok().stdout,
        "up to date",
    );
    commit(
        &world,
        &repository,
        &[("skills/kit/scripts/say.sh", "echo two")],
    )
    .await;
    world.neo(&["skill", "update"]).await.ok();
    assert_eq!(says(&world).await, "two\n");
    world.neo(&["skill", "rollback", "kit"]).await.ok();
    assert_eq!(says(&world).await, "one\n");

    let elsewhere = World::new();
    elsewhere
        .neo(&["skill", "install", lock.to_str().unwrap(), "--yes"])
        .await
        .ok();
    assert_eq!(says(&elsewhere).await, "one\n");
    let unknown = elsewhere
        .neo(&["skill", "install", &url, "--skill", "othre", "--yes"])
        .await
        .exits(2);
    assert_has(unknown.stderr, "`other`");
}

#[tokio::test]
async fn a_folder_of_skills_installs_all_that_are_sound_and_names_the_rest() {
    let world = World::new();
    for (folder, text) in [
        ("a", skill("a")),
        (".agents/skills/a", skill("a")),
        ("deep/b", skill("b")),
        ("cut", "---\nname: c".into()),
    ] {
        write(&world.root.join("many").join(folder).join("SKILL.md"), text);
    }
    write(&world.root.join("many/leaky/SKILL.md"), skill("leaky"));
    std::os::unix::fs::symlink(
        world.home.join("neo.db"),
        world.root.join("many/leaky/data.bin"),
    )
    .unwrap();
    let installed = world
        .neo(&["skill", "install", "../many", "--yes"])
        .await
        .ok();
    assert_eq!(
        installed.stdout.matches("Installed").count(),
        2,
        "{installed:?}"
    );
    assert_has(
        &installed.stderr,
        "cut: SKILL.md: its front matter has no end",
    );
    assert_has(&installed.stderr, "data.bin is a link that leads out");
}

#[tokio::test]
async fn the_screen_says_what_each_script_lacks_and_keeps_the_instructions_a_key_away() {
    let world = World::new();
    let files = [
        ("scripts/fine.py", "import argparse, near"),
        ("scripts/near.py", "import json"),
        ("scripts/plot.py", "import shared"),
        (
            "scripts/shared.py",
            "import numpy\ntry:\n    import a_guessed_name\nexcept ImportError: pass",
        ),
        ("scripts/push.sh", "git push"),
    ];
    let source = write_kit(&world, &files);
    let mut terminal = world.terminal(200, &["skill", "install", &source, "--deny", "commands"]);
    let shown = terminal.shows("i to read").await;
    for line in [
        "scripts/fine.py can run\n",
        "scripts/plot.py cannot run: it needs numpy",
        "scripts/push.sh can run, except where it uses git",
        "read and change the files `**`",
    ] {
        assert_has(&shown, line);
    }
    assert!(
        !shown.contains("python scripts/main.py") && !shown.contains("packages"),
        "{shown}"
    );
    terminal.press("i\r").await;
    terminal.shows("│ Run `python scripts/main.py`.").await;
}

#[tokio::test]
async fn a_skill_with_scripts_can_be_signed_tried_and_used_from_a_skills_folder() {
    let world = World::new();
    let folder = write_kit(
        &world,
        &[("scripts/look.sh", "cat .env; echo hi > made; echo one")],
    );
    let tried = world
        .neo(&[
            "skill",
            "run",
            &folder,
            "--trial",
            "command=scripts/look.sh",
        ])
        .await;
    assert!(
        tried.stderr.contains(".env") && tried.stderr.contains("made"),
        "{tried:?}"
    );
    assert!(tree(&world.workspace).is_empty());

    world
        .neo(&["skill", "publish", &folder, "../kit.wasm"])
        .await
        .ok();
    let elsewhere = World::new();
    let signed = world.root.join("kit.wasm").display().to_string();
    assert_has(
        elsewhere
            .neo(&["skill", "install", &signed, "--yes"])
            .await
            .ok()
            .stderr,
        "signed by ed25519:",
    );
    assert_eq!(
        exec(&elsewhere, &["scripts/look.sh"], "").await.ok().stdout,
        "one\n"
    );

    world
        .neo(&["--skills", &folder, "skill", "grant", "kit"])
        .await
        .ok();
    let server = world.serve(&["--skills", &folder]).await;
    write_kit(&world, &[("scripts/look.sh", "echo two")]);
    assert_eq!(
        server
            .call("kit", json!({ "command": "scripts/look.sh" }))
            .await["stdout"],
        "two\n"
    );
}

/// The digest is the one that Neo gave this folder then.
#[tokio::test]
async fn a_lock_file_from_before_scripts_could_run_still_installs_what_it_pinned() {
    let world = World::new();
    let folder = write_kit(
        &world,
        &[("scripts/main.py", "print(1)"), ("references/a.md", "A.")],
    );
    let digest = "sha256:bc4e19a29c5e7525dd47ad2d470482e83b2251719ef08dfcbe4d7d5c9cdbab04";
    write(
        &world.root.join("old.lock"),
        format!("[[neuro]]\nname = 'kit'\nsource = '{folder}'\ndigest = '{digest}'"),
    );
    world
        .neo(&["skill", "install", "../old.lock", "--yes"])
        .await
        .ok();
    assert_eq!(
        world
            .call("kit", json!({ "file": "references/a.md" }))
            .await["text"],
        "A."
    );
}

#[tokio::test]
async fn doctor_takes_no_other_file_for_python() {
    let world = World::new();
    std::fs::remove_file(world.home.join("cache/interpreters")).unwrap();
    world.write("python.crate", "something else");
    assert_has(
        world
            .neo(&["doctor", "--fetch", "python.crate"])
            .await
            .exits(1)
            .stderr,
        "python.crate is neither",
    );
    assert_has(world.neo(&["doctor"]).await.stdout, "neo doctor --fetch");
}
