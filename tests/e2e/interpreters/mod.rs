//! Python, the shell and Node in the sandbox, and the Agent Skills that run on them.

mod bundled;
mod confinement;
mod exec;
mod hosts;
mod install;
mod main_py;
mod node;
mod scratch;

use crate::harness::*;

const HEADING: &str =
    "---\nname: kit\ndescription: A kit of scripts\n---\nRun `python scripts/main.py`.\n";

/// Writes the skill `kit` outside the workspace, and gives its folder.
fn write_kit(world: &World, files: &[(&str, &str)]) -> String {
    let folder = world.root.join("kit");
    for (path, content) in [("SKILL.md", HEADING)].iter().chain(files) {
        write(&folder.join(path), content);
    }
    folder.display().to_string()
}

async fn install_kit(world: &World, files: &[(&str, &str)]) {
    world
        .neo(&["skill", "install", &write_kit(world, files), "--yes"])
        .await
        .ok();
}

/// As [`install_kit`], with no right to the jail.
async fn install_kit_for_wasm_alone(world: &World, files: &[(&str, &str)]) {
    let source = write_kit(world, files);
    world
        .neo(&["skill", "install", &source, "--yes", "--deny", "commands"])
        .await
        .ok();
}

async fn exec(world: &World, words: &[&str], stdin: &str) -> Run {
    Run::of(
        world.command(&["skill", "exec", "kit", "--"]).args(words),
        stdin,
    )
    .await
}
