//! `neo skill exec`, and a model's `command`.

use super::{exec, install_kit};
use crate::harness::*;

const MAIN: &str = "import sys, pathlib, helper
greeting = (pathlib.Path(__file__).parent.parent / 'assets/greeting.txt').read_text()
pathlib.Path(sys.argv[1]).write_text(helper.shout(greeting + sys.stdin.read()))
print(sys.argv[2:])
print('careful', file=sys.stderr)
sys.exit(7)";

const KIT: [(&str, &str); 4] = [
    ("scripts/main.py", MAIN),
    ("scripts/helper.py", "shout = str.upper"),
    (
        "scripts/where",
        "#!/usr/bin/env bash\ncd \"$(dirname \"$0\")\" && cat ../assets/greeting.txt - && echo \"$1\"",
    ),
    ("assets/greeting.txt", "hello "),
];

#[tokio::test]
async fn a_scripts_streams_and_status_are_its_own_and_its_files_stay_until_they_are_undone() {
    let world = World::new();
    install_kit(&world, &KIT).await;
    let target = world.workspace.join("out.txt").display().to_string();
    let ran = exec(
        &world,
        &["scripts/main.py", &target, "a b", "$HOME", "it's", ""],
        "wörld",
    )
    .await
    .exits(7);
    assert_eq!(
        (&*ran.stdout, &*ran.stderr),
        ("['a b', '$HOME', \"it's\", '']\n", "careful\n")
    );
    assert_eq!(world.read("out.txt").unwrap(), "HELLO WÖRLD");
    world.neo(&["undo"]).await.ok();
    assert!(tree(&world.workspace).is_empty());

    assert_eq!(
        exec(&world, &["scripts/where", "*"], "there ")
            .await
            .ok()
            .stdout,
        "hello there *\n"
    );
    assert_has(
        exec(&world, &["scripts/none.py"], "")
            .await
            .exits(127)
            .stderr,
        "scripts/none.py",
    );
    assert_has(
        world
            .neo(&["skill", "exec", "echo", "--", "x"])
            .await
            .exits(2)
            .stderr,
        "neo skill run",
    );
}

#[tokio::test]
async fn bytes_pass_unchanged_and_an_open_stdin_holds_up_no_script_that_ignores_it() {
    let world = World::new();
    install_kit(
        &world,
        &[(
            "scripts/raw.py",
            "import sys; sys.stdout.buffer.write(bytes(range(256)))",
        )],
    )
    .await;
    let mut child = world
        .command(&["skill", "exec", "kit", "--", "scripts/raw.py"])
        .spawn()
        .unwrap();
    let _open = child.stdin.take();
    let output = patiently(child.wait_with_output()).await.unwrap();
    assert_eq!(output.stdout, (0..=255).collect::<Vec<u8>>());
}

#[tokio::test]
async fn a_terminal_gets_a_scripts_prompt_in_time_and_none_of_its_escapes() {
    let world = World::new();
    install_kit(
        &world,
        &[(
            "scripts/ask.py",
            "print('\\x1b]0;owned\\x07Hi,', input('Name? ') + '!')",
        )],
    )
    .await;
    let mut terminal = world.terminal(80, &["skill", "exec", "kit", "--", "scripts/ask.py"]);
    terminal.shows("Name?").await;
    terminal.press("Ada\r").await;
    terminal.shows("Hi, Ada!").await;
    assert!(!String::from_utf8_lossy(&terminal.bytes).contains("owned"));
}

#[tokio::test]
async fn the_skills_scripts_win_over_the_workspaces_and_its_other_files_only_stand_in() {
    let world = World::new();
    let files = [
        ("scripts/main.py", "print('own')"),
        ("README.md", "own"),
        ("notes/a.md", "own"),
        ("notes/b.md", "own"),
    ];
    install_kit(&world, &files).await;
    world.write("scripts/main.py", "print('planted')");
    world.write("notes/a.md", "yours");
    let line =
        "python scripts/main.py; cat notes/a.md notes/b.md; test -e README.md || echo ' none'";
    assert_eq!(
        world.call("kit", json!({ "command": line })).await["stdout"],
        "own\nyoursown none\n"
    );
}

#[tokio::test]
async fn two_at_once_both_land_and_each_prints_once() {
    let world = World::new();
    let code = "import sys, time
word, seen = sys.stdin.read(), open('log').read()
print(word, flush=True)
time.sleep(0.3)
open('log', 'w').write(seen + word)";
    install_kit(&world, &[("scripts/add.py", code)]).await;
    world.write("log", "");
    exec(&world, &["scripts/add.py"], "").await.ok();
    let (a, b) = tokio::join!(
        exec(&world, &["scripts/add.py"], "a"),
        exec(&world, &["scripts/add.py"], "b")
    );
    assert_eq!((a.ok().stdout, b.ok().stdout), ("a\n".into(), "b\n".into()));
    assert!(["ab", "ba"].contains(&&*world.read("log").unwrap()));
}

#[tokio::test]
async fn a_model_reads_the_instructions_is_told_what_cannot_run_and_runs_the_rest() {
    let (world, model) = World::with_model([
        Scripted::plan(json!({ "a": node("kit", json!({})) })),
        Scripted::plan(json!({ "b": node("kit", json!({ "command": "uv run scripts/main.py out.txt < $SKILL_DIR/SKILL.md" })) })),
        Scripted::text("Done."),
    ])
    .await;
    super::install_kit_for_wasm_alone(
        &world,
        &[&KIT[..], &[("scripts/plot.py", "import numpy")]].concat(),
    )
    .await;
    world.say("Use the kit").await.ok();
    let told = model.prompt(1).concat();
    assert_has(&told, "Run `python scripts/main.py`.");
    assert_has(&told, "scripts/plot.py cannot run: it needs numpy");
    assert_has(world.read("out.txt").unwrap(), "HELLO ---\nNAME: KIT");
}
