//! Modes, and the questions that they raise.

use crate::harness::*;

struct Desk {
    world: World,
    model: Model,
    site: Site,
    server: Server,
}

impl Desk {
    async fn new(config: &str) -> Self {
        let ((world, model), site) = (World::with_model([]).await, Site::start().await);
        write(&world.home.join("config.toml"), config);
        let inputs = "[inputs]\nurl = { format = 'uri' }\nmethod = { default = 'POST' }\nbody = { default = '' }";
        world.install(
            "request",
            "request",
            &format!(
                "{inputs}\n[capabilities]\npost = ['{}', 'http://localhost:{}']",
                site.url,
                &site.url[17..]
            ),
        );
        world.neo(&["skill", "grant", "request"]).await.ok();
        Self {
            server: world.serve(&[]).await,
            world,
            model,
            site,
        }
    }

    fn post(&self, body: &str) -> Value {
        node("request", json!({ "url": self.site.url, "body": body }))
    }

    async fn begin(&self, cid: &str, message: &str) -> Events {
        let events = self.server.events(cid, "?after=999999").await;
        self.server.begin(cid, message).await;
        events
    }

    async fn answer(&self, question: &Value, body: Value) -> u16 {
        let request = self.server.client.post(
            self.server
                .at(&format!("/approvals/{}", question["id"].as_str().unwrap())),
        );
        self.server
            .send(
                request
                    .bearer_auth(self.server.token.as_ref().unwrap())
                    .json(&body),
            )
            .await
            .0
    }

    fn bodies(&self) -> Vec<String> {
        self.site
            .visits()
            .iter()
            .map(|visit| String::from_utf8(visit.body.to_vec()).unwrap())
            .collect()
    }
}

async fn question(events: &mut Events) -> Value {
    events.until("approval.request").await.pop().unwrap()["data"].clone()
}

fn asked(question: &Value) -> Vec<&str> {
    question["nodes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|node| node["id"].as_str().unwrap())
        .collect()
}

#[tokio::test]
async fn a_plan_gets_one_question_and_a_yes_needs_the_token() {
    let desk = Desk::new("").await;
    let plan = json!({ "a": desk.post("one"), "b": desk.post("two"), "c": node("write_file", json!({ "path": "f", "content": "x" })) });
    desk.model
        .then([Scripted::plan(plan), Scripted::text("Sent.")]);
    let mut events = desk.begin("c", "Send both").await;
    let asking = question(&mut events).await;
    assert_eq!(asked(&asking), ["a", "b"]);
    assert_eq!(
        asking["nodes"][0]["asks"],
        json!([{ "action": "post", "target": desk.site.url }])
    );
    assert_eq!(asking["nodes"][1]["params"]["body"], "two");
    assert_eq!(desk.server.get("/approvals").await.1, json!([asking]));

    assert_eq!(
        desk.server
            .post(
                &format!("/approvals/{}", asking["id"].as_str().unwrap()),
                json!({ "allow": true })
            )
            .await
            .0,
        401
    );
    assert_eq!(desk.answer(&asking, json!({ "allow": "yes" })).await, 400);
    assert!(desk.bodies().is_empty() && desk.world.read("f").is_none());
    assert_eq!(desk.answer(&asking, json!({ "allow": true })).await, 200);
    assert!(!topics(&events.until("task.done").await).contains("approval.request"));
    assert_eq!(
        (
            desk.bodies().len(),
            desk.answer(&asking, json!({ "allow": true })).await
        ),
        (2, 404)
    );
    assert_has(
        desk.world.neo(&["log"]).await.stdout,
        &format!("created f\n    cannot be undone: POST to {}", desk.site.url),
    );
}

#[tokio::test]
async fn an_answer_for_one_node_releases_no_other_and_a_no_goes_to_the_planner() {
    let desk = Desk::new("").await;
    desk.world.write("notes.md", "resolved");
    let plan = json!({
        "first": desk.post("one"),
        "read": node("read_file", json!({ "path": "notes.md" })),
        "second": { "neuro": "request", "params": { "url": desk.site.url, "body": "{{read.content}}" }, "after": "first" },
    });
    desk.model.then([
        Scripted::plan(plan),
        Scripted::plan(json!({ "first": desk.post("another") })),
        Scripted::text("I will leave it."),
    ]);
    let mut events = desk.begin("c", "Send them").await;
    let first = question(&mut events).await;
    assert_eq!(asked(&first), ["first"]);
    desk.answer(&first, json!({ "allow": true })).await;

    let second = question(&mut events).await;
    assert_eq!(
        (asked(&second), &second["nodes"][0]["params"]["body"]),
        (vec!["second"], &json!("resolved"))
    );
    assert_eq!(desk.answer(&first, json!({ "allow": true })).await, 404);
    desk.answer(&second, json!({ "allow": false })).await;

    // Nor does it release a later plan's node with the same id.
    let third = question(&mut events).await;
    desk.answer(&third, json!({ "allow": false })).await;
    assert_eq!(
        find(&events.until("task.done").await, "assistant")
            .pop()
            .unwrap(),
        "I will leave it."
    );
    assert_eq!(desk.bodies(), ["one"]);
    assert_eq!(
        desk.model
            .question(2)
            .matches(r#""error":"denied""#)
            .count(),
        2
    );
}

#[tokio::test]
async fn a_standing_answer_covers_only_its_conversation_neuro_and_host() {
    let desk = Desk::new("unconfined_commands = true").await;
    let (call, other_host) = (
        format!("request url={}", desk.site.url),
        format!("request url=http://localhost:{}", &desk.site.url[17..]),
    );
    let turn = async |cid: &str, message: &str, answer: Option<Value>| {
        let mut events = desk.begin(cid, message).await;
        if let Some(answer) = answer {
            assert_eq!(desk.answer(&question(&mut events).await, answer).await, 200);
        }
        assert!(!topics(&events.until("task.done").await).contains("approval.request"));
    };
    turn("a", &call, Some(json!({ "allow": true }))).await;
    turn(
        "a",
        &call,
        Some(json!({ "allow": true, "scope": "conversation" })),
    )
    .await;
    turn("a", &call, None).await;
    assert_eq!(
        desk.server
            .call("request", json!({ "url": desk.site.url }))
            .await["error"],
        "denied"
    );
    turn(
        "b",
        &call,
        Some(json!({ "allow": true, "scope": "always" })),
    )
    .await;
    turn("c", &call, None).await;
    assert_eq!(
        desk.world
            .call("request", json!({ "url": desk.site.url }))
            .await["status"],
        200
    );
    turn("c", &other_host, Some(json!({ "allow": false }))).await;
    assert_eq!(desk.bodies().len(), 6);

    if cfg!(target_os = "linux") {
        turn(
            "a",
            "run_command command=cat stdin=one",
            Some(json!({ "allow": true, "scope": "always" })),
        )
        .await;
        turn("a", "run_command command=cat stdin=one", None).await;
        turn(
            "a",
            "run_command command=cat stdin=two",
            Some(json!({ "allow": false })),
        )
        .await;
    }

    desk.world.neo(&["skill", "revoke", "request"]).await.ok();
    desk.world.neo(&["skill", "grant", "request"]).await.ok();
    turn("a", &call, Some(json!({ "allow": false }))).await;
}

#[tokio::test]
async fn with_nobody_to_ask_or_no_answer_nothing_irreversible_happens() {
    let desk = Desk::new("approval_timeout = '100ms'\nunconfined_commands = true").await;
    let (world, call) = (&desk.world, format!("request url={}", desk.site.url));
    let plan =
        json!({ "a": desk.post(""), "b": node("run_command", json!({ "command": "touch ran" })) });
    assert_has(
        world.say(&call).await.exits(1).stdout,
        "start Neo with --yes",
    );
    Run::of(&mut world.command(&[]), &format!("{call}\ny\n"))
        .await
        .exits(1);
    world.run_plan(plan.clone()).await.exits(1);
    assert_eq!(
        desk.server
            .post("/plans/run", json!({ "nodes": plan }))
            .await
            .1["status"],
        "failed"
    );
    assert_eq!(
        desk.server
            .post("/skills/run_command/run", json!({ "command": "touch ran" }))
            .await
            .0,
        403
    );

    let events = desk.begin("c", &call).await.until("task.done").await;
    assert_eq!(find(&events, "approval.done")[0]["answer"], "expired");
    assert_has(
        find(&events, "assistant")[1],
        "nobody answered within 100ms",
    );
    assert!(desk.bodies().is_empty() && world.read("ran").is_none());
    world.neo(&["--yes", "-p", &call]).await.ok();
    assert_eq!(desk.bodies().len(), 1);
}

#[tokio::test]
async fn anyone_can_tighten_the_mode_and_only_the_owner_can_loosen_it() {
    let desk = Desk::new("").await;
    let server = &desk.server;
    assert_eq!(
        server.chat("c", "/mode").await["reply"],
        "Current mode: balanced"
    );
    assert_has(
        server.chat("c", "/mode autonomous").await,
        "send the server's token",
    );
    desk.world
        .neo(&["--yes", "--cid", "c", "-p", "/mode autonomous"])
        .await
        .exits(1);
    server.chat("c", "/mode strict").await;
    assert_eq!(
        server.chat("c", "/mode read-only").await["status"],
        "failed",
        "it would allow GET unasked"
    );

    let mut events = desk.begin("c", "write_file path=a.md content=x").await;
    assert_eq!(
        question(&mut events).await["nodes"][0]["asks"],
        json!([{ "action": "write", "target": "a.md" }])
    );
    server.post("/chat/c/cancel", json!({})).await;
    assert_eq!(
        find(&events.until("task.done").await, "task.done")[0]["status"],
        "cancelled"
    );
    assert_eq!(
        (desk.world.read("a.md"), server.get("/approvals").await.1),
        (None, json!([]))
    );

    let loosen = json!({ "cid": "c", "text": "/mode autonomous", "wait": true });
    server
        .send(
            server
                .client
                .post(server.at("/chat"))
                .bearer_auth(server.token.as_ref().unwrap())
                .json(&loosen),
        )
        .await;
    assert_eq!(
        server
            .chat("c", &format!("request url={}", desk.site.url))
            .await["status"],
        "completed"
    );
    assert_eq!(
        server.chat("other", "/mode").await["reply"],
        "Current mode: balanced"
    );
    assert_eq!(
        desk.world
            .neo(&["--mode", "read-only", "--cid", "c", "-p", "/mode"])
            .await
            .stdout,
        "Current mode: read-only\n"
    );
}
