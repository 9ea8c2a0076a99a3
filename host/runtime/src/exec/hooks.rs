//! A profile's hooks: neuros that Neo calls when a conversation starts, and around each node.

use std::sync::Arc;

use futures::future::BoxFuture;
use neo_events::{EventData, HookMoment, NewEvent};
use neo_plan::NodeResult;
use neo_protocol::{Failure, FailureKind, Object, limits, text};
use neo_registry::Neuro;
use serde_json::{Value, json};

use super::call::{Authorization, CallRequest, call};
use super::context::RunContext;
use super::labels::reply_event;
use super::result::{CallResult, declared_params, log_event};
use crate::flow::{OutputLabels, ParamLabels};
use crate::neuros::untrusted_text;
use crate::render;

/// The id of a call that is no node of a plan.
const LONE_CALL: &str = "run";

/// What a hook is told of a node.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub id: &'a str,
    pub neuro: &'a str,
    pub params: &'a Value,
    /// The labels of all that the hook is shown.
    pub labels: &'a OutputLabels,
}

impl Subject<'_> {
    fn offered(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("id", self.id.into()),
            ("neuro", self.neuro.into()),
            ("params", self.params.clone()),
        ]
    }
}

/// One call outside any plan, with the hooks that a node would have.
pub(crate) fn call_with_hooks<'a>(
    run: &'a Arc<RunContext>,
    neuro: &'a Arc<Neuro>,
    params: Object,
) -> BoxFuture<'a, CallResult> {
    let hooks = &run.policy.profile.hooks;
    if hooks.before.is_empty() && hooks.after.is_empty() && hooks.failure.is_empty() {
        Box::pin(call_alone(run, neuro, params))
    } else {
        Box::pin(call_between_hooks(run, neuro, params))
    }
}

fn call_alone<'a>(
    run: &'a Arc<RunContext>,
    neuro: &'a Arc<Neuro>,
    params: Object,
) -> impl Future<Output = CallResult> + 'a {
    let authorization = Authorization::Needed(ParamLabels::default());
    call(
        CallRequest::new(run, neuro, LONE_CALL),
        params,
        authorization,
    )
}

async fn call_between_hooks(
    run: &Arc<RunContext>,
    neuro: &Arc<Neuro>,
    params: Object,
) -> CallResult {
    let subject = Subject {
        id: LONE_CALL,
        neuro: &neuro.manifest.name,
        params: &params.clone().into(),
        labels: &OutputLabels::default(),
    };
    let called = match run_before(run, subject).await {
        Ok(()) => call_alone(run, neuro, params).await,
        Err(refusal) => refusal.into(),
    };
    let result = called.result.clone().map(Value::Object);
    let subject = Subject {
        labels: &called.labels,
        ..subject
    };
    run_after(run, subject, result.as_ref()).await;
    called
}

/// Runs those that this conversation has not had. Their outputs are the turn's first results.
pub(crate) async fn run_at_the_start(run: &Arc<RunContext>) -> Result<(), Failure> {
    for hook in &run.policy.profile.hooks.start {
        if run.state.lock().started.contains(hook) {
            continue;
        }
        let offered = vec![("goal", run.goal.as_str().into())];
        let called = call_hook(
            run,
            HookMoment::Start,
            hook,
            hook,
            offered,
            &OutputLabels::default(),
        )
        .await;
        let out = called.result.map_err(|failure| Failure {
            message: format!("the hook `{hook}` failed: {}", failure.message),
            ..failure
        })?;
        if let Some(reply) = reply_in(&out) {
            run.record(vec![reply_event(run, reply, &called.labels).await])
                .await?;
        }
        run.taint.lock().add_output(hook, &called.labels);
        run.results.add(Arc::new(NodeResult {
            id: hook.clone(),
            neuro: hook.clone(),
            params: json!({}),
            result: Ok(out.into()),
            partial: None,
        }));
        run.change_state(|state| state.started.push(hook.clone()))
            .await?;
    }
    Ok(())
}

/// Only a clear yes from each lets the call go ahead.
pub(super) async fn run_before(run: &Arc<RunContext>, subject: Subject<'_>) -> Result<(), Failure> {
    for hook in &run.policy.profile.hooks.before {
        let called = call_hook(
            run,
            HookMoment::Before,
            hook,
            subject.id,
            subject.offered(),
            subject.labels,
        )
        .await;
        let refusal = match called.result.map(Value::Object) {
            Ok(out) if out["allow"] == true => continue,
            Ok(out) if out["allow"] == false => {
                let reason = out["reason"].as_str().unwrap_or("it gave no `reason`");
                format!(
                    "the hook `{hook}` refused it: {}",
                    text::shorten(reason, limits::FAILURE_MESSAGE_CHARS)
                )
            }
            Ok(_) => format!("the hook `{hook}` did not answer with `allow`, as true or false"),
            Err(failure) if failure.kind == FailureKind::Cancelled => return Err(failure),
            Err(failure) => format!("the hook `{hook}` failed: {failure}"),
        };
        return Err(Failure::denied(refusal));
    }
    Ok(())
}

/// The node has ended, so these change nothing about it. What they say is for the person alone.
pub(super) async fn run_after(
    run: &Arc<RunContext>,
    subject: Subject<'_>,
    result: Result<&Value, &Failure>,
) {
    let hooks = &run.policy.profile.hooks;
    let (moment, hooks) = match result {
        Ok(_) => (HookMoment::After, &hooks.after),
        Err(failure) if failure.kind == FailureKind::Cancelled => return,
        Err(_) => (HookMoment::Failure, &hooks.failure),
    };
    for hook in hooks {
        let mut offered = subject.offered();
        offered.extend(match result {
            Ok(out) => vec![("out", out.clone())],
            Err(failure) => {
                vec![
                    ("error", failure.kind.as_str().into()),
                    ("message", failure.message.as_str().into()),
                ]
            }
        });
        let told = match call_hook(run, moment, hook, subject.id, offered, subject.labels)
            .await
            .result
        {
            Ok(out) => reply_in(&out),
            Err(failure) => {
                (failure.kind != FailureKind::Cancelled).then(|| render::failure(hook, &failure))
            }
        };
        // The turn's log remembers a failed write, and fails the turn.
        let _ = run.record(Vec::from_iter(told.map(NewEvent::notice))).await;
    }
}

async fn call_hook(
    run: &Arc<RunContext>,
    moment: HookMoment,
    hook: &str,
    id: &str,
    mut offered: Vec<(&'static str, Value)>,
    labels: &OutputLabels,
) -> CallResult {
    let neuro = match run.host.catalog.load(hook).await {
        Ok(neuro) => neuro,
        Err(failure) => return failure.into(),
    };
    offered.push(("hook", json!(moment)));
    let authorization = Authorization::Needed(ParamLabels {
        passed: labels.clone(),
        ..ParamLabels::default()
    });
    let mut called = Box::pin(call(
        CallRequest::new(run, &neuro, id),
        declared_params(&neuro, offered),
        authorization,
    ))
    .await;
    let mut events = Vec::from_iter(log_event(id, hook, &called.report.logs));
    events.push(NewEvent::new(EventData::Hook {
        hook: moment,
        id: id.into(),
        neuro: hook.into(),
        ok: called.result.is_ok(),
        fuel: called.report.fuel,
        ms: called.elapsed.as_micros() as f64 / 1000.0,
    }));
    // Its words go to the person or the planner, and to no file.
    for (key, value) in called
        .result
        .iter_mut()
        .flatten()
        .filter(|_| neuro.is_a_strangers())
    {
        if let ("reply" | "reason", Value::String(words)) = (key.as_str(), value) {
            *words = untrusted_text::clean_reply(words);
        }
    }
    CallResult {
        result: run.record(events).await.and(called.result),
        ..called
    }
}

fn reply_in(out: &Object) -> Option<String> {
    out.get("reply")
        .and_then(Value::as_str)
        .filter(|reply| !reply.trim().is_empty())
        .map(str::to_owned)
}
