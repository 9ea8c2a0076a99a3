//! Rewinding, forking, and conversations as wholes.

use crate::harness::*;

fn counter(world: &World) -> impl Future<Output = Run> {
    let main = "import * as neo from 'neo'; export function run() { const n = (neo.conversation.variable('n') ?? 0) + 1; neo.conversation.setVariable('n', n); return { reply: `count ${n}` }; }";
    world.script("counter", main, "[capabilities]\nconversation = true");
    world.neo(&["skill", "grant", "counter"])
}

#[tokio::test]
async fn rewind_takes_back_files_profile_variables_and_todos_and_deletes_nothing() {
    let work = [
        (
            "write_file",
            json!({ "path": "a.txt", "content": "two", "overwrite": true }),
        ),
        ("counter", json!({})),
        (
            "todo",
            json!({ "items": [{ "text": "Look", "status": "done" }] }),
        ),
    ];
    let (world, model) = World::with_model([
        Scripted::calls(work),
        Scripted::text("A regrettable reply."),
        Scripted::text("Fine."),
    ])
    .await;
    counter(&world).await.ok();
    write(
        &world.home.join("profiles/busy.json"),
        r#"{"planner": "agent", "neuros": ["*"]}"#,
    );
    world.write("a.txt", "one");
    for message in [
        "counter",
        "/profile busy",
        "A regrettable message",
        "/trace",
    ] {
        world.go_on(message).await.ok();
    }
    let events = world.query("SELECT count(*) FROM events WHERE turn = 3");

    world.write("a.txt", "mine");
    assert_has(
        world.go_on("/rewind").await.exits(1).stdout,
        "later work in `a.txt`",
    );
    assert_has(world.go_on("/todo").await.stdout, "Look");
    assert_has(
        world.go_on("/rewind --force").await.ok().stdout,
        "Rewound turn 3",
    );
    assert_eq!(
        (
            world.read("a.txt").unwrap().as_str(),
            world.go_on("/todo").await.stdout.as_str()
        ),
        ("one", "The list is empty.\n")
    );
    assert_has(
        world.go_on("/rewind").await.ok().stdout,
        "Rewound turn 2: /profile busy",
    );
    assert_has(world.go_on("/profile").await.stdout, "general");
    assert_eq!(world.go_on("counter").await.stdout, "count 2\n");
    world.go_on("And now?").await.ok();
    assert_eq!(
        model.prompt(2)[1..],
        ["counter", "count 1", "counter", "count 2", "And now?"]
    );
    assert_eq!(
        world.query("SELECT count(*) FROM events WHERE turn = 3"),
        events
    );
    assert_has(
        world.go_on("/history").await.stdout,
        "rewound     A regrettable message",
    );
}

#[tokio::test]
async fn only_the_owner_can_rewind_or_fork_to_a_looser_mode() {
    let world = World::new();
    let server = world.serve(&[]).await;
    server.chat("c", "echo text=x").await;
    server.chat("c", "/mode strict").await;
    assert_has(
        server
            .post("/conversations/c/fork", json!({ "turn": 1 }))
            .await
            .1,
        "loosen",
    );
    assert_has(&server.chat("c", "/fork 1").await["reply"], "loosen");
    assert_eq!(server.post("/conversations/c/fork", json!({})).await.0, 200);
    let (status, refusal) = server.post("/conversations/c/rewind", json!({})).await;
    assert!(
        status == 409 && refusal["message"].as_str().unwrap().contains("loosen"),
        "{refusal}"
    );
    assert_eq!(
        server
            .send(
                server
                    .client
                    .post(server.at("/conversations/c/rewind"))
                    .bearer_auth(server.token.as_ref().unwrap())
            )
            .await
            .0,
        200
    );
    assert_eq!(server.get("/conversations/c").await.1["mode"], "balanced");
}

#[tokio::test]
async fn a_fork_starts_as_its_turn_left_things_and_goes_its_own_way() {
    let world = World::new();
    counter(&world).await.ok();
    let server = world.serve(&[]).await;
    for message in ["counter", "counter", "/profile code_dev"] {
        server.chat("c", message).await;
    }
    let fork = server
        .post("/conversations/c/fork", json!({ "turn": 1 }))
        .await
        .1;
    let cid = fork["cid"].as_str().unwrap();
    assert_eq!(server.chat(cid, "counter").await["reply"], "count 2");
    assert_eq!(
        server.texts(cid).await,
        ["counter", "count 1", "counter", "count 2"]
    );
    assert_eq!(
        (server.texts("c").await.len(), &fork["forked_from"]),
        (6, &json!("c"))
    );
    assert_eq!(
        server.get("/conversations/c/history").await.1["forks"][0]["cid"],
        cid
    );
    assert_eq!(
        server
            .post("/conversations/c/fork", json!({ "turn": 5 }))
            .await
            .0,
        400
    );

    // A chat moves to its fork.
    Run::of(
        &mut world.command(&["--cid", "d"]),
        "echo text=before\n/fork\necho text=after\n",
    )
    .await
    .ok();
    assert!(!server.texts("d").await.concat().contains("after"));
    assert_has(
        world
            .neo(&["--continue", "-p", "/history"])
            .await
            .ok()
            .stdout,
        "forked from d",
    );
}

#[tokio::test]
async fn conversations_are_searched_renamed_exported_and_deleted() {
    let world = World::new();
    let server = world.serve(&[]).await;
    server
        .chat("a", "echo text=\"Crème brûlée for 東京タワー\"")
        .await;
    server.chat("b", "echo text=\"Plain toast OR jam\"").await;
    let found = async |words: &str| {
        let hits = world
            .neo(&["conversations", "search", "--json", "--", words])
            .await
            .ok()
            .json();
        hits.as_array()
            .unwrap()
            .iter()
            .map(|hit| hit["cid"].as_str().unwrap())
            .collect::<String>()
    };
    for (words, cids) in [
        ("creme BRULEE", "aa"),
        ("東京", "aa"),
        ("toast OR", "bb"),
        ("toast brûlée", ""),
        ("\"*(' NEAR -x:", ""),
    ] {
        assert_eq!(found(words).await, cids, "{words}");
    }
    assert_has(&server.chat("b", "/search brûlée").await["reply"], "turn 1");
    assert_eq!(server.get("/search?q=jam").await.1[0]["cid"], "b");

    assert_eq!(
        server
            .send(
                server
                    .client
                    .patch(server.at("/conversations/a"))
                    .json(&json!({ "title": "Dessert" }))
            )
            .await
            .1["title"],
        "Dessert"
    );
    assert_has(world.neo(&["conversations"]).await.ok().stdout, "Dessert");
    assert!(
        world
            .neo(&["conversations", "export", "a"])
            .await
            .ok()
            .stdout
            .starts_with("# Dessert\n\n## You, ")
    );
    let export = server.get("/conversations/a/export").await.1;
    assert_eq!(
        (
            export["messages"].as_array().unwrap().len(),
            status(export["events"].as_array().unwrap())
        ),
        (2, &json!("completed"))
    );
    assert_has(&server.chat("a", "/export json").await["reply"], ".json");

    assert_has(
        &server.chat("a", "/conversations delete a").await["reply"],
        "has a turn running",
    );
    assert_eq!(
        server
            .send(server.client.delete(server.at("/conversations/a")))
            .await
            .0,
        200
    );
    assert_eq!(
        (
            found("brûlée").await.as_str(),
            server.get("/conversations/a/export").await.0
        ),
        ("", 404)
    );
    assert_eq!(world.query("SELECT count(*) FROM recordings"), "1");
    for file in ["neo.db", "neo.db-wal"] {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(world.home.join(file)).unwrap())
                .contains("Dessert"),
            "{file}"
        );
    }
}

#[tokio::test]
async fn rewind_says_so_when_the_undo_log_has_let_a_turn_go() {
    let world = World::new();
    world.go_on("write_file path=a.txt content=x").await.ok();
    world
        .database()
        .execute_batch("PRAGMA foreign_keys = ON; DELETE FROM changesets")
        .unwrap();
    assert_has(
        world.go_on("/rewind").await.ok().stdout,
        "its files stay as they are",
    );
    assert_eq!(world.read("a.txt").unwrap(), "x");
}
