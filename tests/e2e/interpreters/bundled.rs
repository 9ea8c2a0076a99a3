//! `run_python` and `run_shell`.

use crate::harness::*;

#[tokio::test]
async fn the_agent_runs_python_and_the_shell_with_no_question_and_one_undo_takes_both_back() {
    let code = "import csv\nprint(sum(int(row['n']) for row in csv.DictReader(open('a.csv'))), file=open('sum', 'w'))";
    let (world, model) = World::with_agent(
        "",
        [
            Scripted::call("run_python", json!({ "code": code })),
            Scripted::call(
                "run_shell",
                json!({ "command": "sed s/5/five/ sum | tee said; rm a.csv; exit 3" }),
            ),
            Scripted::text("Done."),
        ],
    )
    .await;
    world.write("a.csv", "n\n2\n3\n");
    let before = tree(&world.workspace);
    let events = world.turn("Add them up").await;
    assert!(find(&events, "approval.request").is_empty());
    assert_has(&model.results(2)[1], r#""exit_code":3,"stdout":"five\n""#);
    assert_eq!(
        (world.read("said"), world.read("a.csv")),
        (Some("five\n".into()), None)
    );

    let replayed = world.neo(&["replay", "1"]).await.ok().stdout;
    assert_has(replayed, " 0 different");
    world.neo(&["undo"]).await.ok();
    assert_eq!(tree(&world.workspace), before);
}

#[tokio::test]
async fn both_give_what_run_command_gives() {
    let server = World::new();
    let (world, server) = (&server, server.serve(&[]).await);
    let code = "import sys\nprint(sys.stdin.read().upper())\nraise ValueError('nö')";
    let ran = server
        .call("run_python", json!({ "code": code, "stdin": "é" }))
        .await;
    assert_eq!(
        (&ran["exit_code"], &ran["stdout"], &ran["truncated"]),
        (&json!(1), &json!("É\n"), &json!(false))
    );
    assert_eq!(
        ran["stderr"],
        "Traceback (most recent call last):\n  File \"<string>\", line 3, in <module>\nValueError: nö\n"
    );
    let line =
        "jq -r .a | awk '{ print $1 * 2 }' | python3 -c 'print(int(input()) + 1)'; git status";
    let ran = server
        .call(
            "run_shell",
            json!({ "command": line, "stdin": r#"{"a": 20}"# }),
        )
        .await;
    assert_eq!(
        (&ran["exit_code"], &ran["stdout"]),
        (&json!(127), &json!("41\n")),
        "{ran}"
    );

    let long = format!("print(len('{}'), 'x' * 2_000_000)", "y".repeat(200_000));
    let ran = server.call("run_python", json!({ "code": long })).await;
    assert!(ran["truncated"] == true && ran["stdout"].as_str().unwrap().starts_with("200000 x"));
    assert!(tree(&world.workspace).is_empty());
}

#[tokio::test]
async fn all_of_the_library_that_wasi_allows_imports() {
    let listed = guests::repository().join("host/interpreters/src/analysis/standard_modules.txt");
    let code = "import sys, warnings
warnings.simplefilter('ignore', DeprecationWarning)
for name in sys.stdin.read().split() + ['unittest.mock', 'http.server', 'xml.dom.minidom', 'email.mime.text']:
    try:
        __import__(name)
    except Exception as error:
        print(name, repr(error), file=sys.stderr)";
    let params = json!({ "code": code, "stdin": std::fs::read_to_string(listed).unwrap() });
    let ran = World::new().call("run_python", params).await;
    assert_eq!(
        (&ran["exit_code"], &ran["stderr"]),
        (&json!(0), &json!("")),
        "{ran}"
    );
}

#[tokio::test]
async fn calls_at_once_lose_no_edit_and_draw_their_own_random_numbers() {
    let world = World::new();
    world.write("count", "0");
    let server = world.serve(&[]).await;
    let code = "import random\nn = int(open('count').read())\nopen('count', 'w').write(str(n + 1))\nprint(random.random())";
    let calls = (0..8).map(|index| match index % 2 {
        0 => server.call("run_python", json!({ "code": code })),
        _ => server.call("run_shell", json!({ "command": "python -", "stdin": code })),
    });
    let results = futures::future::join_all(calls).await;
    let drawn: std::collections::HashSet<_> = results
        .iter()
        .map(|ran| ran["stdout"].as_str().unwrap())
        .collect();
    assert_eq!(
        (world.read("count").unwrap().as_str(), drawn.len()),
        ("8", 8),
        "{results:?}"
    );
}

#[tokio::test]
async fn what_they_list_is_private_like_what_they_read() {
    let (world, site) = (World::new(), Site::start().await);
    world.write("diary.md", "");
    world.allow_site("http_get", &site).await;
    let url = site.at("/?{{a.stdout}}");
    let plan = json!({ "a": node("run_shell", json!({ "command": "echo -n *" })), "b": node("http_get", json!({ "url": url })) });
    assert_has(world.run_plan(plan).await.stdout, "would go to");
    assert!(site.visits().is_empty());
}
