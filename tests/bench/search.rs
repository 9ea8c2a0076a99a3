//! `grep` beside ripgrep, and the memory that a search and a line range take as a file grows.

use std::io::Write;
use std::time::Instant;

use crate::harness::*;
use crate::process::memory;
use crate::report;

const FILES: usize = 20_000;
const LINE: &str = "    let total = items.iter().map(weight).sum(); // served in 12 ms\n";

pub async fn many_files() {
    let world = World::new();
    for n in 0..FILES {
        let last = if n % 1_000 == 0 { "needle\n" } else { "" };
        world.write(
            &format!("{}/{}/{n}.rs", n / 1_000, n / 20 % 50),
            LINE.repeat(120) + last,
        );
    }
    let server = world.serve(&[]).await;
    let (mut neo, mut ripgrep) = (Vec::new(), Vec::new());
    for _ in 0..8 {
        let started = Instant::now();
        let found = server.call("grep", json!({ "pattern": "needle" })).await;
        neo.push(started.elapsed());
        let started = Instant::now();
        let printed = Run::of(world.prepare("rg").args(["-j1", "needle", "."]), "")
            .await
            .ok();
        ripgrep.push(started.elapsed());
        assert_eq!(
            found["matches"].as_array().unwrap().len(),
            printed.stdout.lines().count()
        );
    }
    println!("\nOne word in {FILES} files of 8 KB");
    let (neo, ripgrep) = (
        report("grep, over HTTP", neo.split_off(1)),
        report("rg -j1", ripgrep.split_off(1)),
    );
    println!(
        "  Neo takes {:.2} times as long",
        neo.div_duration_f64(ripgrep)
    );
}

pub async fn large_files() {
    println!("\nThe last line of a log, by `grep` and by `read_file`");
    let block = LINE.repeat((1 << 20) / LINE.len());
    for mebibytes in [10, 1_024] {
        let world = World::new();
        let mut log = std::fs::File::create(world.workspace.join("app.log")).unwrap();
        (0..mebibytes).for_each(|_| log.write_all(block.as_bytes()).unwrap());
        log.write_all(b"needle\n").unwrap();
        let server = world.serve(&[]).await;
        let timed = async |neuro, params: Value| {
            server.call(neuro, params.clone()).await;
            let started = Instant::now();
            (server.call(neuro, params).await, started.elapsed())
        };
        let (found, searching) = timed("grep", json!({ "pattern": "needle" })).await;
        let (read, reading) = timed(
            "read_file",
            json!({ "path": "app.log", "line": found["matches"][0]["line"] }),
        )
        .await;
        assert_eq!(read["content"], "needle\n");
        let most = memory(server.process.id().unwrap(), "VmHWM");
        println!(
            "  {mebibytes:>5} MiB: {searching:.1?} and {reading:.1?}, at most {most:.0} MiB resident"
        );
    }
}
