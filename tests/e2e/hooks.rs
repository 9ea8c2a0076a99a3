//! A profile's hooks.

use crate::harness::*;

const LOG: &str = "export const run = (params) => ({ reply: JSON.stringify(params) });";
const GUARD: &str = "export function run({ params }) {
  if (params.filename === 'crash') throw new Error('oops');
  return params.filename === 'vague' ? {} : { allow: params.filename !== 'kept', reason: 'it is kept' };
}";

fn hooked(world: &World, hooks: Value) {
    world.script("log", LOG, &optional("hook neuro out error"));
    world.script("guard", GUARD, &optional("params"));
    write(
        &world.home.join("profiles/agent.json"),
        json!({ "planner": "agent", "neuros": ["*_file", "task"], "hooks": hooks }).to_string(),
    );
}

fn writing(path: &str) -> (&'static str, Value) {
    ("write_file", json!({ "filename": path, "content": "x" }))
}

#[tokio::test]
async fn each_hook_runs_at_its_moment_and_the_planner_sees_none_of_them() {
    let calls = Scripted::calls([writing("a"), ("read_file", json!({ "path": "absent" }))]);
    let (world, model) =
        World::with_agent("", [calls, Scripted::text("Done."), Scripted::text("Hi.")]).await;
    hooked(
        &world,
        json!({ "start": "log", "after": ["log"], "failure": "log" }),
    );
    let told = world.go_on("Work").await.ok().stdout;
    for expected in [
        r#"{"hook":"start"}"#,
        r#"{"neuro":"write_file","out":{"filepath":"a"},"hook":"after"}"#,
        r#"{"neuro":"read_file","error":"failed","hook":"failure"}"#,
    ] {
        assert_has(&told, expected);
    }
    assert_has(model.question(0), "ran before your first step");
    assert!(!model.requests()[0]["tools"].to_string().contains("\"log\""));
    assert_eq!(
        world.go_on("Hi").await.ok().stdout,
        "Hi.\n",
        "it starts once"
    );
}

#[tokio::test]
async fn only_a_clear_yes_from_a_before_hook_lets_a_call_run_even_in_a_sub_agent() {
    let calls = Scripted::calls(["kept", "crash", "vague", "fine"].map(writing));
    let script = [
        Scripted::call("task", json!({ "prompt": "Write" })),
        calls,
        Scripted::text("Done."),
        Scripted::text("Done."),
    ];
    let (world, _model) = World::with_agent("", script).await;
    hooked(&world, json!({ "before": "guard" }));
    let told = world.say("Work").await.exits(1).stderr;
    for expected in [
        "the hook `guard` refused it: it is kept",
        "the hook `guard` failed",
        "did not answer with `allow`",
    ] {
        assert_has(&told, expected);
    }
    assert_eq!(
        world.call("write_file", writing("kept").1).await["error"],
        "denied"
    );
    assert_eq!(Vec::from_iter(tree(&world.workspace).into_keys()), ["fine"]);

    hooked(&world, json!({ "before": "absent" }));
    assert_has(
        world.call("write_file", writing("b").1).await,
        "unknown neuro `absent`",
    );
}
