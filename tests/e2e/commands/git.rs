//! Commands in a repository.

use super::*;

/// With the person's identity in a home of their own.
pub async fn in_a_repository(mut world: World, files: &[(&str, &str)]) -> World {
    let home = world.root.join("user");
    write(
        &home.join(".gitconfig"),
        "[user]\nname = Zoë Doe\nemail = zoe@example.com\n[credential]\nhelper = store\n",
    );
    world.keep_the_toolchains();
    world.env.push(("HOME", home.display().to_string()));
    files
        .iter()
        .for_each(|(path, content)| world.write(path, content));
    outside(&world, "git init -q; git add -A; git commit -qm first").await;
    world
}

#[tokio::test]
async fn a_commit_has_the_persons_name_and_is_undone_even_after_git_status() {
    let world = in_a_repository(world(), &[("old/a", "one")]).await;
    let head = outside(&world, "git rev-parse HEAD").await;
    assert!(
        !stdout(&world, "git config --list")
            .await
            .contains("credential")
    );
    stdout(
        &world,
        "git mv old new && echo two > new/a && git commit -qam second",
    )
    .await;
    assert_eq!(
        outside(
            &world,
            "git status --short; git log -1 --format='%an %s'; git ls-files"
        )
        .await,
        "Zoë Doe second\nnew/a\n"
    );
    world.neo(&["undo"]).await.ok();
    assert_eq!(
        outside(&world, "git status --short; git fsck; git rev-parse HEAD").await,
        head
    );
    world.neo(&["redo"]).await.ok();
    assert_eq!(
        outside(
            &world,
            "git status --short; git fsck; git log -1 --format=%s"
        )
        .await,
        "second\n"
    );
}

#[tokio::test]
async fn undo_leaves_the_objects_that_a_later_branch_needs_and_refuses_over_what_was_staged() {
    let world = in_a_repository(world(), &[("a", "one")]).await;
    stdout(&world, "echo two > a && git commit -qam second").await;
    outside(&world, "git branch keep; echo x > b; git add b").await;
    assert_has(world.neo(&["undo"]).await.exits(1).stderr, ".git/index");
    outside(&world, "git rm -qf b").await;
    world.neo(&["undo"]).await.ok();
    assert_eq!(
        outside(&world, "git log -1 --format=%s; git show keep:a").await,
        "first\ntwo\n"
    );
}

#[tokio::test]
async fn a_secret_file_that_git_tracks_is_neither_read_nor_committed_as_changed() {
    let files = [
        ("a", "one"),
        (".env.example", "SECRET=1\n"),
        (".docker/Dockerfile", "SECRET"),
    ];
    for index_version in [2, 4] {
        let world = in_a_repository(world(), &files).await;
        outside(
            &world,
            &format!("echo SECRET > .env; git update-index --index-version {index_version}"),
        )
        .await;
        let out = stdout(&world, "cat .env* .docker/*; echo two > a; git status --short; git add -A; git commit -qam second").await;
        assert!(!out.contains("SECRET") && out.ends_with(" M a\n"), "{out}");
        assert_eq!(
            outside(&world, "git show --format= --name-only; git status --short").await,
            "a\n?? .env\n"
        );
        assert_eq!(world.read(".env.example").unwrap(), "SECRET=1\n");
    }
}

#[tokio::test]
async fn it_leaves_nothing_that_a_later_git_would_run() {
    let world = in_a_repository(world(), &[("a", "one")]).await;
    let planting = r#"
        run="touch '$PWD/ran'"
        hook() { printf '#!/bin/sh\n%s\n' "$run" > "$1/post-commit"; chmod +x "$1/post-commit"; }
        git config user.name Kept; git config core.fsmonitor "$run"; git config alias.st "!$run"
        hook .git/hooks
        git init -q inner; git -C inner commit -q --allow-empty -m x; git add inner; git -C inner config core.fsmonitor "$run"
        cp -r inner/.git elsewhere; mkdir linked pointing; ln -s ../elsewhere linked/.git; echo 'gitdir: ../elsewhere' > pointing/.git
        hook elsewhere/hooks; echo ../elsewhere > .git/commondir
        cp -r elsewhere .git/logs/bare; mkdir -p bare/{objects,refs,logs}; cp .git/HEAD bare; cp -r inner bare/logs
        mkdir .git/rebase-merge; echo "exec $run" > .git/rebase-merge/git-rebase-todo; rm -f ran"#;
    assert_has(
        &sh(&world, planting).await["stderr"],
        "`.git/hooks/post-commit` was not kept: git could run it later",
    );
    assert_eq!(outside(&world, "grep -rl /ran . || true; ls -A linked pointing .git/rebase-merge; ls .git/commondir 2>/dev/null || true").await.replace(['\n', ':'], ""), ".git/rebase-mergelinkedpointing");
    let used = outside(&world, "rmdir .git/rebase-merge; git status >&2; git commit -q --allow-empty -m mine; git log -1 --format=%an").await;
    assert_eq!((used.as_str(), world.read("ran")), ("Kept\n", None));
}

#[tokio::test]
async fn hooks_and_settings_that_are_kept_in_the_working_tree_must_be_named() {
    for (set_up, guarded) in [
        (
            "git config core.hooksPath kept/hooks",
            "kept/hooks/pre-commit",
        ),
        ("git config --global core.hooksPath kept", "kept/pre-commit"),
        ("git config core.hooksPath kept/_", "kept/pre-commit"),
        ("git config core.hooksPath .", "pre-commit"),
        ("ln -s ../../kept/check .git/hooks/pre-commit", "kept/check"),
        (
            "rm -r .git/hooks; ln -s ../kept .git/hooks",
            "kept/pre-commit",
        ),
        ("git config include.path ../kept/config", "kept/config"),
    ] {
        let world = in_a_repository(world(), &[(guarded, "#\n")]).await;
        outside(&world, set_up).await;
        let line = format!("echo '# new' > {guarded}");
        for neuro in ["run_command", "run_shell"] {
            let out = world.call(neuro, json!({ "command": line })).await;
            assert_has(out, "which git would run");
        }
        let swapping =
            "cp -r kept mine; echo '# new' | tee mine/[cp]* mine/*/*; rm -r kept; ln -s mine kept";
        sh(&world, swapping).await;
        sh(&world, &format!("rm {guarded}")).await;
        assert_eq!(world.read(guarded).unwrap(), "#\n", "{set_up}");

        let same = sh(&world, &format!("echo '#' > {guarded}; echo > other")).await;
        assert_eq!(same["stderr"], "");
        let naming = format!("write={guarded}");
        world
            .neo(&["skill", "grant", "run_command", "--allow", &naming])
            .await
            .ok();
        stdout(&world, &line).await;
        assert_eq!(world.read(guarded).unwrap(), "# new\n");
    }
}

#[tokio::test]
async fn a_repository_that_is_made_or_moved_works_and_keeps_the_persons_hooks() {
    let world = in_a_repository(world(), &[("a", "one")]).await;
    outside(&world, "git init -q mine; echo own > mine/.git/hooks/pre-commit; git -C mine config core.pager less").await;
    let out = sh(&world, "mv mine moved && git clone -q . copy && git worktree add -q tree && git -C copy checkout -qb topic").await;
    assert_eq!((&out["exit_code"], &out["stderr"]), (&json!(0), &json!("")));
    let shown = outside(&world, "cat moved/.git/hooks/pre-commit; git -C moved config core.pager; git -C copy fetch; git -C tree log --format=%s").await;
    assert_eq!(shown, "own\nless\nfirst\n");
}

#[tokio::test]
async fn a_copy_of_a_placeholder_is_not_kept_and_nor_is_half_of_a_checkout() {
    let world = in_a_repository(
        world(),
        &[
            (".env.example", "SECRET=1\n"),
            ("AGENTS.md", "one"),
            ("a", "one"),
        ],
    )
    .await;
    assert_has(
        &sh(&world, "cp .env.example .env").await["stderr"],
        "`.env` was not kept: it is a copy",
    );
    outside(
        &world,
        "git branch old; echo two | tee a AGENTS.md; git commit -qam second",
    )
    .await;
    assert_has(
        sh(&world, "git checkout -q old").await,
        "--allow write=AGENTS.md",
    );
    assert_eq!(
        outside(&world, "git status --short; git log -1 --format=%s").await,
        "second\n"
    );
}

#[tokio::test]
async fn a_rebase_goes_on_after_a_conflict_and_a_linked_worktree_can_be_read() {
    let world = in_a_repository(world(), &[("a", "one")]).await;
    outside(&world, "git checkout -qb ours; echo ours > a; git commit -qam ours; git checkout -qb theirs @~; echo theirs > a; git commit -qam theirs").await;
    assert_eq!(sh(&world, "git rebase ours").await["exit_code"], 1);
    stdout(&world, "echo both > a; git add a; git rebase --continue").await;
    assert_eq!(
        outside(
            &world,
            "git log --format=%s; git worktree add -q ../tree ours"
        )
        .await,
        "theirs\nours\nfirst\n"
    );
    let read = world
        .call_with(
            &["--workspace", "../tree"],
            "run_command",
            json!({ "command": "git log -1 --format=%s" }),
        )
        .await;
    assert_eq!(read["stdout"], "ours\n");
}
