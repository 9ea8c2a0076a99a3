//! What one undoable write costs as the workspace grows, and beside opendot, which is installed from PyPI.

use std::path::Path;
use std::time::{Duration, Instant};

use neo_runtime::CancellationToken;

use crate::harness::*;
use crate::report;

const SIZES: [usize; 3] = [1_000, 10_000, 100_000];
const WRITES: usize = 300;

/// Prints the seconds that each snapshot takes, after a first that fills its store.
const OPENDOT: &str = "
import pathlib, time
from opendot.reversibility.engine import IgnoreRules, Reversibility
undo = Reversibility(workdir=str(pathlib.Path.cwd()), rules=IgnoreRules())
undo.before_action('write', 'first')
for round in range(9):
    pathlib.Path('0/0').write_text(str(round))
    started = time.perf_counter()
    undo.before_action('write', '0/0')
    print(time.perf_counter() - started)
";

pub async fn one_write() {
    let mut sides = Vec::new();
    for size in SIZES {
        let world = World::new();
        (0..size)
            .for_each(|n| world.write(&format!("{}/{}", n / 100, n % 100), format!("{n:1024}")));
        let runtime = world.embed().await;
        sides.push((
            runtime.load("write_file").await.unwrap(),
            runtime,
            world,
            Vec::new(),
        ));
    }
    // Otherwise the first syncs would also pay for the files above.
    rustix::fs::sync();
    for round in 0..WRITES {
        for (neuro, runtime, _, times) in &mut sides {
            // A file with content that Neo has not seen, so that it must be copied and synced.
            let params = json!({ "path": format!("{}/{}", round / 100, round % 100), "content": format!("{round:1000}") });
            let started = Instant::now();
            runtime
                .run(
                    neuro,
                    params.as_object().unwrap().clone(),
                    CancellationToken::new(),
                )
                .await
                .result
                .unwrap();
            times.push(started.elapsed());
        }
    }
    println!("\nwrite_file over a 1 KiB file, journalled and logged, {WRITES} calls a size");
    let medians: Vec<Duration> = SIZES
        .iter()
        .zip(&sides)
        .map(|(size, side)| report(&format!("Neo, {size} files"), side.3.clone()))
        .collect();
    let peer = report("opendot, 10000 files", opendot(&sides[1].2).await);
    println!(
        "  100,000 files take {:.2} times as long as 1,000",
        medians[2].div_duration_f64(medians[0])
    );
    println!(
        "  at 10,000 files Neo is {:.0} times as fast as opendot",
        peer.div_duration_f64(medians[1])
    );
}

async fn opendot(world: &World) -> Vec<Duration> {
    let environment = Path::new(env!("CARGO_TARGET_TMPDIR")).join("opendot");
    let python = environment.join("bin/python").display().to_string();
    Run::of(
        world
            .prepare("python3")
            .args(["-m", "venv"])
            .arg(&environment),
        "",
    )
    .await
    .ok();
    Run::of(
        world
            .prepare(&python)
            .args(["-m", "pip", "install", "--no-deps", "opendot==0.4.3"]),
        "",
    )
    .await
    .ok();
    let mut timing = world.prepare(&python);
    timing
        .args(["-c", OPENDOT])
        .env("OPENDOT_HOME", world.root.join("opendot"));
    Run::of(&mut timing, "")
        .await
        .ok()
        .stdout
        .lines()
        .map(|seconds| Duration::from_secs_f64(seconds.parse().unwrap()))
        .collect()
}
