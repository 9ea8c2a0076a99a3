//! Follows the labels through a plan before any of it runs, to find what each node will need.

use std::collections::HashMap;
use std::sync::Arc;

use neo_plan::Plan;
use neo_policy::flow::Labels;

use super::Output;
use crate::Neuro;
use crate::permission::Needs;
use crate::scope::{PROJECT_MANAGER, Scope};

pub(crate) struct Foreseen {
    pub needs: Needs,
    /// Its hosts and commands are known, and so are its risks.
    pub is_aimed: bool,
    /// If not, a person is asked as it starts: its project may change, or what it does is not known yet.
    pub can_be_asked_now: bool,
}

impl Scope {
    /// The nodes that will need a yes.
    pub fn foresee(&self, plan: &Plan, neuros: &HashMap<String, Arc<Neuro>>) -> Vec<Foreseen> {
        let asks_for_nothing = |neuro: &Arc<Neuro>| !self.runtime.has_a_standing(neuro);
        if neuros.values().all(asks_for_nothing) {
            return Vec::new();
        }
        let (mut marks, mut foreseen) = (self.marks.lock().clone(), Vec::new());
        let message = self.message();
        for (node, neuro) in plan.in_order().filter_map(|node| Some((node, neuros.get(&node.neuro)?))) {
            let settled = node.settled_params();
            if settled
                .as_ref()
                .is_some_and(|params| self.ledger.repeats(node, params, || plan.not_awaited_by(node)))
            {
                continue;
            }
            let is_complete = settled.is_some();
            let (params, is_aimed) = settled.map_or_else(|| node.foreseen_params(), |params| (params, true));
            // One that cannot be judged will say so as it starts.
            let Ok(mut needs) =
                self.needs_given(&marks, &node.id, neuro, &params, marks.given_to(node, neuro, &message))
            else {
                continue;
            };

            let judged = &needs.judged;
            let with_its_own = |labels: &Labels| labels.clone().with(&judged.own);
            let output =
                Output { labels: with_its_own(&judged.inflow.all()), quoted: with_its_own(&judged.quoted) };
            let left = super::tracking::left_in_files(neuro, &output.labels, &judged.own);
            for place in &judged.writes {
                // It may turn out to be a file or a folder.
                marks.memory.write(place, &left, judged.inflow.reaches_out);
                marks.memory.write(&format!("{place}/"), &left, judged.inflow.reaches_out);
            }
            marks.add_output(&node.id, &output);

            let is_narrowed = is_complete || node.known_params().is_some();
            let is_irreversible = needs.is_irreversible();
            if !is_narrowed {
                needs.node.asks.clear();
            }
            if !is_complete {
                needs.node.params = node.written_params().clone().into();
            }
            let root_may_move = neuros.contains_key(PROJECT_MANAGER) && node.neuro != PROJECT_MANAGER;
            let can_be_asked_now = is_aimed && !root_may_move && (is_complete || !is_irreversible);
            foreseen.extend((!needs.is_met()).then_some(Foreseen { needs, is_aimed, can_be_asked_now }));
        }
        foreseen
    }
}
