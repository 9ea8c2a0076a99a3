//! Values pass unchanged.

use crate::harness::*;

#[tokio::test]
async fn doubles_pass_through_the_agent_the_planner_and_scripts_bit_for_bit() {
    let mut dice = Dice(1);
    let numbers: Value = (0..500)
        .map(|_| dice.below(1 << 30) as f64 / 2_982_616.177 - 180.0)
        .collect();
    let params = json!({ "code": "input", "input": numbers });
    for (profile, script) in [
        ("agent", Scripted::call("run_js", params.clone())),
        (
            "general",
            Scripted::plan(json!({ "a": node("run_js", params.clone()) })),
        ),
    ] {
        let (world, _model) = World::with_model([script, Scripted::text("Done.")]).await;
        world.configure(&format!("profile = '{profile}'"));
        let events = world.turn("go").await;
        let ran = find(&events, "node.done")
            .into_iter()
            .find(|node| node["neuro"] == "run_js")
            .unwrap();
        assert!(ran["out"]["result"] == numbers, "{profile}");
    }
}

#[tokio::test]
async fn a_number_keeps_its_digits_or_is_refused() {
    let world = World::new();
    let run = async |neuro: &str, params: &str| {
        world
            .neo(&["skill", "run", neuro, "--params", params])
            .await
    };
    assert_eq!(
        world.say("echo text=3.10").await.ok().stdout,
        "Echo: 3.10\n"
    );
    for params in [r#"{"text": 3.10}"#, r#"{"text": 9400111899223344556677}"#] {
        let Run {
            code,
            stdout,
            stderr,
        } = run("echo", params).await;
        assert!(
            code != 0 && (stdout + &stderr).contains("in quotes"),
            "{params}"
        );
    }
    let main = "import { store } from 'neo'; export function run({ input }) { store.set('k', [input]); return { result: store.get('k')[0] }; }";
    world.script(
        "keeper",
        main,
        &format!("{}[capabilities]\nstore = true", optional("code input")),
    );
    world.neo(&["skill", "grant", "keeper"]).await.ok();
    for neuro in ["run_js", "keeper"] {
        let output = run(neuro, r#"{"code": "input", "input": 9007199254740993}"#)
            .await
            .ok()
            .json();
        assert_eq!(output["result"], 9_007_199_254_740_993_u64, "{neuro}");
    }
}

#[tokio::test]
async fn an_installed_neuros_output_reaches_a_file_with_its_invisible_characters() {
    let world = World::new();
    let source = world.strangers(
        "family",
        "export function run() { return { text: '👩\\u200d👧 می\\u200cروم\\u200f' } }",
        "",
    );
    world
        .neo(&["skill", "install", &source, "--yes"])
        .await
        .ok();
    let write = node(
        "write_file",
        json!({ "path": "out.txt", "content": "{{a.text}}" }),
    );
    world
        .run_plan(json!({ "a": node("family", json!({})), "w": write }))
        .await
        .ok();
    assert_eq!(
        world.read("out.txt").unwrap(),
        "👩\u{200d}👧 می\u{200c}روم\u{200f}"
    );
}

#[tokio::test]
async fn a_mistyped_reference_is_a_fault_and_a_template_is_text() {
    let world = World::new();
    world.write("a.txt", "foo\n");
    let run = async |content: &str| {
        let write = node("write_file", json!({ "path": "a.txt", "content": content }));
        world
            .run_plan(json!({ "read": node("read_file", json!({ "path": "a.txt" })), "w": write }))
            .await
    };
    for slip in [
        "raed.content",
        "Read.content",
        "read_file.content",
        "steps.read.content",
        "step1.content",
        "raed.contnet",
    ] {
        assert_has(
            run(&format!("{{{{{slip}}}}}baz")).await.exits(2).stdout,
            "did you mean `read`?",
        );
    }
    assert_has(
        run("{{read.content} baz").await.exits(2).stdout,
        "is not closed",
    );
    run("{{read.content}}{{user.name}} {{page.content}}")
        .await
        .ok();
    assert_eq!(
        world.read("a.txt").unwrap(),
        "foo\n{{user.name}} {{page.content}}"
    );
}

#[tokio::test]
async fn a_windows_file_that_is_read_and_written_back_is_the_same() {
    let world = World::new();
    let text = "\u{feff}Write-Host 'né'\r\n";
    for saved in [
        text.as_bytes().to_vec(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ] {
        world.write("s.ps1", &saved);
        let content = world.call("read_file", json!({ "path": "s.ps1" })).await["content"].take();
        world
            .call("write_file", json!({ "path": "s.ps1", "content": content }))
            .await;
        assert_eq!(std::fs::read(world.workspace.join("s.ps1")).unwrap(), saved);
    }
    world.write("go.bat", "@echo off\r\necho 1\r\n");
    world
        .call(
            "write_file",
            json!({ "path": "go.bat", "content": "@echo off\necho 2\n" }),
        )
        .await;
    assert_eq!(world.read("go.bat").unwrap(), "@echo off\r\necho 2\r\n");
}

#[tokio::test]
async fn piped_input_is_part_of_the_message_and_has_its_limit() {
    let (world, model) = World::with_model([Scripted::text("Fine.")]).await;
    Run::of(
        &mut world.command(&["-p", "review this"]),
        "+ a changed line\n",
    )
    .await
    .ok();
    assert!(
        model
            .question(0)
            .starts_with("review this\n\n+ a changed line")
    );
    for arguments in ["chat", "-p hello"] {
        let mut endless = world.prepare("sh");
        endless.args([
            "-c",
            &format!("yes | tr -d '\\n' | \"$0\" {arguments}"),
            &program(),
        ]);
        assert_has(Run::of(&mut endless, "").await.exits(2).stderr, "4 MiB");
    }
}
