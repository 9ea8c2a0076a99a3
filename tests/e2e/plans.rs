//! `neo plan check` and `neo plan run`.

use crate::harness::*;

fn with_reflect() -> World {
    let world = World::new();
    world.install("reflect", "reflect", &optional("value"));
    world
}

fn give(value: Value) -> Value {
    node("reflect", json!({ "value": value }))
}

#[tokio::test]
async fn check_prints_every_fault_and_runs_nothing() {
    let world = World::new();
    let nodes = json!({ "a": node("write_file", json!({ "path": "a", "content": "x" })), "b": node("ecco", json!({})), "c": node("echo", json!({})) });
    world.write(
        "my plan.json",
        format!("\u{feff}{:#}", json!({ "nodes": nodes })).replace('\n', "\r\n"),
    );
    let expected = "node `b`: unknown neuro `ecco`; did you mean `echo`?\nnode `c`: the parameter `text` is missing\n";
    assert_eq!(
        world
            .neo(&["plan", "check", "my plan.json"])
            .await
            .exits(2)
            .stdout,
        expected
    );
    assert_eq!(
        world
            .neo(&["plan", "run", "my plan.json"])
            .await
            .exits(2)
            .json()["faults"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert_eq!(world.read("a"), None);

    let items = json!({ "a": { "neuro": "prime_checker", "for_each": [3, "x"], "params": { "number": "{{item}}" } } });
    assert_has(
        world.run_plan(items).await.exits(2).stdout,
        "must be an integer",
    );

    world.write("broken.json", "{\n\"nodes\": {,}}");
    assert_has(
        world
            .neo(&["plan", "check", "broken.json"])
            .await
            .exits(2)
            .stderr,
        "broken.json is not valid JSON: key must be a string at line 2",
    );
    assert_has(
        world
            .neo(&["plan", "check", "absent.json"])
            .await
            .exits(2)
            .stderr,
        "cannot read absent.json",
    );
}

#[tokio::test]
async fn references_keep_their_type_and_are_filled_in_once() {
    let world = with_reflect();
    world.write("data.txt", "{{a.n}}");
    let run = world.run_plan(json!({
        "a": give(json!({ "n": 1.5, "Exchange Rate": null, "items": [{ "url": "u" }] })),
        "file": node("read_file", json!({ "path": "data.txt" })),
        "b": give(json!({ "all": ["{{a.n}}", "{{a.Exchange Rate}}", "{{ a.items[0].url }}", "{{a.items}}!", "{{file.content}}", "Hi {{name}}"] })),
    }));
    assert_eq!(
        run.await.ok().json()["outputs"]["b"]["all"],
        json!([
            1.5,
            null,
            "u",
            "[{\"url\":\"u\"}]!",
            "{{a.n}}",
            "Hi {{name}}"
        ])
    );

    let absent = world
        .run_plan(json!({ "a": give(json!({})), "b": give(json!("{{a.n}}")) }))
        .await
        .exits(1)
        .json();
    assert_eq!(
        (&absent["status"], &absent["outputs"]["b"]["error"]),
        (&json!("failed"), &json!("invalid-input"))
    );
}

#[tokio::test]
async fn when_and_skip_pass_over_what_uses_them_but_not_what_only_follows() {
    let world = with_reflect();
    let run = world.run_plan(json!({
        "four": node("prime_checker", json!({ "number": 4 })),
        "five": node("prime_checker", json!({ "number": 5 })),
        "no": { "neuro": "reflect", "params": { "value": {} }, "when": "{{four.is_prime}}" },
        "yes": { "neuro": "reflect", "params": { "value": {} }, "when": "{{five.is_prime}}" },
        "fails": { "neuro": "read_file", "params": { "path": "absent" }, "on_error": "skip" },
        "uses": give(json!("{{no}}")),
        "uses_too": give(json!("{{fails.content}}")),
        "follows": { "neuro": "reflect", "params": { "value": {} }, "after": ["no", "fails"] },
    }));
    let outputs = run.await.ok().json()["outputs"].clone();
    assert_eq!(
        outputs.as_object().unwrap().keys().collect::<Vec<_>>(),
        ["four", "five", "yes", "fails", "follows"]
    );
}

#[tokio::test]
async fn for_each_runs_items_at_once_and_keeps_their_order() {
    let (world, site) = (with_reflect(), Site::start().await);
    world.allow_site("http_get", &site).await;
    let run = world.run_plan(json!({
        "list": give(json!({ "all": [{ "q": 1 }, { "q": 2 }, { "q": 3 }, { "q": 4 }] })),
        "each": { "neuro": "http_get", "for_each": "{{list.all}}", "params": { "url": site.at("/pair?{{item.q}}") } },
        "bodies": { "neuro": "prime_checker", "for_each": "{{each.items}}", "params": { "number": "{{item.body}}" } },
        "none": { "neuro": "echo", "for_each": [], "params": { "text": "{{item}}" } },
    }));
    let outputs = run.await.ok().json()["outputs"].clone();
    assert_eq!(
        outputs["bodies"]["items"],
        json!([false, true, true, false].map(|is_prime| json!({ "is_prime": is_prime })))
    );
    assert_eq!(outputs["none"], json!({ "items": [] }));
}

#[tokio::test]
async fn retries_are_counted() {
    let (world, site) = (World::new(), Site::start().await);
    world
        .admit(
            "write_then_fetch",
            "url",
            &format!("[capabilities]\nhosts = ['{}']", site.url),
        )
        .await;
    let nodes = json!({ "a": { "neuro": "write_then_fetch", "params": { "url": site.url }, "retries": 2 } });
    assert_eq!(
        world.run_plan(nodes).await.exits(1).json()["outputs"]["a"]["message"],
        "it gave up"
    );
    assert_eq!(site.visits().len(), 3);
}

#[tokio::test]
async fn a_node_is_never_retried_after_an_irreversible_effect() {
    let (world, site) = (World::new(), Site::start().await);
    write(&world.home.join("config.toml"), "mode = 'autonomous'");
    // Its output lacks what is declared, so it fails after its request.
    world
        .admit(
            "request",
            "url method",
            &format!(
                "[outputs]\nabsent = {{}}\n[capabilities]\npost = ['{}']",
                site.url
            ),
        )
        .await;
    for (method, visits) in [("POST", 1), ("GET", 4)] {
        world.run_plan(json!({ "a": { "neuro": "request", "params": { "url": site.url, "method": method }, "retries": 2 } })).await.exits(1);
        assert_eq!(site.visits().len(), visits);
    }
}

#[tokio::test]
async fn nodes_that_share_a_file_run_in_written_order() {
    let world = World::new();
    let put = |content: &str| node("write_file", json!({ "path": "f", "content": content }));
    std::os::unix::fs::symlink(".", world.workspace.join("link")).unwrap();
    let get = node("read_file", json!({ "path": "absent/../link/f" }));
    let run = world.run_plan(json!({
        "slow": node("wait", json!({ "seconds": 0.2 })),
        "first": put("{{slow.reply}}"), "sees_first": get, "second": put("two"), "sees_second": get,
    }));
    let outputs = run.await.ok().json()["outputs"].clone();
    assert_eq!(
        (
            &outputs["sees_first"]["content"],
            &outputs["sees_second"]["content"]
        ),
        (&json!("Waited for 0.2 seconds."), &json!("two"))
    );
}

#[tokio::test]
async fn a_plan_that_doubles_a_value_at_each_node_hits_a_limit() {
    let world = with_reflect();
    let mut nodes = json!({ "n0": give(json!({ "text": "x".repeat(1 << 16) })) });
    for index in 1..60 {
        nodes[format!("n{index}")] =
            give(json!({ "text": format!("{{{{n{}.text}}}}", index - 1).repeat(300) }));
    }
    assert_eq!(
        world.run_plan(nodes).await.exits(1).json()["outputs"]["n1"]["error"],
        "quota"
    );
}
