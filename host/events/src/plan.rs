//! The `debug` events, which show a plan before it runs. Their shape is the Python Neo's.

use neo_plan::{Fault, Plan, PlanGraph};
use serde::{Deserialize, Serialize};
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

impl Planned {
    pub fn of(plan: &Plan) -> Self {
        PlanReport {
            ok: true,
            flow: Some(PlanGraph::of(plan)),
            ..PlanReport::default()
        }
        .into()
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
