//! Sub-agents: turns inside a turn, on the budget of the one that started them.

use std::sync::Arc;

use futures::future::join_all;
use neo_events::{ConversationState, EventData};
use neo_policy::flow::Labels;
use neo_protocol::{Failure, Object, TurnStatus};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::stop::Stop;
use super::turn::plan_and_run;
use crate::exec::{Delegation, RunContext, RunState, SubRunCaller, SubRunResult};

pub(crate) async fn run_sub_agents(
    caller: SubRunCaller<'_>,
    delegation: Delegation,
    labels: Labels,
) -> SubRunResult {
    let parent = caller.run;
    let gives_one = caller
        .neuro
        .manifest
        .outputs
        .as_ref()
        .is_some_and(|outputs| outputs.contains_key("report"));
    let profile = Arc::new(
        parent
            .policy
            .profile
            .for_a_sub_agent(&parent.settings.roles.sub_agent),
    );
    let start = |(number, goal)| {
        let suffix = if gives_one {
            String::new()
        } else {
            format!("/{number}")
        };
        let mut run = caller.start(&suffix, None, labels.clone());
        run.goal = goal;
        run.policy.profile = profile.clone();
        run.policy.read_only |= delegation.read_only;
        run.state = RunState::new(ConversationState {
            todos: Vec::new(),
            goal: None,
            ..parent.state.lock().clone()
        });
        Arc::new(run)
    };
    let runs: Vec<Arc<RunContext>> = (1..).zip(delegation.tasks).map(start).collect();
    let ends = join_all(
        runs.iter()
            .map(|run| work(run, caller.cancel))
            .collect::<Vec<_>>(),
    )
    .await;
    let output = |key: &str, value: Value| Ok(Object::from_iter([(key.to_owned(), value)]));
    let result = match ends.as_slice() {
        _ if caller.cancel.is_cancelled() => Err(Failure::cancelled()),
        [(TurnStatus::Completed, report)] if gives_one => output("report", json!(report)),
        [(_, report)] if gives_one => Err(Failure::failed(format!(
            "the sub-agent did not finish: {report}"
        ))),
        _ => output(
            "reports",
            ends.iter()
                .map(|(status, report)| json!({ "status": status, "report": report }))
                .collect(),
        ),
    };
    caller.finish(result, &runs)
}

/// How it ended, and its report. `above` is cancelled with the node that started it.
async fn work(run: &Arc<RunContext>, above: &CancellationToken) -> (TurnStatus, String) {
    let timeout = run.settings.agent_timeout;
    let working = async {
        run.emit(EventData::LaneStart {
            text: run.goal.clone(),
            read_only: run.policy.read_only,
            workflow: None,
        })
        .await?;
        // Its task is a model's words, so it is never taken for a command or a direct call.
        plan_and_run(run, None).await
    };
    // It is cancelled and not dropped, so that its calls end in order.
    let timing = async {
        tokio::time::sleep(timeout).await;
        run.cancel.cancel();
        std::future::pending().await
    };
    let ended = tokio::select! { ended = working => ended, never = timing => never };
    let said = run
        .sub_run
        .as_ref()
        .and_then(|own| own.said.lock().pop())
        .unwrap_or_default();
    let (status, notice) = match ended {
        Ok(()) => (TurnStatus::Completed, None),
        Err(Stop::Cancelled) if above.is_cancelled() => (TurnStatus::Cancelled, None),
        Err(Stop::Cancelled) => (
            TurnStatus::Failed,
            Some(format!(
                "⚠️ Stopped after {}.",
                humantime::format_duration(timeout)
            )),
        ),
        Err(Stop::Failed(notice)) => (TurnStatus::Failed, notice),
    };
    // The turn's log remembers a failed write, and fails the turn.
    let _ = run
        .emit(EventData::LaneDone {
            status,
            notice: notice.clone(),
        })
        .await;
    (
        status,
        notice
            .into_iter()
            .chain([said])
            .collect::<Vec<_>>()
            .join("\n\n")
            .trim()
            .to_owned(),
    )
}
