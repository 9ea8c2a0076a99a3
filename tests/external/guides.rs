//! Builds and tests each template, and each example in `docs/languages`.

use std::fs;

use crate::harness::*;

macro_rules! each {
    ($check:ident: $($test:ident $argument:literal),*) => {
        $(#[tokio::test]
        async fn $test() {
            $check($argument).await;
        })*
    };
}

each!(template: rust_template "rust", script_template "js", typescript_template "ts", python_template "python",
    go_template "go", c_template "c");
each!(guide: rust_guide "rust", javascript_guide "javascript", python_guide "python", commands_guide "commands",
    foreign_guide "foreign");

async fn template(lang: &str) {
    let world = World::new();
    world
        .neo(&["skill", "new", "Greet_me", "--lang", lang])
        .await
        .ok();
    assert_has(
        world.neo(&["skill", "build", "Greet_me"]).await.ok().stdout,
        "It is live",
    );
    let tested = world.neo(&["skill", "test", "Greet_me"]).await.ok();
    assert_has(tested.stdout, "1 passed, 0 failed");
    assert!(!tested.stderr.contains("warning"), "{}", tested.stderr);
    assert_eq!(
        world.call("Greet_me", json!({ "name": "Zoë" })).await,
        json!({ "reply": "Hello, Zoë!" })
    );
}

/// An example is a section with blocks that each come straight after a line like `` `main.js`: ``.
async fn guide(name: &str) {
    let page =
        fs::read_to_string(guests::repository().join(format!("docs/languages/{name}.md"))).unwrap();
    let mut examples = 0;
    for section in page.split("\n## ") {
        let pieces: Vec<&str> = section.split("```").collect();
        let files = pieces.chunks_exact(2).filter_map(|pair| {
            let path = pair[0].strip_suffix("`:\n")?.rsplit_once("\n`")?.1;
            Some((path, pair[1].split_once('\n')?.1))
        });
        let files: Vec<_> = files.collect();
        let shell_blocks = pieces
            .iter()
            .filter(|piece| piece.starts_with("sh\n"))
            .count();
        assert_eq!(
            files.len() + shell_blocks,
            pieces.len() / 2,
            "a block is not tested in:\n{section}"
        );
        if files.is_empty() {
            continue;
        }
        let world = World::new();
        let mut folder = world.home.join("skills/example");
        if let Some(new) = section
            .lines()
            .find_map(|line| line.strip_prefix("neo skill new "))
        {
            let words: Vec<&str> = new.split(' ').collect();
            world
                .neo(&[&["skill", "new"], words.as_slice()].concat())
                .await
                .ok();
            folder.set_file_name(words[0]);
        }
        files
            .iter()
            .for_each(|(path, text)| write(&folder.join(path), text));
        for command in ["build", "test"] {
            Run::of(world.command(&["skill", command]).current_dir(&folder), "")
                .await
                .ok();
        }
        examples += 1;
    }
    assert!(examples > 0);
}

#[test]
fn no_guide_is_left_out() {
    for guide in fs::read_dir(guests::repository().join("docs/languages")).unwrap() {
        let name = guide
            .unwrap()
            .path()
            .file_stem()
            .unwrap()
            .display()
            .to_string();
        assert_has(
            include_str!("guides.rs"),
            &format!("{name}_guide \"{name}\""),
        );
    }
}
