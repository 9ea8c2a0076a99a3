//! What it takes for a neuro to get a right: a request, consent, a profile and a mode.

use crate::harness::*;

#[tokio::test]
async fn a_neuro_that_asks_for_nothing_gets_nothing() {
    let ((world, model), site) = (World::with_model([]).await, Site::start().await);
    world.write("notes.md", "private");
    for (guest, params, line) in [
        (
            "read",
            json!({ "path": "notes.md" }),
            "read = [\"notes.md\"]".to_owned(),
        ),
        (
            "write",
            json!({ "path": "notes.md" }),
            "write = [\"notes.md\"]".into(),
        ),
        (
            "request",
            json!({ "url": site.url }),
            format!("hosts = [\"{}\"]", site.url),
        ),
        ("ask_model", json!({}), "model = true".into()),
        ("counter", json!({}), "store = true".into()),
        ("recall", json!({}), "conversation = true".into()),
    ] {
        let name = format!("my_{guest}");
        world.install(&name, guest, &optional("path url"));
        let failure = world.call(&name, params).await;
        assert_eq!(failure["error"], "denied", "{failure}");
        assert_has(failure["message"].as_str().unwrap(), &line);
    }
    assert_eq!(world.read("notes.md").unwrap(), "private");
    assert!(site.visits().is_empty() && model.requests().is_empty());
}

#[tokio::test]
async fn a_new_neuro_takes_over_a_bundled_name_on_the_next_call() {
    let world = World::new();
    let server = world.serve(&[]).await;
    for (name, params) in [
        ("echo", json!({ "text": "a" })),
        ("prime_checker", json!({ "number": 7 })),
    ] {
        assert!(server.call(name, params.clone()).await["error"].is_null());
        let main = "export function run() { return { mine: true }; }";
        world.script(name, main, &optional("text number"));
        assert_has(
            server.call(name, params.clone()).await,
            "needs your consent to replace the bundled neuro",
        );
        world.neo(&["skill", "grant", name]).await.ok();
        assert_eq!(server.call(name, params).await, json!({ "mine": true }));
    }
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_neuro_on_a_new_mount_takes_over_a_name_in_a_busy_server() {
    let mut world = World::new();
    let skills = world.home.join("skills");
    std::fs::create_dir_all(&skills).unwrap();
    world.strangers("echo", "export function run() {}", &optional("text"));
    world.launcher = vec!["unshare", "--map-root-user", "--mount"];
    let server = world.serve(&[]).await;
    let params = json!({ "text": "a" });
    for _ in 0..100 {
        assert!(server.call("echo", params.clone()).await["error"].is_null());
    }

    let mut mount = world.prepare("nsenter");
    mount
        .arg(format!("--target={}", server.process.id().unwrap()))
        .args(["--user", "--mount", "--preserve-credentials"])
        .args(["mount", "--bind"])
        .args([world.root.join("theirs"), skills]);
    Run::of(&mut mount, "").await.ok();
    assert_has(
        server.call("echo", params).await,
        "needs your consent to replace the bundled neuro",
    );
}

#[tokio::test]
async fn a_grant_and_a_revocation_reach_a_running_server_at_once() {
    let world = World::new();
    let folder = world.install("counter", "counter", "[capabilities]\nstore = true");
    let server = world.serve(&[]).await;
    let (status, refusal) = server.post("/skills/counter/run", json!({})).await;
    assert_eq!(status, 403);
    assert_has(refusal, "neo skill grant counter");

    assert_has(
        world.neo(&["skill", "grant", "counter"]).await.ok().stdout,
        "keep its own data",
    );
    assert_eq!(
        server.call("counter", json!({})).await,
        json!({ "count": 1, "keys": ["count"] })
    );
    world.neo(&["skill", "revoke", "counter"]).await.ok();
    assert_eq!(server.call("counter", json!({})).await["error"], "denied");
    assert_has(
        world.neo(&["skill", "list"]).await.ok().stdout,
        "not granted",
    );

    // Its data outlives the revocation, and its consent a rebuild, but not a wider request.
    world.neo(&["skill", "grant", "counter"]).await.ok();
    world.install(
        "counter",
        "counter",
        "version = '2'\n[capabilities]\nstore = true",
    );
    assert_eq!(server.call("counter", json!({})).await["count"], 2);
    world.install(
        "counter",
        "counter",
        "[capabilities]\nstore = true\nread = ['**']",
    );
    assert_has(
        server.call("counter", json!({})).await,
        "now also asks to read the files `**`",
    );

    // Other code in its place gets neither.
    std::fs::remove_dir_all(folder).unwrap();
    server.wait_for_log("`counter` was removed").await;
    world.install(
        "counter",
        "counter",
        "version = '3'\n[capabilities]\nstore = true",
    );
    assert_eq!(server.call("counter", json!({})).await["error"], "denied");
    world.neo(&["skill", "grant", "counter"]).await.ok();
    assert_eq!(server.call("counter", json!({})).await["count"], 1);
}

#[tokio::test]
async fn consent_and_data_belong_to_a_name_with_its_folder() {
    let world = World::new();
    world
        .admit("counter", "", "[capabilities]\nstore = true")
        .await;
    world.call("counter", json!({})).await;
    write(
        &world.root.join("more/counter/neuro.toml"),
        manifest("counter", "[capabilities]\nstore = true"),
    );
    write(
        &world.root.join("more/counter/neuro.wasm"),
        guests::wasm("counter"),
    );
    let flags = ["--skills", "../more"];
    assert_eq!(
        world.call_with(&flags, "counter", json!({})).await["error"],
        "denied"
    );
    world
        .neo(&["skill", "grant", "counter", flags[0], flags[1]])
        .await
        .ok();
    assert_eq!(
        world.call_with(&flags, "counter", json!({})).await["count"],
        1
    );
}

#[tokio::test]
async fn replacing_or_revoking_a_bundled_neuro_is_the_persons_choice() {
    let world = World::new();
    world.install("echo", "version_one", "");
    assert_has(
        world.call("echo", json!({})).await,
        "replace the bundled neuro",
    );
    world.neo(&["skill", "grant", "echo"]).await.ok();
    assert_eq!(world.call("echo", json!({})).await["version"], "one");
    world.neo(&["skill", "revoke", "list_files"]).await.ok();
    assert_eq!(world.call("list_files", json!({})).await["error"], "denied");
}

#[tokio::test]
async fn what_a_mode_would_ask_about_is_refused_without_a_yes() {
    let (world, site) = (World::new(), Site::start().await);
    world
        .admit(
            "request",
            "url method body",
            &format!("[capabilities]\npost = ['{}']", site.url),
        )
        .await;
    let post = json!({ "url": site.url, "method": "POST", "body": "data" });
    let (get, file) = (
        json!({ "url": site.url }),
        json!({ "path": "a.md", "content": "x" }),
    );
    for (flags, name, params) in [
        (&[][..], "request", &post),
        (&["--mode", "strict", "--yes"], "request", &post),
        (&["--mode", "strict"], "request", &get),
        (&["--mode", "strict"], "write_file", &file),
        (&["--mode", "read-only", "--yes"], "write_file", &file),
    ] {
        assert_eq!(
            world.call_with(flags, name, params.clone()).await["error"],
            "denied",
            "{flags:?} {name}"
        );
    }
    assert!(site.visits().is_empty() && world.read("a.md").is_none());

    for flags in [&["--yes"][..], &["--mode", "autonomous"]] {
        assert_eq!(
            world.call_with(flags, "request", post.clone()).await["status"],
            200
        );
    }
    let visit = &site.visits()[0];
    assert_eq!(
        (visit.method.as_str(), visit.uri.path(), &visit.body[..]),
        ("POST", "/", &b"data"[..])
    );
    assert_eq!(visit.headers["content-length"], "4");
}

#[tokio::test]
async fn a_profile_forbids_what_it_hides_on_every_path() {
    let (world, model) = World::with_model([Scripted::text("Hello")]).await;
    write(
        &world.home.join("profiles/quiet.json"),
        "\u{feff}{\"neuros\": [\"prime_*\"]}",
    );
    write(&world.home.join("config.toml"), "profile = 'quiet'");
    assert_eq!(
        world.call("echo", json!({ "text": "a" })).await["error"],
        "denied"
    );
    assert_has(
        world.say("echo text=a").await.exits(1).stdout,
        "the profile `quiet` hides `echo`",
    );
    assert_has(
        world
            .run_plan(json!({ "a": node("echo", json!({ "text": "a" })) }))
            .await
            .exits(2)
            .stdout,
        "hides `echo`",
    );
    world.say("prime_checker number=2").await.ok();
    world.say("Hi there").await.ok();
    assert!(
        model.prompt(0)[0].contains("- prime_checker(") && !model.prompt(0)[0].contains("- echo(")
    );
}
