//! The neuros in `examples/`: each builds, passes its own cases, and installs as a stranger's.

use crate::harness::*;

#[tokio::test]
async fn every_example_builds_passes_its_cases_and_installs() {
    let (author, user) = (World::new(), World::new());
    let copying = ["-r", "examples", author.root.to_str().unwrap()];
    Run::of(
        author
            .prepare("cp")
            .current_dir(guests::repository())
            .args(copying),
        "",
    )
    .await
    .ok();
    let folders = std::fs::read_dir(author.root.join("examples"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let folders: Vec<_> = folders
        // A workflow is only copied.
        .filter(|path| path.is_dir() && !path.join("plan.json").exists())
        .collect();
    assert!(folders.len() >= 6);
    for folder in &folders {
        let (path, file) = (
            folder.to_str().unwrap(),
            folder.with_extension("wasm").display().to_string(),
        );
        if folder.join("neuro.toml").exists() {
            author.neo(&["skill", "build", path]).await.ok();
            author.neo(&["skill", "test", path]).await.ok();
        }
        author.neo(&["skill", "publish", path, &file]).await.ok();
        user.neo(&["skill", "install", &file, "--yes"]).await.ok();
    }
}
