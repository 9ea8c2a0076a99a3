//! The labels on one turn's data.

use std::collections::HashMap;

use neo_plan::Node;
use neo_policy::Manifest;
use neo_policy::flow::{Labels, StoredLabels, wording};
use serde::{Deserialize, Serialize};

/// The labels on a node's params.
#[derive(Debug, Clone, Default)]
pub(crate) struct ParamLabels {
    /// Of the outputs that it refers to.
    pub passed: OutputLabels,
    /// Of the planner that wrote them.
    pub author: Labels,
}

/// The labels of one turn. A plan is tried out on a copy.
#[derive(Debug, Clone, Default)]
pub(crate) struct TaintState {
    /// What the conversation remembers: the labels of its words and of its files.
    pub memory: StoredLabels,
    /// By node id, which a later plan may use again.
    outputs: HashMap<String, OutputLabels>,
    /// Of all results together.
    results: Labels,
    /// Of whoever wrote the plan that is running. A person has none.
    author: Labels,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct OutputLabels {
    pub labels: Labels,
    /// Those of them whose text may be in it, and did not only have a say.
    pub quoted: Labels,
}

impl TaintState {
    pub fn new(memory: StoredLabels) -> Self {
        Self {
            memory,
            ..Self::default()
        }
    }

    /// For a sub-agent or a workflow, whose task was written with these labels in view.
    pub fn for_a_sub_run(&self, task: Labels) -> Self {
        Self {
            memory: self.memory.clone(),
            results: task,
            ..Self::default()
        }
    }

    /// All that has been said in the conversation, and this turn's results.
    pub fn of_the_conversation(&self) -> Labels {
        self.memory.said().clone().with(&self.results)
    }

    /// All that its planner has seen, and so may have put into what it said.
    pub fn of_the_whole(&self) -> OutputLabels {
        let labels = self.results.clone().with(&self.author);
        OutputLabels {
            quoted: labels.clone(),
            labels,
        }
    }

    pub fn output(&self, id: &str) -> OutputLabels {
        self.outputs.get(id).cloned().unwrap_or_default()
    }

    pub fn add_output(&mut self, id: &str, output: &OutputLabels) {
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
    pub fn for_a_role(&self, descriptions: &Labels) -> ParamLabels {
        ParamLabels {
            author: self.results.clone().with(descriptions),
            ..ParamLabels::default()
        }
    }

    pub fn plan_is_by(&mut self, author: Labels) {
        self.author = author;
    }

    pub fn given_to(&self, node: &Node, manifest: &Manifest, message: &str) -> ParamLabels {
        let mut given = ParamLabels::default();
        node.sources()
            .filter_map(|id| self.outputs.get(id))
            .for_each(|output| given.passed.add(output));
        let is_the_persons = || {
            let params = node
                .resolved_params()
                .filter(|_| node.sources().next().is_none());
            params.is_some_and(|params| wording::is_in_the_message(manifest, &params, message))
        };
        if !self.author.is_empty() && !is_the_persons() {
            given.author = self.author.clone();
        }
        given
    }
}

impl OutputLabels {
    pub fn add(&mut self, other: &Self) {
        self.labels.add(&other.labels);
        self.quoted.add(&other.quoted);
    }
}
