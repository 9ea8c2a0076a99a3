//! The `debug` events, which show a plan before it runs. Their shape is the Python Neo's.

use indexmap::IndexMap;
use neo_plan::{Fault, Plan};
use neo_protocol::{Failure, Object};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::question::Flow;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "stage", rename_all = "lowercase")]
pub enum DebugStage {
    Plan(Box<Planned>),
    Execute,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Planned {
    pub plan: PlanReport,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<Fault>,
    /// It is a model's tool calls, so no braces in it are references.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub literal: bool,
    /// The nodes whose risky flows are asked about as they start. Present if there are `flows`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asked_later: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flows: Vec<Flow>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PlanReport {
    /// The plan is sound, and `flow` is its graph.
    pub ok: bool,
    pub flow: Option<PlanGraph>,
    /// The neuros that the planner wanted, and that do not exist.
    pub missing: Vec<String>,
    /// What the planner asks the person, in place of a plan.
    pub question: Option<String>,
}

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

impl Planned {
    pub fn of(plan: &Plan) -> Result<Self, Failure> {
        let flow = serde_json::from_value(plan.to_flow()).map_err(Failure::bug)?;
        Ok(PlanReport {
            ok: true,
            flow: Some(flow),
            ..PlanReport::default()
        }
        .into())
    }
}

impl From<PlanReport> for Planned {
    fn from(plan: PlanReport) -> Self {
        Self {
            plan,
            ..Self::default()
        }
    }
}
