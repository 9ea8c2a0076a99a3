//! A checked plan as clients are shown it. It is stored in events, so it may gain only optional fields.

use indexmap::IndexMap;
use neo_protocol::Object;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::draft::OnError;
use crate::graph::{Node, Plan};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PlanGraph {
    pub start: Option<String>,
    /// By id, in written order.
    pub nodes: IndexMap<String, PlanNode>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PlanNode {
    pub neuro: String,
    #[schema(value_type = Object)]
    pub params: Object,
    /// The nodes that it waits for.
    pub after: Vec<String>,
    /// The first node that waits for it.
    pub next: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub for_each: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retries: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_error: Option<String>,
    /// The params that a `|` gives it, as references.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub fed: Option<Object>,
}

impl PlanGraph {
    /// `after` has every edge. `start` and `next` are for clients that can draw only a chain.
    pub fn of(plan: &Plan) -> Self {
        let mut next = vec![None; plan.nodes.len()];
        for node in plan.nodes.iter().rev() {
            for needed in &node.needs {
                next[*needed] = Some(node.id.clone());
            }
        }
        let first = plan.nodes.iter().find(|node| node.needs.is_empty());
        let nodes = plan.nodes.iter().zip(next);
        Self {
            start: first.map(|node| node.id.clone()),
            nodes: nodes
                .map(|(node, next)| (node.id.clone(), PlanNode::of(plan, node, next)))
                .collect(),
        }
    }
}

impl PlanNode {
    fn of(plan: &Plan, node: &Node, next: Option<String>) -> Self {
        let id_at = |position: &usize| plan.nodes[*position].id.clone();
        Self {
            neuro: node.neuro.clone(),
            params: node.written_params.clone(),
            after: node.needs.iter().map(id_at).collect(),
            next,
            when: node.written_when.clone(),
            for_each: node.written_for_each.clone(),
            retries: Some(node.retries).filter(|retries| *retries > 0),
            on_error: match node.on_error {
                OnError::Replan => None,
                OnError::Skip => Some("skip".into()),
                OnError::Abort => Some("abort".into()),
            },
            fed: fed_params(plan, node),
        }
    }
}

/// What a pipe gives a node, written as references.
fn fed_params(plan: &Plan, node: &Node) -> Option<Object> {
    let fed_by = node.fed_by.as_ref()?;
    let feeder = plan.nodes.iter().find(|feeder| feeder.id == *fed_by)?;
    let fed = |(name, field): (&String, &neo_policy::Field)| {
        let names = || std::iter::once(name).chain(field.aliases());
        let output = names().find(|name| {
            feeder
                .manifest
                .outputs
                .as_ref()
                .is_some_and(|outputs| outputs.contains_key(*name))
        })?;
        (!names().any(|name| node.written_params.contains_key(name))).then(|| {
            (
                name.clone(),
                json!(format!("{{{{{}.{output}}}}}", feeder.id)),
            )
        })
    };
    Some(node.manifest.inputs.iter().filter_map(fed).collect())
}
