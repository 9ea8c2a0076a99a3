//! The nodes that have ended in a turn, across all of its plans, and which of them a later plan need not run again.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use neo_protocol::{Failure, Object, json};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::Node;

#[derive(Debug)]
pub struct NodeResult {
    pub id: String,
    pub neuro: String,
    /// With references filled in. A `for_each` node has a list, one for each item.
    pub params: Value,
    pub result: Result<Value, Failure>,
    /// Of a `for_each` that failed, the output of the items that did not.
    pub partial: Option<Value>,
}

impl NodeResult {
    /// Its output, or its failure as a person is shown it.
    pub fn out(&self) -> Value {
        self.result
            .clone()
            .unwrap_or_else(|failure| failure.to_json())
    }

    /// As a planner or a replier gets it. A failure says what happened, and not its remedy.
    pub fn for_model(&self) -> Value {
        let mut entry = json!({ "id": self.id, "neuro": self.neuro, "params": self.params });
        match &self.result {
            Ok(out) => entry["out"] = out.clone(),
            Err(failure) => {
                entry["error"] = failure.kind.as_str().into();
                entry["message"] = failure.message.clone().into();
                if let Some(partial) = &self.partial {
                    entry["out"] = partial.clone();
                }
            }
        }
        entry
    }
}

/// What one call, or all of a node's, did to the world.
#[derive(Debug, Clone, Default)]
pub struct Effects {
    /// It did something that a second try would do twice.
    pub is_irreversible: bool,
    /// In files or stored values.
    pub has_changed: bool,
    /// The files that it opened.
    pub read: BTreeSet<String>,
    pub written: BTreeSet<String>,
}

impl Effects {
    pub(crate) fn add(&mut self, other: &Self) {
        self.is_irreversible |= other.is_irreversible;
        self.has_changed |= other.has_changed;
        self.read.extend(other.read.iter().cloned());
        self.written.extend(other.written.iter().cloned());
    }

    fn any(&self) -> bool {
        self.is_irreversible || self.has_changed
    }
}

#[derive(Debug, Default)]
pub struct NodeResults(Mutex<ResultsInner>);

#[derive(Debug, Default)]
struct ResultsInner {
    in_order: Vec<Arc<NodeResult>>,
    /// A later plan may use an id again. References mean the latest.
    by_id: HashMap<String, (Arc<NodeResult>, EndState)>,
    project: Option<String>,
    /// The nodes that had an effect, in the order that they ended.
    changes: Vec<NodeChange>,
    /// Calls of failed nodes that must not be made again, by [`Self::call_key`]: items that finished, and
    /// calls that failed after doing something irreversible.
    spent: HashMap<String, (Result<Value, Failure>, EndState)>,
    weight: usize,
    /// The ids of those whose output a node that finished has used.
    passed_on: BTreeSet<String>,
    /// The files that a node has read and left as they were.
    read: BTreeSet<String>,
}

/// How things stood when a node or a call ended.
#[derive(Debug)]
struct EndState {
    project: Option<String>,
    /// How many [`ResultsInner::changes`] there had been.
    changes: usize,
    effects: Effects,
}

#[derive(Debug)]
struct NodeChange {
    id: String,
    neuro: String,
    written_params: Object,
    has_changed: bool,
    /// `None` if it may have written anything, as a workflow or a sub-agent may.
    written: Option<BTreeSet<String>>,
}

impl NodeChange {
    fn wrote_any_of(&self, paths: &BTreeSet<String>) -> bool {
        self.written
            .as_ref()
            .is_none_or(|written| !written.is_disjoint(paths))
    }
    fn is_by(&self, node: &Node) -> bool {
        (&self.id, &self.neuro, &self.written_params)
            == (&node.id, &node.neuro, &node.written_params)
    }
}

impl NodeResults {
    /// For a result that changed nothing.
    pub fn add(&self, record: Arc<NodeResult>) {
        self.0.lock().add(record, Effects::default());
    }

    /// For a value that a plan is given before it starts. Null stands for one that is not known yet, and may hold anything.
    pub fn add_input(&self, id: &str, source: &str, value: Value) {
        self.add(Arc::new(NodeResult {
            id: id.into(),
            neuro: source.into(),
            params: json!({}),
            result: Ok(value),
            partial: None,
        }));
    }

    pub(crate) fn add_node(&self, node: &Node, record: Arc<NodeResult>, effects: Effects) {
        let mut entries = self.0.lock();
        if effects.any() {
            let delegates = node.manifest.capabilities.plan || node.manifest.capabilities.agents;
            let change = NodeChange {
                id: node.id.clone(),
                neuro: node.neuro.clone(),
                written_params: node.written_params.clone(),
                has_changed: effects.has_changed,
                written: (!delegates).then(|| effects.written.clone()),
            };
            entries.changes.push(change);
        }
        // A search opens many files, and shows only a few lines of them.
        let searches = node
            .manifest
            .inputs
            .values()
            .any(|input| input.has_format("search-path"));
        if record.result.is_ok() && !searches {
            entries
                .read
                .extend(effects.read.difference(&effects.written).cloned());
        }
        entries.passed_on.remove(&node.id);
        if record.result.is_ok() {
            entries.passed_on.extend(node.sources().map(str::to_owned));
        }
        entries.add(record, effects);
    }

    pub fn has_read(&self, path: &str) -> bool {
        self.0.lock().read.contains(path)
    }

    pub fn has_had_an_effect(&self) -> bool {
        !self.0.lock().changes.is_empty()
    }

    pub fn was_passed_on(&self, id: &str) -> bool {
        self.0.lock().passed_on.contains(id)
    }

    /// The files that its nodes have changed, whether or not those nodes finished.
    pub fn written(&self) -> BTreeSet<String> {
        self.0
            .lock()
            .changes
            .iter()
            .flat_map(|change| change.written.iter().flatten().cloned())
            .collect()
    }

    /// From here on the same paths name other files, so a call that uses them is no repeat.
    pub fn move_to(&self, project: Option<String>) {
        self.0.lock().project = project;
    }

    /// Counts a value that will be held for the rest of the turn, and gives the total.
    pub(crate) fn weigh(&self, value: &Value) -> usize {
        let weight = json::weight(value);
        let mut entries = self.0.lock();
        entries.weight += weight;
        entries.weight
    }

    /// Whether a node with these params has finished already, and so need not run again. `later_nodes` are the
    /// nodes of its plan that need not come before it.
    pub fn repeats<'a>(
        &self,
        node: &Node,
        params: &Value,
        later_nodes: impl FnOnce() -> Vec<&'a Node>,
    ) -> bool {
        let entries = self.0.lock();
        let Some((earlier, past)) = entries.by_id.get(&node.id) else {
            return false;
        };
        earlier.result.is_ok()
            && (&earlier.neuro, &earlier.params) == (&node.neuro, params)
            && (!node.manifest.capabilities.touch_files() || past.project == entries.project)
            && entries.still_holds(node, past, later_nodes)
    }

    pub(crate) fn has_ended(&self, id: &str) -> bool {
        self.0.lock().by_id.contains_key(id)
    }

    pub(crate) fn spend(
        &self,
        node: &Node,
        params: &Value,
        result: Result<Value, Failure>,
        effects: Effects,
    ) {
        let mut entries = self.0.lock();
        let key = entries.call_key(node, params);
        let past = entries.now(effects);
        entries.spent.insert(key, (result, past));
    }

    pub(crate) fn spent(&self, node: &Node, params: &Value) -> Option<Result<Value, Failure>> {
        let entries = self.0.lock();
        let (result, past) = (!entries.spent.is_empty())
            .then(|| entries.spent.get(&entries.call_key(node, params)))??;
        let holds = || {
            !only_observed(node, &past.effects) && entries.still_holds(node, past, || vec![node])
        };
        (result.is_err() || holds()).then(|| result.clone())
    }

    /// The latest node with this id, if it succeeded.
    pub(crate) fn finished(&self, id: &str) -> Option<Arc<NodeResult>> {
        self.0
            .lock()
            .by_id
            .get(id)
            .map(|(record, _)| record)
            .filter(|record| record.result.is_ok())
            .cloned()
    }

    pub fn ended(&self) -> usize {
        self.0.lock().in_order.len()
    }

    /// In the order that they ended.
    pub fn records(&self) -> Vec<Arc<NodeResult>> {
        self.0.lock().in_order.clone()
    }
}

/// It looked at files or stored values, which may be different by now, and changed nothing.
fn only_observed(node: &Node, effects: &Effects) -> bool {
    let capabilities = &node.manifest.capabilities;
    !effects.any()
        && (capabilities.touch_files()
            || capabilities.store
            || capabilities.plan
            || capabilities.agents)
}

impl ResultsInner {
    fn add(&mut self, record: Arc<NodeResult>, effects: Effects) {
        self.by_id
            .insert(record.id.clone(), (record.clone(), self.now(effects)));
        self.in_order.push(record);
    }

    fn now(&self, effects: Effects) -> EndState {
        EndState {
            project: self.project.clone(),
            changes: self.changes.len(),
            effects,
        }
    }

    /// Whether an earlier result can stand in for a call now.
    fn still_holds<'a>(
        &self,
        node: &Node,
        past: &EndState,
        later_nodes: impl FnOnce() -> Vec<&'a Node>,
    ) -> bool {
        let Effects {
            is_irreversible,
            read,
            written,
            ..
        } = &past.effects;
        let since = &self.changes[past.changes..];
        let later_nodes = if since.is_empty() {
            Vec::new()
        } else {
            later_nodes()
        };
        let (sent_again, others): (Vec<&NodeChange>, Vec<&NodeChange>) = since
            .iter()
            .partition(|change| later_nodes.iter().any(|node| change.is_by(node)));
        let changed_something = |change: &&NodeChange| change.has_changed;
        let capabilities = &node.manifest.capabilities;
        if only_observed(node, &past.effects) {
            // A read stands only where a node that is being sent again changed what it read. With a fresh read
            // that node would get other params, and make its change twice.
            let affects_it = |change: &&NodeChange| {
                change.has_changed && (read.is_empty() || change.wrote_any_of(read))
            };
            sent_again.iter().any(affects_it) && !others.iter().any(affects_it)
        } else if !capabilities.commands.is_empty() {
            // It may have read any file.
            !others.iter().any(changed_something)
        } else if !past.effects.any()
            && (!capabilities.hosts.is_empty() || !capabilities.post.is_empty())
        {
            // Any effect may have changed what it fetched.
            others.is_empty()
        } else {
            *is_irreversible
                || written.is_empty()
                || !others.iter().any(|change| change.wrote_any_of(written))
        }
    }

    fn call_key(&self, node: &Node, params: &Value) -> String {
        let mut params = params.clone();
        params.sort_all_objects();
        format!(
            "{} {:?} {params}",
            node.neuro,
            self.project
                .as_ref()
                .filter(|_| node.manifest.capabilities.touch_files())
        )
    }
}
