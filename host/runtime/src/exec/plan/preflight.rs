//! Follows the labels through a plan before any of it runs, to find what each node will need.

use std::collections::HashMap;
use std::sync::Arc;

use neo_plan::{Node, Plan};
use neo_policy::flow::Labels;
use neo_registry::Neuro;
use serde_json::Value;

use crate::approvals::RequiredApprovals;
use crate::exec::authorize::required_approvals;
use crate::exec::context::RunContext;
use crate::flow::{OutputLabels, left_in_files};

pub(crate) struct Preflight {
    pub neuro: Arc<Neuro>,
    pub required: RequiredApprovals,
    /// Its hosts and commands are known, and so are its risks.
    pub has_known_targets: bool,
    /// If not, a person is asked as it starts: its project may change, or what it does is not known yet.
    pub can_be_asked_now: bool,
}

/// The nodes that will need a yes. `params_of` gives a node's, if they are all known.
pub(crate) fn preflight(
    run: &RunContext,
    plan: &Plan,
    neuros: &HashMap<String, Arc<Neuro>>,
    params_of: impl Fn(&Node) -> Option<Value>,
) -> Vec<Preflight> {
    let asks_for_nothing = |neuro: &Arc<Neuro>| !run.host.catalog.consents.is_needed_by(neuro);
    if neuros.values().all(asks_for_nothing) {
        return Vec::new();
    }
    let mut taint = run.taint.lock().clone();
    let mut nodes = Vec::new();
    let message = run.persons_words();
    for (node, neuro) in plan
        .in_order()
        .filter_map(|node| Some((node, neuros.get(&node.neuro)?)))
    {
        let resolved = params_of(node);
        if resolved.as_ref().is_some_and(|params| {
            run.results
                .repeats(node, params, || plan.not_awaited_by(node))
        }) {
            continue;
        }
        let is_complete = resolved.is_some();
        let (params, has_known_targets) =
            resolved.map_or_else(|| node.predicted_params(), |params| (params, true));
        // One that cannot be analysed will say so as it starts.
        let Ok(mut required) = required_approvals(
            run,
            &taint,
            &node.id,
            neuro,
            &params,
            taint.given_to(node, &neuro.manifest, &message),
        ) else {
            continue;
        };

        let analysis = &required.analysis;
        let with_its_own = |labels: &Labels| labels.clone().with(&analysis.own);
        let output = OutputLabels {
            labels: with_its_own(&analysis.inflow.all()),
            quoted: with_its_own(&analysis.quoted),
        };
        let left = left_in_files(neuro, &output.labels, &analysis.own);
        for place in &analysis.writes {
            // It may turn out to be a file or a folder.
            taint
                .memory
                .write(place, &left, analysis.inflow.reaches_out);
            taint
                .memory
                .write(&format!("{place}/"), &left, analysis.inflow.reaches_out);
        }
        taint.add_output(&node.id, &output);

        let is_narrowed = is_complete || node.known_params().is_some();
        let is_irreversible = required.is_irreversible();
        if !is_narrowed {
            required.node.asks.clear();
        }
        if !is_complete {
            required.node.params = node.written_params().clone().into();
        }
        let manager = &run.settings.roles.project_manager;
        let root_may_move = neuros.contains_key(manager) && node.neuro != *manager;
        let can_be_asked_now =
            has_known_targets && !root_may_move && (is_complete || !is_irreversible);
        nodes.extend((!required.is_met()).then_some(Preflight {
            neuro: neuro.clone(),
            required,
            has_known_targets,
            can_be_asked_now,
        }));
    }
    nodes
}
