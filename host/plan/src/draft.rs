//! A plan as it was written, before the check.

use std::collections::BTreeSet;
use std::fmt;

use neo_protocol::Object;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

#[derive(Debug, Clone, Default)]
pub struct Draft {
    pub(crate) nodes: Vec<DraftNode>,
    /// What was wrong with its shape. The check adds its own, so that all are reported at once.
    pub(crate) faults: Vec<Fault>,
    pub(crate) dialect: Dialect,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Dialect {
    #[default]
    Graph,
    /// One of the Python Neo's forms, whose references and aliases then apply.
    Chain,
    /// Typed by a person. Braces are text, and each node is fed by the one before.
    Pipe,
    /// Braces are text, as they are in a model's tool calls.
    Literal,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct DraftNode {
    pub id: String,
    /// `None` has been reported as a fault.
    pub neuro: Option<String>,
    pub params: Object,
    pub after: Vec<String>,
    pub when: Option<Value>,
    pub for_each: Option<Value>,
    pub retries: u64,
    pub on_error: OnError,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OnError {
    #[default]
    Replan,
    Skip,
    Abort,
}

impl Draft {
    /// The neuros that it names, which the caller loads before the check.
    pub fn neuros(&self) -> BTreeSet<&str> {
        self.nodes
            .iter()
            .filter_map(|node| node.neuro.as_deref())
            .collect()
    }

    /// In one of the Python Neo's chains, has the nodes that name one neuro call another.
    pub fn redirect(&mut self, from: &str, to: &str) {
        let is_chain = self.dialect == Dialect::Chain;
        let named = self
            .nodes
            .iter_mut()
            .filter(|node| is_chain && node.neuro.as_deref() == Some(from));
        named.for_each(|node| node.neuro = Some(to.to_owned()));
    }

    /// Has the braces in a direct call read as references.
    pub fn with_references(self) -> Self {
        match self.nodes.len() {
            0 | 1 => Self {
                dialect: Dialect::Graph,
                ..self
            },
            _ => Self::faulty("a pipe cannot have references in it; save it as a workflow"),
        }
    }

    /// Gives a direct call's nodes ids that start so, to tell them from another's in the same turn.
    pub fn rename_nodes(&mut self, start: &str) {
        for node in &mut self.nodes {
            node.id = format!("{start}_{}", node.id);
        }
    }

    pub fn is_literal(&self) -> bool {
        self.dialect == Dialect::Literal
    }

    /// A draft that is nothing but a fault.
    pub fn faulty(message: impl Into<String>) -> Self {
        Self {
            faults: vec![Fault {
                node: None,
                message: message.into(),
            }],
            ..Self::default()
        }
    }

    pub(crate) fn fault(&mut self, node: &str, message: impl Into<String>) {
        self.faults.push(Fault::at(node, message));
    }
}

/// Something that keeps a plan from running.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Fault {
    /// `None` if it concerns the whole plan.
    pub node: Option<String>,
    pub message: String,
}

impl Fault {
    pub(crate) fn at(node: &str, message: impl Into<String>) -> Self {
        Self {
            node: Some(node.to_owned()),
            message: message.into(),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.node {
            Some(node) => write!(formatter, "node `{node}`: {}", self.message),
            None => formatter.write_str(&self.message),
        }
    }
}

/// What a planner's `plan` amounts to. The last three come from the Python Neo's forms.
#[derive(Debug)]
pub enum PlanReading {
    Plan(Draft),
    /// No work: the replier should answer.
    Reply,
    /// A question for the person.
    Question(String),
    /// The planner would need these neuros.
    Missing(Vec<String>),
}
