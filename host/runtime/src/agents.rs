//! Sub-agents: turns inside a turn, each in a lane of its own, on the budget of the one that started them.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use neo_policy::PolicyContext;
use neo_policy::flow::Labels;
use neo_protocol::{Failure, Object, TurnStatus, limits, topic};
use neo_store::NewEvent;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::Neuro;
use crate::lane::{Delegated, Starter};
use crate::scope::Scope;
use crate::state::State;
use crate::turn::{self, Stop};

const PLANNER: &str = "agent";

pub(crate) struct Delegation {
    pub tasks: Vec<String>,
    pub read_only: bool,
}

impl Scope {
    pub fn check_delegation(&self, Delegation { tasks, .. }: &Delegation) -> Result<(), Failure> {
        if self.depth() >= limits::AGENT_DEPTH {
            return Err(Failure::quota(format!(
                "sub-agents go {} deep at most; do this part yourself",
                limits::AGENT_DEPTH
            )));
        } else if !(1..=limits::AGENTS_AT_ONCE).contains(&tasks.len())
            || tasks.iter().any(|task| task.trim().is_empty())
        {
            return Err(Failure::invalid_input(format!(
                "give 1 to {} tasks, none of them empty",
                limits::AGENTS_AT_ONCE
            )));
        } else if self.model_for(PLANNER).is_none() {
            return Err(Failure::failed(neo_model::NO_MODEL));
        }
        self.meter.hire(tasks.len())
    }

    /// Boxed, since a sub-agent comes back here.
    pub fn run_agents<'a>(
        self: &'a Arc<Self>,
        neuro: &'a Neuro,
        starter: Starter<'a>,
        Delegation { tasks, read_only }: Delegation,
        labels: Labels,
    ) -> BoxFuture<'a, Delegated> {
        let gives_one = neuro.manifest.outputs.as_ref().is_some_and(|outputs| outputs.contains_key("report"));
        let (profile, cancel) = (Arc::new(self.setting.profile.for_a_sub_agent(PLANNER)), starter.cancel);
        let lane = |(number, goal)| {
            let lane = self.lane(
                starter,
                &if gives_one { String::new() } else { format!("/{number}") },
                None,
                labels.clone(),
            );
            let setting = PolicyContext {
                profile: profile.clone(),
                read_only: read_only || self.setting.read_only,
                ..self.setting.clone()
            };
            let state = State { todos: Vec::new(), goal: None, ..self.state.lock().clone() };
            Arc::new(Self {
                goal,
                setting,
                state: Arc::new(state.into()),
                changing: Arc::default(),
                variables: Arc::default(),
                ..lane
            })
        };
        let lanes: Vec<Arc<Self>> = (1..).zip(tasks).map(lane).collect();
        async move {
            let ends = join_all(lanes.iter().map(|lane| lane.work(cancel)).collect::<Vec<_>>()).await;
            let result = match ends.as_slice() {
                _ if cancel.is_cancelled() => Err(Failure::cancelled()),
                [(TurnStatus::Completed, report)] if gives_one => Ok(("report", json!(report))),
                [(_, report)] if gives_one => {
                    Err(Failure::failed(format!("the sub-agent did not finish: {report}")))
                }
                _ => Ok((
                    "reports",
                    ends.iter()
                        .map(|(status, report)| json!({ "status": status, "report": report }))
                        .collect(),
                )),
            };
            Delegated::of(result.map(|(key, value)| Object::from_iter([(key.to_owned(), value)])), &lanes)
        }
        .boxed()
    }

    /// How it ended, and its report. `above` is cancelled with the node that started it.
    async fn work(self: &Arc<Self>, above: &CancellationToken) -> (TurnStatus, String) {
        let patience = self.runtime.0.tuning.agent_timeout;
        let start = NewEvent::new(
            topic::LANE_START,
            json!({ "text": self.goal, "read_only": self.setting.read_only }),
        );
        let working = async {
            self.record(vec![start]).await?;
            turn::plan_and_run(self).await
        };
        // It is cancelled and not dropped, so that its calls end in order.
        let timing = async {
            tokio::time::sleep(patience).await;
            self.cancel.cancel();
            std::future::pending().await
        };
        let ended = tokio::select! { ended = working => ended, never = timing => never };
        let said = self.lane.as_ref().and_then(|lane| lane.said.lock().pop()).unwrap_or_default();
        let (status, notice) = match ended {
            Ok(()) => (TurnStatus::Completed, None),
            Err(Stop::Cancelled) if above.is_cancelled() => (TurnStatus::Cancelled, None),
            Err(Stop::Cancelled) => (
                TurnStatus::Failed,
                Some(format!("⚠️ Stopped after {}.", humantime::format_duration(patience))),
            ),
            Err(Stop::Failed(notice)) => (TurnStatus::Failed, notice),
        };
        // The journal remembers a failed write, and fails the turn.
        let _ = self
            .record(vec![NewEvent::new(topic::LANE_DONE, json!({ "status": status, "notice": notice }))])
            .await;
        (status, notice.into_iter().chain([said]).collect::<Vec<_>>().join("\n\n").trim().to_owned())
    }
}
