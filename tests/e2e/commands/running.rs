//! What `run_command` takes and gives, and which commands may run.

use super::*;

#[tokio::test]
async fn a_line_goes_to_a_shell_and_a_list_does_not() {
    let mut world = world();
    world
        .env
        .push(("OPENAI_API_KEY", "sk-not-for-commands".into()));
    assert_eq!(
        stdout(&world, "cd /tmp && A=b; echo ${A}{1,2} | tr b c").await,
        "c1 c2\n"
    );
    assert!(
        !stdout(&world, "env; cat /proc/*/environ || true")
            .await
            .contains("sk-not")
    );
    let run = async |params| world.call("run_command", params).await;
    assert_eq!(
        run(json!({ "command": ["echo", "$HOME; *"] })).await["stdout"],
        "$HOME; *\n"
    );
    assert_eq!(
        run(json!({ "command": "tr 'a b' 'A_B'", "stdin": "a b" })).await["stdout"],
        "A_B"
    );
    assert_has(
        run(json!({ "command": ["no-such-program"] })).await,
        "cannot run `no-such-program`",
    );
    assert_eq!(sh(&world, "kill -9 $$").await["exit_code"], Value::Null);
}

#[tokio::test]
async fn long_output_keeps_its_start_and_its_end_for_the_model_too() {
    let line = "echo first; seq 500000; echo 2 FAILED | tr A-Z a-z; echo oops >&2; exit 3";
    let (world, model) = World::with_agent(
        "",
        [
            Scripted::call("run_command", json!({ "command": line })),
            Scripted::text("Done."),
        ],
    )
    .await;
    let out = sh(&world, line).await;
    let text = out["stdout"].as_str().unwrap();
    assert!(
        text.starts_with("first\n1\n")
            && text.ends_with("500000\n2 failed\n")
            && text.len() <= 1 << 20
    );
    assert_eq!(
        [&out["truncated"], &out["stderr"], &out["exit_code"]],
        [&json!(true), &json!("oops\n"), &json!(3)]
    );
    world.say("Test it").await.ok();
    for part in ["first", "2 failed", "oops", r#""exit_code":3"#] {
        assert_has(&model.results(1)[0], part);
    }
}

#[tokio::test]
async fn only_a_granted_prefix_runs_and_never_beside_neos_home() {
    let world = world();
    world
        .admit(
            "command",
            "command",
            "[capabilities]\ncommands = [['echo', 'hello']]",
        )
        .await;
    let run = async |flags: &[&str], argv: Value| {
        world
            .call_with(flags, "command", json!({ "command": argv }))
            .await
    };
    assert_eq!(
        run(&[], json!(["echo", "hello", "you"])).await["stdout"],
        "hello you\n"
    );
    for argv in [
        json!(["echo"]),
        json!(["echo", "hello2"]),
        json!(["/bin/echo", "hello"]),
        json!(["bash", "-c", "echo hello"]),
        json!([]),
    ] {
        assert_eq!(run(&["--yes"], argv).await["error"], "denied");
    }
    for flags in [
        &["--mode", "strict", "--yes"][..],
        &["--mode", "read-only", "--yes"],
        &["--yes", "--workspace", ".."],
    ] {
        assert_eq!(
            run(flags, json!(["echo", "hello"])).await["error"],
            "denied",
            "{flags:?}"
        );
    }
}

#[tokio::test]
async fn a_neuro_cannot_plant_the_program_that_its_prefix_names() {
    let mut world = world();
    outside(
        &world,
        "mkdir bin; printf '#!/bin/sh\\necho planted' > bin/echo; chmod +x bin/echo",
    )
    .await;
    world.env.push((
        "PATH",
        format!("{}/bin:/usr/bin:/bin", world.workspace.display()),
    ));
    world
        .admit(
            "command",
            "command",
            "[capabilities]\nwrite = ['**']\ncommands = [['echo']]",
        )
        .await;
    assert_eq!(
        world
            .call("command", json!({ "command": ["echo", "real"] }))
            .await["stdout"],
        "real\n"
    );
}

#[tokio::test]
async fn the_agent_may_run_a_command_again_after_a_timeout() {
    let hanging = json!({ "command": "echo started; test -e ready || sleep 3000; echo done > out", "timeout": 2 });
    let steps = [
        Scripted::call("run_command", hanging.clone()),
        Scripted::call("write_file", json!({ "path": "ready", "content": "x" })),
        Scripted::call("run_command", hanging),
        Scripted::text("Done."),
    ];
    let (world, model) = World::with_agent("", steps).await;
    world.say("Run it").await.ok();
    assert_has(&model.results(1)[0], "ran for longer than 2s");
    assert_has(&model.results(1)[0], r#"its stdout was \"started\""#);
    assert_eq!(world.read("out").unwrap(), "done\n");
}
