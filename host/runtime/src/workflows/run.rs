//! Runs a workflow's plan in a lane, where each node is cleared and granted as it would be anywhere.

use std::collections::HashSet;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use neo_plan::{Ending, NodeResult};
use neo_protocol::{Failure, Object, TurnStatus, limits, topic};
use neo_store::NewEvent;
use serde_json::{Value, json};

use super::{INPUTS, draft_of};
use crate::guard::Output;
use crate::lane::{Delegated, Starter};
use crate::plans::CheckedPlan;
use crate::scope::Scope;
use crate::{Neuro, Runtime};

impl Scope {
    /// `inputs` are its bound params, as JSON. Boxed, since its nodes come back here.
    pub fn run_workflow<'a>(
        self: &'a Arc<Self>,
        neuro: &'a Neuro,
        starter: Starter<'a>,
        inputs: String,
        labels: Output,
    ) -> BoxFuture<'a, Delegated> {
        let name = &neuro.manifest.name;
        let lane = Arc::new(self.lane(starter, "", Some(name.clone()), labels.labels.clone()));
        lane.marks.lock().add_output(INPUTS, &labels);
        let working = async move {
            let pinned = lane.pin_workflow(
                name,
                neuro.plan.as_deref().unwrap_or(&Value::Null),
                serde_json::from_str(&inputs).unwrap_or_default(),
            );
            let result = match pinned.await {
                Ok(pinned) => lane.follow(name, &pinned).await,
                Err(failure) => Err(failure),
            };
            Delegated::of(
                result.and_then(|output| neuro.manifest.read_output(&Value::Object(output).to_string())),
                &[lane],
            )
        };
        working.boxed()
    }

    pub async fn pin_workflow(
        &self,
        name: &str,
        plan: &Value,
        inputs: Value,
    ) -> Result<CheckedPlan, Failure> {
        let mut within: Vec<String> = self
            .and_those_above()
            .skip(1)
            .filter_map(|scope| scope.lane.as_ref()?.workflow.clone())
            .collect();
        within.insert(0, name.into());
        within.reverse();
        self.runtime.refuse_recursion(&mut within, plan, &mut HashSet::new()).await?;
        self.meter.start_a_workflow()?;
        self.ledger.add(Arc::new(NodeResult {
            id: INPUTS.into(),
            neuro: name.into(),
            params: json!({}),
            result: Ok(inputs),
        }));
        self.pin(draft_of(plan)).await.map_err(|faults| {
            let faults: Vec<String> = faults.iter().map(ToString::to_string).collect();
            Failure::invalid_input(format!("none of its plan ran: {}", faults.join(" | ")))
        })
    }

    /// Each node's output under its id, and as `reply` what they said.
    async fn follow(self: &Arc<Self>, name: &str, pinned: &CheckedPlan) -> Result<Object, Failure> {
        let plan = json!({ "ok": true, "flow": pinned.plan.to_flow(), "missing": [], "question": null });
        let start = json!({ "text": name, "read_only": self.setting.read_only, "workflow": name });
        let planned = NewEvent::new(topic::DEBUG, json!({ "stage": "plan", "plan": plan }));
        if let Some((past, lane)) = self.past().zip(self.lane.as_ref())
            && past.has_passed_over_an_effect(&lane.key)
            && !past.holds(&lane.tag(planned.clone()))
        {
            return Err(self.gone_another_way());
        }
        self.record(vec![NewEvent::new(topic::LANE_START, start), planned]).await?;
        let (ending, records) = (self.execute(pinned).await.ending, self.ledger.records());
        let stops_it = |record: &&Arc<NodeResult>| {
            pinned
                .plan
                .nodes()
                .iter()
                .any(|node| node.id == record.id && node.on_error != neo_plan::OnError::Skip)
        };
        let failure =
            records.iter().filter(|record| record.result.is_err()).filter(stops_it).find_map(|record| {
                let failure = record.result.clone().err()?;
                Some(Failure { message: format!("its node `{}`: {}", record.id, failure.message), ..failure })
            });
        let (status, failure) = match ending {
            Ending::Completed { .. } => (TurnStatus::Completed, None),
            Ending::Cancelled => (TurnStatus::Cancelled, Some(Failure::cancelled())),
            Ending::Failed { .. } => {
                (TurnStatus::Failed, Some(failure.unwrap_or_else(|| Failure::failed("its plan failed"))))
            }
        };
        self.record(vec![NewEvent::new(topic::LANE_DONE, json!({ "status": status, "notice": null }))])
            .await?;
        let mut output: Object =
            records.iter().skip(1).map(|record| (record.id.clone(), record.out())).collect();
        let said =
            self.lane.as_ref().map(|lane| lane.said.lock().join("\n\n")).filter(|said| !said.is_empty());
        output.extend(said.map(|said| ("reply".into(), said.into())));
        failure.map_or(Ok(output), Err)
    }
}

impl Runtime {
    /// Follows the workflows that a plan names, before any of it runs. `within` ends with the plan's own.
    fn refuse_recursion<'a>(
        &'a self,
        within: &'a mut Vec<String>,
        plan: &'a Value,
        sound: &'a mut HashSet<String>,
    ) -> BoxFuture<'a, Result<(), Failure>> {
        let looking = async move {
            if within.len() > limits::WORKFLOW_DEPTH {
                return Err(Failure::quota(format!(
                    "workflows go {} deep at most, and these are {}",
                    limits::WORKFLOW_DEPTH,
                    within.join(" → ")
                )));
            }
            let names: Vec<String> = draft_of(plan).neuros().into_iter().map(str::to_owned).collect();
            for name in names {
                if within.contains(&name) {
                    return Err(Failure::invalid_input(format!(
                        "a workflow cannot call itself, as in {} → {name}",
                        within.join(" → ")
                    )));
                } else if self
                    .0
                    .registry
                    .listing(&name)
                    .is_some_and(|listing| listing.manifest.capabilities.plan)
                    && sound.insert(name.clone())
                    && let Some(plan) = self.load(&name).await?.plan.clone()
                {
                    within.push(name);
                    self.refuse_recursion(within, &plan, sound).await?;
                    within.pop();
                }
            }
            Ok(())
        };
        looking.boxed()
    }
}
