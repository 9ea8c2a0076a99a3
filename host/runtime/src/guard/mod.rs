//! The data-flow guard: which labels a turn's data carries, and what each call would do with them.

mod foresight;
mod judging;
mod tracking;

use std::collections::HashMap;
use std::sync::Arc;

pub(crate) use foresight::Foreseen;
pub(crate) use judging::{Given, Judged};
use neo_plan::Node;
use neo_policy::flow::{Labels, Memory, wording};
use neo_protocol::{ConversationId, Failure};
use neo_store::{Space, Store};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
pub(crate) use tracking::Tracker;

use crate::Neuro;
use crate::scope::Scope;
use crate::services::own_space;

const KEY: &str = "labels";

/// The labels of one turn. A plan is tried out on a copy.
#[derive(Debug, Clone, Default)]
pub(crate) struct Marks {
    memory: Memory,
    /// By node id, which a later plan may use again.
    outputs: HashMap<String, Output>,
    /// Of all results together.
    results: Labels,
    /// Of whoever wrote the plan that is running. A person has none.
    author: Labels,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Output {
    pub labels: Labels,
    /// Those of them whose text may be in it, and did not only have a say.
    pub quoted: Labels,
}

pub(crate) type Shared = Arc<Mutex<Marks>>;

impl Marks {
    pub fn of(store: &Store, cid: Option<&ConversationId>) -> Result<Shared, Failure> {
        let stored = cid.map(|cid| store.value(&memory_space(cid), KEY)).transpose()?.flatten();
        let read = |json: Vec<u8>| serde_json::from_slice(&json).unwrap_or_else(|_| Memory::unknown());
        Ok(Arc::new(Mutex::new(Self { memory: stored.map(read).unwrap_or_default(), ..Self::default() })))
    }

    /// For a sub-agent, whose task was written with these labels in view.
    pub fn for_a_lane(&self, task: Labels) -> Shared {
        Arc::new(Mutex::new(Self { memory: self.memory.clone(), results: task, ..Self::default() }))
    }

    /// All that its planner has seen, and so may have put into what it said.
    pub fn of_the_whole(&self) -> Output {
        let labels = self.results.clone().with(&self.author);
        Output { quoted: labels.clone(), labels }
    }

    pub fn output(&self, id: &str) -> Output {
        self.outputs.get(id).cloned().unwrap_or_default()
    }

    pub fn add_output(&mut self, id: &str, output: &Output) {
        if !output.labels.is_empty() {
            self.outputs.entry(id.into()).or_default().add(output);
            self.see(&output.labels);
        }
    }

    /// For what a planner is told by other means than a result.
    pub fn see(&mut self, labels: &Labels) {
        self.results.add(labels);
    }

    /// The labels of the results, as a planner or a replier is given them.
    pub fn for_a_role(&self, descriptions: &Labels) -> Given {
        Given { author: self.results.clone().with(descriptions), ..Given::default() }
    }

    pub fn plan_is_by(&mut self, author: Labels) {
        self.author = author;
    }

    pub fn given_to(&self, node: &Node, neuro: &Neuro, message: &str) -> Given {
        let mut given = Given::default();
        node.sources().filter_map(|id| self.outputs.get(id)).for_each(|output| given.passed.add(output));
        let is_the_persons = || {
            let params = node.settled_params().filter(|_| node.sources().next().is_none());
            params.is_some_and(|params| wording::is_in_the_message(&neuro.manifest, &params, message))
        };
        if !self.author.is_empty() && !is_the_persons() {
            given.author = self.author.clone();
        }
        given
    }
}

impl Output {
    pub fn add(&mut self, other: &Self) {
        self.labels.add(&other.labels);
        self.quoted.add(&other.quoted);
    }
}

impl Scope {
    /// Call it before the words are stored, so that a crash cannot leave them without their labels.
    pub async fn label_what_is_said(&self, labels: &Labels) -> Result<(), Failure> {
        if labels.is_empty() { Ok(()) } else { self.remember(|memory| memory.say(labels)).await }
    }

    /// A sub-agent's changes count for all above it too.
    async fn remember(&self, change: impl Fn(&mut Memory)) -> Result<(), Failure> {
        let (mut marks, mut has_changed) = (&self.marks, false);
        for scope in self.and_those_above() {
            marks = &scope.marks;
            let memory = &mut marks.lock().memory;
            let before = memory.clone();
            change(memory);
            has_changed = *memory != before;
        }
        let Some(journal) = self.journal.as_ref().filter(|_| has_changed) else { return Ok(()) };
        // Read as it is written, so that two nodes cannot store theirs in the wrong order.
        let marks = marks.clone();
        let latest = move |_| json!(marks.lock().memory).to_string().into_bytes();
        Ok(self.runtime.0.store.change_value(memory_space(&journal.cid), KEY, latest).await?)
    }
}

pub(crate) async fn label_a_new_conversation(
    store: &Store,
    cid: &ConversationId,
    said: &Labels,
) -> Result<(), Failure> {
    let mut memory = Memory::default();
    memory.say(said);
    Ok(store.set_value(memory_space(cid), KEY.into(), Some(json!(memory).to_string().into())).await?)
}

fn memory_space(cid: &ConversationId) -> Space {
    Space { neuro: String::new(), origin: "flow".into(), conversation: cid.to_string() }
}

/// No conversation's id has a `/`, so this is apart from the neuro's variables, and goes when it is removed.
fn store_space(neuro: &Neuro) -> Space {
    Space { conversation: "/labels".into(), ..own_space(neuro) }
}

fn read_labels(stored: Option<Vec<u8>>) -> Labels {
    stored.map(|json| serde_json::from_slice(&json).unwrap_or_else(|_| Labels::unknown())).unwrap_or_default()
}
