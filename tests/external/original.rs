//! What a user of the original Neo does that takes Python.

use crate::harness::*;

#[tokio::test]
async fn the_originals_last_two_conversations_pass() {
    let file = guests::repository().join("tests/scenarios/4_5_log_analyser.json");
    let run = World::new()
        .neo(&["scenario", file.to_str().unwrap()])
        .await
        .ok();
    assert!(
        run.stdout.ends_with("10 passed, 0 failed, 0 skipped\n"),
        "{run:?}"
    );
}

#[tokio::test]
async fn an_imported_neuro_is_built_and_runs_once_it_is_granted() {
    let world = World::new();
    for (name, code) in [
        (
            "note",
            "async def run(state, text):\n    open('note.txt', 'w').write(text)\n    return {'reply': 'Noted'}",
        ),
        ("broken", "def run(:"),
    ] {
        world.write(
            &format!("old/neuros/{name}/conf.json"),
            json!({ "name": name, "inputs": ["text"] }).to_string(),
        );
        world.write(&format!("old/neuros/{name}/code.py"), code);
    }
    let report = world.neo(&["import", "old"]).await.exits(1).stdout;
    assert_has(&report, "✗ neuro broken: it is in");
    assert_has(&report, "it needs your consent: neo skill grant note");
    world.say("note text=hi").await.exits(1);
    world.neo(&["skill", "grant", "note"]).await.ok();
    assert_eq!(world.say("note text=hi").await.ok().stdout, "Noted\n");
    assert_eq!(world.read("note.txt").as_deref(), Some("hi"));
    assert_has(
        world.neo(&["import", "old"]).await.stdout,
        "neuros: 0 imported, 1 here already, 0 skipped, 1 failed",
    );
}
