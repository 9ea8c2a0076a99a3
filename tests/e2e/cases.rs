//! `neo skill test`.

use crate::harness::*;

/// Does what its `code` param says, so that each case can be a different neuro.
fn tester(world: &World, rights: &str, cases: &str) {
    let main = "import * as neo from 'neo';\nexport const run = ({ code }) => eval(`(async () => { ${code} })()`);";
    let folder = world.script(
        "tester",
        main,
        &format!("{}[capabilities]\n{rights}", optional("code")),
    );
    write(&folder.join("tests.toml"), cases);
}

#[tokio::test]
async fn a_case_reaches_nothing_that_is_real_and_gets_no_more_than_the_manifest_asks() {
    let ((world, model), site) = (World::with_model([]).await, Site::start().await);
    world.write("in.txt", "real");
    let (url, touched) = (&site.url, world.root.join("touched"));
    let rights = format!(
        "write = ['*.txt']\npost = ['{url}']\nsecrets = ['TOKEN']\nmodel = true\nstore = true\nconversation = true\ncommands = [['touch']]"
    );
    let cases = format!(
        r#"
        [[case]]
        name = "uses everything"
        params.code = """
            neo.files.write("out.txt", neo.files.read("in.txt"));
            neo.files.remove("in.txt");
            neo.store.set("n", neo.store.get("n") + 1);
            const response = await fetch("{url}/é", {{ method: "POST", headers: {{ key: process.env.TOKEN }} }});
            return {{
              n: neo.store.get("n"), http: [response.status, await response.json()], model: neo.model.ask("?"),
              command: neo.commands.run(["touch", "{0}"]).stdout,
              said: [neo.conversation.goal(), neo.conversation.history(1)[0].text],
            }};"""
        files = {{ "in.txt" = "canned" }}
        store = {{ n = 1 }}
        goal = "now"
        history = [{{ sender = "user", text = "first" }}, {{ sender = "assistant", text = "last" }}]
        model = ["yes"]
        http = [{{ method = "post", url = "{url}/é", status = 201, body = {{ id = 7 }} }}]
        commands = [{{ argv = ["touch", "{0}"], stdout = "done" }}]
        expect.output = {{ n = 2.0, http = [201, {{ id = 7 }}], model = "yes", command = "done", said = ["now", "last"] }}
        expect.files = {{ "out.txt" = "canned", "in.txt" = false }}

        [[case]]
        name = "starts afresh, is denied what it did not ask for, and is rolled back"
        params.code = "neo.files.write('out.txt', ''); if (!neo.store.get('n')) await fetch('https://example.com');"
        expect = {{ error = "denied", message = "example.com", files = {{ "out.txt" = false }} }}
        "#,
        touched.display()
    );
    tester(&world, &rights, &cases);
    assert_has(
        world.neo(&["skill", "test", "tester"]).await.ok().stdout,
        "2 passed, 0 failed",
    );
    assert!(site.visits().is_empty() && model.requests().is_empty() && !touched.exists());
    assert_eq!(
        (
            world.read("in.txt").unwrap().as_str(),
            world.read("out.txt")
        ),
        ("real", None)
    );
    assert_has(world.call("tester", json!({})).await, "needs your consent");
}

#[tokio::test]
async fn each_difference_fails_its_case_and_is_named() {
    let world = World::new();
    let faults = [
        (
            "return { a: 1 }",
            "expect.output = { a = 2 }",
            "`a` is 1, not 2",
        ),
        ("", "expect.output = { a = 2 }", "its output lacks `a`"),
        ("", "expect.error = \"failed\"", "it should have failed"),
        ("throw 'oops'", "", "it failed with `failed`"),
        (
            "throw 'oops'",
            "expect.error = \"denied\"",
            "not with `denied`",
        ),
        ("throw 'oops'", "expect.message = \"other\"", "but without"),
        ("", "expect.files = { a = true }", "a does not exist"),
        (
            "",
            "files = { a = 'x' }\nexpect.files = { a = 'y' }",
            "a holds",
        ),
        ("", "model = ['unused']", "it never asked for"),
        (
            "try { neo.model.ask('?') } catch {}",
            "",
            "no reply left for that under `model`",
        ),
    ];
    let cases: String = faults
        .iter()
        .map(|(code, rest, _)| format!("[[case]]\nname = 'c'\nparams.code = \"{code}\"\n{rest}\n"))
        .collect();
    tester(&world, "model = true", &cases);
    let report = world
        .neo(&["--json", "skill", "test", "tester"])
        .await
        .exits(1)
        .json();
    assert_eq!([&report["passed"], &report["failed"]], [0, faults.len()]);
    for (index, (_, _, expected)) in faults.iter().enumerate() {
        assert_has(&report["cases"][index]["faults"], expected);
    }
}

#[tokio::test]
async fn a_mistake_in_the_cases_or_a_broken_save_is_no_pass() {
    let world = World::new();
    for (cases, expected) in [
        ("", "it has no cases"),
        (
            "[[case]]\nname = 'c'\nexpct = {}",
            "tests.toml: line 3: unknown key `expct`; did you mean `expect`?",
        ),
        (
            "[[case]]\nname = 'c'\nfiles = { '../up' = '' }",
            "`../up` is not inside the workspace",
        ),
        (
            "[[case]]\nname = 'c'\nexpect.error = 'denid'",
            "did you mean `denied`?",
        ),
        ("[case]\nname = 'c'", "write [[case]]"),
        (
            "[[case]]\nname = 'c'\nparams.code = 2024-01-02",
            "put it in quotes",
        ),
        (
            "[[case]]\nname = 'c'\nneuro = 'other'",
            "must set `neuro` to one of: tester",
        ),
    ] {
        tester(&world, "", cases);
        assert_has(
            world
                .neo(&["skill", "test", "tester"])
                .await
                .exits(2)
                .stderr,
            expected,
        );
    }
    tester(&world, "", "");
    let case = json!({ "name": "c", "params": { "code": "return { a: null }" }, "expect": { "output": { "a": null } } });
    write(
        &world.home.join("skills/tester/tests.json"),
        json!({ "case": [case] }).to_string(),
    );
    world.neo(&["skill", "test", "tester"]).await.ok();
    world.call("tester", json!({})).await;
    write(
        &world.home.join("skills/tester/main.js"),
        "export function run( {",
    );
    assert_has(
        world
            .neo(&["skill", "test", "tester"])
            .await
            .exits(1)
            .stderr,
        "main.js:1",
    );
}
