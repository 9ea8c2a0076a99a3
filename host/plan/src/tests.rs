//! Reading and checking, on real manifests. Running is tested end to end, with real components.

use std::collections::HashMap;
use std::sync::Arc;

use neo_policy::Manifest;
use serde_json::{Value, json};

use crate::template::Template;
use crate::*;

fn manifests() -> HashMap<String, Result<Arc<Manifest>, String>> {
    let sources = [
        (
            "say",
            "[inputs]\ntext = { type = 'string' }\n[outputs]\nreply = { type = 'string' }",
        ),
        (
            "count",
            "[inputs]\nn = { type = 'integer', default = 1 }\n[outputs]\nn = { type = 'integer' }\nall = { type = 'array' }",
        ),
        (
            "get",
            "[inputs]\npath = { format = 'path' }\n[capabilities]\nread = ['**']",
        ),
        (
            "put",
            "[inputs]\npath = { format = 'path' }\n[capabilities]\nwrite = ['**']",
        ),
    ];
    let parse = |(name, rest): (&str, &str)| {
        let source = format!("name = '{name}'\ndescription = ''\n{rest}");
        (name.to_owned(), Manifest::parse(&source).map(Arc::new))
    };
    sources
        .into_iter()
        .map(parse)
        .chain([("nope".to_owned(), Err("unknown neuro".to_owned()))])
        .collect()
}

fn check_draft(draft: &Draft) -> Result<Plan, Vec<String>> {
    let context = Context {
        manifests: &manifests(),
        results: &NodeResults::default(),
        goal: "the goal",
        root: &neo_policy::GuestRoot::default(),
        root_may_move: false,
        follow: &|_| None,
    };
    check(draft, &context).map_err(|faults| faults.iter().map(Fault::to_string).collect())
}

fn checked(plan: Value) -> Result<Plan, Vec<String>> {
    let PlanReading::Plan(draft) = read(&plan) else {
        panic!("{plan} is no graph")
    };
    check_draft(&draft)
}

fn waits(plan: Value) -> Vec<Vec<usize>> {
    checked(plan)
        .unwrap()
        .nodes
        .into_iter()
        .map(|node| node.waits_for)
        .collect()
}

#[test]
fn every_fault_is_reported_at_once_by_node() {
    let faults = checked(json!({ "nodes": {
        "a": { "neuro": "nope", "retries": 99 },
        "b": { "neuro": "say", "params": { "txt": "x" } },
        "c": { "neuro": "count", "params": { "n": "{{d.all}}" }, "afer": [] },
        "d": { "neuro": "count", "params": { "n": "{{c.m}}" } },
        "e": { "neuro": "say", "params": { "text": "{{zz.reply}}" }, "for_each": "{{b.reply}}", "when": "yes" },
    }}));
    let expected = [
        "node `a`: `retries` must be a whole number from 0 to 10, not the number 99",
        "node `c`: unknown key `afer`; did you mean `after`?",
        "node `a`: unknown neuro",
        "node `b`: unknown parameter `txt` (did you mean `text`?)",
        "node `b`: the parameter `text` is missing",
        "node `c`: `n` must be an integer, but it would get an array",
        "node `d`: `{{c.m}}` names no declared output `m`; use one of `n`, `all`",
        "node `e`: `when` must be one reference, like \"{{a.ok}}\", not the string \"yes\"",
        "node `e`: `for_each` needs a list, but it would get a string",
        "node `e`: `{{zz.reply}}` names no node `zz`; use one of `a`, `b`, `c`, `d`",
        "node `c`: it is in a cycle, c → d → c; remove one of these waits",
    ];
    assert_eq!(faults.unwrap_err(), expected);
}

#[test]
fn braces_that_name_no_node_are_text() {
    let text = "Hello {{name}} }} {{ and {{{b}}}";
    let plan = checked(json!({ "nodes": { "a": { "neuro": "say", "params": { "text": text } } } }))
        .unwrap();
    assert_eq!(plan.nodes[0].params[0].1, Template::Literal(text.into()));
}

#[test]
fn writers_wait_in_dependency_order_then_written_order() {
    let file = |neuro, path| json!({ "neuro": neuro, "params": { "path": path } });
    let plan = json!({ "nodes": {
        "write": { "neuro": "put", "params": { "path": "d/a" }, "after": ["first"] },
        "read": file("get", "./d"),
        "other": file("put", "b"),
        "first": file("put", "d/a"),
        "unknown": file("get", "{{other.x}}"),
    }});
    assert_eq!(
        waits(plan),
        [vec![3], vec![0, 3], vec![], vec![], vec![0, 2, 3]]
    );
}

#[test]
fn the_python_neos_forms_become_one_graph() {
    let chain = json!({ "start": "x", "nodes": { "x": { "neuro": "count", "next": "y" }, "y": { "neuro": "count", "next": null } } });
    for two_nodes in [
        chain.clone(),
        json!({ "ok": true, "flow": chain, "missing": [], "question": null }),
        json!({ "plan": [{ "action": "count", "n": 2 }, "count"] }),
        json!({ "ok": true, "flow": { "plan": ["count", "count"] } }),
        json!({ "ok": true, "flow": [{ "name": "count" }, { "name": "count", "params": { "n": "3" } }] }),
        chain.to_string().into(),
    ] {
        assert_eq!(waits(two_nodes.clone()), [vec![], vec![0]], "{two_nodes}");
    }
    for one_node in [
        json!("count"),
        json!({ "name": "count" }),
        json!({ "plan": { "name": "count" } }),
    ] {
        assert_eq!(waits(one_node).len(), 1);
    }
    for reply in [
        json!("reply"),
        json!({ "type": "reply" }),
        json!({ "plan": "chat" }),
        json!({ "ok": true, "flow": "reply" }),
    ] {
        assert!(matches!(read(&reply), PlanReading::Reply), "{reply}");
    }
    let declined = json!({ "ok": false, "question": "Which?", "missing": ["x"] });
    assert!(matches!(
        read(&json!({ "ok": true, "flow": declined })),
        PlanReading::Question(_)
    ));
    assert!(matches!(
        read(&json!({ "ok": false, "flow": null, "missing": ["x"] })),
        PlanReading::Missing(_)
    ));
}

#[test]
fn state_keys_are_the_latest_output_the_goal_or_text() {
    let plan = json!(["count", "count", { "action": "say", "text": "{{state.n}}" }, { "action": "say", "text": "{{state.goal}} {{state.x}}" }]);
    let nodes = checked(plan).unwrap().nodes;
    assert_eq!(nodes[2].uses, [1]);
    assert_eq!(
        nodes[3].params[0].1,
        Template::Literal("the goal {{state.x}}".into())
    );
}

#[test]
fn what_is_no_plan_is_a_fault() {
    let too_many: Vec<_> = (0..2001).map(|_| "count").collect();
    for (plan, expected) in [
        (json!(7), "is not a plan"),
        (json!({ "nodes": {} }), "has no nodes"),
        (
            json!("{\"nodes\": {\"a\": 1, \"a\": 2}}"),
            "`a` appears twice",
        ),
        (
            json!({ "start": "a", "nodes": { "a": { "neuro": "count" }, "b": { "neuro": "count" } } }),
            "no `next` leads here",
        ),
        (
            json!({ "start": "a", "nodes": { "a": { "neuro": "count", "next": "a" } } }),
            "cycle",
        ),
        (json!(too_many), "the limit is 2000"),
    ] {
        let faults = checked(plan).unwrap_err();
        assert!(faults[0].contains(expected), "{faults:?}");
    }
}

#[test]
fn the_longest_chain_is_checked_without_recursion() {
    let node = |n: usize| {
        (
            format!("n{n}"),
            json!({ "neuro": "count", "after": (n < 1999).then(|| format!("n{}", n + 1)) }),
        )
    };
    assert!(checked(json!({ "nodes": (0..2000).map(node).collect::<Value>() })).is_ok());
}

#[test]
fn a_pipe_must_feed_something() {
    let pipe = |message| check_draft(&DirectCall::parse(message).unwrap().into_draft(|_| None));
    assert!(pipe("count n=2 | count").unwrap().nodes[0].referred_to);
    assert!(pipe("say text={{n0}} | count").unwrap_err()[0].contains("feeds it nothing"));
}
