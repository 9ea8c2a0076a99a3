//! Reads a plan's JSON into a [`Draft`].

mod nodes;
mod original;

use neo_protocol::{Object, json};
use serde_json::Value;

pub(crate) use self::nodes::check_size;
use self::nodes::{add_node, holds_json, unknown_keys, written_nodes};
use crate::draft::Dialect;
use crate::{Draft, PlanReading};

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
        Value::String(text) if holds_json(text) => match json::parse(text) {
            Ok(parsed) => read(&parsed),
            Err(error) => PlanReading::Plan(Draft::faulty(format!(
                "the plan is not valid JSON: {error}"
            ))),
        },
        Value::Object(fields) if fields.contains_key("nodes") => PlanReading::Plan(graph(fields)),
        other => original::read(other, read),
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
        .extend(unknown_keys(plan, &PLAN_KEYS).map(|message| crate::Fault {
            node: None,
            message,
        }));
    let mut links = Vec::new();
    for (id, node) in &written {
        add_node(&mut draft, id, node);
        links.push(&node["next"]);
    }
    let start = plan.get("start").unwrap_or(&Value::Null);
    if !start.is_null() || links.iter().any(|next| !next.is_null()) {
        draft.dialect = Dialect::Chain;
        original::link(&mut draft, start, &links);
    }
    match plan.get("literal") {
        None | Some(Value::Bool(false)) => {}
        Some(Value::Bool(true)) => draft.dialect = Dialect::Literal,
        Some(_) => draft.faults.push(crate::Fault {
            node: None,
            message: "`literal` must be true or false".into(),
        }),
    }
    draft
}
