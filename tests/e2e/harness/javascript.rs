//! One check of the `neo` module and `fetch`, for scripts and compiled JavaScript alike.

use super::*;

/// `prepare` gets the world once `tests/guests/js_sdk.js` is in its skills.
pub async fn check_the_sdk(prepare: impl AsyncFnOnce(&World)) {
    let ((world, model), site, other) = (
        World::with_model([Scripted::Tool("{}".into())]).await,
        Site::start().await,
        Site::start().await,
    );
    let rights = format!(
        "{}[capabilities]\nwrite = ['out/**']\npost = ['{}', '{}']\nmodel = true\nstore = true\nconversation = true",
        optional("site other"),
        site.url,
        other.url
    );
    world.script("js_sdk", include_str!("../../guests/js_sdk.js"), &rights);
    prepare(&world).await;
    world.neo(&["skill", "grant", "js_sdk"]).await.ok();

    let output = world
        .call_with(
            &["--yes"],
            "js_sdk",
            json!({ "site": site.url, "other": other.url }),
        )
        .await;
    let expected = json!({
        "text": "one twö", "bytes": [255, 0], "names": [["b.txt", "bytes", "deep"], []],
        "stat": [{ "isFolder": false, "size": 11 }, false], "failures": ["failed", "failed", "denied"],
        "store": [{ "n": 1 }, ["a"], true], "conversation": [[1], [], []],
        "calls": [{ "name": "run_plan", "arguments": "{}" }],
        "pair": ["a", "b"], "moved": [true, "there"], "held": "/", "aborted": "TimeoutError", "large": 8 << 20,
        "refused": "denied",
    });
    assert_eq!(output, expected);
    assert_eq!(
        model.requests()[0]["tools"][0]["function"]["name"],
        "run_plan"
    );
    let arrived = &other.visits()[0];
    assert_eq!(
        (
            arrived.method.as_str(),
            arrived.headers.get("authorization")
        ),
        ("GET", None)
    );
    assert!(
        site.visits()
            .iter()
            .any(|visit| visit.body.len() == 100_000)
    );
}
