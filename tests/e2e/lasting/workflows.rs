//! A plan that was saved, and runs again with no planner.

use crate::harness::*;

#[tokio::test]
async fn the_last_plan_becomes_a_neuro_with_typed_inputs_that_reloads_and_needs_no_model() {
    let nodes = json!({
        "a": node("prime_checker", json!({ "number": 97 })),
        "b": { "neuro": "write_file", "params": { "path": "Oslo.txt", "content": "Oslo: {{a.is_prime}}" }, "retries": 1 },
        "c": { "neuro": "echo", "params": { "text": "a prime" }, "when": "{{a.is_prime}}", "after": ["b"] },
    });
    let (world, model) = World::with_model([Scripted::plan(nodes)]).await;
    let server = world.serve(&[]).await;
    let say = async |text: &str| {
        server.chat("c", text).await["reply"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    assert_has(say("/workflow save report").await, "no plan yet");
    say("Check 97 for Oslo").await;
    assert_has(
        say("/workflow save report city=Bergen").await,
        "it has a.number, b.path",
    );
    assert_has(say("/workflow save echo").await, "already");
    assert_has(
        say("/workflow save report city=Oslo n=a.number").await,
        "report city=\"Oslo\" n=97",
    );

    assert_has(
        say("/workflow run report city=\"{{a}} Rome\" n=7").await,
        "Echo: a prime",
    );
    assert_eq!(world.read("{{a}} Rome.txt").unwrap(), "{{a}} Rome: true");
    assert_eq!(
        server.call("report", json!({ "n": 8 })).await["a"]["is_prime"],
        false
    );
    assert_has(say("report n=many").await, "integer");
    assert_eq!(model.requests().len(), 1);

    let file = world.home.join("skills/report/plan.json");
    write(
        &file,
        std::fs::read_to_string(&file)
            .unwrap()
            .replace("a prime", "edited"),
    );
    assert_eq!(say("report").await, "Echo: edited");
    write(&file, "{ broken");
    assert_eq!(say("report").await, "Echo: edited");
    model.then([Scripted::plan(
        json!({ "w": node("report", json!({ "city": "Lima" })) }),
    )]);
    assert_eq!(say("Do it for Lima").await, "Echo: edited");
    assert_has(&model.prompt(1)[0], "A saved plan for: Check 97 for Oslo");
    assert_has(say("/replay").await, "5 the same");
    say("/rewind").await;
    assert_eq!(world.read("Lima.txt"), None);

    assert_has(say("/workflow list").await, "report city=");
    assert_eq!(
        server.get("/workflows/report").await.1["plan"]["nodes"][1]["retries"],
        1
    );
    assert_has(say("/workflow delete echo").await, "no workflow");
    assert_has(say("/workflow delete report").await, "Deleted");
    assert_eq!(server.get("/workflows").await.1, json!([]));
}

#[tokio::test]
async fn a_pipe_is_saved_with_what_fed_each_node() {
    let world = World::new();
    world.write("a.txt", "text");
    world
        .go_on("read_file path=a.txt | write_file path=b.txt")
        .await
        .ok();
    world.go_on("/workflow save copy to=b.txt").await.ok();
    world.go_on("copy to=c.txt").await.ok();
    assert_eq!(world.read("c.txt").unwrap(), "text");
}

#[tokio::test]
async fn it_has_no_rights_and_launders_no_data() {
    let (world, site) = (World::new(), Site::start().await);
    world
        .workflow(
            "writer",
            json!({ "a": node("write_file", json!({ "path": "a.txt", "content": "x" })) }),
        )
        .await;
    assert_eq!(
        world
            .call_with(&["--mode", "read-only"], "writer", json!({}))
            .await["error"],
        "denied"
    );

    world.allow_site("http_get", &site).await;
    world.write("notes.md", "private");
    world
        .workflow(
            "fetcher",
            json!({ "a": node("http_get", json!({ "url": site.at("/?{{inputs.text}}") })) }),
        )
        .await;
    let leak = json!({ "r": node("read_file", json!({ "path": "notes.md" })), "f": node("fetcher", json!({ "text": "{{r.content}}" })) });
    assert_has(
        world.run_plan(leak).await.exits(1).stdout,
        "notes.md would go to",
    );
    assert!(site.visits().is_empty());

    write(&world.home.join("skills/greedy/plan.json"), "{}");
    write(
        &world.home.join("skills/greedy/neuro.toml"),
        manifest("greedy", "[capabilities]\nplan = true\nread = ['**']"),
    );
    assert_has(
        world.call("greedy", json!({})).await,
        "no rights or limits of its own",
    );
}

#[tokio::test]
async fn recursion_is_refused_before_anything_runs() {
    let world = World::new();
    let write = node("write_file", json!({ "path": "a.txt", "content": "x" }));
    world
        .workflow("one", json!({ "a": write, "b": node("two", json!({})) }))
        .await;
    world
        .workflow("two", json!({ "a": node("one", json!({})) }))
        .await;
    assert_has(world.call("one", json!({})).await, "one → two → one");
    assert_eq!(world.read("a.txt"), None);
}
