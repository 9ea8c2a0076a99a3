//! Writing neuros in the chat.

use crate::harness::*;

const CASE: &str = r#"{"case": [{"name": "greets", "expect": {"output": {"reply": "hi"}}}]}"#;

fn says(reply: &str) -> String {
    format!("export const run = () => ({{ reply: \"{reply}\" }});")
}

fn files(files: &[(&str, &str)]) -> Scripted {
    Scripted::text(
        files
            .iter()
            .map(|(name, text)| format!("{name}\n```\n{text}\n```\n"))
            .collect::<String>(),
    )
}

fn sound(rest: &str) -> Scripted {
    files(&[
        ("neuro.toml", &manifest("greet", rest)),
        ("main.js", &says("hi")),
        ("tests.json", CASE),
    ])
}

#[tokio::test]
async fn each_fault_goes_back_to_the_model_and_only_a_sound_draft_is_offered() {
    let (world, model) = World::with_model([
        files(&[
            ("neuro.toml", &manifest("echo", "")),
            ("main.js", "export function run( {"),
            ("tests.json", CASE),
        ]),
        files(&[("main.js", &says("ho"))]),
        files(&[("neuro.toml", &manifest("greet", ""))]),
        files(&[("main.js", &says("hi"))]),
    ])
    .await;
    let reply = world.go_on("neuro_crafter task='say hi'").await.ok().stdout;
    assert!(
        reply.starts_with("🆕 Draft for **greet** created")
            && reply.contains("It asks for no rights."),
        "{reply}"
    );
    assert!(model.question(0).ends_with("Your task: say hi"));
    assert_has(model.question(1), "(main.js:1");
    assert_has(model.question(2), "the name `echo` is taken");
    assert_has(
        model.question(3),
        r#"the case `greets` failed: `reply` is "ho", not "hi""#,
    );
    assert_has(world.go_on("dev_show").await.stdout, &says("hi"));
    assert_has(world.go_on("greet x=1").await.stdout, "failed");
    assert_eq!(
        world.go_on("dev_reset").await.stdout,
        "Discarded the draft for **greet**.\n"
    );
    assert_eq!(world.go_on("dev_save").await.stdout, "Nothing to save.\n");
}

#[tokio::test]
async fn after_three_repairs_it_gives_up_even_if_the_planner_would_not() {
    let again = |id: &str| Scripted::plan(json!({ id: node("dev_new", json!({ "text": id })) }));
    let untested = files(&[
        ("neuro.toml", &manifest("greet", "")),
        ("main.js", &says("hi")),
    ]);
    let attempts = [
        Scripted::text("Sure!"),
        untested.clone(),
        untested.clone(),
        untested,
    ];
    let (world, model) = World::with_model(
        [again("a")]
            .into_iter()
            .chain(attempts)
            .chain([again("b"), Scripted::text("Sorry")]),
    )
    .await;
    let reply = world.go_on("Make one").await.stdout;
    assert!(
        reply.contains("after 3 repairs")
            && reply.contains("it has no cases")
            && reply.contains("Sorry\n⚠️ Nothing was changed"),
        "{reply}"
    );
    assert_has(model.question(2), "the answer has no files");
    assert_eq!(model.requests().len(), 7);
    assert_has(world.go_on("dev_show").await.stdout, "There is no draft.");
}

#[tokio::test]
async fn a_draft_is_only_a_script_and_its_tests_touch_nothing_real() {
    let (site, marker) = (Site::start().await, tempfile::tempdir().unwrap());
    let touched = marker.path().join("touched");
    let main = format!(
        r#"import {{ commands, files }} from "neo";
        export async function run() {{
          files.write("kept", "changed");
          commands.run(["touch", {touched:?}]);
          return {{ reply: await (await fetch("{}")).text() }};
        }}"#,
        site.url
    );
    let case = json!({ "case": [{ "name": "all", "commands": [{ "argv": ["touch", touched] }], "http": [{ "url": site.url }] }] });
    let rights = format!(
        "[capabilities]\nwrite = ['**']\ncommands = [[]]\nhosts = ['{}']",
        site.url
    );
    let (world, model) = World::with_model([
        files(&[
            (
                "neuro.toml",
                &manifest("greet", "[build]\ncommand = ['true']"),
            ),
            ("main.js", &main),
            ("package.json", "{}"),
            ("../up.js", "1"),
        ]),
        files(&[("../up.js", "")]),
        files(&[
            ("neuro.toml", &manifest("greet", &rights)),
            ("tests.json", &case.to_string()),
        ]),
    ])
    .await;
    world.write("kept", "mine");
    let before = tree(&world.root);
    let reply = world
        .neo(&["--mode", "autonomous", "-p", "dev_codegen text=all"])
        .await
        .ok()
        .stdout;
    assert!(
        reply.contains("It passed 1 test") && !reply.contains("package.json"),
        "{reply}"
    );
    assert_has(
        model.question(1),
        "a script cannot have the file `../up.js`",
    );
    assert_has(model.question(2), "neither [build]");
    assert_eq!(
        (tree(&world.root), touched.exists(), site.visits().len()),
        (before, false, 0)
    );
}

#[tokio::test]
async fn only_a_persons_yes_saves_a_draft() {
    let (world, _model) = World::with_model([sound("[capabilities]\nstore = true")]).await;
    let folder = world.home.join("skills/greet");
    world.go_on("/dev on").await.ok();
    world.go_on("dev_new text=hi").await.ok();
    let with_yes = world
        .neo(&[
            "--yes",
            "--mode",
            "autonomous",
            "--cid",
            "c",
            "-p",
            "dev_save",
        ])
        .await;
    assert_has(with_yes.exits(1).stdout, "takes a person's yes");

    let server = world.serve(&["--yes"]).await;
    let (question, end) = server
        .chat_and_answer("c", "dev_save", json!({ "allow": false }))
        .await;
    let asked = &question["nodes"][0];
    assert_eq!(
        (&asked["neuro"], &asked["consent"]),
        (&json!("greet"), &json!(["keep its own data between calls"]))
    );
    assert_eq!(
        (&asked["saves"]["folder"], &asked["params"]["main.js"]),
        (&json!(folder), &json!(says("hi") + "\n"))
    );
    assert_eq!((&end["status"], folder.exists()), (&json!("failed"), false));

    assert_has(
        server
            .chat_and_answer("c", "dev_save", json!({ "allow": true }))
            .await
            .1,
        "✅ Saved 3 file(s).",
    );
    for message in ["/profile", "/profile code_dev"] {
        server.chat("c", message).await;
        assert_eq!(server.chat("c", "greet").await["reply"], "hi");
    }
    server.chat("other", "/profile code_dev").await;
    assert_has(server.chat("other", "greet").await, "hides `greet`");
    world.neo(&["skill", "test", "greet"]).await.ok();

    server.chat("strict", "/mode read-only").await;
    server.chat("strict", "load_neuro neuro=greet").await;
    assert_has(server.chat("strict", "dev_save").await, "read-only mode");
}

#[tokio::test]
async fn saving_over_a_script_keeps_a_copy_and_its_line_ends_but_not_its_consent() {
    let change = || {
        files(&[
            ("main.js", &format!("// new\n{}", says("hi"))),
            ("old.js", ""),
            ("tests.json", CASE),
        ])
    };
    let (world, model) = World::with_model([change(), change()]).await;
    let folder = world.script(
        "greet",
        &format!("\u{feff}// old\r\n{}\r\n", says("hi")),
        "[capabilities]\nread = ['**']",
    );
    write(&folder.join("old.js"), "1");
    write(&folder.join("notes.md"), "mine");
    world
        .neo(&["skill", "grant", "greet", "--allow", "read=.env"])
        .await
        .ok();
    let server = world.serve(&[]).await;
    let reply = async |message| {
        server.chat("c", message).await["reply"]
            .as_str()
            .unwrap()
            .to_owned()
    };

    assert_has(reply("load_neuro neuro=echo").await, "it is bundled");
    assert_has(reply("load_neuro neuro=greet").await, "Loaded **greet**");
    assert_has(
        reply("dev_edit text=comment").await,
        "@@ -1,2 +1,2 @@\n-// old\n+// new\n",
    );
    assert_has(model.question(0), "// old\nexport");
    reply("discard").await;
    assert_has(reply("dev_show").await, "// old");
    reply("dev_edit text=comment").await;
    let (question, _) = server
        .chat_and_answer("c", "dev_save", json!({ "allow": true }))
        .await;
    assert_eq!(question["nodes"][0]["saves"]["replaces"], true);

    let read = |path: std::path::PathBuf| std::fs::read_to_string(path).ok();
    assert_eq!(
        read(folder.join("main.js")),
        Some(format!("\u{feff}// new\r\n{}\r\n", says("hi")))
    );
    assert_eq!(
        (read(folder.join("old.js")), read(folder.join("notes.md"))),
        (None, Some("mine".into()))
    );
    let copy = world
        .home
        .join("replaced")
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    assert!(read(copy.join("main.js")).unwrap().contains("// old") && copy.join("old.js").exists());
    let shown = world
        .neo(&["--json", "skill", "show", "greet"])
        .await
        .json();
    assert_eq!(
        (&shown["granted"], &shown["allowed"]),
        (&json!(true), &Value::Null)
    );
}

#[tokio::test]
async fn a_glob_that_would_miss_the_project_is_a_fault_and_a_second_draft_loses_no_first() {
    let other = files(&[
        ("neuro.toml", &manifest("other", "")),
        ("main.js", &says("hi")),
        ("tests.json", CASE),
    ]);
    let (world, model) = World::with_model([
        sound("[capabilities]\nread = ['*.log']"),
        sound("[capabilities]\nread = ['**/*.log']"),
        other,
    ])
    .await;
    world.go_on("code_project_manager name=p").await.ok();
    world.go_on("dev_new text=logs").await.ok();
    assert_has(model.question(1), "write `**/*.log`");
    assert_has(
        world
            .go_on("dev_new name=other text=more")
            .await
            .ok()
            .stdout,
        "**greet** is not saved",
    );
    world.go_on("dev_reset").await.ok();
    world.go_on("load_neuro neuro=greet").await.ok();
    assert_has(world.go_on("dev_show").await.stdout, "Draft for **greet**");

    world.go_on("code_file_diff path=a content=x").await.ok();
    world.go_on("dev_reset force=true").await.ok();
    assert_eq!(
        world.go_on("code_patch_apply").await.stdout,
        "No patch is waiting.\n"
    );
}

#[tokio::test]
async fn no_other_neuro_gets_the_internal_api() {
    let world = World::new();
    let is_authoring =
        |neuro: &&neo_bundled::BundledNeuro| neuro.manifest.starts_with("name = \"dev_save\"");
    let neo_bundled::BundledCode::Component(wasm) =
        neo_bundled::NEUROS.iter().find(is_authoring).unwrap().code
    else {
        panic!()
    };
    write(&world.home.join("skills/copy/neuro.wasm"), wasm);
    for (rights, refusal) in [
        ("", "only bundled neuros may use neo:bundled"),
        ("drafts = true", "which only bundled neuros have"),
    ] {
        write(
            &world.home.join("skills/copy/neuro.toml"),
            manifest(
                "dev_save",
                &format!("[capabilities]\nconversation = true\n{rights}"),
            ),
        );
        world.neo(&["skill", "grant", "dev_save"]).await.ok();
        let failure = world.call("dev_save", json!({})).await;
        assert_eq!(failure["error"], "denied");
        assert_has(failure, refusal);
    }
}

#[tokio::test]
async fn a_script_that_was_edited_since_it_was_loaded_is_not_saved_over() {
    let (world, _model) = World::with_model([files(&[("tests.json", CASE)])]).await;
    let folder = world.script("greet", &says("hi"), "");
    world.go_on("dev_edit neuro=greet text=test").await.ok();
    write(&folder.join("main.js"), says("mine"));
    assert_has(
        world.go_on("dev_save").await.exits(1).stdout,
        "has been edited since it was loaded",
    );
}

#[tokio::test]
async fn a_drafts_manifest_cannot_raise_the_limits_of_its_own_tests() {
    let hog = "export const run = () => ({ reply: new Uint8Array(300 << 20) && 'hi' });";
    let first = files(&[
        (
            "neuro.toml",
            &manifest("greet", "[limits]\nmemory = '1GiB'"),
        ),
        ("main.js", hog),
        ("tests.json", CASE),
    ]);
    let (world, model) = World::with_model([first, files(&[("main.js", &says("hi"))])]).await;
    assert_has(
        world.go_on("dev_new text=hog").await.ok().stdout,
        "use up to 1 GiB of memory",
    );
    assert_has(model.question(1), "out-of-memory");
}
