//! An Agent Skill's scripts that need more than the sandbox has.

use std::io::{Cursor, Write};

use axum::Router;
use axum::routing::get;

use super::*;

const SCRIPT: &str = "import ctypes, pathlib, sys, fastsum
pathlib.Path('total').write_text(str(fastsum.total(sys.stdin)) + pathlib.Path('assets/unit').read_text())
for path, mode in [('.env', 'r'), ('../kit/SKILL.md', 'r'), ('/skill/SKILL.md', 'w'), ('/venv/x', 'w')]:
    try:
        open(path, mode)
        print('got', path)
    except OSError:
        pass
open('scripts/sum.py', 'w')
sys.exit(int(sys.argv[1]))";

/// An index with one package, whose wheel is only for Linux.
async fn index() -> String {
    let mut wheel = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, content) in [
        ("fastsum.py", "total = lambda lines: sum(map(int, lines))"),
        (
            "fastsum-1.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: fastsum\nVersion: 1\n",
        ),
        (
            "fastsum-1.dist-info/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: false\n",
        ),
        ("fastsum-1.dist-info/RECORD", ""),
    ] {
        wheel
            .start_file(path, zip::write::SimpleFileOptions::default())
            .unwrap();
        wheel.write_all(content.as_bytes()).unwrap();
    }
    let wheel = wheel.finish().unwrap().into_inner();
    let name = format!("fastsum-1-py3-none-linux_{}.whl", std::env::consts::ARCH);
    let file = json!({ "filename": name, "url": format!("/files/{name}"), "hashes": { "sha256": neo_outside::digest(&wheel) } });
    let listing =
        json!({ "meta": { "api-version": "1.0" }, "name": "fastsum", "files": [file] }).to_string();
    let list = async || {
        (
            [("content-type", "application/vnd.pypi.simple.v1+json")],
            listing,
        )
    };
    listen(
        Router::new()
            .route("/fastsum/", get(list))
            .route("/files/{name}", get(async || wheel)),
    )
    .await
}

async fn install(world: &mut World, flags: &[&str]) -> String {
    world.env.push(("PIP_INDEX_URL", index().await));
    for (path, content) in [
        (
            "SKILL.md",
            "---\nname: kit\ndescription: Adds\n---\nRun `scripts/sum.py`.",
        ),
        ("requirements.txt", "fastsum"),
        ("assets/unit", " kg"),
        ("scripts/sum.py", SCRIPT),
        ("scripts/plain.py", "import sys; print(sys.platform)"),
        ("scripts/version.sh", "git --version"),
    ] {
        write(&world.root.join("kit").join(path), content);
    }
    world
        .neo(&[&["skill", "install", "../kit", "--yes"], flags].concat())
        .await
        .ok()
        .stderr
}

async fn exec(world: &World, words: &[&str], stdin: &str) -> Run {
    Run::of(
        world.command(&["skill", "exec", "kit", "--"]).args(words),
        stdin,
    )
    .await
}

#[tokio::test]
async fn a_script_with_a_native_package_runs_in_the_jail_with_the_same_grant_and_undo() {
    let (world, model) = World::with_model([]).await;
    let mut world = world.with_an_ordinary_user();
    let screen = install(&mut world, &[]).await;
    for line in [
        "scripts/sum.py runs in the jail, since it uses ctypes, fastsum",
        "scripts/plain.py can run",
        "in the jail it gets fastsum",
        "--deny commands",
    ] {
        assert_has(&screen, line);
    }
    world.write(".env", "SECRET");
    let ran = exec(&world, &["scripts/sum.py", "4"], "1\n2\n")
        .await
        .exits(4);
    assert_has(ran.stderr, "a skill cannot change its own files");
    assert_eq!(
        (ran.stdout.as_str(), world.read("total").as_deref()),
        ("", Some("3 kg"))
    );
    world.neo(&["undo"]).await.ok();
    assert_eq!(Vec::from_iter(tree(&world.workspace).into_keys()), [".env"]);
    assert_eq!(
        exec(&world, &["scripts/plain.py"], "").await.ok().stdout,
        "wasi\n"
    );
    assert_has(
        exec(&world, &["scripts/version.sh"], "").await.ok().stdout,
        "git version",
    );

    let using =
        json!({ "command": "echo 5 | uv run scripts/sum.py 0 && python -c 'import fastsum'" });
    model.then([
        Scripted::plan(json!({ "a": node("kit", json!({})) })),
        Scripted::plan(json!({ "b": node("kit", using) })),
        Scripted::text("Done."),
    ]);
    world.say("Add it up").await.ok();
    assert_eq!(world.read("total").unwrap(), "5 kg");
}

#[tokio::test]
async fn the_jail_is_a_right_that_can_be_denied() {
    let mut world = world();
    assert_has(
        install(&mut world, &["--deny", "commands"]).await,
        "scripts/sum.py cannot run: it needs ctypes, fastsum",
    );
    assert_has(
        exec(&world, &["scripts/sum.py", "0"], "")
            .await
            .exits(1)
            .stderr,
        "ModuleNotFoundError",
    );
    assert!(!world.home.join("cache/commands/environments").exists());

    world.neo(&["skill", "grant", "kit"]).await.ok();
    world
        .neo(&["skill", "grant", "kit", "--deny", "write"])
        .await
        .ok();
    assert_has(
        exec(&world, &["scripts/sum.py", "1"], "").await.stderr,
        "may not change `total`",
    );
    assert_eq!(tree(&world.workspace), Tree::new());
}
