//! Runs a pinned plan, and turns what its nodes do into events.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::{Duration, Instant};

use neo_plan::{Attempt, Effects, Ending, Node, NodeResult, OnError, Runner};
use neo_policy::Touched;
use neo_protocol::{Failure, FailureKind, Object, limits, text, topic};
use neo_store::NewEvent;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::Reach;
use crate::call::{Part, Voice};
use crate::guard::{Foreseen, Judged, Output};
use crate::hooks::Subject;
use crate::permission::{Clearance, Needs};
use crate::plans::CheckedPlan;
use crate::scope::Scope;
use crate::{Neuro, community};

/// The wait before a node's first retry. The nth waits n times as long.
const RETRY_DELAY: Duration = Duration::from_millis(100);

pub(crate) struct Executed {
    pub ending: Ending,
    /// Some node's reply went to the person.
    pub replied: bool,
}

impl Scope {
    pub async fn execute(self: &Arc<Self>, pinned: &CheckedPlan) -> Executed {
        let mut runner = NodeRunner {
            scope: self,
            pinned,
            approved: HashMap::new(),
            replied: false.into(),
            message: self.message(),
        };
        let ending = match runner.ask_up_front().await {
            Ok(()) => neo_plan::run(&pinned.plan, &runner, &self.ledger, &self.cancel).await,
            Err(ending) => ending,
        };
        Executed { ending, replied: runner.replied.into_inner() }
    }

    /// If its labels cannot be stored, no model may be shown it.
    pub async fn reply_event(&self, reply: String, output: &Output) -> NewEvent {
        let notice = self.label_what_is_said(&output.labels).await.is_err();
        let untrusted = output.quoted.may_quote_a_stranger();
        let reply = community::clean_text(reply, &output.quoted);
        NewEvent { notice, untrusted, ..NewEvent::new(topic::ASSISTANT, reply.into()) }
    }
}

pub(crate) fn failure_notice(neuro: &str, failure: &Failure) -> String {
    format!("⚠️ {neuro} failed: {failure}")
}

pub(crate) fn log_event(id: &str, neuro: &str, logs: &str) -> Option<NewEvent> {
    (!logs.is_empty())
        .then(|| NewEvent::new(topic::NODE_LOG, json!({ "id": id, "neuro": neuro, "logs": logs })))
}

/// What a tool call is about, since no plan names it: its first text, such as a path or a command.
fn subject(params: &Value) -> Option<String> {
    let first = params.as_object()?.values().find(|value| value.is_string() || value[0].is_string())?;
    let words: Vec<&str> = neo_protocol::json::leaves(first)
        .filter_map(Value::as_str)
        .take(20)
        .map(|word| text::start_of(word, 400))
        .collect();
    Some(text::shorten(&text::one_line(&words.join(" ")), 60).into_owned())
}

struct NodeRunner<'a> {
    scope: &'a Arc<Scope>,
    pinned: &'a CheckedPlan,
    /// The nodes that this plan's one question covered. Its answer releases no other.
    approved: HashMap<&'a str, &'a Needs>,
    replied: AtomicBool,
    message: String,
}

struct Running {
    neuro: Arc<Neuro>,
    voice: Voice,
    /// If it has none, the refusal that it ends with.
    clearance: Result<Clearance, Failure>,
    started: Instant,
    /// Its `node.start`, until that is stored. A node with no rights that ends at once needs only one commit.
    untold: Mutex<Option<NewEvent>>,
    /// Summed over its items and retries.
    spent: Mutex<Spent>,
}

#[derive(Default)]
struct Spent {
    fuel: u64,
    logs: String,
    reach: Reach,
}

impl NodeRunner<'_> {
    /// Asks once for every node that can be judged before anything runs. After a no, none runs.
    async fn ask_up_front(&mut self) -> Result<(), Ending> {
        let scope = self.scope;
        // One that was refused is refused again, so that again none of the others runs.
        let has_run = |foreseen: &&Foreseen| {
            scope
                .earlier_end(&foreseen.needs.node.id, false)
                .is_some_and(|end| end.is_none_or(|failure| failure.kind != FailureKind::Denied))
        };
        let foreseen: Vec<&Foreseen> =
            self.pinned.foreseen.iter().filter(|foreseen| !has_run(foreseen)).collect();
        // Where a flow goes may be settled later, and be a place that is trusted.
        let may_pass = |foreseen: &Foreseen| {
            !foreseen.is_aimed && !scope.runtime.0.trust.0.is_empty() && scope.setting.mode.asks_about_flows()
        };
        let refusal = |foreseen| Some((foreseen, scope.refusal_of_flows(foreseen)?));
        let mut refused: Vec<(&Needs, Failure)> = foreseen
            .iter()
            .filter(|foreseen| !may_pass(foreseen))
            .map(|foreseen| &foreseen.needs)
            .filter_map(refusal)
            .collect();

        let wanted = foreseen
            .iter()
            .filter(|foreseen| foreseen.can_be_asked_now && refused.is_empty() && scope.can_ask());
        let wanted: Vec<&Needs> = wanted.map(|foreseen| &foreseen.needs).collect();
        if !wanted.is_empty() {
            match scope.ask_for(&wanted, &scope.cancel).await {
                Ok(()) => self.approved.extend(wanted.iter().map(|needs| (needs.node.id.as_str(), *needs))),
                Err(refusal) if refusal.kind == FailureKind::Cancelled => return Err(Ending::Cancelled),
                Err(refusal) => refused.extend(wanted.iter().map(|needs| (*needs, refusal.clone()))),
            }
        }
        for (Needs { node: asked, .. }, refusal) in &refused {
            let Some(node) = self.pinned.plan.nodes().iter().find(|node| node.id == asked.id) else {
                continue;
            };
            let (id, neuro, params) = (node.id.clone(), node.neuro.clone(), asked.params.clone());
            let record = Arc::new(NodeResult { id, neuro, params, result: Err(refusal.clone()) });
            scope.ledger.add(record.clone());
            if let Ok(running) = self.start(node, None, &scope.cancel).await {
                self.end(node, running, &record).await;
            }
        }
        if refused.is_empty() { Ok(()) } else { Err(Ending::Failed { abort: false }) }
    }

    /// Judges the node anew, since what was foreseen may fall short of what has come about.
    async fn clear(
        &self,
        node: &Node,
        neuro: &Arc<Neuro>,
        params: Option<&Value>,
        cancel: &CancellationToken,
    ) -> Result<Clearance, Failure> {
        let given = self.scope.marks.lock().given_to(node, neuro, &self.message);
        // Its params are among the results, whether or not it runs.
        self.scope.marks.lock().add_output(&node.id, &Judged::of(given.clone()).passed_on());
        if let Some(failure) = self.scope.earlier_end(&node.id, true) {
            return Ok(Clearance::of_what_ended(failure));
        }
        let Some(params) = params else { return Ok(Clearance::default()) };
        let mut needs = self.scope.needs(&node.id, neuro, params, given)?;
        if let Some(approved) = self.approved.get(node.id.as_str()) {
            needs = needs.after(approved);
        }
        self.scope.clear(needs, cancel).await
    }

    fn neuro(&self, node: &Node) -> Result<Arc<Neuro>, Failure> {
        self.pinned.neuros.get(&node.neuro).cloned().ok_or_else(|| self.scope.runtime.unknown(&node.neuro))
    }
}

impl Runner for NodeRunner<'_> {
    type Running = Running;

    async fn start(
        &self,
        node: &Node,
        params: Option<&Value>,
        cancel: &CancellationToken,
    ) -> Result<Running, Failure> {
        let neuro = self.neuro(node)?;
        let clearance = self.clear(node, &neuro, params, cancel).await;
        let mut start = json!({ "id": node.id, "neuro": node.neuro });
        if let Some(subject) = params.filter(|_| self.pinned.is_literal).and_then(subject) {
            start["subject"] = subject.into();
        }
        let mut untold = Some(NewEvent::new(topic::NODE_START, start));
        let only_computes = !self.scope.runtime.has_a_standing(&neuro)
            && !node.is_for_each()
            && self.scope.setting.profile.hooks.before.is_empty();
        if !only_computes || self.scope.journal.as_ref().is_some_and(|journal| !journal.is_storing()) {
            self.scope.record(Vec::from_iter(untold.take())).await?;
        }
        let voice = Voice {
            id: node.id.clone(),
            streams: !node.referred_to && !node.is_for_each(),
            part: Part::Node,
        };
        Ok(Running {
            neuro,
            voice,
            clearance,
            started: Instant::now(),
            untold: untold.into(),
            spent: Mutex::default(),
        })
    }

    async fn call(
        &self,
        running: &Running,
        params: Object,
        retry: u64,
        cancel: &CancellationToken,
    ) -> Attempt {
        let clearance = match &running.clearance {
            Ok(clearance) => clearance,
            Err(refusal) => return Attempt { result: Err(refusal.clone()), effects: Effects::default() },
        };
        if !self.scope.setting.profile.hooks.before.is_empty() {
            let (id, neuro, labels) =
                (&running.voice.id, &running.neuro.manifest.name, &clearance.judged.passed_on());
            if let Err(refusal) = self
                .scope
                .run_before_hooks(Subject { id, neuro, params: &params.clone().into(), labels })
                .await
            {
                return Attempt { result: Err(refusal), effects: Effects::default() };
            }
        }
        if retry > 0 && clearance.ended_with.is_none() {
            cancel.run_until_cancelled(tokio::time::sleep(RETRY_DELAY * retry as u32)).await;
        }
        let mut calling =
            pin!(self.scope.call(&running.neuro, params, running.voice.clone(), clearance, cancel));
        let called = match futures::poll!(&mut calling) {
            Poll::Ready(called) => called,
            Poll::Pending => {
                let start = Vec::from_iter(running.untold.lock().take());
                // The journal remembers a failed write, and fails the turn.
                futures::join!(self.scope.record(start), calling).1
            }
        };
        self.scope.marks.lock().add_output(&running.voice.id, &called.output);
        let mut spent = running.spent.lock();
        spent.fuel = spent.fuel.saturating_add(called.report.fuel);
        if spent.logs.len() < limits::LOG_BYTES {
            spent.logs += &called.report.logs;
        }
        spent.reach.add(&called.report.touched);
        let Touched { read, written, .. } = called.report.touched;
        let written = if called.has_changed { written } else { Default::default() };
        let effects =
            Effects { is_irreversible: called.is_spent, has_changed: called.has_changed, read, written };
        Attempt { result: called.result, effects }
    }

    async fn end(&self, node: &Node, running: Running, record: &NodeResult) {
        let Spent { fuel, logs, reach } = running.spent.into_inner();
        let mut events = Vec::from_iter(running.untold.into_inner());
        events.extend(log_event(&node.id, &node.neuro, &logs));
        let replies = record.outputs(node).iter().filter_map(|out| out["reply"].as_str());
        let shown = |reply: &str| match running.neuro.is_a_strangers() {
            true => community::clean_reply(reply),
            false => reply.to_owned(),
        };
        let replies: Vec<String> = replies
            .filter(|_| !node.referred_to)
            .map(shown)
            .filter(|reply| !reply.trim().is_empty())
            .collect();
        if !replies.is_empty() {
            self.replied.store(true, Ordering::Relaxed);
            let output = self.scope.marks.lock().output(&node.id);
            events.push(self.scope.reply_event(replies.join("\n\n"), &output).await);
        }
        events.extend(match &record.result {
            Err(failure) if failure.kind != FailureKind::Cancelled => (node.on_error != OnError::Skip
                || failure.kind == FailureKind::Denied)
                .then(|| NewEvent::notice(failure_notice(&node.neuro, failure))),
            // Its rollback may have left changes in place.
            Err(failure) if *failure != Failure::cancelled() => {
                Some(NewEvent::notice(format!("⚠️ {}: {failure}", node.neuro)))
            }
            _ => None,
        });
        let ms = running.started.elapsed().as_micros() as f64 / 1000.0;
        let mut done = json!({ "id": node.id, "neuro": node.neuro, "ok": record.result.is_ok(), "out": record.out(), "fuel": fuel, "ms": ms });
        if let (Some(done), Value::Object(reach)) = (done.as_object_mut(), json!(reach)) {
            done.extend(reach);
        }
        events.push(NewEvent::new(topic::NODE_DONE, done));
        // The journal remembers a failed write, and fails the turn.
        let _ = self.scope.record(events).await;
        let labels = self.scope.marks.lock().output(&node.id);
        let subject = Subject { id: &node.id, neuro: &node.neuro, params: &record.params, labels: &labels };
        self.scope.run_end_hooks(subject, record.result.as_ref()).await;
    }

    async fn skip(&self, node: &Node, reason: &str) {
        let skipped = json!({ "id": node.id, "neuro": node.neuro, "reason": reason });
        let _ = self.scope.record(vec![NewEvent::new(topic::NODE_SKIPPED, skipped)]).await;
    }
}
