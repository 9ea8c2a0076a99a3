//! `node` in a command, and Node's modules in a neuro. `tests/external` compares them with the real Node.

use super::{exec, install_kit};
use crate::harness::*;

#[tokio::test]
async fn a_skills_node_script_has_its_neighbours_streams_files_and_status() {
    let world = World::new();
    let main = "#!/usr/bin/env node
        import { readFileSync, writeFileSync } from 'node:fs';
        import { shout } from './shout.cjs';
        const greeting = readFileSync(new URL('../assets/word.txt', import.meta.url), 'utf8');
        writeFileSync(process.argv[2], shout(greeting + readFileSync(0, 'utf8')));
        console.log({ done: true });
        setTimeout(() => process.exit(3), 1);
        setInterval(() => {}, 60_000);";
    let files = [
        ("scripts/main.js", main),
        (
            "scripts/shout.cjs",
            "exports.shout = (text) => text.toUpperCase();",
        ),
        ("assets/word.txt", "hé "),
    ];
    install_kit(&world, &files).await;
    let ran = exec(&world, &["scripts/main.js", "out.txt"], "you")
        .await
        .exits(3);
    assert_eq!(
        (ran.stdout.as_str(), world.read("out.txt")),
        ("{ done: true }\n", Some("HÉ YOU".into()))
    );
    world.neo(&["undo"]).await.ok();
    assert!(tree(&world.workspace).is_empty());
}

#[tokio::test]
async fn node_gets_no_more_than_python_does_and_says_what_it_lacks() {
    let (world, site) = (World::new(), Site::start().await);
    let source = super::write_kit(
        &world,
        &[("scripts/web.js", "require('fs'); require('playwright')")],
    );
    let shown = world
        .neo(&["skill", "install", &source, "--yes", "--deny", "commands"])
        .await
        .ok()
        .stderr;
    assert_has(shown, "scripts/web.js cannot run: it needs playwright");
    assert_has(
        exec(&world, &["scripts/web.js"], "").await.exits(1).stderr,
        "Cannot find module 'playwright'",
    );

    world.write(".env", "hunter2");
    let fetch = format!("fetch('{}')", site.url);
    for attempt in [
        "fs.readFileSync('.env')",
        "fs.readFileSync('/etc/passwd')",
        "fs.appendFileSync('/skill/scripts/web.js', 'x')",
        "require('child_process').execSync('cat .env')",
        "(function again() { again(); })()",
        &fetch,
    ] {
        let ran = exec(&world, &["node", "-p", attempt], "").await.exits(1);
        assert!(!format!("{ran:?}").contains("hunter2"), "{attempt}");
    }
    assert!(site.visits().is_empty());
}

#[tokio::test]
async fn a_neuro_has_nodes_modules_and_sums_a_large_csv_under_default_limits() {
    let world = World::new();
    let main = "import fs from 'node:fs';
        export function run() {
            const rows = fs.readFileSync('big.csv', 'utf8').trim().split(/\\r?\\n/).slice(1);
            const sum = rows.reduce((sum, row) => sum + Number(row.split(',')[2]), 0);
            return { sum, digest: require('crypto').createHash('md5').update(Buffer.from('a')).digest('hex') };
        }";
    world.script("sum", main, "[capabilities]\nread = ['big.csv']");
    world.neo(&["skill", "grant", "sum"]).await.ok();
    world.write(
        "big.csv",
        format!(
            "region,day,amount,note\n{}",
            "north,2026-01-01,12,a note\n".repeat(200_000)
        ),
    );
    let expected = json!({ "sum": 2_400_000, "digest": "0cc175b9c0f1b6a831c399e269772661" });
    assert_eq!(world.call("sum", json!({})).await, expected);
}
