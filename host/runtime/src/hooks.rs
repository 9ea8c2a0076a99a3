//! A profile's hooks: neuros that Neo calls when a conversation starts, and around each node.

use std::sync::Arc;

use neo_plan::NodeResult;
use neo_protocol::{Failure, FailureKind, Object, limits, text, topic};
use neo_store::NewEvent;
use serde_json::{Value, json};

use crate::call::{Voice, declared};
use crate::execute::{failure_notice, log_event};
use crate::guard::{Given, Output};
use crate::scope::Scope;

/// What a hook is told of a node.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub id: &'a str,
    pub neuro: &'a str,
    pub params: &'a Value,
    /// The labels of all that the hook is shown.
    pub labels: &'a Output,
}

impl Scope {
    /// Runs those that this conversation has not had. Their outputs are the turn's first results.
    pub async fn run_start_hooks(self: &Arc<Self>) -> Result<(), Failure> {
        for hook in &self.setting.profile.hooks.start {
            if self.state.lock().started.contains(hook) {
                continue;
            }
            let (result, output) = self
                .call_hook("start", hook, hook, vec![("goal", self.goal.as_str().into())], &Output::default())
                .await;
            let out = result.map_err(|failure| Failure {
                message: format!("the hook `{hook}` failed: {}", failure.message),
                ..failure
            })?;
            if let Some(reply) =
                out.get("reply").and_then(Value::as_str).filter(|reply| !reply.trim().is_empty())
            {
                self.record(vec![self.reply_event(reply.into(), &output).await]).await?;
            }
            self.marks.lock().add_output(hook, &output);
            self.ledger.add(Arc::new(NodeResult {
                id: hook.clone(),
                neuro: hook.clone(),
                params: json!({}),
                result: Ok(out.into()),
            }));
            self.change_state(|state| state.started.push(hook.clone())).await?;
        }
        Ok(())
    }

    /// Only a clear yes from each lets the call go ahead.
    pub async fn run_before_hooks(self: &Arc<Self>, subject: Subject<'_>) -> Result<(), Failure> {
        for hook in &self.setting.profile.hooks.before {
            let refusal = match self
                .call_hook("before", hook, subject.id, subject.offered(), subject.labels)
                .await
                .0
                .map(Value::Object)
            {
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
    pub async fn run_end_hooks(self: &Arc<Self>, subject: Subject<'_>, result: Result<&Value, &Failure>) {
        let hooks = &self.setting.profile.hooks;
        let (moment, hooks) = match result {
            Ok(_) => ("after", &hooks.after),
            Err(failure) if failure.kind == FailureKind::Cancelled => return,
            Err(_) => ("failure", &hooks.failure),
        };
        for hook in hooks {
            let mut offered = subject.offered();
            offered.extend(match result {
                Ok(out) => vec![("out", out.clone())],
                Err(failure) => vec![
                    ("error", failure.kind.as_str().into()),
                    ("message", failure.message.as_str().into()),
                ],
            });
            let told = match self.call_hook(moment, hook, subject.id, offered, subject.labels).await.0 {
                Ok(out) => out
                    .get("reply")
                    .and_then(Value::as_str)
                    .filter(|reply| !reply.trim().is_empty())
                    .map(str::to_owned),
                Err(failure) => {
                    (failure.kind != FailureKind::Cancelled).then(|| failure_notice(hook, &failure))
                }
            };
            // The journal remembers a failed write, and fails the turn.
            let _ = self.record(Vec::from_iter(told.map(NewEvent::notice))).await;
        }
    }

    async fn call_hook(
        self: &Arc<Self>,
        moment: &str,
        hook: &str,
        id: &str,
        mut offered: Vec<(&'static str, Value)>,
        labels: &Output,
    ) -> (Result<Object, Failure>, Output) {
        let neuro = match self.runtime.load(hook).await {
            Ok(neuro) => neuro,
            Err(failure) => return (Err(failure), Output::default()),
        };
        offered.push(("hook", moment.into()));
        let (voice, given) = (
            Voice { id: id.to_owned(), ..Voice::default() },
            Given { passed: labels.clone(), ..Given::default() },
        );
        let called = self.call_alone(&neuro, declared(&neuro, offered), voice, given).await;
        let ms = called.elapsed.as_micros() as f64 / 1000.0;
        let event = json!({ "hook": moment, "id": id, "neuro": hook, "ok": called.result.is_ok(), "fuel": called.report.fuel, "ms": ms });
        let events =
            log_event(id, hook, &called.report.logs).into_iter().chain([NewEvent::new(topic::HOOK, event)]);
        // Its words go to the person or the planner, and to no file.
        let clean = |mut out: Object| {
            for key in ["reply", "reason"].into_iter().filter(|_| neuro.is_a_strangers()) {
                if let Some(Value::String(words)) = out.get_mut(key) {
                    *words = crate::community::clean_reply(words);
                }
            }
            out
        };
        (self.record(events.collect()).await.and(called.result.map(clean)), called.output)
    }
}

impl Subject<'_> {
    fn offered(&self) -> Vec<(&'static str, Value)> {
        vec![("id", self.id.into()), ("neuro", self.neuro.into()), ("params", self.params.clone())]
    }
}
