//! Workers that die, and a broker that restarts.

use super::*;

/// Ten chains of twenty, each of which waits at one gate early on and at another later.
fn plan(first: &Site, second: &Site) -> String {
    let step = |n: usize| {
        let mut params =
            json!({ "path": if n == 0 { "out/kept.txt".into() } else { format!("out/{n}.txt") } });
        params["before"] = if n < 10 {
            json!(n)
        } else {
            format!("{{{{n{}.total}}}}", n - 10).into()
        };
        if let Some((_, site)) = [(5, first), (12, second)]
            .iter()
            .find(|(depth, _)| n / 10 == *depth)
        {
            params["url"] = site.at("/gate").into();
        }
        (format!("n{n}"), node("step", params))
    };
    json!({ "nodes": (0..200).map(step).collect::<serde_json::Map<_, _>>() }).to_string()
}

#[tokio::test]
async fn a_plan_of_200_nodes_outlives_a_worker_and_the_broker_and_is_undone_whole() {
    let (first, second, mut nats) = (Site::start().await, Site::start().await, Nats::start());
    let (world, plan) = (with_step(&[&first, &second]).await, plan(&first, &second));
    let before = tree(&world.workspace);
    let mut workers = ["a", "b", "c"].map(|name| nats.worker(name, 4));

    let words = [
        "plan",
        "run",
        "-",
        "--trust",
        &first.url,
        "--trust",
        &second.url,
    ];
    let mut command = world.command(&words);
    command.args(flags(&nats));
    let running = async { Run::of(&mut command, &plan).await.ok().json() };
    let troubling = async {
        // With ten calls waiting in twelve slots, each worker has some, and each has written its file.
        first.wait_for_visits(10).await;
        workers[0].daemon.kill();
        first.open_gate();
        second.wait_for_visits(8).await;
        nats.restart(true);
        second.open_gate();
    };
    let (remote, ()) = tokio::join!(running, troubling);

    let alone = with_step(&[&first, &second]).await;
    let local = Run::of(&mut alone.command(&words), &plan).await.ok().json();
    assert_eq!(
        (remote["outputs"].as_object().unwrap().len(), &remote),
        (200, &local)
    );
    assert_eq!(tree(&world.workspace), tree(&alone.workspace));
    let calls = world.neo(&["audit", "--json", "-n", "1000"]).await.json();
    let places = Vec::from_iter(
        calls
            .as_array()
            .unwrap()
            .iter()
            .map(|call| call["workers"].as_array().unwrap()),
    );
    assert!(
        places.len() == 200
            && places
                .iter()
                .any(|workers| workers.len() > 1 && workers[0] == "a")
    );

    world.neo(&["undo"]).await.ok();
    assert_eq!(tree(&world.workspace), before);
}

#[tokio::test]
async fn a_call_whose_worker_dies_after_a_post_is_interrupted_and_not_repeated() {
    let (site, nats) = (Site::start().await, Nats::start());
    let (world, mut doomed) = (with_step(&[&site]).await, nats.worker("doomed", 1));
    let server = world.serve(&flags(&nats)).await;
    let mut events = server.events("c", "").await;
    server
        .begin(
            "c",
            &format!("step path=out/a.txt method=POST url={}", site.at("/gate")),
        )
        .await;
    site.wait_for_visits(1).await;
    let _spare = nats.worker("spare", 1);
    doomed.daemon.kill();

    let events = events.until("task.done").await;
    let out = &find(&events, "node.done")[0]["out"];
    assert_eq!(
        (status(&events), &out["error"]),
        (&json!("interrupted"), &json!("interrupted"))
    );
    assert_has(
        out,
        &format!("the worker doomed was lost after POST to {}", site.url),
    );
    assert_eq!(
        server.call("echo", json!({ "text": "next" })).await["reply"],
        "Echo: next"
    );
    assert_eq!((site.visits().len(), world.read("out/a.txt")), (1, None));
}

#[tokio::test]
async fn a_broker_that_lost_everything_is_set_up_again_and_a_stopping_worker_hands_its_calls_on() {
    let (site, mut nats) = (Site::start().await, Nats::start());
    let (world, mut leaving) = (
        with_step(&[&site]).await,
        Worker::start(&["--nats", &nats.url, "--name", "leaving", "--drain", "0s"]),
    );
    let server = world.serve(&flags(&nats)).await;
    assert_eq!(
        server.call("echo", json!({ "text": "a" })).await["reply"],
        "Echo: a"
    );
    nats.restart(false);

    let stopping = async {
        site.wait_for_visits(1).await;
        let pid = rustix::process::Pid::from_child(&leaving.daemon.process);
        rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
        assert!(leaving.daemon.process.wait().unwrap().success());
        site.open_gate();
        nats.worker("staying", 1)
    };
    let (output, _staying) = tokio::join!(
        server.call(
            "step",
            json!({ "path": "out/a.txt", "url": site.at("/gate") })
        ),
        stopping
    );
    assert_eq!(
        (output, world.read("out/a.txt").unwrap()),
        (json!({ "total": 14 }), "after nothing\n".into())
    );
    assert_eq!(
        server.get("/audit").await.1[0]["workers"],
        json!(["leaving", "staying"])
    );
}

#[tokio::test]
async fn a_suspended_origin_holds_up_no_other_and_goes_on_when_it_wakes() {
    let (site, nats) = (Site::start().await, Nats::start());
    let (world, _worker) = (with_step(&[&site]).await, nats.worker("w", 1));
    world.configure("[workers]\nwait = '5s'");
    let server = world.serve(&flags(&nats)).await;
    let step = |n| {
        (
            format!("n{n}"),
            node(
                "step",
                json!({ "path": format!("out/{n}"), "url": site.at("/gate") }),
            ),
        )
    };
    let plan = json!({ "nodes": (0..30).map(step).collect::<Value>() });
    let meanwhile = async {
        site.wait_for_visits(1).await;
        signal(&server.process, rustix::process::Signal::STOP);
        let other = World::new()
            .call_with(&flags(&nats), "echo", json!({ "text": "a" }))
            .await;
        site.open_gate();
        signal(&server.process, rustix::process::Signal::CONT);
        other
    };
    let ((_, run), other) = tokio::join!(server.post("/plans/run", plan), meanwhile);
    assert_eq!(
        (&run["status"], &other["reply"]),
        (&json!("completed"), &json!("Echo: a")),
        "{run}"
    );
}

#[tokio::test]
async fn a_broker_with_no_room_or_no_permission_says_so_and_nothing_runs_twice() {
    let (world, nats) = (
        World::new(),
        Nats::with("jetstream { max_file_store: 3MB }"),
    );
    let worker = nats.worker("w", 1);
    world.admit("big_output", "count", "").await;
    assert_has(
        world
            .call_with(&flags(&nats), "big_output", json!({ "count": 5 }))
            .await,
        "more room",
    );
    assert_eq!(
        world
            .call_with(&flags(&nats), "echo", json!({ "text": "a" }))
            .await["reply"],
        "Echo: a"
    );
    assert_eq!(worker.daemon.log().matches("big_output").count(), 1);

    let user = |name: &str, what: &str| {
        format!(
            "{{ user: {name}, password: p, permissions: {{ {what}: {{ deny: 'neo.v1.asks.>' }} }} }}"
        )
    };
    let nats = Nats::with(&format!(
        "authorization {{ users: [{}, {}] }}",
        user("mute", "publish"),
        user("deaf", "subscribe")
    ));
    let [mute, deaf] = ["mute", "deaf"].map(|name| nats.url.replace("//", &format!("//{name}:p@")));
    assert_has(
        world
            .neo(&["worker", "--nats", &mute])
            .await
            .exits(1)
            .stderr,
        "let this NATS user publish to",
    );
    let _worker = Worker::start(&["--nats", &deaf]);
    let unheard = world
        .call_with(
            &["--nats", &deaf, "--remote", "*"],
            "echo",
            json!({ "text": "a" }),
        )
        .await;
    assert_has(unheard, "let this NATS user subscribe to");
}
