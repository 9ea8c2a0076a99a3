//! Many crashes, at moments that a seed chooses.

use std::collections::HashSet;
use std::time::Duration;

use futures::future::join_all;

use super::poster;
use crate::harness::*;

const KILLS: usize = 100;
const CONVERSATIONS: usize = 4;

#[tokio::test]
async fn a_hundred_kills_lose_no_message_and_repeat_no_node_and_no_post() {
    let ((world, model), site) = (World::with_model([]).await, Site::start().await);
    poster(&world, &site).await;
    world.script("appender", "import * as neo from 'neo'; export function run({ line }) { neo.files.write(line, (neo.files.exists(line) ? neo.files.read(line) : '') + 'x'); return { reply: line }; }",
        "[inputs]\nline = { type = 'string', format = 'path' }\n[capabilities]\nwrite = ['**']");
    world.neo(&["skill", "grant", "appender"]).await.ok();
    let url = site.url.clone();
    model.answering(move |request| {
        let name = request["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap().split_whitespace().next().unwrap();
        Scripted::plan(json!({
            "echo": node("echo", json!({ "text": name })),
            "post": { "neuro": "poster", "for_each": [1, 2], "params": { "url": format!("{url}/?{name}-{{{{item}}}}") }, "after": ["echo"] },
            "append": node("appender", json!({ "line": name })),
            "last": { "neuro": "echo", "params": { "text": "done" }, "after": ["post", "append"] },
        }))
    });
    let flags = ["--yes", "--trust", "127.0.0.1"];
    assert_eq!(
        world.serve(&flags).await.chat("warm", "warm").await["status"],
        "completed"
    );
    let refuse_all = async |server: &Server| {
        for question in server.get("/approvals").await.1.as_array().unwrap() {
            let path = format!("/approvals/{}", question["id"].as_str().unwrap());
            let (status, body) = server
                .as_owner("POST", &path, json!({ "allow": false }))
                .await;
            // A resumed turn may end without coming back to a question, at any moment.
            assert!(status == 200 || status == 404, "{body}");
        }
    };

    let (mut seed, mut acknowledged) = (0x9e37_79b9_7f4a_7c15_u64, HashSet::new());
    for round in 0..KILLS {
        seed = seed
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        let mut server = world.serve(&flags).await;
        refuse_all(&server).await;
        // The moment is counted from a stored event, so that it falls among turns on a machine of any speed.
        let mut events = server
            .events(&format!("c{}", round % CONVERSATIONS), "?after=999999")
            .await;
        let send = |conversation| {
            let (name, request) = (
                format!("m{round}x{conversation}"),
                server.client.post(server.at("/chat")),
            );
            let request = request.json(&json!({ "cid": format!("c{conversation}"), "text": name }));
            tokio::spawn(async move {
                request
                    .send()
                    .await
                    .is_ok_and(|response| response.status() == 200)
                    .then_some(name)
            })
        };
        let sending: Vec<_> = (0..CONVERSATIONS).map(send).collect();
        let topic = [
            "user",
            "usage",
            "node.start",
            "node.start",
            "node.done",
            "node.done",
            "task.done",
            "task.done",
        ][(seed >> 60) as usize % 8];
        let refusing = async {
            loop {
                refuse_all(&server).await;
            }
        };
        tokio::select! { _ = events.until(topic) => {}, never = refusing => never }
        tokio::time::sleep(Duration::from_micros((seed >> 33) % 40_000)).await;
        server.process.kill().await.unwrap();
        acknowledged.extend(
            join_all(sending)
                .await
                .into_iter()
                .filter_map(Result::unwrap),
        );
    }
    let server = world.serve(&flags).await;
    patiently(async {
        while world.query("SELECT count(*) FROM turns WHERE owner IS NOT NULL") != "0" {
            refuse_all(&server).await;
        }
    })
    .await;

    let stored =
        world.query("SELECT group_concat(data ->> '$', ' ') FROM events WHERE topic = 'user'");
    assert!(
        acknowledged.len() > KILLS
            && acknowledged
                .iter()
                .all(|name| stored.split(' ').any(|stored| stored == name))
    );
    let posts: Vec<String> = site
        .visits()
        .iter()
        .map(|visit| visit.uri.to_string())
        .collect();
    assert_eq!(
        posts.len(),
        posts.iter().collect::<HashSet<_>>().len(),
        "a POST came twice"
    );
    assert_eq!(
        world.query("SELECT group_concat(DISTINCT (SELECT count(*) FROM events WHERE turn = turns.id AND topic = 'task.done')) FROM turns"
        ),
        "1"
    );
    assert_eq!(
        world.query("SELECT max(n) FROM (SELECT count(*) AS n FROM events WHERE topic = 'node.done' GROUP BY turn, data ->> 'id')"
        ),
        "1"
    );
    assert_eq!(
        world.query("SELECT integrity_check FROM pragma_integrity_check"),
        "ok"
    );
    let ends = |status: &str| {
        world.query(&format!(
            "SELECT group_concat(first.data ->> '$', ' ') FROM events last JOIN events first USING (turn)
        WHERE first.topic = 'user' AND last.topic = 'task.done' AND last.data ->> 'status' = '{status}'"
        ))
    };
    assert_eq!(ends("failed"), "");
    for name in ends("completed").split(' ') {
        assert_eq!(world.read(name).as_deref(), Some("x"), "{name}");
        assert!(
            (1..=2).all(|item| posts.contains(&format!("/?{name}-{item}"))),
            "{name}"
        );
    }
    assert!(
        tree(&world.workspace)
            .values()
            .all(|(_, content)| content == "x"),
        "a node ran twice"
    );
    let count = |topic: &str| {
        world
            .query(&format!(
                "SELECT count(DISTINCT turn) FROM events WHERE topic = '{topic}'"
            ))
            .parse::<usize>()
            .unwrap()
    };
    assert!(count("resumed") > KILLS / 2, "the kills missed the turns");
    eprintln!(
        "{} turns, {} resumed, {} with an interrupted node, {} POSTs",
        count("user"),
        count("resumed"),
        count("node.interrupted"),
        posts.len()
    );
}
