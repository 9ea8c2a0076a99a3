//! The original Neo's forms of a plan: envelopes, short forms, step lists, and `start` with `next`.

use std::collections::HashMap;

use neo_protocol::{Object, json, text};
use serde_json::{Value, json};

use super::nodes::{EXAMPLE, add_node, check_size, holds_json};
use crate::draft::Dialect;
use crate::{Draft, Fault, PlanReading};

/// `read_inner` reads what an envelope holds, which may be a plan in any form.
pub(crate) fn read(plan: &Value, read_inner: fn(&Value) -> PlanReading) -> PlanReading {
    let invalid = || {
        PlanReading::Plan(Draft::faulty(format!(
            "{} is not a plan; write it like {EXAMPLE}",
            json::describe(plan)
        )))
    };
    let fields = match plan {
        Value::String(name) if name == "reply" => return PlanReading::Reply,
        Value::String(_) => return chain(std::slice::from_ref(plan)),
        Value::Array(steps) => return chain(steps),
        Value::Object(fields) => fields,
        _ => return invalid(),
    };
    let inner = ["flow", "plan"]
        .into_iter()
        .map(|key| (key, &plan[key]))
        .find(|(_, inner)| !inner.is_null());
    match inner.filter(|_| plan["ok"] != false) {
        Some(("plan", Value::String(text))) if !holds_json(text) => PlanReading::Reply,
        Some((_, inner)) => read_inner(inner),
        None if plan["type"] == "reply" => PlanReading::Reply,
        None if ["name", "neuro", "action"]
            .iter()
            .any(|key| fields.contains_key(*key)) =>
        {
            chain(std::slice::from_ref(plan))
        }
        None => declined(plan).unwrap_or_else(invalid),
    }
}

fn declined(plan: &Value) -> Option<PlanReading> {
    if let Some(question) = plan["question"]
        .as_str()
        .filter(|question| !question.trim().is_empty())
    {
        return Some(PlanReading::Question(question.to_owned()));
    }
    let missing: Vec<_> = plan["missing"]
        .as_array()?
        .iter()
        .filter_map(Value::as_str)
        .map(str::to_owned)
        .collect();
    (!missing.is_empty()).then_some(PlanReading::Missing(missing))
}

fn chain(steps: &[Value]) -> PlanReading {
    if let Err(message) = check_size(steps.len()) {
        return PlanReading::Plan(Draft::faulty(message));
    }
    let mut draft = Draft {
        dialect: Dialect::Chain,
        ..Draft::default()
    };
    for (index, step) in steps.iter().enumerate() {
        add_node(&mut draft, &format!("n{index}"), &as_node(step));
        if let (Some(node), Some(previous)) = (draft.nodes.last_mut(), index.checked_sub(1)) {
            node.after.push(format!("n{previous}"));
        }
    }
    PlanReading::Plan(draft)
}

/// A step is a neuro's name, `{action, ...params}`, `{name, params}` or a node.
fn as_node(step: &Value) -> Value {
    let Value::Object(fields) = step else {
        return if step.is_string() {
            json!({ "neuro": step })
        } else {
            step.clone()
        };
    };
    let mut fields: Object = fields.clone();
    if let Some(action) = fields.shift_remove("action") {
        return json!({ "neuro": action, "params": fields });
    }
    if !fields.contains_key("neuro")
        && let Some(name) = fields.shift_remove("name")
    {
        fields.insert("neuro".into(), name);
    }
    fields.into()
}

/// Turns each node's `next` into an edge. `links` has one entry for each node.
pub(crate) fn link(draft: &mut Draft, start: &Value, links: &[&Value]) {
    let ids: Vec<String> = draft.nodes.iter().map(|node| node.id.clone()).collect();
    let index: HashMap<&str, usize> = ids.iter().map(String::as_str).zip(0..).collect();
    let find = |key: &str, id: &Value| match id.as_str() {
        Some(id) => index
            .get(id)
            .copied()
            .ok_or_else(|| format!("`{key}` names no node `{}`", text::shorten(id, 64))),
        None => Err(format!(
            "`{key}` must be a node's id, not {}",
            json::describe(id)
        )),
    };

    let mut next_of = vec![None; ids.len()];
    for (from, next) in links.iter().enumerate().filter(|(_, next)| !next.is_null()) {
        match find("next", next) {
            Ok(to) => {
                draft.nodes[to].after.push(ids[from].clone());
                next_of[from] = Some(to);
            }
            Err(message) => draft.fault(&ids[from], message),
        }
    }
    if start.is_null() {
        return;
    }
    let mut reached = vec![false; ids.len()];
    match find("start", start) {
        Ok(first) => std::iter::successors(Some(first), |at| next_of[*at])
            .take(ids.len())
            .for_each(|at| reached[at] = true),
        Err(message) => {
            return draft.faults.push(Fault {
                node: None,
                message,
            });
        }
    }
    // The original would skip these without a word.
    for (id, _) in ids.iter().zip(reached).filter(|(_, reached)| !reached) {
        draft.fault(
            id,
            "no `next` leads here from `start`; link it, or leave `start` out",
        );
    }
}
