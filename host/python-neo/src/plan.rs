//! Plans: envelopes, short forms, step lists, `start` with `next`, and `{{state.KEY}}`.

use std::collections::HashMap;

use neo_policy::{Manifest, Profile};
use neo_protocol::{Object, json, text};
use serde_json::{Value, json};

/// The name in `{{state.KEY}}`.
pub const STATE: &str = "state";
/// An output that means what Neo's `replan` does.
pub const REPLAN: &str = "needs_replan";

const ALIASES: [(&str, &str); 2] = [
    ("write_file", "code_file_write"),
    ("project_creator", "code_project_manager"),
];

/// What a plan with no `nodes` amounts to.
#[derive(Debug, PartialEq)]
pub enum PlanForm<'a> {
    /// An envelope's content, which is a plan in any form.
    Inner(&'a Value),
    /// Nodes that run one after another.
    Steps(Vec<Value>),
    Reply,
    Question(String),
    /// The planner would need these neuros.
    Missing(Vec<String>),
}

/// `None` if it is no plan.
pub fn form_of(plan: &Value) -> Option<PlanForm<'_>> {
    let one_step = || Some(PlanForm::Steps(vec![as_node(plan)]));
    let fields = match plan {
        Value::String(name) if name == "reply" => return Some(PlanForm::Reply),
        Value::String(_) => return one_step(),
        Value::Array(steps) => return Some(PlanForm::Steps(steps.iter().map(as_node).collect())),
        other => other.as_object()?,
    };
    let inner = ["flow", "plan"]
        .into_iter()
        .map(|key| (key, &plan[key]))
        .find(|(_, inner)| !inner.is_null());
    let names_a_neuro = ["name", "neuro", "action"]
        .iter()
        .any(|key| fields.contains_key(*key));
    match inner.filter(|_| plan["ok"] != false) {
        Some(("plan", Value::String(text))) if !json::starts_a_collection(text) => {
            Some(PlanForm::Reply)
        }
        Some((_, inner)) => Some(PlanForm::Inner(inner)),
        None if plan["type"] == "reply" => Some(PlanForm::Reply),
        None if names_a_neuro => one_step(),
        None => declined(plan),
    }
}

fn declined(plan: &Value) -> Option<PlanForm<'_>> {
    if let Some(question) = plan["question"]
        .as_str()
        .filter(|question| !question.trim().is_empty())
    {
        return Some(PlanForm::Question(question.to_owned()));
    }
    let missing: Vec<_> = plan["missing"]
        .as_array()?
        .iter()
        .filter_map(Value::as_str)
        .map(str::to_owned)
        .collect();
    (!missing.is_empty()).then_some(PlanForm::Missing(missing))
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

/// The order that a graph's `start` and its nodes' `next` give. A node is known by its position.
#[derive(Debug, Default, PartialEq)]
pub struct Links {
    /// The second of each waits for the first.
    pub edges: Vec<(usize, usize)>,
    /// Each with the node that it concerns, if any.
    pub faults: Vec<(Option<usize>, String)>,
}

/// `nodes` are the graph's, each with its id. `None` if it uses neither key.
pub fn links(graph: &Object, nodes: &[(String, Value)]) -> Option<Links> {
    let start = graph.get("start").filter(|start| !start.is_null());
    let nexts = nodes.iter().map(|(_, node)| &node["next"]).enumerate();
    let nexts: Vec<_> = nexts.filter(|(_, next)| !next.is_null()).collect();
    if start.is_none() && nexts.is_empty() {
        return None;
    }
    let index: HashMap<&str, usize> = nodes.iter().map(|(id, _)| id.as_str()).zip(0..).collect();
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

    let mut links = Links::default();
    for (from, next) in nexts {
        match find("next", next) {
            Ok(to) => links.edges.push((from, to)),
            Err(message) => links.faults.push((Some(from), message)),
        }
    }
    match start.map(|start| find("start", start)) {
        Some(Ok(first)) => links.report_unreached(first, nodes.len()),
        Some(Err(message)) => links.faults.push((None, message)),
        None => {}
    }
    Some(links)
}

impl Links {
    /// The Python Neo would skip these without a word.
    fn report_unreached(&mut self, first: usize, nodes: usize) {
        let next_of: HashMap<usize, usize> = self.edges.iter().copied().collect();
        let mut reached = vec![false; nodes];
        for at in std::iter::successors(Some(first), |at| next_of.get(at).copied()).take(nodes) {
            reached[at] = true;
        }
        for at in (0..nodes).filter(|at| !reached[*at]) {
            let message = "no `next` leads here from `start`; link it, or leave `start` out";
            self.faults.push((Some(at), message.into()));
        }
    }
}

/// What `{{state.KEY}}` stands for.
#[derive(Debug, PartialEq)]
pub enum StateValue<Step> {
    /// The person's message.
    Goal,
    OutputOf(Step),
}

/// The Python Neo merged every output into one `state`, so a key means the latest step that gives it.
/// `earlier` are the steps before this one, latest first. `None` leaves the braces as text.
pub fn state_value<'a, Step>(
    key: &str,
    mut earlier: impl Iterator<Item = (Step, &'a Manifest)> + Clone,
) -> Option<StateValue<Step>> {
    let declares_it = |(_, manifest): &(Step, &Manifest)| {
        let outputs = manifest.outputs.as_ref();
        outputs.is_some_and(|outputs| outputs.contains_key(key))
    };
    let (step, _) = match earlier.clone().find(declares_it) {
        Some(declaring) => declaring,
        None if key == "goal" => return Some(StateValue::Goal),
        None => earlier.find(|(_, manifest)| manifest.outputs.is_none())?,
    };
    Some(StateValue::OutputOf(step))
}

/// The names that a step may use for another neuro, each with that neuro. A name that is on offer means itself.
pub fn aliases(
    profile: &Profile,
    has_neuro: impl Fn(&str) -> bool,
) -> impl Iterator<Item = (&'static str, &'static str)> {
    ALIASES.into_iter().filter(move |(alias, neuro)| {
        profile.allows(neuro) && !(profile.allows(alias) && has_neuro(alias))
    })
}
