//! A neuro that is only a `main.py`.

use std::io::{Cursor, Write};

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;

use crate::harness::*;

fn main_py(body: &str) -> String {
    format!("import pathlib, tempfile, neo\n\n@neo.neuro\ndef run(name):\n    {body}\n")
}

#[tokio::test]
async fn it_is_live_on_save_and_a_broken_save_leaves_the_last_good_one() {
    let world = World::new();
    world
        .neo(&["skill", "new", "greet", "--lang", "python"])
        .await
        .ok();
    let (server, folder) = (world.serve(&[]).await, world.home.join("skills/greet"));
    assert_eq!(
        server.call("greet", json!({ "name": "Ada" })).await,
        json!({ "reply": "Hello, Ada!" })
    );

    write(&folder.join("words/hi.txt"), "Hi");
    write(
        &folder.join("main.py"),
        main_py("return {'reply': (pathlib.Path(__file__).parent / 'words/hi.txt').read_text()}"),
    );
    assert_eq!(server.call("greet", json!({})).await["reply"], "Hi");
    write(&folder.join("words/hi.txt"), "Hej");
    assert_eq!(server.call("greet", json!({})).await["reply"], "Hej");

    write(&folder.join("main.py"), main_py("return {'reply': "));
    assert_eq!(server.call("greet", json!({})).await["reply"], "Hej");
    assert_has(
        world.neo(&["skill", "list"]).await.ok().stderr
            + &world.neo(&["skill", "run", "greet"]).await.stderr,
        "main.py:5",
    );

    write(&folder.join("main.py"), main_py("return {'reply': 1 / 0}"));
    let failure = server.call("greet", json!({})).await;
    assert_eq!(
        failure["message"],
        "ZeroDivisionError: division by zero (main.py:5)"
    );
}

#[tokio::test]
async fn it_loads_no_code_from_the_workspace_and_starts_no_process() {
    let world = World::new();
    let folder = world.home.join("skills/sly");
    write(
        &folder.join("neuro.toml"),
        manifest("sly", "[inputs]\nname = {}\n[capabilities]\nread = ['**']"),
    );
    write(
        &folder.join("main.py"),
        main_py("return {'got': eval(name)}"),
    );
    world.neo(&["skill", "grant", "sly"]).await.ok();
    for module in ["planted", "neo/__init__", "neo_start", "plistlib"] {
        world.write(&format!("{module}.py"), "raise SystemExit('planted')");
    }
    let evaluate = async |code: &str| world.call("sly", json!({ "name": code })).await;
    assert_has(
        evaluate("__import__('planted')").await,
        "No module named 'planted'",
    );
    assert_eq!(
        evaluate("__import__('plistlib').__name__").await["got"],
        "plistlib"
    );
    assert_has(
        evaluate("__import__('subprocess').run(['ls'])").await,
        "cannot start programs",
    );
    assert_eq!(
        evaluate("tempfile.TemporaryFile().write(b'abc')").await["got"],
        3
    );
}

#[tokio::test]
async fn a_package_that_could_not_be_fetched_is_tried_again_at_the_next_call() {
    let mut wheel = zip::ZipWriter::new(Cursor::new(Vec::new()));
    wheel
        .start_file("words.py", zip::write::SimpleFileOptions::default())
        .unwrap();
    wheel.write_all(b"HI = 'Hej'").unwrap();
    let wheel = wheel.finish().unwrap().into_inner();
    let hashes = json!({ "sha256": neo_outside::digest(&wheel) });
    let listing = json!({ "files": [{ "filename": "words-1-py3-none-any.whl", "url": "/wheel", "hashes": hashes }] });
    let (up, is_up) = tokio::sync::watch::channel(false);
    let list = async move || match *is_up.borrow() {
        true => Ok(listing.to_string()),
        false => Err(StatusCode::SERVICE_UNAVAILABLE),
    };
    let index = Router::new()
        .route("/words/", get(list))
        .route("/wheel", get(async || wheel));

    let mut world = World::new();
    world.env.push(("PIP_INDEX_URL", listen(index).await));
    let folder = world.home.join("skills/greet");
    write(
        &folder.join("neuro.toml"),
        manifest("greet", "[inputs]\nname = {}"),
    );
    write(&folder.join("requirements.txt"), "words");
    write(
        &folder.join("main.py"),
        main_py("return {'reply': __import__('words').HI}"),
    );
    let server = world.serve(&[]).await;
    assert_has(
        server.call("greet", json!({ "name": "" })).await,
        "could not be fetched",
    );
    up.send(true).unwrap();
    assert_eq!(
        server.call("greet", json!({ "name": "" })).await,
        json!({ "reply": "Hej" })
    );
}
