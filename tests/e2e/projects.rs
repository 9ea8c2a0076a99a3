//! Code projects. Each turn is a process of its own, so all that carries over was stored.

use crate::harness::*;

async fn in_project(world: &World) {
    world.go_on("code_project_manager name='my äpp'").await.ok();
}

#[tokio::test]
async fn a_project_is_made_written_listed_read_and_left() {
    let world = World::new();
    let folder = world.workspace.join("my_äpp").display().to_string();
    for (message, reply) in [
        (
            "/profile code_dev",
            "switched to profile **code_dev**.".into(),
        ),
        (
            "code_project_manager project_name='my äpp'",
            format!("✅ Project **my_äpp** ready at `{folder}`"),
        ),
        ("code_file_list", "📂 Project is empty.".into()),
        (
            "code_file_write filename='src/a b.py' content=\"1\\n2\\n\"",
            "📝 Wrote `src/a b.py` (2 lines).".into(),
        ),
        ("code_file_list", "Files:\n- src/a b.py".into()),
        (
            &format!("code_file_read filepath='{folder}/src/a b.py'"),
            "`src/a b.py`\n```py\n1\n2\n```".into(),
        ),
        (
            "code_project_manager",
            format!("The active project is **my_äpp**, at `{folder}`"),
        ),
        (
            "code_project_manager name=.",
            format!(
                "No project is active, so files are in the workspace, `{}`.",
                world.workspace.display()
            ),
        ),
        ("code_file_list", "Files:\n- my_äpp/src/a b.py".to_owned()),
    ] {
        assert_eq!(world.go_on(message).await.ok().stdout.trim_end(), reply);
    }
    assert_eq!(world.read("my_äpp/src/a b.py").as_deref(), Some("1\n2\n"));
    for name in ["../up", "/etc", "~/x"] {
        assert_has(
            world
                .go_on(&format!("code_project_manager name={name}"))
                .await
                .exits(1)
                .stdout,
            "outside the workspace",
        );
    }
}

#[tokio::test]
async fn a_project_is_every_neuros_root_and_none_can_leave_it() {
    let world = World::new();
    world.write("beside.txt", "private");
    world.write("my_äpp/own.txt", "own");
    std::os::unix::fs::symlink("../beside.txt", world.workspace.join("my_äpp/link.txt")).unwrap();
    let main = r#"import { files } from "neo"; export const run = ({ path }) => ({ reply: files.read(path) });"#;
    for (name, glob) in [("anywhere", "**"), ("at_the_top", "*.txt")] {
        world.script(
            name,
            main,
            &format!("{}[capabilities]\nread = ['{glob}']", optional("path")),
        );
        world.neo(&["skill", "grant", name]).await.ok();
    }
    in_project(&world).await;
    assert_eq!(
        world.go_on("anywhere path=/own.txt").await.ok().stdout,
        "own\n"
    );
    world.go_on("at_the_top path=own.txt").await.exits(1);
    let absolute = format!("'{}/beside.txt'", world.workspace.display());
    for neuro in ["anywhere", "read_file"] {
        for path in [
            "../beside.txt",
            "/../beside.txt",
            "link.txt",
            "beside.txt",
            &absolute,
        ] {
            assert!(
                !world
                    .go_on(&format!("{neuro} path={path}"))
                    .await
                    .exits(1)
                    .stdout
                    .contains("private")
            );
        }
    }
    let refused = world
        .go_on("write_file path=link.txt content=x")
        .await
        .exits(1)
        .stdout;
    assert_has(&refused, "outside the active project");
    assert_has(&refused, "send `code_project_manager name=.`");
    assert_eq!(
        world.say("anywhere path=beside.txt").await.ok().stdout,
        "private\n"
    );

    std::fs::remove_dir_all(world.workspace.join("my_äpp")).unwrap();
    assert_has(
        world
            .go_on("write_file path=a content=x")
            .await
            .exits(1)
            .stdout,
        "the active project `my_äpp` is gone",
    );
}

#[tokio::test]
async fn a_patch_is_previewed_then_applied_or_discarded_with_no_model() {
    let world = World::new();
    in_project(&world).await;
    let utf16 = |text: &str| {
        text.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<u8>>()
    };
    world.write("my_äpp/a", utf16("\u{feff}one\r\ntwo\r\n"));
    let propose = async || {
        world
            .go_on("code_file_diff filepath=a new_content=\"one\\n2\\n\"")
            .await
            .ok()
            .stdout
    };
    let bytes = || std::fs::read(world.workspace.join("my_äpp/a")).unwrap();

    assert_has(
        propose().await,
        "@@ -1,2 +1,2 @@\n one\n-two\n+2\n```\n\nSay **apply patch**",
    );
    assert_eq!(
        world.go_on("discard").await.ok().stdout,
        "Discarded the patch to `a`.\n"
    );
    assert_eq!(
        world.go_on("code_patch_apply").await.ok().stdout,
        "No patch is waiting.\n"
    );
    assert_eq!(bytes(), utf16("\u{feff}one\r\ntwo\r\n"));
    propose().await;
    assert_eq!(
        world.go_on("Apply patch.").await.ok().stdout,
        "✅ Patch applied to `a`.\n"
    );
    assert_eq!(bytes(), utf16("\u{feff}one\r\n2\r\n"));
    world.go_on("/undo").await.ok();
    assert_eq!(bytes(), utf16("\u{feff}one\r\ntwo\r\n"));
}

#[tokio::test]
async fn if_a_file_has_changed_since_its_diff_no_patch_is_applied() {
    let diff = |path: &str| {
        node(
            "code_file_diff",
            json!({ "filepath": path, "new_content": "new" }),
        )
    };
    let (world, _model) = World::with_model([Scripted::plan(
        json!({ "a": diff("a"), "b": diff("b"), "c": diff("c") }),
    )])
    .await;
    world.write("a", "old");
    world.write("b", "old");
    world.go_on("Change them").await.ok();
    for (stale, restore) in [("b", Some("old")), ("c", None)] {
        world.write(stale, "the person's");
        assert_has(
            world.go_on("apply patch").await.exits(1).stdout,
            &format!("because `{stale}` changed since"),
        );
        assert_eq!(
            (world.read("a").unwrap(), world.read(stale).unwrap()),
            ("old".into(), "the person's".into())
        );
        restore.map_or_else(
            || std::fs::remove_file(world.workspace.join(stale)).unwrap(),
            |text| world.write(stale, text),
        );
    }
    assert_eq!(
        world.go_on("apply patch").await.ok().stdout,
        "✅ Patch applied to `a`, `b`, `c`.\n"
    );
    assert_eq!(
        ["a", "b", "c"].map(|path| world.read(path).unwrap()),
        ["new"; 3]
    );
}

#[tokio::test]
async fn one_plan_makes_a_project_and_runs_its_programs_there() {
    let write = |path: &str, content: &str| {
        node(
            "code_file_write",
            json!({ "filepath": path, "content": content }),
        )
    };
    let (world, model) = World::with_model([
        Scripted::plan(json!({
            "p": node("code_project_manager", json!({ "name": "p" })),
            "w": write("main.js", "console.log(6 * 7)"),
            "x": write("main.sh", "cat main.js > copy"),
        })),
        Scripted::plan(json!({
            "r": node("code_file_read", json!({ "filepath": "main.js" })),
            "js": node("run_js", json!({ "code": "{{r.content}}" })),
            "sh": node("run_command", json!({ "command": "sh main.sh" })),
        })),
        Scripted::text("It printed 42"),
    ])
    .await;
    for message in ["Make it", "Run the program"] {
        world
            .neo(&[
                "--profile",
                "code_dev",
                "--yes",
                "--cid",
                "c",
                "-p",
                message,
            ])
            .await
            .ok();
    }
    assert_has(model.question(1), "The active project is `p`");
    assert_has(&model.prompt(2)[0], "If a program ran");
    assert_has(model.question(2), r#""logs":"42\n""#);
    assert_eq!(world.read("p/copy").as_deref(), Some("console.log(6 * 7)"));
}

#[tokio::test]
async fn a_standing_yes_to_a_command_does_not_follow_into_another_project() {
    let world = World::new();
    world.configure("unconfined_commands = true");
    let server = world.serve(&[]).await;
    for project in ["a", "b"] {
        server
            .chat("c", &format!("code_project_manager name={project}"))
            .await;
        server
            .chat_and_answer(
                "c",
                "run_command command='touch ran'",
                json!({ "allow": true, "scope": "always" }),
            )
            .await;
        assert_eq!(
            server.chat("c", "run_command command='touch ran'").await["status"],
            "completed"
        );
        assert!(world.read(&format!("{project}/ran")).is_some());
    }
}

#[tokio::test]
async fn the_same_node_in_another_project_is_no_repeat() {
    let plan = |project: &str| {
        let write = node(
            "code_file_write",
            json!({ "filepath": "README.md", "content": "x" }),
        );
        Scripted::Tool(json!({ "nodes": { "p": node("code_project_manager", json!({ "name": project })), "w": write }, "again": project == "a" }).to_string())
    };
    let (world, _model) = World::with_model([plan("a"), plan("b")]).await;
    world.say("Make both").await.ok();
    assert!(
        world
            .read("a/README.md")
            .and(world.read("b/README.md"))
            .is_some()
    );
}

#[tokio::test]
async fn a_file_whose_encoding_would_be_lost_is_not_rewritten() {
    let world = World::new();
    world.write("a", b"caf\xe9\r\n");
    assert_has(
        world
            .say("code_file_write path=a content=x")
            .await
            .exits(1)
            .stdout,
        "its encoding would be lost",
    );
    assert_eq!(
        std::fs::read(world.workspace.join("a")).unwrap(),
        b"caf\xe9\r\n"
    );
}
