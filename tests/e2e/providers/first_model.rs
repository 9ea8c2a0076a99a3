//! `/setup`.

use std::os::unix::fs::PermissionsExt;

use axum::Router;
use axum::routing::get;

use crate::harness::*;

#[tokio::test]
async fn it_lists_the_models_of_an_ollama_and_saves_the_choice() {
    let tags = json!({ "models": [{ "name": "first:1b" }, { "name": "second:8b" }] });
    let mut world = World::new();
    let url = listen(Router::new().route("/api/tags", get(axum::Json(tags)))).await;
    world.env.push(("OLLAMA_HOST", url));
    world.configure("# Mine\n[budget]\nsteps = 9\n");
    let mut terminal = world.terminal(200, &[]);
    terminal.shows("/setup finds a local Ollama").await;
    terminal.enter("/setup").await;
    assert_has(
        terminal.shows("Enter alone skips").await,
        "2. ollama/second:8b",
    );
    terminal.press("2\r").await;
    terminal.shows("Neo now uses ollama/second:8b").await;
    assert_eq!(
        std::fs::read_to_string(world.home.join("config.toml")).unwrap(),
        "model = \"ollama/second:8b\"\n# Mine\n[budget]\nsteps = 9\n"
    );
}

#[tokio::test]
async fn it_takes_a_key_unseen_and_keeps_it_for_the_owner_alone() {
    let (mut world, model) = (World::new(), Model::start([Scripted::text("Hello.")]).await);
    world.env.push(("OLLAMA_HOST", listen(Router::new()).await));
    world.env.push(("ANTHROPIC_BASE_URL", model.url.clone()));
    let mut terminal = world.terminal(200, &[]);
    terminal.enter("/setup").await;
    assert_has(
        terminal.shows("Enter alone skips").await,
        "no Ollama answers at",
    );
    terminal.press("sk-ant-test-key\r").await;
    assert!(
        !terminal
            .shows("Neo now uses anthropic/")
            .await
            .contains("test-key")
    );
    assert_eq!(world.say("Hi").await.ok().stdout, "Hello.\n");
    assert_eq!(model.headers(0)["x-api-key"], "sk-ant-test-key");
    assert_eq!(
        world
            .home
            .join("keys.toml")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o077,
        0
    );
}
