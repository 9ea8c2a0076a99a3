//! Holds the repository to what `docs/architecture.md` says of it.

mod modules;

use std::fs;

use proc_macro2::{TokenStream, TokenTree};

use crate::harness::guests::repository;

fn read(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

fn names_in(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(repository().join(folder)).unwrap();
    let mut names: Vec<String> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    names
}

fn dependencies(folder: &str) -> Vec<String> {
    let manifest: toml::Table = read(&format!("{folder}/Cargo.toml")).parse().unwrap();
    let targets = manifest.get("target").and_then(toml::Value::as_table);
    let for_targets = targets.into_iter().flat_map(toml::Table::values);
    for_targets
        .filter_map(|target| target.get("dependencies"))
        .chain(manifest.get("dependencies"))
        .flat_map(|table| table.as_table().unwrap().keys().cloned())
        .collect()
}

/// What the page's table lists for a folder, top first.
fn documented_in(folder: &str) -> Vec<String> {
    let page = read("docs/architecture.md");
    let table = page
        .lines()
        .skip_while(|line| !line.starts_with(&format!("| `{folder}`")))
        .skip(2);
    table
        .map_while(|row| Some(row.strip_prefix("| `")?.split('`').next()?.to_owned()))
        .collect()
}

#[test]
fn every_crate_is_on_the_map_and_depends_only_on_those_above_it() {
    let order = documented_in("host/");
    let mut sorted = order.clone();
    sorted.sort();
    assert_eq!(sorted, names_in("host"));
    for (position, name) in order.iter().enumerate() {
        for used in dependencies(&format!("host/{name}"))
            .iter()
            .filter_map(|used| used.strip_prefix("neo-"))
        {
            assert!(
                order[..position].iter().any(|above| above == used),
                "{name} depends on {used}"
            );
        }
    }
}

#[test]
fn each_heavy_library_stays_in_its_one_crate() {
    let owners = [
        ("wasmtime", "sandbox"),
        ("rusqlite", "store"),
        ("libc", "jail"),
        ("notify", "registry"),
        ("axum", "server"),
        ("async-nats", "remote"),
        ("neo-sandbox", "cli"),
    ];
    for name in names_in("host") {
        for used in dependencies(&format!("host/{name}")) {
            let owner = owners.iter().find(|(library, _)| used.starts_with(library));
            assert!(
                owner.is_none_or(|(_, owner)| *owner == name),
                "{name} uses {used}"
            );
        }
    }
}

/// The path of each of the host's source files, and its text without the tests.
fn host_sources() -> impl Iterator<Item = (String, String)> {
    let sources = walk(&repository().join("host"));
    sources
        .filter(|(path, _)| path.contains("/src/") && !path.ends_with("tests.rs"))
        .map(|(path, text)| {
            (
                path,
                text.split("#[cfg(test)]\nmod tests {")
                    .next()
                    .unwrap()
                    .into(),
            )
        })
}

#[test]
fn the_runtime_has_its_methods_in_one_file() {
    let found = host_sources().filter(|(_, text)| text.contains("impl Runtime {"));
    let paths: Vec<String> = found.map(|(path, _)| path).collect();
    assert_eq!(paths.len(), 1, "{paths:?}");
}

#[test]
fn the_host_takes_the_names_of_bundled_neuros_from_their_roles() {
    let names = neo_bundled::NEUROS.iter().map(|neuro| {
        let manifest: toml::Table = neuro.manifest.parse().unwrap();
        manifest["name"].as_str().unwrap().to_owned()
    });
    // A name of one word, such as `reply`, has other meanings too. It counts where it is compared with a neuro's.
    let (names, words): (Vec<String>, Vec<String>) = names.partition(|name| name.contains('_'));
    assert!(names.contains(&"read_file".into()));
    for (path, text) in sources_outside_the_adapter() {
        for word in &words {
            for compared in [
                "neuro == ",
                "neuro != ",
                "manifest.name == ",
                "manifest.name != ",
            ] {
                assert!(
                    !text.contains(&format!("{compared}\"{word}\"")),
                    "{path} has {word}"
                );
            }
        }
        for literal in string_literals(&text) {
            let mut words = literal.split(|c: char| !c.is_alphanumeric() && c != '_');
            let name = words.find(|word| names.iter().any(|name| name == word));
            assert_eq!(
                name, None,
                "{path} has it; give it a role in skills/roles.toml"
            );
        }
    }
}

#[test]
fn only_the_adapter_spells_the_python_neos_forms() {
    // A packed neuro stores the name of its manifest's file.
    let sources = sources_outside_the_adapter()
        .filter(|(path, _)| !path.ends_with("registry/src/manifest_format.rs"));
    for (path, text) in sources {
        for literal in string_literals(&text) {
            for form in ["conf.json", "code.py", "needs_replan", "{{state."] {
                assert!(!literal.contains(form), "{path} has {form}");
            }
        }
    }
}

#[test]
fn no_event_is_read_by_the_name_of_a_field() {
    for (path, text) in host_sources().filter(|(path, _)| !path.contains("/host/events/")) {
        // A query must repeat an index's condition to use it, and `$` is the whole of a text.
        let text = text
            .replace("data ->> 'status' != 'completed'", "")
            .replace("data ->> '$'", "");
        for by_name in ["data[\"", ".data.get(", "data ->", "(data, '$"] {
            assert!(!text.contains(by_name), "{path} has {by_name}");
        }
    }
}

fn sources_outside_the_adapter() -> impl Iterator<Item = (String, String)> {
    host_sources().filter(|(path, _)| !path.contains("/python-neo/"))
}

/// Also those in macros, and not those in comments.
fn string_literals(source: &str) -> Vec<String> {
    fn within(tokens: TokenStream) -> Vec<String> {
        let mut literals = Vec::new();
        for token in tokens {
            match token {
                TokenTree::Group(group) if !group.stream().to_string().starts_with("doc =") => {
                    literals.extend(within(group.stream()));
                }
                TokenTree::Literal(literal) => literals.push(literal.to_string()),
                _ => {}
            }
        }
        literals
    }
    within(source.parse().unwrap())
}

#[test]
fn no_two_shared_types_have_one_name() {
    let declared_in = |line: &str| {
        let mut words = line.strip_prefix("pub")?.split([' ', '<', '(', ':', ';']);
        words.find(|word| ["struct", "enum", "trait", "type"].contains(word))?;
        words.next().map(str::to_owned)
    };
    let mut declared = std::collections::HashMap::new();
    // Those files stand in for others, on other systems.
    for (path, text) in host_sources().filter(|(path, _)| !path.ends_with("unsupported.rs")) {
        // By Rust's custom, each crate may have these two.
        let names = text.lines().filter_map(declared_in);
        for name in names.filter(|name| name != "Error" && name != "Result") {
            let other = declared.insert(name.clone(), path.clone());
            assert_eq!(other, None, "`{name}` is also in {path}");
        }
    }
    assert!(declared.contains_key("Runtime"));
}

#[test]
fn guests_know_nothing_of_the_host() {
    let skills = names_in("skills")
        .into_iter()
        .map(|name| format!("skills/{name}"));
    let in_rust = skills.filter(|folder| repository().join(folder).join("Cargo.toml").exists());
    for folder in
        in_rust.chain(["sdk/rust", "sdk/bridge", "sdk/js/engine", "sdk/shell"].map(String::from))
    {
        assert!(
            dependencies(&folder)
                .iter()
                .all(|used| !used.starts_with("neo-") || used == "neo-sdk" || used == "neo-bridge"),
            "{folder}"
        );
    }
}

#[test]
fn every_test_guest_is_built_and_used() {
    let tests: String = walk(&repository().join("tests"))
        .filter(|(path, _)| !path.contains("tests/guests"))
        .map(|(_, text)| text)
        .collect();
    for guest in names_in("tests/guests/examples") {
        let quoted = format!("\"{}\"", guest.trim_end_matches(".rs"));
        assert!(
            read("tests/guests/Cargo.toml").contains(&quoted) && tests.contains(&quoted),
            "{guest}"
        );
    }
}

/// The path and text of each Rust file under a folder.
fn walk(folder: &std::path::Path) -> Box<dyn Iterator<Item = (String, String)>> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    Box::new(paths.flat_map(|path| {
        match path.extension() {
            _ if path.is_dir() => walk(&path),
            Some(extension) if extension == "rs" => Box::new(
                [(
                    path.display().to_string(),
                    fs::read_to_string(&path).unwrap(),
                )]
                .into_iter(),
            ),
            _ => Box::new(std::iter::empty()),
        }
    }))
}

#[test]
fn every_test_that_the_security_page_cites_exists() {
    let sources = ["tests/e2e", "tests/external", "host"]
        .into_iter()
        .flat_map(|folder| walk(&repository().join(folder)));
    let sources: String = sources.map(|(_, text)| text).collect();
    let page = read("docs/security.md");
    let is_a_test = |word: &&str| word.matches('_').count() > 2 && !word.contains(['/', ' ']);
    let cited: Vec<&str> = page
        .split('`')
        .skip(1)
        .step_by(2)
        .filter(is_a_test)
        .collect();
    assert!(cited.len() > 30);
    cited
        .iter()
        .for_each(|name| assert!(sources.contains(&format!("fn {name}(")), "{name}"));
}

#[test]
fn every_file_that_the_docs_link_to_exists() {
    use pulldown_cmark::{Event, Parser, Tag};

    let pages = ["", "docs"].into_iter().flat_map(|folder| {
        let names = names_in(folder).into_iter();
        names.map(move |name| repository().join(folder).join(name))
    });
    let mut links = 0;
    for page in pages.filter(|path| path.extension().is_some_and(|it| it == "md")) {
        for event in Parser::new(&fs::read_to_string(&page).unwrap()) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
            else {
                continue;
            };
            let file = dest_url.split('#').next().unwrap();
            if !file.is_empty() && !file.contains("://") {
                links += 1;
                assert!(
                    page.with_file_name(file).exists(),
                    "{} links to {file}",
                    page.display()
                );
            }
        }
    }
    assert!(links > 50, "only {links} links were found");
}
