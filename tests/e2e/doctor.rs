//! `neo doctor`, and builds that lack their toolchain.

use crate::harness::*;

async fn check(world: &World, name: &str, code: i32) -> Value {
    let checks = world.neo(&["--json", "doctor"]).await.exits(code).json();
    checks
        .as_array()
        .unwrap()
        .iter()
        .rfind(|check| check["name"] == name)
        .unwrap()
        .clone()
}

#[tokio::test]
async fn a_missing_toolchain_is_named_with_the_command_that_installs_it() {
    let mut world = World::new();
    world.env = vec![("PATH", world.root.display().to_string())];
    let lacking = [
        ("rust", "rustup.rs"),
        ("python", "python"),
        ("ts", "node"),
        ("go", "go"),
    ];
    for (lang, program) in lacking {
        let check = check(&world, lang, 0).await;
        assert_eq!(check["state"], "missing");
        assert_has(&check["fix"], program);
        world
            .neo(&["skill", "new", lang, "--lang", lang, "--dir", "."])
            .await
            .ok();
        assert_has(
            world.neo(&["skill", "build", lang]).await.exits(1).stderr,
            check["fix"].as_str().unwrap(),
        );
    }
    assert_eq!(check(&world, "js", 0).await["state"], "ok");
    assert_has(&check(&world, "model", 0).await["fix"], "OPENAI_API_KEY");
}

#[tokio::test]
async fn it_asks_the_model_and_goes_on_when_neo_cannot_start() {
    let refusal = Scripted::Raw(
        401,
        "application/json",
        r#"{"error": {"message": "bad key"}}"#.into(),
    );
    let (mut world, _model) = World::with_model([Scripted::text("OK"), refusal]).await;
    assert_eq!(check(&world, "model", 0).await["state"], "ok");
    assert_has(&check(&world, "model", 1).await["detail"], "bad key");

    world.env.clear();
    world.neo(&["skill", "new", "unbuilt"]).await.ok();
    assert_has(&check(&world, "neuros", 1).await["fix"], "neo skill build");
    write(&world.home.join("config.toml"), "modle = 1");
    assert_has(
        &check(&world, "start", 1).await["detail"],
        "config.toml: line 1",
    );
    assert_eq!(check(&world, "rust", 1).await["state"], "ok");
}
