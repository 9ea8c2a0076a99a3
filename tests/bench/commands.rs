//! What the jail adds to a command, as the workspace grows.

use std::time::Instant;

use crate::harness::*;
use crate::report;

const RUNS: usize = 100;

pub async fn an_empty_command() {
    for (files, in_a_folder) in [(1_000, 100), (200_000, 100), (200_000, 10)] {
        let world = World::new();
        for n in 0..files {
            let folder = n / in_a_folder;
            world.write(&format!("{}/{}/{n}.txt", folder / 100, folder % 100), "");
        }
        world.write(".env", "SECRET=1");
        rustix::fs::sync();
        let server = world.serve(&[]).await;
        server.call("echo", json!({ "text": "warm" })).await;

        let (mut outside, mut jailed) = (Vec::new(), Vec::new());
        for _ in 0..=RUNS {
            let started = Instant::now();
            Run::of(&mut world.prepare("true"), "").await.ok();
            outside.push(started.elapsed());
            let started = Instant::now();
            let out = server
                .call("run_command", json!({ "command": "true" }))
                .await;
            jailed.push(started.elapsed());
            assert_eq!(out["exit_code"], 0, "{out}");
        }
        assert!(!world.home.join("undo/contents").exists(), "it made a copy");
        println!(
            "\n`true` among {files} files, {in_a_folder} in a folder; the first call takes {:.0?}",
            jailed[0]
        );
        let (outside, jailed) = (
            report("Outside", outside.split_off(1)),
            report("run_command, over HTTP", jailed.split_off(1)),
        );
        println!("  The jail adds {:.1?}", jailed.saturating_sub(outside));
    }
}
