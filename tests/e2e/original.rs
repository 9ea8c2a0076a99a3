//! What the original Neo's users have: a client of its contract, and its desktop neuros.

use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

const TOPICS: [&str; 8] = [
    "system",
    "user",
    "debug",
    "assistant",
    "node.start",
    "node.done",
    "node.log",
    "task.done",
];

/// One turn as its clients read it: only the topics that they know, each with the type that they need.
async fn read_turn(socket: &mut Events) -> Vec<Value> {
    let mut frames = socket.until("task.done").await;
    frames.retain(|frame| TOPICS.iter().any(|topic| frame["topic"] == *topic));
    for frame in &frames {
        let is_text = ["system", "user", "assistant"]
            .iter()
            .any(|topic| frame["topic"] == *topic);
        assert!(
            if is_text {
                frame["data"].is_string()
            } else {
                frame["data"].is_object()
            },
            "{frame}"
        );
    }
    frames
}

#[tokio::test]
async fn a_client_of_the_originals_contract_works_whether_it_connects_before_or_after_it_posts() {
    let (world, model) = World::with_model([]).await;
    world.configure("unconfined_commands = true");
    let server = world.serve(&[]).await;
    let chain = json!({ "ok": true, "flow": { "plan": [{ "action": "project_creator", "name": "p" }, { "action": "write_file", "filename": "a", "content": "x" }] } });
    let flow =
        "user debug debug node.start assistant node.done node.start assistant node.done task.done";
    for connects_first in [true, false] {
        let cid = format!("{:08x}", u8::from(connects_first));
        let mut early = if connects_first {
            Some(server.websocket(&format!("/ws/{cid}")).await)
        } else {
            None
        };
        for (text, answer, expected, reply) in [
            ("hello", Some(json!("Hi")), "user assistant task.done", "Hi"),
            (
                " /PROFILE Code_Dev ",
                None,
                "user assistant task.done",
                "switched to profile **code_dev**.",
            ),
            (
                "Make p",
                Some(chain.clone()),
                flow,
                "📝 Wrote `a` (1 lines).",
            ),
            (
                "save it",
                Some(json!({ "ok": false, "flow": null, "question": "Which?" })),
                "user debug assistant task.done",
                "Which?",
            ),
            (
                "Fly",
                Some(json!({ "ok": false, "missing": ["fly"] })),
                "user debug assistant task.done",
                "⚠️ missing neuro(s): fly.",
            ),
        ] {
            model.then(answer.map(|answer| {
                Scripted::text(answer.as_str().map_or(answer.to_string(), str::to_owned))
            }));
            let (status, body) = server
                .post("/chat", json!({ "cid": cid, "text": text, "extra": 1 }))
                .await;
            assert_eq!((status, &body["cid"]), (200, &json!(cid)));
            let mut frames = match &mut early {
                Some(socket) => read_turn(socket).await,
                None => {
                    server.events(&cid, "").await.until("task.done").await;
                    read_turn(&mut server.websocket(&format!("/ws/{cid}")).await).await
                }
            };
            if !connects_first || text == "hello" {
                assert_eq!(
                    frames.remove(0),
                    json!({ "topic": "system", "data": "Connected to Neuro" })
                );
            }
            assert_eq!(
                (topics(&frames), find(&frames, "assistant").pop().unwrap()),
                (expected.into(), &json!(reply))
            );
            if expected == flow {
                let graph = &find(&frames, "debug")[0]["plan"]["flow"];
                assert_eq!(
                    (&graph["start"], &graph["nodes"]["n0"]["next"]),
                    (&json!("n0"), &json!("n1"))
                );
                assert_eq!(find(&frames, "node.done")[1]["out"]["file_path"], "a");
            }
        }
    }
    assert_eq!(world.read("p/a").as_deref(), Some("x"));
    assert_eq!(
        server.post("/chat", json!({ "text": "/profile" })).await.1["cid"]
            .as_str()
            .unwrap()
            .len(),
        32
    );

    let mut socket = server.websocket("/ws/asks").await;
    server.begin("asks", "run_command command=true").await;
    assert_has(
        &socket.until("assistant").await.pop().unwrap()["data"],
        "Waiting for a yes to `run_command`",
    );
}

#[tokio::test]
async fn the_desktop_example_runs_the_first_program_that_is_there() {
    let mut world = World::new();
    let (example, programs) = (
        guests::repository().join("examples/desktop"),
        world.root.join("bin"),
    );
    world
        .neo(&["skill", "test", example.to_str().unwrap()])
        .await
        .ok();

    for (name, script) in [
        (
            "espeak",
            "read text; echo \"$text on $DISPLAY$HIDDEN\" > spoken",
        ),
        ("scrot", "echo image > \"$2\""),
    ] {
        write(&programs.join(name), format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(programs.join(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    write(
        &world.home.join("config.toml"),
        format!("command_folders = [{programs:?}]\ncommand_variables = ['DISPLAY']"),
    );
    world.env = vec![
        ("PATH", programs.display().to_string()),
        ("DISPLAY", "stand-in".into()),
        ("HIDDEN", "!".into()),
    ];
    let flags = ["--skills", example.to_str().unwrap(), "--yes"];
    world
        .neo(&[&["skill", "grant", "desktop"], &flags[..]].concat())
        .await
        .ok();

    world
        .call_with(
            &flags,
            "desktop",
            json!({ "action": "speak", "text": "Hi; $(x)" }),
        )
        .await;
    assert_eq!(
        world.read("spoken").as_deref(),
        Some("Hi; $(x) on stand-in\n")
    );
    assert_eq!(
        world
            .call_with(&flags, "desktop", json!({ "action": "screenshot" }))
            .await["path"],
        "screenshot.png"
    );
    assert_eq!(world.read("screenshot.png").as_deref(), Some("image\n"));
    assert_has(
        world
            .call_with(&flags, "desktop", json!({ "action": "lock" }))
            .await,
        "install one of loginctl",
    );
}
