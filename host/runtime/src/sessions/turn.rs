//! A turn whose time has come: a slash command, or else a run of the agent.

use std::sync::Arc;

use neo_events::{ConversationState, EventData, NewEvent};
use neo_protocol::Failure;
use tokio_util::sync::CancellationToken;

use crate::agent::{self, Stop};
use crate::authoring::Workflows;
use crate::conversations::Conversations;
use crate::exec::{ActiveTurn, Executor, Host};
use crate::jobs;
use crate::queue::TurnQueue;
use crate::settings::{GENERAL, StateOverrides};
use crate::slash::{self, CommandContext};

pub(super) async fn answer(
    executor: &Executor,
    conversations: &Conversations,
    queue: &Arc<TurnQueue>,
    turn: Arc<ActiveTurn>,
    message: String,
    cancel: CancellationToken,
) -> Result<(), Stop> {
    if turn.resumed.is_some() {
        turn.log
            .record(vec![NewEvent::new(EventData::Resumed {})])
            .await?;
    }
    executor.host.settings.refresh()?;
    if let Some(message) = executor.host.settings.take_warning() {
        let (id, neuro) = Default::default();
        turn.log
            .record(vec![NewEvent::new(EventData::Warning {
                id,
                neuro,
                message,
            })])
            .await?;
    }
    let state = state_at_the_start(&executor.host, &turn).await?;
    let context = CommandContext {
        executor,
        conversations,
        turn: &turn,
        state: &state,
        cancel: &cancel,
    };
    let job = turn.overrides.job.clone();
    if job.is_none()
        && let Some(events) = Box::pin(slash::run(&context, &message)).await?
    {
        return Ok(turn.log.record(events).await?);
    }
    turn.log.pending.lock().goal = state.goal.as_ref().map(|goal| goal.turn);
    let goal = Workflows {
        executor,
        conversations,
    }
    .direct_call(&message)
    .await?
    .unwrap_or(message);
    let host = &executor.host;
    host.catalog.registry.refresh_what_is_known().await;
    host.tool_servers
        .update(&host.settings.current().mcp_servers)?;
    let mut run = executor
        .start(Some(turn), state, goal, cancel)
        .map_err(|failure| failure.remedy("or choose another profile with /profile"))?;
    if let Some(job) = &job {
        run = run.unattended(job.agreement.clone());
    }
    let run = Arc::new(run);
    let ended = match &job {
        Some(job) => Box::pin(jobs::run_job(&run, job, queue)).await,
        None => agent::run_turn(&run, queue).await,
    };
    let dropped = std::mem::take(&mut *run.shared.dropped_model_calls.lock());
    run.record(
        dropped
            .into_iter()
            .map(|call| NewEvent::new(EventData::Usage(call)))
            .collect(),
    )
    .await?;
    match job.as_ref().and_then(|job| job.notifier.as_ref()) {
        Some(notifier) => {
            let notified = Box::pin(jobs::notify(&run, notifier, &ended)).await;
            ended.and(notified)
        }
        None => ended,
    }
}

/// It is stored if the way that Neo was started has changed it.
async fn state_at_the_start(host: &Host, turn: &ActiveTurn) -> Result<ConversationState, Failure> {
    let stored = host.store.state(&turn.log.cid, Some(turn.log.turn))?;
    let settings = host.settings.current();
    let launch = turn
        .resumed
        .as_ref()
        .map_or(&settings.launch, |resumed| &resumed.settings.launch);
    let mut state = launch.resume(stored.clone());
    let StateOverrides {
        profile, task, job, ..
    } = turn.overrides.clone();
    state.profile = profile
        .filter(|_| stored.is_none() || job.is_some())
        .unwrap_or(state.profile);
    if let Some(job) = job {
        state.project.clone_from(&job.project);
    }
    if let Some(folder) = task.filter(|_| state.task.is_none()) {
        state.project = Some(folder.clone()).filter(|folder| !folder.is_empty());
        state.task = Some(folder);
    }
    if state
        != stored.unwrap_or_else(|| ConversationState {
            profile: GENERAL.into(),
            ..Default::default()
        })
    {
        turn.log.record(vec![NewEvent::new(state.clone())]).await?;
    }
    Ok(state)
}
