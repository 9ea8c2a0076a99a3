//! One neuro, written in each language, behaves the same under the same grants, limits and undo.

use std::fs;

use crate::harness::*;

const NAME: &str = "conformance";
/// It may read private data and post to any host, which Neo asks about.
const TRUSTED: &str = "--trust=*";
const SECRET: &str = "t0p-s3cret-value";
const UNICODE: &str = "Grüße, 世界 🌍 עברית \"quoted\" \\ \u{1} \t\r\n\u{2028}";

macro_rules! conforms {
    ($($test:ident: $lang:literal, $source:literal as $target:literal, $place:expr;)*) => {
        $(#[tokio::test]
        async fn $test() {
            check($lang, $source, $target, $place).await;
        })*
    };
}

conforms! {
    rust: "rust", "lib.rs" as "src/lib.rs", None;
    script: "js", "main.js" as "main.js", Some("main.js:14");
    compiled_javascript: "ts", "main.js" as "main.ts", Some("main.ts:14");
    python: "python", "main.py" as "main.py", Some("main.py:21");
    python_from_source: "py", "main.py" as "main.py", Some("main.py:21");
    go: "go", "main.go" as "main.go", None;
    c: "c", "main.c" as "main.c", None;
}

/// `place` is where its failure should be said to come from. The language `py` is Python, left unbuilt.
async fn check(lang: &str, source: &str, target: &str, place: Option<&str>) {
    let (world, model) =
        World::with_model([Scripted::text("Ünity"), Scripted::text("again")]).await;
    let (site, folder) = (Site::start().await, world.home.join("skills").join(NAME));
    world
        .neo(&["skill", "new", NAME, "--lang", lang])
        .await
        .ok();
    for (from, to) in [
        (source, target),
        ("neuro.toml", "neuro.toml"),
        ("prompt.txt", "prompt.txt"),
    ] {
        fs::copy(
            guests::repository()
                .join("tests/external/conformance")
                .join(from),
            folder.join(to),
        )
        .unwrap();
    }
    if lang != "py" {
        assert_has(
            world.neo(&["skill", "build", NAME]).await.ok().stdout,
            "It needs your consent",
        );
    }
    Run::of(
        &mut world.command(&["secret", "set", "TOKEN", "--host", &site.url]),
        SECRET,
    )
    .await
    .ok();
    world
        .neo(&[
            "skill",
            "grant",
            NAME,
            "--allow",
            &format!("post={}", site.url),
        ])
        .await
        .ok();
    let step = async |step: &str, text: &str| {
        world
            .call_with(
                &["--yes", TRUSTED],
                NAME,
                json!({ "step": step, "text": text }),
            )
            .await
    };

    assert_eq!(
        world
            .call_with(&["--yes"], NAME, json!({ "step": "types" }))
            .await["error"],
        "denied"
    );
    values(&world, lang).await;
    files(&world, place).await;

    let answer = step("http", &site.at("/repeat")).await;
    assert_eq!(
        answer,
        json!({ "status": 200, "body": "Bearer neo-secret.TOKEN.placeholder" })
    );
    let visit = &site.visits()[0];
    assert_eq!(visit.headers["authorization"], format!("Bearer {SECRET}"));
    assert_eq!(
        (visit.method.as_str(), &*visit.body),
        ("POST", "bödy".as_bytes())
    );
    let other = Site::start().await;
    assert_eq!(step("http", &other.url).await["error"], "denied");
    assert!(other.visits().is_empty());

    let expected =
        json!({ "calls": 1, "answer": "Ünity", "goal": "run conformance", "shouted": "HUSH" });
    assert_eq!(step("capabilities", "hush").await, expected);
    assert_eq!(model.prompt(0), ["Be brief.", "hush"]);
    assert_eq!(step("capabilities", "").await["calls"], 2);

    let manifest = fs::read_to_string(folder.join("neuro.toml")).unwrap();
    write(
        &folder.join("neuro.toml"),
        manifest + "[limits]\nfuel = 200_000_000\n",
    );
    assert_eq!(step("spin", "").await["error"], "out-of-fuel");
}

async fn values(world: &World, lang: &str) {
    let anything = json!({ "list": [1, -2.5, null, true, [], {}], "ключ": { "nested": UNICODE } });
    let params = json!({
        "step": "types", "text": UNICODE, "count": 1u64 << 52, "ratio": 0.1, "flag": true, "items": [1, 2, -40],
        "anything": anything,
    });
    let expected = json!({
        "text": format!("{UNICODE}!"), "count": (1u64 << 52) + 1, "ratio": 0.05, "flag": false, "sum": -37,
        "anything": anything,
    });
    assert_eq!(world.call_with(&[TRUSTED], NAME, params).await, expected);

    // Go and C read JSON with the neuro's own code.
    if !matches!(lang, "go" | "c") {
        let numbers = json!([u64::MAX, -9_007_199_254_740_993_i64, 1e300]);
        let output = world
            .call_with(
                &[TRUSTED],
                NAME,
                json!({ "step": "types", "anything": numbers }),
            )
            .await;
        assert_eq!(output["anything"], numbers);
    }

    let megabyte = "0123456ü世🌍".repeat(1 << 16);
    let output = world
        .call_with(
            &[TRUSTED],
            NAME,
            json!({ "step": "types", "text": megabyte }),
        )
        .await;
    assert!(output["text"] == megabyte + "!", "{}", output["message"]);
}

async fn files(world: &World, place: Option<&str>) {
    let (path, content) = ("in/nöte 1.txt", "first line\r\nzweite Zeile 🌍\n");
    world.write(path, content);
    world.write("out/copy.txt", "before");
    world.write("private.txt", "mine");
    let step = async |step: &str, path: &str| {
        world
            .neo(&[
                "skill",
                "run",
                TRUSTED,
                NAME,
                &format!("step={step}"),
                &format!("text={path}"),
            ])
            .await
    };

    let copied = step("file", path).await.ok();
    assert_eq!(copied.json(), json!({ "content": content }));
    assert_has(copied.stderr, &format!("copied {path}"));
    assert_eq!(world.read("out/copy.txt").unwrap(), content);
    world.neo(&["undo"]).await.ok();
    assert_eq!(world.read("out/copy.txt").unwrap(), "before");

    let failure = step("fail", path).await.exits(1).json();
    assert_eq!(failure["error"], "failed", "{failure}");
    assert_has(
        &failure["message"],
        &place.map_or("it went wröng".into(), |place| {
            format!("it went wröng ({place}")
        }),
    );
    assert_eq!(world.read("out/copy.txt").unwrap(), "before");

    let denial = step("file", "private.txt").await.exits(1).json();
    assert_eq!(denial["error"], "denied", "{denial}");
    assert_has(&denial["message"], "private.txt");
}
