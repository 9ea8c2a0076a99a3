//! Each language's template: its size, its build, its cost per call, and the time from a save to the new answer.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use tokio::io::{AsyncBufReadExt, BufReader};

use crate::bare::Bare;
use crate::calls::compare;
use crate::harness::*;
use crate::report;

/// Each one's `--lang` and source, and the microseconds that a bare call took when Neo was designed.
const LANGUAGES: [(&str, &str, Option<u32>); 6] = [
    ("rust", "src/lib.rs", Some(25)),
    ("js", "main.js", Some(500)),
    ("ts", "main.ts", Some(200)),
    ("python", "main.py", Some(900)),
    ("go", "main.go", None),
    ("c", "main.c", None),
];
const SCRIPT_SAVES: usize = 50;

pub async fn templates() {
    for (lang, source, designed) in LANGUAGES {
        let world = World::new();
        let folder = world.home.join("skills").join(lang);
        world
            .neo(&["skill", "new", lang, "--lang", lang])
            .await
            .ok();
        // The first build also installs the toolchain and compiles what the template depends on.
        world.neo(&["skill", "build", lang]).await.ok();
        let wasm = fs::read(folder.join("neuro.wasm")).unwrap();

        let script = || json!({ source: fs::read_to_string(folder.join(source)).unwrap() });
        let bare = match lang {
            "js" => Some(
                Bare::new(neo_bundled::SCRIPT_ENGINE, None).with_first_line(&script().to_string()),
            ),
            // Bare wasmtime has no way to run these as components.
            "go" | "c" => None,
            _ => Some(Bare::new(&wasm, None)),
        };
        compare(
            &world,
            lang,
            bare.as_ref(),
            &json!({ "name": "Ada" }),
            &json!({ "reply": "Hello, Ada!" }),
            25,
        )
        .await;
        designed.inspect(|micros| println!("  the design's floor is {micros} µs"));
        println!("  neuro.wasm has {} KiB", wasm.len().div_ceil(1024));

        edit(&folder.join(source));
        let started = Instant::now();
        world.neo(&["skill", "build", lang]).await.ok();
        println!("  a build after an edit takes {:.2?}", started.elapsed());
        report(
            "from save to answer",
            saves(&world, lang, &folder.join(source)).await,
        );
    }
}

/// Changes the greeting to one that nothing has compiled yet, and returns it.
fn edit(source: &Path) -> String {
    let word = format!(
        "Hello{}",
        std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos()
    );
    let text = fs::read_to_string(source).unwrap();
    let (before, after) = text.split_once("Hello").unwrap();
    fs::write(
        source,
        format!(
            "{before}{word}{}",
            after.trim_start_matches(|c: char| c.is_ascii_digit())
        ),
    )
    .unwrap();
    word
}

/// A server answers, while `neo skill build --watch` runs for all but a script.
async fn saves(world: &World, lang: &str, source: &Path) -> Vec<Duration> {
    let server = world.serve(&[]).await;
    let mut watching = (lang != "js").then(|| {
        world
            .command(&["--json", "skill", "build", lang, "--watch"])
            .spawn()
            .unwrap()
    });
    let mut builds = watching
        .as_mut()
        .map(|watching| BufReader::new(watching.stdout.take().unwrap()).lines());
    let mut times = Vec::new();
    for save in 0..=if builds.is_some() { 1 } else { SCRIPT_SAVES } {
        let started = Instant::now();
        let word = if save == 0 {
            String::new()
        } else {
            edit(source)
        };
        if let Some(builds) = &mut builds {
            patiently(builds.next_line()).await.unwrap();
        }
        assert_has(&server.call(lang, json!({})).await["reply"], &word);
        times.push(started.elapsed());
    }
    // The first round has no save, and only waits for both processes to be ready.
    times.split_off(1)
}
