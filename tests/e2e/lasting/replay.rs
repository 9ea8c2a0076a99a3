//! A turn runs again on what it got the first time.

use crate::harness::*;

const MAIN: &str = "import * as neo from 'neo'; export async function run({ url }) {
    const page = await (await fetch(url)).text(), note = neo.files.read('in/note.txt'), count = (neo.store.get('count') ?? 0) + 1;
    const out = { page, note, count, said: neo.model.ask('Why?'), now: Date.now(), dice: Math.random(), listed: neo.files.list('in') };
    neo.store.set('count', count);
    neo.files.write('out.txt', JSON.stringify(out));
    return out;
}";

async fn recorded() -> (World, Site, Model) {
    let site = Site::start().await;
    let plan =
        Scripted::plan(json!({ "a": node("worldly", json!({ "url": site.at("/?a-page") })) }));
    let (world, model) = World::with_model([
        plan,
        Scripted::text("Because."),
        Scripted::text("All done."),
    ])
    .await;
    let rights = format!(
        "{}[capabilities]\nread = ['in/**']\nwrite = ['out.txt']\nhosts = ['{}']\nmodel = true\nstore = true",
        optional("url"),
        site.url
    );
    world.script("worldly", MAIN, &rights);
    world.neo(&["skill", "grant", "worldly"]).await.ok();
    world.write("in/note.txt", "a note");
    (world, site, model)
}

#[tokio::test]
async fn a_turn_replays_the_same_with_its_servers_gone_and_a_changed_neuro_shows() {
    let (mut world, site, model) = recorded().await;
    assert_eq!(world.go_on("Go").await.ok().stdout, "All done.\n");
    world.env.clear();
    std::fs::remove_dir_all(world.workspace.join("in")).unwrap();
    let before = (
        tree(&world.workspace),
        site.visits().len(),
        model.requests().len(),
    );
    let same =
        "= planner planner\n= a worldly\n= replier reply\nTurn 1: 3 the same, 0 different.\n";
    assert_eq!(world.neo(&["replay", "1"]).await.ok().stdout, same);

    write(
        &world.home.join("skills/worldly/main.js"),
        MAIN.replace("{ page,", "{ page: page + '!',")
            .replace("Why?", "How?"),
    );
    assert_eq!(world.neo(&["replay", "1"]).await.ok().stdout, same);
    let shown = world
        .neo(&["replay", "1", "--current"])
        .await
        .exits(1)
        .stdout;
    for difference in [
        "≠ a worldly",
        r#"`page` was "a-page", and is "a-page!""#,
        "something else in `out.txt`",
        "asks the model something else",
        "2 the same, 1 different",
    ] {
        assert_has(&shown, difference);
    }
    assert!(
        !shown.contains("`dice`") && !shown.contains("`now`"),
        "{shown}"
    );
    assert_has(
        world.go_on("/replay --current").await.ok().stdout,
        "1 different",
    );
    assert_eq!(
        world
            .serve(&[])
            .await
            .post("/tasks/1/replay", json!({}))
            .await
            .1["same"],
        true
    );
    assert!(
        before
            == (
                tree(&world.workspace),
                site.visits().len(),
                model.requests().len()
            )
    );
}

#[tokio::test]
async fn a_saved_node_is_a_case_that_passes_until_the_neuro_changes() {
    let (world, ..) = recorded().await;
    world.go_on("Go").await.ok();
    write(&world.home.join("skills/worldly/tests.toml"), "# My own\n");
    assert_has(
        world.neo(&["replay", "1", "--save", "a"]).await.ok().stdout,
        "tests.toml",
    );
    assert_has(
        world
            .neo(&["replay", "1", "--save", "a"])
            .await
            .exits(1)
            .stderr,
        "has it already",
    );
    assert_has(
        world
            .neo(&["replay", "1", "--save", "b"])
            .await
            .exits(2)
            .stderr,
        "no node `b`",
    );
    assert!(
        std::fs::read_to_string(world.home.join("skills/worldly/tests.toml"))
            .unwrap()
            .starts_with("# My own\n")
    );
    assert_has(
        world.neo(&["skill", "test", "worldly"]).await.ok().stdout,
        "1 passed",
    );
    write(
        &world.home.join("skills/worldly/main.js"),
        MAIN.replace("Math.random()", "0.5"),
    );
    assert_has(
        world
            .neo(&["skill", "test", "worldly"])
            .await
            .exits(1)
            .stdout,
        "`dice`",
    );
}

#[tokio::test]
async fn the_trace_has_each_node_and_model_call_with_what_it_touched() {
    let (world, site, _) = recorded().await;
    world.go_on("Go").await.ok();
    let trace = world.neo(&["trace", "1", "--json"]).await.ok().json();
    let (node, steps) = (&trace["steps"][1], trace["steps"].as_array().unwrap());
    assert_eq!(
        (
            &trace["status"],
            steps.len(),
            &trace["usage"]["model_calls"]
        ),
        (&json!("completed"), 4, &json!(3))
    );
    assert!(
        node["fuel"].as_u64() > Some(0)
            && node["ms"].as_f64() > Some(0.0)
            && node["written"] == json!(["out.txt"])
    );
    let shown = world.go_on("/trace").await.ok().stdout;
    for part in [
        "a worldly",
        "in/note.txt",
        "wrote out.txt",
        site.url.trim_start_matches("http://"),
        "planner openai/scripted",
        "tokens in",
    ] {
        assert_has(&shown, part);
    }
    assert_has(world.go_on("/tasks").await.ok().stdout, "completed   Go");
    assert_has(
        world.neo(&["trace", "99"]).await.exits(2).stderr,
        "no turn 99",
    );
}

#[tokio::test]
async fn no_secret_is_recorded_and_neither_is_too_much_or_anything_once_it_is_off() {
    let (world, site) = (World::new(), Site::start().await);
    let main = "import * as neo from 'neo'; export async function run({ url, path }) {
        return { length: (url ? await (await fetch(url, { headers: { authorization: process.env.KEY } })).text() : neo.files.read(path)).length }; }";
    world.script(
        "measure",
        main,
        &format!(
            "{}[capabilities]\nread = ['**']\nhosts = ['{}']\nsecrets = ['KEY']",
            optional("url path"),
            site.url
        ),
    );
    Run::of(
        &mut world.command(&["secret", "set", "KEY", "--host", &site.url]),
        "s3cr3t-value",
    )
    .await
    .ok();
    world.neo(&["skill", "grant", "measure"]).await.ok();
    world.write("copy.txt", "key: s3cr3t-value");
    world.write("large.txt", "x".repeat(5 << 20));
    for call in [
        format!("url={}", site.at("/repeat")),
        "path=copy.txt".into(),
        "path=large.txt".into(),
    ] {
        world.go_on(&format!("measure {call}")).await.ok();
    }
    assert_eq!(site.visits()[0].headers["authorization"], "s3cr3t-value");
    assert_eq!(
        world.query(
            "SELECT count(*) || ' ' || sum(tape || outcome LIKE '%s3cr3t%') FROM recordings"
        ),
        "3 0"
    );
    world.neo(&["replay", "1"]).await.ok();
    assert_has(
        world.neo(&["replay", "2"]).await.exits(1).stdout,
        "one of your secrets",
    );
    assert_has(
        world.neo(&["replay", "3"]).await.exits(1).stdout,
        "more than 4 MiB",
    );

    world.go_on("echo text=s3cr3t-value").await.ok();
    assert_eq!(
        world.query("SELECT count(*) FROM recordings WHERE tape LIKE '%s3cr3t%'"),
        "0"
    );

    world.configure("replay_days = 0");
    world.go_on("echo text=x").await.ok();
    assert_eq!(world.query("SELECT count(*) FROM recordings"), "0");
    assert_has(
        world.neo(&["replay", "1"]).await.exits(1).stderr,
        "replay_days",
    );
}

#[tokio::test]
async fn a_failure_over_a_full_folder_replays_the_same() {
    let world = World::new();
    world.write("folder/a.txt", "");
    world.go_on("delete_file path=folder").await.exits(1);
    world.neo(&["replay", "1"]).await.ok();
}

#[tokio::test]
async fn part_of_a_turn_never_passes_for_all_of_it() {
    let plan = |neuro, params| Scripted::plan(json!({ "a": node(neuro, params) }));
    let (world, _model) = World::with_model([
        plan("wait", json!({ "seconds": 3000 })),
        plan("echo", json!({ "text": "x" })),
    ])
    .await;
    let server = world.serve(&[]).await;
    server.begin("c", "Wait").await;
    server.events("c", "").await.until("node.start").await;
    server.post("/chat/c/cancel", json!({})).await;
    server.chat("c", "Say x").await;
    assert_has(
        world.neo(&["replay", "1"]).await.exits(1).stdout,
        "not run to its end",
    );

    world
        .database()
        .execute_batch("UPDATE recordings SET ts = 0 WHERE key LIKE '%planner%'")
        .unwrap();
    world.configure("replay_days = 1");
    let _ = std::fs::remove_file(world.home.join("run/.trimmed"));
    world.go_on("echo text=x").await.ok();
    assert_has(
        world.neo(&["replay", "2"]).await.exits(1).stderr,
        "no recording",
    );
}
