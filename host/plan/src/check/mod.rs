//! Checks a draft whole. Only a plan with no faults can be run.

mod checker;
mod context;
mod node;
mod references;
mod suggestions;

use std::collections::{HashMap, HashSet};

pub use context::Context;
use neo_policy::Footprint;

use crate::order::order;
use crate::{Draft, Fault, Node, Plan};

/// More than a person or a model can act on at once.
const REPORTED_FAULTS: usize = 200;

pub fn check(draft: &Draft, context: &Context<'_>) -> Result<Plan, Vec<Fault>> {
    let mut faults = draft.faults.clone();
    let mut index = HashMap::new();
    for (position, node) in draft.nodes.iter().enumerate() {
        if index.insert(node.id.as_str(), position).is_some() {
            faults.push(Fault::at(&node.id, "two nodes have this id; rename one"));
        }
    }
    let mut nodes = Vec::new();
    let mut needs = Vec::new();
    for position in 0..draft.nodes.len() {
        if faults.len() >= REPORTED_FAULTS {
            faults.truncate(REPORTED_FAULTS);
            return Err(faults);
        }
        let checked = node::check(draft, position, &index, context);
        faults.extend(
            checked
                .faults
                .iter()
                .map(|fault| Fault::at(&draft.nodes[position].id, fault)),
        );
        needs.push(checked.needs);
        nodes.extend(checked.node);
    }

    let order = order(&needs);
    for cycle in &order.cycles {
        let ids: Vec<&str> = cycle
            .iter()
            .chain(cycle.first())
            .map(|at| draft.nodes[*at].id.as_str())
            .collect();
        faults.push(Fault::at(
            ids[0],
            format!(
                "it is in a cycle, {}; remove one of these waits",
                ids.join(" → ")
            ),
        ));
    }
    if !faults.is_empty() {
        return Err(faults);
    }
    let referred: HashSet<usize> = nodes.iter().flat_map(|node| node.uses.clone()).collect();
    referred
        .into_iter()
        .for_each(|position| nodes[position].referred_to = true);
    keep_writers_apart(&mut nodes, &order.sequence, context);
    Ok(Plan {
        nodes,
        sequence: order.sequence,
    })
}

/// Makes each node wait for the earlier ones whose files overlap its own, one of them writing.
fn keep_writers_apart(nodes: &mut [Node], sequence: &[usize], context: &Context<'_>) {
    let mut earlier: Vec<(usize, Footprint)> = Vec::new();
    for &position in sequence {
        let node = &mut nodes[position];
        let known = node
            .known_params()
            .filter(|_| !context.root_may_move)
            .and_then(|(params, _)| {
                Some(
                    node.manifest
                        .bind_what_is_given(params.as_object()?.clone()),
                )
            });
        let footprint = Footprint::of(&node.manifest, known, context.root, context.follow);
        if footprint.is_empty() {
            continue;
        }
        let conflicts = earlier
            .iter()
            .filter(|(_, other)| other.conflicts_with(&footprint));
        node.waits_for.extend(conflicts.map(|(other, _)| *other));
        node.waits_for.sort_unstable();
        node.waits_for.dedup();
        earlier.push((position, footprint));
    }
}
