//! Checks a draft whole. Only a plan with no faults can be run.

mod node;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use neo_policy::{Field, Footprint, GuestRoot, Manifest};
use neo_protocol::Object;
use serde_json::{Value, json};

use crate::order::order;
use crate::reference::Source;
use crate::template::Template;
use crate::{Draft, Fault, NodeResults, OnError};

/// More than a person or a model can act on at once.
const REPORTED_FAULTS: usize = 200;

/// What a draft is checked against.
pub struct Context<'a> {
    /// For each of [`Draft::neuros`], its manifest or why it cannot be used.
    pub manifests: &'a HashMap<String, Result<Arc<Manifest>, String>>,
    /// Nodes of earlier plans, which this one may refer to.
    pub ledger: &'a NodeResults,
    /// The message, for the original's `{{state.goal}}`.
    pub goal: &'a str,
    pub root: &'a GuestRoot,
    /// The plan may change the project, so what its paths will mean is not known.
    pub root_may_move: bool,
    /// Where a path in the workspace really leads, so that two names for one file are seen to overlap.
    pub follow: &'a dyn Fn(&str) -> Option<String>,
}

#[derive(Debug)]
pub struct Plan {
    pub(crate) nodes: Vec<Node>,
    /// An order in which they could run one at a time.
    sequence: Vec<usize>,
}

#[derive(Debug)]
pub struct Node {
    pub id: String,
    pub neuro: String,
    pub on_error: OnError,
    /// Another node uses its output, so its `reply` is not for the user.
    pub referred_to: bool,
    pub(crate) manifest: Arc<Manifest>,
    pub(crate) written_params: Object,
    /// Its `when` and the like, as they were written.
    options: Object,
    pub(crate) params: Vec<(String, Template)>,
    pub(crate) when: Option<Template>,
    pub(crate) for_each: Option<Template>,
    /// The node before it in a pipe.
    pub(crate) fed_by: Option<String>,
    pub(crate) retries: u64,
    /// Nodes whose outputs it uses. If one has none, this one is skipped.
    pub(crate) uses: Vec<usize>,
    /// Those, and the ones in `after`.
    pub(crate) needs: Vec<usize>,
    /// Those, and earlier nodes that touch the same files.
    pub(crate) waits_for: Vec<usize>,
}

pub fn check(draft: &Draft, context: &Context<'_>) -> Result<Plan, Vec<Fault>> {
    let mut faults = draft.faults.clone();
    let mut index = HashMap::new();
    for (position, node) in draft.nodes.iter().enumerate() {
        if index.insert(node.id.as_str(), position).is_some() {
            faults.push(Fault::at(&node.id, "two nodes have this id; rename one"));
        }
    }
    let (mut nodes, mut needs) = (Vec::new(), Vec::new());
    for position in 0..draft.nodes.len() {
        if faults.len() >= REPORTED_FAULTS {
            faults.truncate(REPORTED_FAULTS);
            return Err(faults);
        }
        let checked = node::check(draft, position, &index, context);
        faults.extend(checked.faults.iter().map(|fault| Fault::at(&draft.nodes[position].id, fault)));
        needs.push(checked.needs);
        nodes.extend(checked.node);
    }

    let order = order(&needs);
    for cycle in &order.cycles {
        let ids: Vec<&str> =
            cycle.iter().chain(cycle.first()).map(|at| draft.nodes[*at].id.as_str()).collect();
        faults.push(Fault::at(
            ids[0],
            format!("it is in a cycle, {}; remove one of these waits", ids.join(" → ")),
        ));
    }
    if !faults.is_empty() {
        return Err(faults);
    }
    let referred: HashSet<usize> = nodes.iter().flat_map(|node| node.uses.clone()).collect();
    referred.into_iter().for_each(|position| nodes[position].referred_to = true);
    keep_writers_apart(&mut nodes, &order.sequence, context);
    Ok(Plan { nodes, sequence: order.sequence })
}

/// Makes each node wait for the earlier ones whose files overlap its own, one of them writing.
fn keep_writers_apart(nodes: &mut [Node], sequence: &[usize], context: &Context<'_>) {
    let mut earlier: Vec<(usize, Footprint)> = Vec::new();
    for &position in sequence {
        let node = &mut nodes[position];
        let known = node
            .known_params()
            .filter(|_| !context.root_may_move)
            .and_then(|(params, _)| Some(node.manifest.bind_what_is_given(params.as_object()?.clone())));
        let footprint = Footprint::of(&node.manifest, known, context.root, context.follow);
        if footprint.is_empty() {
            continue;
        }
        let conflicts = earlier.iter().filter(|(_, other)| other.conflicts_with(&footprint));
        node.waits_for.extend(conflicts.map(|(other, _)| *other));
        node.waits_for.sort_unstable();
        node.waits_for.dedup();
        earlier.push((position, footprint));
    }
}

impl Node {
    pub fn is_for_each(&self) -> bool {
        self.for_each.is_some()
    }

    /// The nodes, of this plan or an earlier one, whose outputs it is given or depends on.
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        let mut references = Vec::new();
        let templates =
            self.params.iter().map(|(_, template)| template).chain(&self.when).chain(&self.for_each);
        templates.for_each(|template| template.collect_references(&mut references));
        let named = references.into_iter().filter_map(|reference| match &reference.source {
            Source::Node(id) => Some(id.as_str()),
            Source::Item => None,
        });
        named.chain(self.fed_by.as_deref())
    }

    /// Its params, or the list of them, if no other node has a part in them.
    pub fn settled_params(&self) -> Option<Value> {
        crate::schedule::resolve(self, &NodeResults::default()).ok().filter(|_| self.fed_by.is_none())
    }

    /// Its literal params, and of a URL with references in it, as much as settles its host. Also whether
    /// those settle every host and command that it is given.
    pub fn foreseen_params(&self) -> (Value, bool) {
        let has_format =
            |name: &str, format| self.manifest.input(name).is_some_and(|(_, field)| field.has_format(format));
        let foreseen = |(name, template): &(String, Template)| {
            let value = match template {
                Template::Literal(value) => value,
                Template::Text(parts) if has_format(name, "uri") => match parts.first()? {
                    Template::Literal(start)
                        if start.as_str()?.split_once("://")?.1.contains(['/', '?', '#']) =>
                    {
                        start
                    }
                    _ => return None,
                },
                _ => return None,
            };
            Some((name.clone(), value.clone()))
        };
        let known: Object = self.params.iter().filter_map(foreseen).collect();
        let is_open = |name: &String| {
            let is_given = self.fed_by.is_some() || self.params.iter().any(|(given, _)| given == name);
            is_given && !known.contains_key(name) && (has_format(name, "uri") || has_format(name, "command"))
        };
        let is_aimed =
            !self.manifest.inputs.keys().chain(self.params.iter().map(|(name, _)| name)).any(is_open);
        (known.into(), is_aimed)
    }

    pub fn written_params(&self) -> &Object {
        &self.written_params
    }

    /// The params that are known before anything runs, and whether that is all of them. `None` if one
    /// that narrows its grant is not among them.
    pub fn known_params(&self) -> Option<(Value, bool)> {
        let is_fixed = self.for_each.is_none() && self.fed_by.is_none();
        let mut known = Object::new();
        for (name, template) in &self.params {
            if let Template::Literal(value) = template {
                known.insert(name.clone(), value.clone());
            }
        }
        let is_open = |(name, field): (&String, &Field)| {
            let mut names = std::iter::once(name).chain(field.aliases());
            let is_written = self.params.iter().any(|(given, _)| names.clone().any(|name| name == given));
            field.narrows_the_grant()
                && !names.any(|name| known.contains_key(name))
                && (is_written || self.fed_by.is_some())
        };
        let is_complete = is_fixed && known.len() == self.params.len();
        (!self.manifest.inputs.iter().any(is_open)).then(|| (known.into(), is_complete))
    }
}

impl Plan {
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Each after all that it waits for.
    pub fn in_order(&self) -> impl Iterator<Item = &Node> {
        self.sequence.iter().map(|position| &self.nodes[*position])
    }

    /// The nodes that this one does not wait for, either directly or through others.
    pub fn not_awaited_by(&self, node: &Node) -> Vec<&Node> {
        let mut is_awaited = vec![false; self.nodes.len()];
        let mut rest = Vec::new();
        for &position in self.sequence.iter().rev() {
            let other = &self.nodes[position];
            if is_awaited[position] || other.id == node.id {
                other.waits_for.iter().for_each(|awaited| is_awaited[*awaited] = true);
            } else {
                rest.push(other);
            }
        }
        rest
    }

    /// What a pipe gives a node, written as references.
    fn fed_params(&self, node: &Node) -> Option<Value> {
        let feeder = self.nodes.iter().find(|feeder| Some(&feeder.id) == node.fed_by.as_ref())?;
        let fed = |(name, field): (&String, &neo_policy::Field)| {
            let names = || std::iter::once(name).chain(field.aliases());
            let output = names().find(|name| {
                feeder.manifest.outputs.as_ref().is_some_and(|outputs| outputs.contains_key(*name))
            })?;
            (!names().any(|name| node.written_params.contains_key(name)))
                .then(|| (name.clone(), json!(format!("{{{{{}.{output}}}}}", feeder.id))))
        };
        Some(node.manifest.inputs.iter().filter_map(fed).collect())
    }

    /// The graph for a `debug` event. `after` has every edge; `start` and `next` are for the
    /// original's clients, which can draw only a chain.
    pub fn to_flow(&self) -> Value {
        let mut next = vec![None; self.nodes.len()];
        for node in self.nodes.iter().rev() {
            node.needs.iter().for_each(|needed| next[*needed] = Some(&node.id));
        }
        let entry = |(node, next): (&Node, Option<&String>)| {
            let after: Vec<_> = node.needs.iter().map(|needed| &self.nodes[*needed].id).collect();
            let mut entry =
                json!({ "neuro": node.neuro, "params": node.written_params, "after": after, "next": next });
            let options =
                node.options.clone().into_iter().chain(self.fed_params(node).map(|fed| ("fed".into(), fed)));
            options.for_each(|(key, value)| entry[key] = value);
            (node.id.clone(), entry)
        };
        let start = self.nodes.iter().find(|node| node.needs.is_empty()).map(|node| &node.id);
        json!({ "start": start, "nodes": self.nodes.iter().zip(next).map(entry).collect::<Object>() })
    }
}
