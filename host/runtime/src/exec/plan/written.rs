//! A plan that a person wrote, checked and run outside any conversation.

use std::collections::HashMap;
use std::sync::Arc;

use neo_events::Flow;
use neo_plan::{Draft, Fault, PlanOutcome, PlanReading};
use neo_protocol::{Failure, Object, TurnStatus};
use neo_registry::Neuro;
use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use super::check::{CheckedPlan, check};
use super::runner::execute;
use crate::exec::context::{Caller, Executor, RunContext};

#[derive(Debug, Serialize, ToSchema)]
pub struct PlanCheck {
    pub ok: bool,
    pub faults: Vec<Fault>,
    /// They are no faults, but running it would ask about them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flows: Vec<Flow>,
}

/// A plan that was to be run, but failed its check. Serialises as a failure, with its `faults`.
#[derive(Debug, Serialize)]
pub struct Rejected {
    status: TurnStatus,
    #[serde(flatten)]
    failure: Failure,
    pub faults: Vec<Fault>,
}

impl From<Vec<Fault>> for Rejected {
    fn from(faults: Vec<Fault>) -> Self {
        let listed: Vec<String> = faults.iter().map(Fault::to_string).collect();
        let failure =
            Failure::invalid_input(format!("none of the plan ran: {}", listed.join(" | ")));
        Self {
            status: TurnStatus::Failed,
            failure,
            faults,
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct PlanRun {
    pub status: TurnStatus,
    /// Each node that ran, in written order: its output, or its `{error, message}`.
    #[schema(value_type = Object)]
    pub outputs: Object,
    #[serde(skip)]
    failures: Vec<(String, Failure)>,
}

impl PlanRun {
    pub fn without_remedies(mut self) -> Self {
        for (id, failure) in &self.failures {
            self.outputs[id]["message"] = failure.message.as_str().into();
        }
        self
    }
}

pub(crate) async fn check_written(executor: &Executor, plan: &Value) -> PlanCheck {
    match start(executor, plan, CancellationToken::new().into()).await {
        Ok((_, checked)) => PlanCheck {
            ok: true,
            faults: Vec::new(),
            flows: checked.flows(),
        },
        Err(faults) => PlanCheck {
            ok: false,
            faults,
            flows: Vec::new(),
        },
    }
}

/// There is no planner to call on a failure. A neuro that `admit` refuses is a fault of the plan.
pub(crate) async fn run_written(
    executor: &Executor,
    plan: &Value,
    caller: Caller,
    admit: fn(&Neuro) -> Result<(), Failure>,
) -> Result<PlanRun, Rejected> {
    let (run, checked) = start(executor, plan, caller).await?;
    let nodes = checked.plan.nodes();
    let fault = |node: &neo_plan::Node| {
        let message = admit(checked.neuros.get(&node.neuro)?).err()?.message;
        Some(Fault {
            node: Some(node.id.clone()),
            message,
        })
    };
    let faults: Vec<Fault> = nodes.iter().filter_map(fault).collect();
    if !faults.is_empty() {
        return Err(faults.into());
    }
    let status = match execute(&run, &checked).await.ending {
        PlanOutcome::Completed { .. } => TurnStatus::Completed,
        PlanOutcome::Failed { .. } => TurnStatus::Failed,
        PlanOutcome::Cancelled => TurnStatus::Cancelled,
    };
    let records = run.results.records();
    let by_id: HashMap<_, _> = records
        .iter()
        .map(|record| (&record.id, record.out()))
        .collect();
    Ok(PlanRun {
        status,
        outputs: nodes
            .iter()
            .filter_map(|node| Some((node.id.clone(), by_id.get(&node.id)?.clone())))
            .collect(),
        failures: records
            .iter()
            .filter_map(|record| Some((record.id.clone(), record.result.clone().err()?)))
            .collect(),
    })
}

async fn start(
    executor: &Executor,
    plan: &Value,
    caller: Caller,
) -> Result<(Arc<RunContext>, CheckedPlan), Vec<Fault>> {
    let run = executor.start_outside_a_chat("run a plan".into(), caller);
    let run = run.map_err(|failure| {
        vec![Fault {
            node: None,
            message: failure.to_string(),
        }]
    })?;
    let draft = match neo_plan::read(plan) {
        PlanReading::Plan(draft) => draft,
        _ => Draft::faulty("this is a planner's answer, with no nodes to run; give it `nodes`"),
    };
    let checked = check(&run, draft).await?;
    Ok((run, checked))
}
