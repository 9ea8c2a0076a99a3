//! What must hold of each parser, whatever its input. The fuzzer and `tests/e2e/properties.rs` share these.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use neo_plan::{Context, DirectCall, Draft, NodeResults, Plan, PlanReading};
use neo_policy::{GuestRoot, HostPattern, Manifest};
use neo_protocol::json;
use neo_protocol::model::Piece;
use neo_registry::ManifestFormat;
use serde_json::{Value, json};

pub type Property = fn(&[u8]);

/// Each has its seeds in `seeds/NAME.txt`.
pub const ALL: [(&str, Property); 15] = [
    ("plans", plans),
    ("references", references),
    ("direct_calls", direct_calls),
    ("manifests", manifests),
    ("host_patterns", host_patterns),
    ("model_streams", model_streams),
    ("front_matter", front_matter),
    ("requirements", requirements),
    ("script_imports", script_imports),
    ("bridge_requests", bridge_requests),
    ("git_config", git_config),
    ("git_index", git_index),
    ("agreed_rights", agreed_rights),
    ("memories", memories),
    ("mcp_servers", mcp_servers),
];

/// What `--allow` takes covers what it names, and is shown as that.
fn agreed_rights(input: &[u8]) {
    let Ok(right) = neo_policy::Right::parse(&String::from_utf8_lossy(input)) else {
        return;
    };
    let mut ask = neo_policy::Ask::new(right.action, &right.target);
    ask.is_jailed = true;
    let mut agreement = neo_policy::Agreement::default();
    assert!(!agreement.covers("any", &ask));
    agreement.add(right);
    assert!(agreement.covers("any", &ask));
}

/// No text after a memory's labels takes them off.
fn memories(input: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let home = neo_runtime::Home::new(folder.path());
    std::fs::create_dir(home.memory()).unwrap();
    let start = b"<!-- labels: unreadable -->\nText\n";
    std::fs::write(home.memory().join("a.md"), [start, input].concat()).unwrap();
    assert!(!home.memories()[0].sources.is_empty());
}

/// Each server that is taken has a name that is safe in a path and in `config.toml`.
fn mcp_servers(input: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let servers = neo_runtime::read_tool_servers(file.path()).unwrap_or_default();
    for name in servers.into_iter().flatten().map(|server| server.name) {
        assert!(name.starts_with(|c: char| c.is_ascii_alphabetic()));
        assert!(
            name.chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        );
    }
}

static NEUROS: LazyLock<HashMap<String, Arc<Manifest>>> = LazyLock::new(|| {
    let sources = [
        ("say", "inputs.text = { type = 'string' }"),
        (
            "count",
            "inputs.n = { type = 'integer', default = 1 }\noutputs.all = { type = 'array' }",
        ),
        (
            "put",
            "inputs.path = { format = 'path' }\ncapabilities.write = ['**']",
        ),
        (
            "get",
            "inputs.url = { format = 'uri' }\ncapabilities.hosts = ['*']",
        ),
    ];
    let parse = |(name, rest): (&str, &str)| {
        let source = format!("name = '{name}'\ndescription = ''\n{rest}");
        (name.to_owned(), Arc::new(Manifest::parse(&source).unwrap()))
    };
    sources.map(parse).into()
});

/// It is refused with a reason, or else it has an order in which each node follows those that it uses.
fn check(draft: &Draft) -> Option<Plan> {
    let manifest = |name: &str| {
        (
            name.to_owned(),
            NEUROS.get(name).cloned().ok_or("unknown".to_owned()),
        )
    };
    let context = Context {
        manifests: &draft.neuros().into_iter().map(manifest).collect(),
        results: &NodeResults::default(),
        goal: "the goal",
        root: &GuestRoot::default(),
        root_may_move: false,
        follow: &|_| None,
    };
    let plan = neo_plan::check(draft, &context)
        .inspect_err(|faults| assert!(!faults.is_empty()))
        .ok()?;
    let mut ended = HashSet::new();
    for node in plan.in_order() {
        assert!(
            node.sources().all(|source| ended.contains(source)),
            "{} comes too early",
            node.id
        );
        assert!(ended.insert(node.id.as_str()));
        drop((node.resolved_params(), node.predicted_params()));
    }
    assert_eq!(
        neo_plan::PlanGraph::of(&plan).nodes.len(),
        plan.nodes().len()
    );
    Some(plan)
}

fn check_written(plan: &Value) -> Option<Plan> {
    let PlanReading::Plan(draft) = neo_plan::read(plan) else {
        return None;
    };
    check(&draft)
}

pub fn plans(input: &[u8]) {
    json::parse(&String::from_utf8_lossy(input))
        .iter()
        .for_each(|plan| drop(check_written(plan)));
}

/// Text with no braces is left as it is, and so is an item that is put in, whatever braces it has.
pub fn references(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let say = |text: &str| json!({ "neuro": "say", "params": { "text": text } });
    let plan = check_written(&json!({ "nodes": { "a": say("x"), "b": say(&text) } }));
    if !text.contains(['{', '}']) {
        assert_eq!(
            plan.unwrap().nodes()[1].resolved_params().unwrap()["text"],
            *text
        );
    }
    let mut looping = say(&text);
    looping["for_each"] = json!([{ "list": [1, "two"], "Exchange Rate": "{{item}}" }]);
    let plan = check_written(&json!({ "nodes": { "b": looping } }));
    let filled = plan.and_then(|plan| plan.nodes()[0].resolved_params());
    assert!(filled.is_none_or(|items| items.as_array().unwrap().len() == 1));
}

/// Any text comes through whole when it is quoted.
pub fn direct_calls(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let read = |message: &str| {
        check(&DirectCall::parse(message)?.into_draft(|name| NEUROS.get(name).map(|own| &**own)))
    };
    drop(read(&text));
    if !text.contains(['\'', '{']) {
        let plan = read(&format!("say text='{text}'")).unwrap();
        assert_eq!(plan.nodes()[0].resolved_params().unwrap()["text"], *text);
    }
}

/// Consent is stored as what was asked for, so that must read back the same.
pub fn manifests(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let parsed = ManifestFormat::ALL.map(|format| format.parse(&text));
    for manifest in parsed
        .into_iter()
        .chain([Manifest::parse_shared(&text, "foreign")])
        .flatten()
    {
        let request = (manifest.capabilities.clone(), manifest.limits);
        assert_eq!(serde_json::from_value(json!(request)).ok(), Some(request));
        assert!(manifest.asks_beyond(&manifest).is_empty());
        if manifest.verify().is_ok() {
            drop((manifest.input_schema(), manifest.bind(Default::default())));
        }
    }
}

pub fn host_patterns(input: &[u8]) {
    let Ok(pattern) = HostPattern::try_from(String::from_utf8_lossy(input).into_owned()) else {
        return;
    };
    let shown = pattern.to_string();
    assert!(
        shown.chars().all(|c| c.is_ascii_graphic()),
        "{shown:?} could mislead a person"
    );
    assert_eq!(HostPattern::try_from(shown), Ok(pattern));
}

/// Its first word names the format, and each `|` stands for a line's end. The answer is the same however the rest is split.
pub fn model_streams(input: &[u8]) {
    let Some((api, body)) = input
        .iter()
        .position(|byte| *byte == b' ')
        .map(|end| input.split_at(end))
    else {
        return;
    };
    let api = String::from_utf8_lossy(api);
    let body: Vec<u8> = body[1..]
        .iter()
        .map(|byte| if *byte == b'|' { b'\n' } else { *byte })
        .collect();
    let read = |size: usize| {
        let pieces = neo_model::decode(&api, body.chunks(size))?;
        let Some(Piece::Done(answer)) = pieces.last() else {
            panic!("{pieces:?} has no end")
        };
        let calls: Vec<_> = answer
            .tool_calls
            .iter()
            .map(|call| (call.name.clone(), call.arguments.clone()))
            .collect();
        Some((answer.text.clone(), calls, answer.usage))
    };
    let whole = read(usize::MAX);
    assert_eq!(read(1), whole);
    assert_eq!(read(2 + body.len() % 61), whole);
}

/// A name that is accepted can name a folder, and the instructions are the end of the file.
fn front_matter(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Ok((front, body)) = neo_registry::FrontMatter::read(&text, "kit") {
        assert!(!front.name.is_empty() && !front.name.contains(['/', '.', '\n']));
        assert!(text.trim_end().ends_with(body.trim_end()));
    }
}

/// Only a plain name is ever put in an index's address.
fn requirements(input: &[u8]) {
    if let Some(read) = neo_interpreters::Requirement::parse(&String::from_utf8_lossy(input)) {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        assert!(!read.name.is_empty() && read.name.chars().all(is_plain));
        assert!(!read.applies(&[]) || read.applies(&["more".into()]));
    }
}

/// What a script is said to lack is a name that it has, in any of the languages.
fn script_imports(input: &[u8]) {
    let files = ["a.py", "a.js", "a.sh"].map(|path| (path.to_owned(), input.to_vec().into()));
    let report = neo_interpreters::SkillReport::with_no_packages(&Arc::new(files.into()));
    let text = neo_protocol::text::read_loosely(input);
    for script in report.scripts {
        for name in script.lacks.iter().chain(&script.may_lack) {
            assert!(text.contains(name.as_str()) && !name.contains(char::is_control));
        }
    }
}

/// Every byte of a request that is accepted is in one of its fields, or gives a length.
fn bridge_requests(input: &[u8]) {
    // A seed is text, so its letters up to `H` stand for the small numbers that lengths are made of.
    let bytes = input.iter().map(|byte| {
        byte.checked_sub(b'@')
            .filter(|small| *small <= 8)
            .unwrap_or(*byte)
    });
    if let Some(request) = neo_sandbox::BridgeRequest::parse(bytes.collect()) {
        let headers: usize = request
            .headers
            .iter()
            .map(|(name, value)| 8 + name.len() + value.len())
            .sum();
        assert_eq!(
            16 + request.method.len() + request.url.len() + headers + request.body.len(),
            input.len()
        );
    }
}

/// What is kept of a new config is lines of it, names no program, and is kept whole the next time.
fn git_config(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Some(kept) = neo_workspace::harmless_git_config("", &text) {
        for line in kept.split_terminator('\n') {
            let key = line.split('=').next().unwrap().trim().to_lowercase();
            assert!(
                text.contains(line)
                    && !["fsmonitor", "hookspath", "path", "pager"].contains(&key.as_str())
            );
        }
        assert_eq!(neo_workspace::harmless_git_config("", &kept), Some(kept));
    }
}

/// The `stat` of an entry is no part of what is staged.
fn git_index(input: &[u8]) {
    // A seed is text, in which the characters from `@` to `H` stand for small numbers.
    let small = |byte: &u8| {
        byte.checked_sub(b'@')
            .filter(|small| *small <= 8)
            .unwrap_or(*byte)
    };
    let index: Vec<u8> = b"DIRC"
        .iter()
        .copied()
        .chain(input.iter().map(small))
        .collect();
    if neo_workspace::git_indexes_stage_the_same(&index, &index) && index[8..12] != [0; 4] {
        let mut refreshed = index.clone();
        refreshed[12] ^= 1;
        assert!(neo_workspace::git_indexes_stage_the_same(
            &index, &refreshed
        ));
        refreshed[12 + 24] ^= 1;
        assert!(!neo_workspace::git_indexes_stage_the_same(
            &index, &refreshed
        ));
    }
}
