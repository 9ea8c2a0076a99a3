//! Reads a plan's JSON into a [`Draft`].

mod nodes;

use neo_protocol::{Object, json};
use neo_python_neo::plan::{self as python_neo, Links, PlanForm};
use serde_json::Value;

pub(crate) use self::nodes::check_size;
use self::nodes::{EXAMPLE, add_node, unknown_keys, written_nodes};
use crate::draft::Dialect;
use crate::{Draft, Fault, PlanReading};

const PLAN_KEYS: [&str; 8] = [
    "nodes",
    "literal",
    "start",
    "again",
    "reply",
    "ok",
    "description",
    "$schema",
];

/// Reads any form of plan, or JSON text holding one. What is unreadable is a draft with faults.
pub fn read(plan: &Value) -> PlanReading {
    match plan {
        Value::String(text) if json::starts_a_collection(text) => match json::parse(text) {
            Ok(parsed) => read(&parsed),
            Err(error) => PlanReading::Plan(Draft::faulty(format!(
                "the plan is not valid JSON: {error}"
            ))),
        },
        Value::Object(fields) if fields.contains_key("nodes") => PlanReading::Plan(graph(fields)),
        other => match python_neo::form_of(other) {
            Some(PlanForm::Inner(inner)) => read(inner),
            Some(PlanForm::Steps(steps)) => PlanReading::Plan(chain(&steps)),
            Some(PlanForm::Reply) => PlanReading::Reply,
            Some(PlanForm::Question(question)) => PlanReading::Question(question),
            Some(PlanForm::Missing(neuros)) => PlanReading::Missing(neuros),
            None => PlanReading::Plan(Draft::faulty(format!(
                "{} is not a plan; write it like {EXAMPLE}",
                json::describe(plan)
            ))),
        },
    }
}

fn chain(steps: &[Value]) -> Draft {
    if let Err(message) = check_size(steps.len()) {
        return Draft::faulty(message);
    }
    let mut draft = Draft::default();
    for (index, step) in steps.iter().enumerate() {
        add_node(&mut draft, &format!("n{index}"), step);
    }
    let edges = (1..steps.len()).map(|at| (at - 1, at)).collect();
    let faults = Vec::new();
    link(&mut draft, Links { edges, faults });
    draft
}

fn link(draft: &mut Draft, Links { edges, faults }: Links) {
    draft.dialect = Dialect::Chain;
    for (first, second) in edges {
        let id = draft.nodes[first].id.clone();
        draft.nodes[second].after.push(id);
    }
    for (at, message) in faults {
        let node = at.map(|at| draft.nodes[at].id.clone());
        draft.faults.push(Fault { node, message });
    }
}

fn graph(plan: &Object) -> Draft {
    let written = match written_nodes(&plan["nodes"]) {
        Ok(written) => written,
        Err(message) => return Draft::faulty(message),
    };
    let mut draft = Draft::default();
    draft
        .faults
        .extend(unknown_keys(plan, &PLAN_KEYS).map(|message| Fault {
            node: None,
            message,
        }));
    for (id, node) in &written {
        add_node(&mut draft, id, node);
    }
    if let Some(links) = python_neo::links(plan, &written) {
        link(&mut draft, links);
    }
    match plan.get("literal") {
        None | Some(Value::Bool(false)) => {}
        Some(Value::Bool(true)) => draft.dialect = Dialect::Literal,
        Some(_) => draft.faults.push(Fault {
            node: None,
            message: "`literal` must be true or false".into(),
        }),
    }
    draft
}
