//! Runs a checked plan, and turns what its nodes do into events.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use neo_events::{EventData, NewEvent};
use neo_plan::{CallAttempt, Effects, Node, NodeResult, OnError, PlanOutcome, Runner};
use neo_policy::Touched;
use neo_protocol::{Failure, FailureKind, Object, limits, text};
use neo_registry::Neuro;
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::blind_writes;
use super::check::CheckedPlan;
use super::done::{self, NodeTotals};
use super::preflight::Preflight;
use crate::approvals::{Permit, RequiredApprovals};
use crate::checkpoints::CallKind;
use crate::exec::ask::can_ask;
use crate::exec::authorize::{ask_for_all, authorize, required_approvals};
use crate::exec::call::{Authorization, CallRequest, CallSite, call};
use crate::exec::context::RunContext;
use crate::exec::hooks::{self, Subject};
use crate::exec::labels::reply_event;
use crate::exec::result::log_event;
use crate::flow::FlowAnalysis;
use crate::neuros::untrusted_text;
use crate::render;

/// The wait before a node's first retry. The nth waits n times as long.
const RETRY_DELAY: Duration = Duration::from_millis(100);

pub(crate) struct Executed {
    pub ending: PlanOutcome,
    /// Some node's reply went to the person.
    pub replied: bool,
}

pub(crate) fn execute<'a>(
    run: &'a Arc<RunContext>,
    checked: &'a CheckedPlan,
) -> BoxFuture<'a, Executed> {
    Box::pin(async move {
        let mut runner = NodeRunner {
            run,
            checked,
            approved: HashMap::new(),
            replied: false.into(),
            message: run.persons_words(),
        };
        let ending = match runner.ask_up_front().await {
            Ok(()) => neo_plan::run(&checked.plan, &runner, &run.results, &run.cancel).await,
            Err(ending) => ending,
        };
        Executed {
            ending,
            replied: runner.replied.into_inner(),
        }
    })
}

struct NodeRunner<'a> {
    run: &'a Arc<RunContext>,
    checked: &'a CheckedPlan,
    /// The nodes that this plan's one question covered. Its answer releases no other.
    approved: HashMap<&'a str, RequiredApprovals>,
    replied: AtomicBool,
    message: String,
}

struct RunningNode {
    neuro: Arc<Neuro>,
    site: CallSite,
    /// If it has none, the refusal that it ends with.
    permit: Result<Permit, Failure>,
    started: Instant,
    totals: Mutex<NodeTotals>,
}

impl NodeRunner<'_> {
    /// Asks once for every node that can be analysed before anything runs. After a no, none runs.
    async fn ask_up_front(&mut self) -> Result<(), PlanOutcome> {
        let run = self.run;
        let mode = run.policy.mode;
        // One that was refused is refused again, so that again none of the others runs.
        let has_run = |node: &&Preflight| {
            let end = run
                .past()
                .and_then(|past| past.peek_end(run.lane(), &node.required.node.id));
            end.is_some_and(|end| end.is_none_or(|failure| failure.kind != FailureKind::Denied))
        };
        let nodes: Vec<&Preflight> = self
            .checked
            .preflight
            .iter()
            .filter(|node| !has_run(node))
            .collect();
        // Where a flow goes may turn out later to be a place that is trusted.
        let may_pass = |node: &Preflight| {
            !node.has_known_targets && !run.trust().0.is_empty() && mode.asks_about_flows()
        };
        let mut refused: Vec<(&RequiredApprovals, Failure)> = nodes
            .iter()
            .filter(|node| !may_pass(node))
            .filter_map(|node| {
                Some((
                    &node.required,
                    node.required.refusal_of_flows(mode, can_ask(run))?,
                ))
            })
            .collect();

        let asked: Vec<_> = nodes
            .iter()
            .filter(|node| node.can_be_asked_now)
            .map(|node| (&node.neuro, &node.required))
            .collect();
        if !asked.is_empty() && refused.is_empty() && can_ask(run) {
            let all = asked.iter().map(|(_, required)| *required);
            match ask_for_all(run, &asked, self.others(&nodes), &run.cancel).await {
                Ok(holds_in) => self.approved.extend(all.map(|required| {
                    (
                        required.node.id.as_str(),
                        required.clone().answered(holds_in.clone()),
                    )
                })),
                Err(refusal) if refusal.kind == FailureKind::Cancelled => {
                    return Err(PlanOutcome::Cancelled);
                }
                Err(refusal) => refused.extend(all.map(|required| (required, refusal.clone()))),
            }
        }
        for (RequiredApprovals { node: asked, .. }, refusal) in &refused {
            let Some(node) = self
                .checked
                .plan
                .nodes()
                .iter()
                .find(|node| node.id == asked.id)
            else {
                continue;
            };
            let record = Arc::new(NodeResult {
                id: node.id.clone(),
                neuro: node.neuro.clone(),
                params: asked.params.clone(),
                result: Err(refusal.clone()),
                partial: None,
            });
            run.results.add(record.clone());
            if let Ok(running) = self.start(node, None, &run.cancel).await {
                self.end(node, running, &record).await;
            }
        }
        if refused.is_empty() {
            Ok(())
        } else {
            Err(PlanOutcome::Failed { abort: false })
        }
    }

    /// The nodes that need no yes of their own, and start only after the plan's.
    fn others(&self, asked: &[&Preflight]) -> Vec<String> {
        let describe = |node: &Node| {
            let subject = subject(&node.written_params().clone().into()).unwrap_or_default();
            format!("{} {} {subject}", node.id, node.neuro)
                .trim_end()
                .to_owned()
        };
        let is_asked = |node: &Node| asked.iter().any(|asked| asked.required.node.id == node.id);
        self.checked
            .plan
            .in_order()
            .filter(|node| !is_asked(node))
            .map(describe)
            .collect()
    }

    /// Analyses the node anew, since the preflight may fall short of what has come about.
    async fn authorize(
        &self,
        node: &Node,
        neuro: &Arc<Neuro>,
        params: Option<&Value>,
        cancel: &CancellationToken,
    ) -> Result<Permit, Failure> {
        let run = self.run;
        let given = run
            .taint
            .lock()
            .given_to(node, &neuro.manifest, &self.message);
        // Its params are among the results, whether or not it runs.
        run.taint
            .lock()
            .add_output(&node.id, &FlowAnalysis::of(given.clone()).passed_on());
        let may_patch = run
            .shared
            .patches
            .admit(&run.settings.roles, &node.neuro, &self.message);
        if let Some(failure) = run
            .past()
            .and_then(|past| past.take_end(run.lane(), &node.id))
        {
            return Ok(Permit::of_what_ended(failure));
        }
        may_patch?;
        let Some(params) = params else {
            return Ok(Permit::default());
        };
        let mut required =
            required_approvals(run, &run.taint.lock(), &node.id, neuro, params, given)?;
        if let Some(approved) = self.approved.get(node.id.as_str()) {
            required = required.after(approved);
        }
        authorize(run, neuro, required, cancel).await
    }

    /// What a node says to the person, unless another node uses its output.
    async fn reply(&self, node: &Node, neuro: &Neuro, record: &NodeResult) -> Option<NewEvent> {
        let replies: Vec<String> = record
            .outputs(node)
            .iter()
            .filter_map(|out| out["reply"].as_str().filter(|_| !node.referred_to))
            .map(|reply| {
                if neuro.is_a_strangers() {
                    untrusted_text::clean_reply(reply)
                } else {
                    reply.to_owned()
                }
            })
            .filter(|reply| !reply.trim().is_empty())
            .collect();
        if replies.is_empty() {
            return None;
        }
        self.replied.store(true, Ordering::Relaxed);
        let labels = self.run.taint.lock().output(&node.id);
        Some(reply_event(self.run, replies.join("\n\n"), &labels).await)
    }
}

impl Runner for NodeRunner<'_> {
    type Running = RunningNode;

    async fn start(
        &self,
        node: &Node,
        params: Option<&Value>,
        cancel: &CancellationToken,
    ) -> Result<RunningNode, Failure> {
        let run = self.run;
        let neuro = self
            .checked
            .neuros
            .get(&node.neuro)
            .cloned()
            .ok_or_else(|| run.host.catalog.unknown(&node.neuro))?;
        let permit = self.authorize(node, &neuro, params, cancel).await;
        let start = vec![NewEvent::new(EventData::NodeStart {
            id: node.id.clone(),
            neuro: node.neuro.clone(),
            subject: params.filter(|_| self.checked.is_literal).and_then(subject),
        })];
        // One with no rights may run again after a crash, since nobody can tell.
        match run.host.catalog.consents.is_needed_by(&neuro) {
            true => run.record(start).await?,
            false => run.defer(start).await?,
        }
        Ok(RunningNode {
            neuro,
            site: CallSite {
                id: node.id.clone(),
                streams: !node.referred_to && !node.is_for_each(),
                kind: CallKind::Node,
            },
            permit,
            started: Instant::now(),
            totals: Mutex::default(),
        })
    }

    async fn call(
        &self,
        running: &RunningNode,
        params: Object,
        retry: u64,
        cancel: &CancellationToken,
    ) -> CallAttempt {
        let run = self.run;
        let RunningNode { neuro, site, .. } = running;
        let refused = |refusal| CallAttempt {
            result: Err(refusal),
            effects: Effects::default(),
        };
        let permit = match &running.permit {
            Ok(permit) => permit,
            Err(refusal) => return refused(refusal.clone()),
        };
        // A resumed call may have written the file itself.
        if self.checked.is_a_planners
            && run.past().is_none()
            && let Err(refusal) = blind_writes::check(run, neuro, &params)
        {
            return refused(refusal);
        }
        if !run.policy.profile.hooks.before.is_empty() {
            let labels = &permit.analysis.passed_on();
            let subject = Subject {
                id: &site.id,
                neuro: &neuro.manifest.name,
                params: &params.clone().into(),
                labels,
            };
            if let Err(refusal) = hooks::run_before(run, subject).await {
                return refused(refusal);
            }
        }
        // Or after a crash, the try that failed would run again, and repeat what this one has done.
        if let Some(turn) = run.turn.as_ref().filter(|_| retry > 0)
            && let Err(failure) = turn.log.store_pending().await
        {
            return refused(failure);
        }
        if retry > 0 && permit.ended_with.is_none() {
            cancel
                .run_until_cancelled(tokio::time::sleep(RETRY_DELAY * retry as u32))
                .await;
        }
        let request = CallRequest {
            run,
            neuro,
            site: site.clone(),
            cancel,
        };
        let called = call(request, params, Authorization::Given(permit)).await;
        run.taint.lock().add_output(&site.id, &called.labels);
        let mut totals = running.totals.lock();
        totals.fuel = totals.fuel.saturating_add(called.report.fuel);
        if totals.logs.len() < limits::LOG_BYTES {
            totals.logs += &called.report.logs;
        }
        totals.changes.extend(called.changes);
        totals.reach.add(&called.report.touched);
        let Touched { read, written, .. } = called.report.touched;
        let written = if called.has_changed {
            written
        } else {
            Default::default()
        };
        let effects = Effects {
            is_irreversible: called.is_irreversible,
            has_changed: called.has_changed,
            read,
            written,
        };
        CallAttempt {
            result: called.result,
            effects,
        }
    }

    async fn end(&self, node: &Node, running: RunningNode, record: &NodeResult) {
        let totals = running.totals.into_inner();
        let only_computes = !self.run.host.catalog.consents.is_needed_by(&running.neuro);
        let mut events = Vec::from_iter(log_event(&node.id, &node.neuro, &totals.logs));
        // What a call changed was stored with its outcome. A request that it made is known only from this commit.
        let may_wait = record.result.is_ok()
            && (only_computes
                || !running.neuro.manifest.capabilities.model && totals.reach.hosts.is_empty());
        events.extend(self.reply(node, &running.neuro, record).await);
        events.extend(
            record
                .result
                .as_ref()
                .err()
                .and_then(|failure| notice(node, failure))
                .map(NewEvent::notice),
        );
        let ms = running.started.elapsed().as_micros() as f64 / 1000.0;
        events.push(done::event(self.run, record, totals, ms, self.checked.is_remembered).await);
        // The turn's log remembers a failed write, and fails the turn.
        let _ = match may_wait {
            true => self.run.defer(events).await,
            false => self.run.record(events).await,
        };
        let labels = self.run.taint.lock().output(&node.id);
        let subject = Subject {
            id: &node.id,
            neuro: &node.neuro,
            params: &record.params,
            labels: &labels,
        };
        hooks::run_after(self.run, subject, record.result.as_ref()).await;
    }

    async fn reuse(&self, node: &Node) {
        let id = node.id.clone();
        let neuro = node.neuro.clone();
        let _ = self.run.emit(EventData::NodeReused { id, neuro }).await;
    }

    async fn skip(&self, node: &Node, reason: &str) {
        let skipped = EventData::NodeSkipped {
            id: node.id.clone(),
            neuro: node.neuro.clone(),
            reason: reason.into(),
        };
        let _ = self.run.defer(vec![NewEvent::new(skipped)]).await;
    }
}

/// What the person is told of a node's failure, if anything.
fn notice(node: &Node, failure: &Failure) -> Option<String> {
    match failure.kind {
        // Its rollback may have left changes in place.
        FailureKind::Cancelled => {
            (*failure != Failure::cancelled()).then(|| format!("⚠️ {}: {failure}", node.neuro))
        }
        kind => (node.on_error != OnError::Skip || kind == FailureKind::Denied)
            .then(|| render::failure(&node.neuro, failure)),
    }
}

/// What a tool call is about, since no plan names it: its first text, such as a path or a command.
fn subject(params: &Value) -> Option<String> {
    let first = params
        .as_object()?
        .values()
        .find(|value| value.is_string() || value[0].is_string())?;
    let words: Vec<&str> = neo_protocol::json::leaves(first)
        .filter_map(Value::as_str)
        .take(20)
        .map(|word| text::start_of(word, 400))
        .collect();
    Some(text::shorten(&text::one_line(&words.join(" ")), 60).into_owned())
}
