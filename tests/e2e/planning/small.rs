//! The planner for small models.

use crate::harness::*;

async fn small(answers: impl IntoIterator<Item = Value>) -> (World, Model) {
    let (world, model) = World::with_model(answers.into_iter().map(Scripted::text)).await;
    world.configure("[models.'openai/scripted']\nsmall = true");
    (world, model)
}

fn calls(calls: Value) -> Value {
    json!({ "calls": calls })
}

fn grammar(model: &Model, request: usize) -> String {
    model.requests()[request]["response_format"].to_string()
}

#[tokio::test]
async fn it_sees_the_named_files_and_one_call_makes_a_change_that_neo_reports() {
    let (world, model) = small([calls(
        json!([{ "tool": "append", "path": "a/list.md", "text": "two" }]),
    )])
    .await;
    world.write("a/list.md", "one");
    world.write("other.md", "unnamed");
    assert_eq!(
        world.say("Add two to list.md").await.ok().stdout,
        "Added to the end of `a/list.md`.\n"
    );
    assert_eq!(world.read("a/list.md").unwrap(), "one\ntwo\n");
    let question = model.question(0);
    assert!(
        question.contains("a/list.md:\n```\none") && !question.contains("unnamed"),
        "{question}"
    );
    assert_has(
        grammar(&model, 0),
        r#"{"enum":["append"]},"path":{"enum":["a/list.md"]}"#,
    );
    assert_eq!(
        (model.requests().len(), &model.requests()[0]["temperature"]),
        (1, &json!(0.0))
    );
    world.neo(&["undo"]).await.ok();
    assert_eq!(world.read("a/list.md").unwrap(), "one");
}

#[tokio::test]
async fn a_question_is_offered_no_change_and_is_shown_what_a_search_finds() {
    let (world, model) = small([
        calls(json!([{ "tool": "search", "text": "c++" }])),
        json!({ "answer": "Ida." }),
    ])
    .await;
    world.write("b.txt", "C++\nby Ida\n");
    assert_eq!(world.say("Who teaches c++?").await.ok().stdout, "Ida.\n");
    assert!(!grammar(&model, 0).contains("create"));
    assert_has(model.question(1), "by Ida");
}

#[tokio::test]
async fn a_new_file_never_takes_the_place_of_one_that_was_read() {
    let (world, _model) = small([
        calls(json!([{ "tool": "create", "path": "notes/a.md", "text": "new" }])),
        json!({ "answer": "There is one." }),
    ])
    .await;
    world.write("notes/a.md", "old");
    world.say("Give me an overview of notes").await.ok();
    assert_eq!(world.read("notes/a.md").unwrap(), "old");
}

#[tokio::test]
async fn a_change_whose_meaning_is_plain_is_mended() {
    let (world, _model) = small([
        calls(json!([{ "tool": "create", "path": "c.md", "text": "<a.md> <b.md>" }])),
        calls(json!([{ "tool": "replace", "path": "a.md", "old": "speed", "new": "brisk" }])),
        calls(json!([{ "tool": "replace", "path": "c.md", "old": "two", "new": "speed: low" }])),
    ])
    .await;
    world.write("a.md", "speed: low");
    world.write("b.md", "two\n");
    world.say("Put a.md and b.md together as c.md").await.ok();
    assert_eq!(world.read("c.md").unwrap(), "speed: low\ntwo\n");
    world.say("Make the speed brisk in a.md").await.ok();
    assert_eq!(world.read("a.md").unwrap(), "speed: brisk");
    world.say(r#"Remove "two" from c.md"#).await.ok();
    assert_eq!(world.read("c.md").unwrap(), "speed: low\n");
}

#[tokio::test]
async fn a_choice_that_would_lose_content_or_claim_a_change_is_ruled_out() {
    let (world, model) = small([
        calls(json!([{ "tool": "rewrite", "path": "a.md", "text": "three" }])),
        json!({ "answer": "I have added it." }),
        calls(json!([{ "tool": "replace", "path": "a.md", "old": "one thing or other", "new": "three" }])),
        calls(json!([{ "tool": "copy", "path": "a.md", "to": "b.md" }])),
    ])
    .await;
    world.write("a.md", "one thing or other\n");
    world.write("b.md", "kept");
    let shown = world.say(r#"Add "three" to a.md"#).await.exits(1).stdout;
    assert!(
        shown.contains("changed no file") && !shown.contains("I have"),
        "{shown}"
    );
    assert_eq!(
        ["a.md", "b.md"].map(|path| world.read(path).unwrap()),
        ["one thing or other\n", "kept"]
    );
    assert!(
        ["rewrite", "\"answer\":", "replace"]
            .iter()
            .all(|tool| !grammar(&model, 3).contains(tool))
    );
}

#[tokio::test]
async fn a_file_that_is_dictated_is_made_and_not_only_described() {
    let creating = calls(json!([{ "tool": "create", "path": "a.md", "text": "hi" }]));
    let (world, _model) = small([json!({ "answer": "a.md says hi." }), creating]).await;
    assert_eq!(
        world.say(r#"I want a.md with "hi""#).await.ok().stdout,
        "Created `a.md`.\n"
    );
}

#[tokio::test]
async fn a_neuro_that_suits_the_message_is_offered_too() {
    let checking = calls(json!([{ "tool": "prime_checker", "number": 97 }]));
    let (world, model) = small([checking, json!({ "answer": "Yes." })]).await;
    assert_eq!(world.say("Is 97 prime?").await.ok().stdout, "Yes.\n");
    assert_has(grammar(&model, 0), "prime_checker");
    assert_has(model.question(1), r#""is_prime":true"#);
}

#[tokio::test]
async fn only_a_file_that_is_named_can_be_deleted() {
    for (message, offered) in [
        ("Delete a.txt but keep the .md files", Some(r#"["a.txt"]"#)),
        ("Delete the .md files in old", Some(r#"["old/c.md"]"#)),
        ("Get rid of a.txt, and then read b.md", Some(r#"["a.txt"]"#)),
        (
            "Remove the files ending in .md, except b.md",
            Some(r#"["old/c.md"]"#),
        ),
        ("Don't delete b.md, but delete a.txt", Some(r#"["a.txt"]"#)),
        ("Copy b.md to d.md and delete a.txt", Some(r#"["a.txt"]"#)),
        ("a.txt is junk, so delete it", Some(r#"["a.txt"]"#)),
        ("Delete a.txt, I have b.md now", Some(r#"["a.txt"]"#)),
        (
            "Delete a.txt, b.md is the one to keep",
            Some(r#"["a.txt"]"#),
        ),
        (
            "Throw away a.txt and b.md. old/c.md stays.",
            Some(r#"["a.txt","b.md"]"#),
        ),
        ("Could you clear out the .txt files?", Some(r#"["a.txt"]"#)),
        ("Delete b.md in old", None),
        ("Clean up a.txt", None),
        ("a.txt has a duplicate, remove it", None),
        ("Should I delete a.txt? I am not sure.", None),
        ("Merge a.txt and b.md into d.txt, then delete a.txt", None),
        ("Merge the .md files into d.txt, then delete b.md", None),
        ("Copy *.md to new and delete the .md files", None),
        ("Back up old, then delete old/c.md", None),
        ("Copy everything to new, and delete a.txt", None),
        ("Delete a.txt after copying it to d.txt", None),
        ("Delete b.txt", None),
        ("Remove x from a.txt and b.md", None),
        ("In a.txt there is an x. Delete it.", None),
        ("a.txt has a stray line; remove it", None),
        ("Do not delete a.txt", None),
        ("Add \"delete me\" to a.txt", None),
    ] {
        let (world, model) = small([json!({ "answer": "No." })]).await;
        for path in ["a.txt", "b.md", "old/c.md"] {
            world.write(path, "x");
        }
        world.say(message).await.ok();
        let grammar = grammar(&model, 0);
        let rest = grammar.split_once(r#"["delete"]},"path":{"enum":"#);
        assert_eq!(
            rest.and_then(|(_, rest)| rest.split('}').next()),
            offered,
            "{message}"
        );
    }
}

#[tokio::test]
async fn only_the_changes_that_the_message_asks_for_are_offered() {
    for (message, asked) in [
        ("I would like the names of the .md files", ""),
        ("Give me the gist of a.txt", ""),
        ("Tell me who should fix a.txt", ""),
        ("a.txt", ""),
        ("I need a file called d.txt", "create"),
        ("Rename a.txt to d.txt", "replace move"),
        ("Make a copy of a.txt called d.txt", "create replace copy"),
        ("Sort a.txt", "rewrite"),
        ("Sort the .md files", ""),
        ("List the .md files into d.txt", "create"),
        ("Ajoute \"y\" à a.txt", "append"),
    ] {
        let (world, model) = small([json!({ "answer": "No." })]).await;
        world.write("a.txt", "x");
        world.write("b.md", "");
        world.say(message).await.ok();
        let grammar = grammar(&model, 0);
        let mut offered = vec![
            "create", "append", "replace", "rewrite", "copy", "move", "delete",
        ];
        offered.retain(|tool| grammar.contains(&format!("[\"{tool}\"]")));
        assert_eq!(offered.join(" "), asked, "{message}");
    }
}

#[tokio::test]
async fn a_change_that_was_not_asked_for_is_not_made_even_if_the_server_ignores_the_grammar() {
    let (world, _model) = small([
        calls(json!([{ "tool": "rewrite", "path": "a.sh", "text": "a.sh" }])),
        calls(json!([{ "tool": "delete", "path": "a.sh" }])),
        json!({ "answer": "a.sh" }),
        calls(json!([{ "tool": "rewrite", "path": "b.txt", "text": "sort\nx\ny\n" }])),
        json!({ "answer": "It now reads x, y." }),
        json!({ "answer": "Listo." }),
    ])
    .await;
    world.write("a.sh", "");
    world.write("b.txt", "y\nx\n");
    let before = tree(&world.workspace);
    assert_eq!(
        world.say("Give me the .sh files").await.ok().stdout,
        "a.sh\n"
    );
    assert_has(
        world.say("Sort b.txt").await.exits(1).stdout,
        "changed no file",
    );
    assert_eq!(
        world.say("Borra b.txt").await.ok().stdout,
        "Listo.\n\nNo file was changed.\n"
    );
    assert_eq!(tree(&world.workspace), before);
}

#[tokio::test]
async fn an_edit_drops_only_what_the_message_lets_go() {
    let replace = |old, new| json!({ "tool": "replace", "path": "a.txt", "old": old, "new": new });
    let rewrite = |text| json!({ "tool": "rewrite", "path": "a.txt", "text": text });
    for (message, choice) in [
        (r#"Add "rye" after "eggs" in a.txt"#, replace("eggs", "rye")),
        (
            r#"Replace the first line of a.txt with "rye""#,
            rewrite("rye"),
        ),
        (
            "Remove oat from a.txt but keep the eggs",
            replace("eggs", ""),
        ),
        (
            r#"Replace the whole first line of a.txt with "rye""#,
            rewrite("rye"),
        ),
        (
            r#"Replace everything after milk in a.txt with "rye""#,
            rewrite("rye"),
        ),
        ("Remove eggs from a.txt", rewrite("milk\n}\n")),
        ("Remove eggs from a.txt", rewrite("milk\noat milk\n")),
        ("Replace oat with eggs in a.txt", rewrite("milk\nmilk\n}\n")),
        ("Remove the line before eggs in a.txt", replace("eggs", "")),
        (
            "Don't remove eggs from a.txt, but remove oat",
            replace("eggs", ""),
        ),
        ("Remove eggs from a.txt", replace("}", "")),
        (
            "Remove eggs from a.txt",
            replace("milk\noat milk", "oat milk"),
        ),
        ("Change something in a.txt", replace("eggs", "legs")),
        (
            "Use python to count the lines of a.txt",
            json!({ "tool": "run_python", "code": "open('a.txt', 'w')" }),
        ),
    ] {
        let (world, model) = small([calls(json!([choice]))]).await;
        model.answering(|_| Scripted::text(json!({ "answer": "No." })));
        world.write("a.txt", "milk\noat milk\neggs\n}\n");
        world.say(message).await;
        assert_eq!(
            world.read("a.txt").unwrap(),
            "milk\noat milk\neggs\n}\n",
            "{message}"
        );
        assert!(model.requests().len() > 1, "{message}");
    }
}

#[tokio::test]
async fn an_edit_does_not_drop_a_line_for_being_the_files_name_or_the_verb() {
    let rewrite = |text| calls(json!([{ "tool": "rewrite", "path": "list.txt", "text": text }]));
    for (text, after) in [
        ("remove\n", "list\nremove\neggs\n"),
        ("list\n", "list\nremove\neggs\n"),
        ("list\nremove\n", "list\nremove\n"),
    ] {
        let (world, model) = small([rewrite(text)]).await;
        model.answering(|_| Scripted::text(json!({ "answer": "No." })));
        world.write("list.txt", "list\nremove\neggs\n");
        world.say("Remove eggs from list.txt").await;
        assert_eq!(world.read("list.txt").unwrap(), after, "{text}");
    }
}

#[tokio::test]
async fn an_edit_keeps_the_punctuation_that_it_was_not_asked_about() {
    const BEFORE: &str = "- size: 1,\n- eggs\n";
    let replace = |old, new| json!({ "tool": "replace", "path": "a.txt", "old": old, "new": new });
    let rewrite = |text| json!({ "tool": "rewrite", "path": "a.txt", "text": text });
    for (message, choice, after) in [
        ("Set size to 2 in a.txt", replace("1,", "2"), BEFORE),
        (
            "Set size to 2 in a.txt",
            replace("1,", "2,"),
            "- size: 2,\n- eggs\n",
        ),
        ("Remove eggs from a.txt", rewrite("size 1\n"), BEFORE),
        ("Turn eggs off in a.txt", rewrite("size 1\neggs\n"), BEFORE),
        (
            "Remove eggs from a.txt",
            rewrite("- size: 1,\n"),
            "- size: 1,\n",
        ),
    ] {
        let (world, model) = small([calls(json!([choice]))]).await;
        model.answering(|_| Scripted::text(json!({ "answer": "No." })));
        world.write("a.txt", BEFORE);
        world.say(message).await;
        assert_eq!(world.read("a.txt").unwrap(), after, "{choice}");
    }
}

#[tokio::test]
async fn a_follow_up_deletes_a_file_only_if_it_says_file() {
    let appending = calls(json!([{ "tool": "append", "path": "a.txt", "text": "rye" }]));
    for (message, is_offered) in [
        ("Actually, remove it", false),
        ("Now delete that file", true),
    ] {
        let (world, model) = small([appending.clone(), json!({ "answer": "No." })]).await;
        world.write("a.txt", "oats\n");
        let server = world.serve(&[]).await;
        server.chat("c", "Add rye to a.txt").await;
        server.chat("c", message).await;
        assert_eq!(
            grammar(&model, 1).contains(r#"["delete"]"#),
            is_offered,
            "{message}"
        );
    }
}

#[tokio::test]
async fn a_line_is_not_emptied_unasked_and_a_file_is_not_moved_to_a_name_made_up() {
    let emptying = calls(json!([{ "tool": "replace", "path": "a.md", "old": "on", "new": "" }]));
    let moving = calls(json!([{ "tool": "move", "path": "a.md", "to": "?" }]));
    let (world, _model) = small([emptying, moving, json!({ "answer": "I cannot." })]).await;
    world.write("a.md", "on");
    world.say(r#"Turn "on" to off in a.md"#).await.exits(1);
    assert_eq!(world.read("a.md").unwrap(), "on");
}

#[tokio::test]
async fn an_edit_with_stray_signs_or_a_line_that_is_there_already_is_not_made() {
    let replacing = calls(json!([{ "tool": "replace", "path": "a.md", "old": "7", "new": "?=8" }]));
    let appending = calls(json!([{ "tool": "append", "path": "a.md", "text": "width 7" }]));
    let (world, _model) = small([replacing, appending, json!({ "answer": "I cannot." })]).await;
    world.write("a.md", "width 7\n");
    world.say("Make the 7 in a.md an 8").await.exits(1);
    assert_eq!(world.read("a.md").unwrap(), "width 7\n");
}
