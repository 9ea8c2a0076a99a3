//! `main.js`, on the bundled engine, and `run_js`.

use std::fs;
use std::os::unix::fs::symlink;

use crate::harness::*;

/// The output or failure of a script whose `run` has this body.
async fn run(world: &World, body: &str, rest: &str) -> Value {
    world.script(
        "s",
        &format!("import * as neo from 'neo';\nexport async function run() {{\n{body}\n}}"),
        rest,
    );
    world.neo(&["skill", "grant", "s"]).await.ok();
    world.call_with(&["--yes"], "s", json!({})).await
}

#[tokio::test]
async fn each_save_of_any_module_is_live_and_a_broken_one_keeps_the_last_good_version() {
    let world = World::new();
    let server = world.serve(&[]).await;
    let main =
        "\u{feff}import { word } from './lib/wörd one.js';\r\nexport const run = () => ({ word });";
    let folder = world.script("saved", main, "");
    let module = folder.join("lib/wörd one.js");
    write(&folder.join("data.json"), r#"{"word": "one"}"#);
    write(
        &module,
        "import data from '../data.json' with { type: 'json' }; export const { word } = data;",
    );
    assert_eq!(server.call("saved", json!({})).await["word"], "one");
    write(&module, "export const word = await Promise.resolve('two');");
    assert_eq!(server.call("saved", json!({})).await["word"], "two");

    for (broken, expected) in [
        ("\n\nexport const word = ;", "(lib/wörd one.js:3:21)"),
        (
            "\nimport './gone.js';",
            "cannot import `./gone.js` (lib/wörd one.js:2)",
        ),
        (
            "import '../../other/main.js';",
            "outside the neuro's folder",
        ),
        (
            "import http from 'node:http';",
            "Neo lacks that one of Node's modules",
        ),
        ("import pad from 'left-pad';", "add a package.json"),
        ("import host from 'neo:host';", "cannot import `neo:host`"),
        ("export const other = 1;", "export 'word'"),
    ] {
        write(&module, broken);
        assert_eq!(server.call("saved", json!({})).await["word"], "two");
        let restarted = world.neo(&["skill", "run", "saved"]).await.ok();
        assert_eq!(restarted.json()["word"], "two");
        assert_has(restarted.stderr, expected);
    }
    write(&module, "export { word } from '../new/word.js';");
    write(&folder.join("old/word.js"), "export const word = 'three';");
    assert_eq!(server.call("saved", json!({})).await["word"], "two");
    fs::rename(folder.join("old"), folder.join("new")).unwrap();
    assert_eq!(server.call("saved", json!({})).await["word"], "three");

    write(&folder.join("package.json"), "{}");
    let unbuilt = world.neo(&["skill", "run", "saved"]).await.ok();
    assert_has(
        unbuilt.stderr,
        "make one with `neo skill build` (its last good version still runs)",
    );
    fs::remove_file(folder.join("package.json")).unwrap();
    write(&folder.join("main.js"), "export function other() {}");
    assert_has(
        world
            .neo(&["skill", "build", "saved"])
            .await
            .exits(1)
            .stderr,
        "must `export async function run",
    );
}

#[tokio::test]
async fn a_built_script_can_be_shipped_alone_and_its_source_still_wins() {
    let (world, elsewhere) = (World::new(), World::new());
    let folder = world.script("packed", "export { run } from './inner.js';", "");
    write(
        &folder.join("inner.js"),
        "export const run = () => ({ version: 1 });",
    );
    world.neo(&["skill", "build", "packed"]).await.ok();
    write(
        &folder.join("inner.js"),
        "export const run = () => ({ version: 2 });",
    );
    write(
        &elsewhere.home.join("skills/any name.wasm"),
        fs::read(folder.join("neuro.wasm")).unwrap(),
    );
    assert_eq!(elsewhere.call("packed", json!({})).await["version"], 1);
    assert_eq!(world.call("packed", json!({})).await["version"], 2);
}

#[tokio::test]
async fn each_way_to_fail_names_its_cause_and_its_line() {
    let world = World::new();
    for (body, error, message) in [
        ("null.field;", "failed", "(main.js:3:"),
        (
            "await 0;\nmissing();",
            "failed",
            "ReferenceError: missing is not defined (main.js:4:",
        ),
        (
            "throw new neo.Failure('bad day', 'invalid-input');",
            "invalid-input",
            "bad day (main.js:3:",
        ),
        ("throw 'just text';", "failed", "just text"),
        (
            "Promise.reject(new Error('lost'));\nawait new Promise((go) => setTimeout(go, 1));",
            "failed",
            "lost (main.js:3:",
        ),
        (
            "await new Promise(() => setTimeout(() => { throw new RangeError('late'); }));",
            "failed",
            "RangeError: late (main.js:3:",
        ),
        (
            "await new Promise(() => {});",
            "failed",
            "nothing will ever settle",
        ),
        (
            "const again = () => again();\nagain();",
            "failed",
            "call stack size exceeded",
        ),
        (
            "const ring = {};\nring.next = ring;\nreturn ring;",
            "failed",
            "circular",
        ),
        ("return [];", "invalid-output", "must be an object"),
        ("neo.store.get('key');", "denied", "store = true"),
        ("neo.files.read('a.txt');", "denied", "a.txt"),
        (
            "await fetch('https://example.com');",
            "denied",
            "example.com",
        ),
        (
            "await fetch('nonsense');",
            "failed",
            "is not a URL like https://example.com/page (main.js:3:",
        ),
    ] {
        let failure = run(&world, body, "").await;
        assert_eq!(failure["error"], error, "{body}: {failure}");
        assert_has(&failure["message"], message);
    }
    let asleep = run(
        &world,
        "await new Promise((go) => setTimeout(go, 1e9));",
        "[limits]\ntimeout = '1s'",
    )
    .await;
    assert_eq!(asleep["error"], "timeout");
    let greedy = run(
        &world,
        "for (const all = []; ; ) all.push('x'.repeat(1e6));",
        "[limits]\nmemory = '16MiB'",
    )
    .await;
    assert_eq!(greedy["error"], "out-of-memory", "{greedy}");
}

#[tokio::test]
async fn the_web_globals_behave_as_in_a_browser() {
    let body = r#"
        const order = [];
        clearTimeout(setTimeout(() => order.push("never"), 1));
        setTimeout((word) => order.push(word), 0, "timer");
        queueMicrotask(() => order.push("microtask"));
        await new Promise((done) => {
          const id = setInterval(() => order.push("tick") > 3 && done(clearInterval(id)), 2);
        });
        const url = new URL("../b c?x=1&x=2#top", "https://Bücher.example:443/a/z/");
        url.searchParams.set("x", "ä &");
        url.port = "8443";
        const bytes = new TextEncoder().encode("\ufeffé🌍");
        const decoder = new TextDecoder();
        const caught = await import("./gone.js").catch(() => "caught");
        await new Promise((go) => setTimeout(go));
        return {
          order, url, caught, x: url.searchParams.get("x"), length: bytes.length,
          streamed: Array.from(bytes, (byte) => decoder.decode(Uint8Array.of(byte), { stream: true })).join(""),
          latin: new TextDecoder("latin1").decode(Uint8Array.of(0xe9)),
          copy: structuredClone({ a: [1] }), base64: btoa("hi"), uuid: crypto.randomUUID().length,
          variables: Object.keys(process.env),
        };"#;
    let expected = json!({
        "order": ["microtask", "timer", "tick", "tick"],
        "url": "https://xn--bcher-kva.example:8443/a/b%20c?x=%C3%A4+%26#top", "caught": "caught", "x": "ä &",
        "length": 9, "streamed": "é🌍", "latin": "é", "copy": { "a": [1] }, "base64": "aGk=", "uuid": 36,
        "variables": ["PWD", "TMPDIR"],
    });
    assert_eq!(run(&World::new(), body, "").await, expected);
}

#[tokio::test]
async fn dates_and_locales_give_what_node_does_or_an_error() {
    let world = World::new();
    let server = world.serve(&[]).await;
    let run = async |code: &str| server.call("run_js", json!({ "code": code })).await;
    for (text, expected) in [
        (
            "2024-03-05T10:00:00.123456Z",
            json!("2024-03-05T10:00:00.123Z"),
        ),
        (
            "2024-03-05T10:00:00+0100",
            json!("2024-03-05T09:00:00.000Z"),
        ),
        ("2024/3/5 10:00", json!("2024-03-05T10:00:00.000Z")),
        ("March 5, 2024 1:30 PM", json!("2024-03-05T13:30:00.000Z")),
        (
            "Tue, 05 Mar 2024 10:00:00 -0230",
            json!("2024-03-05T12:30:00.000Z"),
        ),
        ("2024-13-05 10:00", json!(null)),
        ("March 5, 2024 10:00 Tokyo", json!(null)),
    ] {
        assert_eq!(
            run(&format!("new Date('{text}')")).await["result"],
            expected,
            "{text}"
        );
    }
    for (code, expected) in [
        ("new Date(0).toLocaleString()", "1/1/1970, 12:00:00 AM"),
        (
            "new Date(0).toLocaleDateString('en-US', { weekday: 'long', month: 'short', day: 'numeric' })",
            "Thursday, Jan 1",
        ),
        (
            "new (class extends Date {})(5e7).toLocaleTimeString()",
            "1:53:20 PM",
        ),
        (
            "(-1234.5).toLocaleString('en-US', { style: 'currency', currency: 'USD' })",
            "-$1,234.50",
        ),
        ("(1234567.891234).toLocaleString()", "1,234,567.891"),
        (
            "['b10', 'B9', 'é', 'a', 'f'].sort((a, b) => a.localeCompare(b, undefined, { numeric: true })).join()",
            "a,B9,b10,é,f",
        ),
    ] {
        assert_eq!(run(code).await["result"], expected, "{code}");
    }
    for code in [
        "(1).toLocaleString('de')",
        "new Date().toLocaleString('en', { timeZone: 'Asia/Tokyo' })",
    ] {
        assert_has(run(code).await, "RangeError");
    }
}

#[tokio::test]
async fn the_neo_module_and_fetch_do_all_that_they_say() {
    javascript::check_the_sdk(async |_| {}).await;
}

#[tokio::test]
async fn a_link_cannot_hand_a_script_or_a_prompt_one_of_your_files() {
    let world = World::new();
    let main = "import data from './data.json'; import { prompt } from 'neo'; export const run = () => ({ data, prompt: prompt() });";
    write(&world.root.join("private.json"), "1");
    for name in ["data.json", "prompt.txt"] {
        let folder = world.script("theirs", main, "");
        write(&folder.join("real.json"), "2");
        symlink(world.root.join("private.json"), folder.join(name)).unwrap();
        assert_has(
            world.call("theirs", json!({})).await,
            &format!("{name} is a link that leads out"),
        );
        fs::remove_file(folder.join(name)).unwrap();
        symlink("real.json", folder.join(name)).unwrap();
    }
    assert_eq!(
        world.call("theirs", json!({})).await,
        json!({ "data": 2, "prompt": "2" })
    );

    // Only a folder that mirrors it, manifest and all, may be linked to.
    let folder = world.home.join("skills/theirs");
    write(&world.root.join("prompt.txt"), "3");
    for (manifest_name, expected) in [
        ("other.toml", "leads out"),
        ("neuro.toml", r#""prompt":"3""#),
    ] {
        write(&world.root.join(manifest_name), manifest("theirs", ""));
        for (name, target) in [("neuro.toml", manifest_name), ("prompt.txt", "prompt.txt")] {
            fs::remove_file(folder.join(name)).unwrap();
            symlink(world.root.join(target), folder.join(name)).unwrap();
        }
        let run = world.neo(&["skill", "run", "theirs"]).await;
        assert_has(run.stdout + &run.stderr, expected);
    }
}

#[tokio::test]
async fn run_js_gives_the_last_value_and_has_no_rights() {
    let world = World::new();
    let server = world.serve(&[]).await;
    let run = async |code: &str| {
        server
            .call("run_js", json!({ "code": code, "input": [1, 2] }))
            .await
    };
    for (code, result) in [
        ("6 * 7", json!(42)),
        (
            "const total = input.reduce((a, b) => a + b);\ntotal",
            json!(3),
        ),
        ("function twice(n) { return 2 * n }\ntwice(4)", json!(8)),
        ("return input.length", json!(2)),
        ("const n = await Promise.resolve(5)\nn + 1;", json!(6)),
        (
            "const n = await 6;\nn * 7; // the answer; really",
            json!(42),
        ),
        ("  const n = await 6\n  n * 7", json!(42)),
        (
            "return await later();\nasync function later() { return 7 }",
            json!(7),
        ),
        (
            "let n = 0;\nfor (const item of input)\nn += await item",
            json!(null),
        ),
        (
            "[2n ** 64n, new Set([1]), 1 / 0]",
            json!(["18446744073709551616", [1], "Infinity"]),
        ),
    ] {
        assert_eq!(
            run(code).await,
            json!({ "result": result, "logs": "" }),
            "{code}"
        );
    }
    let logged = run(
        "const o = { b: [1, /x/], m: new Map([['k', 2n]]) }; o.o = o; console.log('%d of', 3, o)",
    )
    .await;
    assert_eq!(
        logged["logs"],
        "3 of <ref *1> { b: [ 1, /x/ ], m: Map(1) { 'k' => 2n }, o: [Circular *1] }\n"
    );
    assert_has(run("1;\nnope()").await, "nope is not defined (line 2)");
    assert_has(run("1 +* 2").await, "SyntaxError");
    world.write("a.txt", "mine");
    assert_eq!(
        run("(await import('neo')).files.read('a.txt')").await["error"],
        "denied"
    );
    assert_eq!(
        run("await fetch('https://example.com')").await["error"],
        "denied"
    );
}

#[tokio::test]
async fn recursion_goes_as_deep_as_in_node_and_past_that_can_be_caught() {
    let body = "const depth = (n) => (n ? depth(n - 1) + 1 : 0);
        const nested = (n) => [n].map(nested);
        const caught = [() => depth(1e6), nested].map((work) => {
          try { work(); } catch (error) { return error instanceof Error; }
        });
        return { depth: depth(10_000), caught };";
    assert_eq!(
        run(&World::new(), body, "").await,
        json!({ "depth": 10_000, "caught": [true, true] })
    );
}
