//! Every guest's temporary folder.

use crate::harness::*;

const MAIN: &str = "import { files } from 'neo'; export function run({ path }) {
    const had = files.list('/.neo-tmp');
    files.write(path, 'kept');
    return { had, has: files.read(path) };
}";

#[tokio::test]
async fn scratch_is_new_for_each_call_and_never_swallows_a_write_to_the_workspaces_own_tmp() {
    let world = World::new();
    world.script("bare", MAIN, &optional("path"));
    world.script(
        "wide",
        MAIN,
        &format!("{}[capabilities]\nwrite = ['**']", optional("path")),
    );
    world.neo(&["skill", "grant", "wide"]).await.ok();
    let server = world.serve(&[]).await;
    for (name, path) in [
        ("bare", "/tmp/a/b"),
        ("bare", "/tmp/a/b"),
        ("wide", "/.neo-tmp/c"),
    ] {
        assert_eq!(
            server.call(name, json!({ "path": path })).await,
            json!({ "had": [], "has": "kept" })
        );
    }
    assert!(tree(&world.workspace).is_empty());

    server.call("wide", json!({ "path": "tmp/a" })).await;
    server
        .call("write_file", json!({ "path": "tmp/b", "content": "kept" }))
        .await;
    server
        .call(
            "run_shell",
            json!({ "command": "echo -n kept | tee /tmp/gone > tmp/c" }),
        )
        .await;
    assert_eq!(
        Vec::from_iter(tree(&world.workspace).into_keys()),
        ["tmp", "tmp/a", "tmp/b", "tmp/c"]
    );
}
