//! One turn: a direct call, or else the planner's loop of plan, check, run and reply.

mod compaction;
mod excerpt;
mod prompting;
mod roles;
mod thread;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use neo_plan::{DirectCall, Draft, Ending, Fault, Reading};
use neo_policy::flow::Labels;
use neo_protocol::{Failure, limits, text, topic};
use neo_store::NewEvent;
use serde_json::{Value, json};

use self::prompting::Listed;
use self::thread::Thread;
use crate::execute::Executed;
use crate::guard::Output;
use crate::plans::CheckedPlan;
use crate::scope::Scope;
use crate::switching::Switch;
use crate::{Authority, Neuro, Todo, render};

const NO_SOUND_PLAN: &str = "The planner could not make a sound plan. Reword the message, or try another model. Its last plan had these faults:";

/// Why a turn did not complete.
pub(crate) enum Stop {
    Cancelled,
    /// With what to tell the person, unless that has been said.
    Failed(Option<String>),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(Some(format!("⚠️ {failure}")))
    }
}

fn fail<T>(notice: impl Into<String>) -> Result<T, Stop> {
    Err(Stop::Failed(Some(notice.into())))
}

pub(crate) async fn conduct(scope: &Arc<Scope>) -> Result<(), Stop> {
    scope.runtime.0.registry.refresh_what_is_known().await;
    let (mut turn, message) = (Turn::new(scope), scope.goal.trim());
    let (first, rest) = message.split_once(char::is_whitespace).unwrap_or((message, ""));
    if first.eq_ignore_ascii_case("/compact") {
        return turn.compact_on_request(rest.trim()).await;
    }
    scope.run_start_hooks().await?;
    match turn.direct_call() {
        Some(draft) => turn.run_directly(draft).await,
        None => turn.plan_and_run().await,
    }
}

/// A sub-agent's task is a model's words, so it is never taken for a command or a direct call.
pub(crate) async fn plan_and_run(scope: &Arc<Scope>) -> Result<(), Stop> {
    Turn::new(scope).plan_and_run().await
}

struct Turn<'a> {
    scope: &'a Arc<Scope>,
    thread: Thread,
    listed: Option<Listed>,
}

/// A plan that failed its check, on its way back to the planner.
#[derive(Default)]
struct Rejection {
    plan: Value,
    reply: Value,
    faults: Vec<Fault>,
    /// In a row.
    count: u32,
}

impl<'a> Turn<'a> {
    fn new(scope: &'a Arc<Scope>) -> Self {
        Self { scope, thread: Thread::new(&scope.goal), listed: None }
    }

    fn direct_call(&self) -> Option<Draft> {
        let parts = &self.scope.runtime.0;
        let call = DirectCall::parse(&self.scope.goal)?;
        // With a model, "solve x=1" is a question. Without one, it is more likely a mistyped name.
        let is_meant =
            parts.registry.knows(call.neuros().next()?) || self.scope.model.is_none() && call.has_arguments();
        let listed: Vec<_> =
            is_meant.then(|| call.neuros().filter_map(|name| parts.registry.listing(name)))?.collect();
        Some(call.into_draft(|name| {
            listed.iter().map(|listing| &*listing.manifest).find(|manifest| manifest.name == name)
        }))
    }

    async fn run_directly(&self, draft: Draft) -> Result<(), Stop> {
        let pinned = match self.pin(draft).await? {
            Ok(pinned) => pinned,
            Err(mut faults) => {
                // A person did not name the node, and with only one there is no doubt.
                if !self.scope.goal.contains('|') {
                    faults.iter_mut().for_each(|fault| fault.node = None);
                }
                return fail(render::faults("That call cannot run:", &faults));
            }
        };
        match self.execute(&pinned).await? {
            Executed { ending: Ending::Failed { .. }, .. } => Err(Stop::Failed(None)),
            Executed { replied: true, .. } => Ok(()),
            Executed { .. } => self.show_last_output().await,
        }
    }

    async fn plan_and_run(&mut self) -> Result<(), Stop> {
        let planner = self.role(&self.scope.setting.profile.planner).await?;
        let ended = self.take_steps(&planner).await;
        // Or else the next turn's model would not know of the work, and do it again.
        let takes_steps = planner.manifest.inputs.contains_key("steps");
        if matches!(ended, Err(Stop::Cancelled)) || takes_steps && matches!(ended, Err(Stop::Failed(Some(_))))
        {
            let labels = self.scope.marks.lock().of_the_whole();
            self.say(&self.finished_so_far().into(), &labels).await?;
        }
        ended
    }

    async fn take_steps(&mut self, planner: &Arc<Neuro>) -> Result<(), Stop> {
        let scope = self.scope;
        let (intent, classifier) = self.classify().await?;
        // Its label goes to the planner, and a stranger's text may have chosen it.
        scope.marks.lock().see(&classifier.labels);
        if let Some(switch) =
            intent.as_str().and_then(Switch::of_intent).filter(|_| classifier.labels.untrusted.is_empty())
        {
            // A model chose this, so it cannot loosen the mode, whoever wrote the message.
            let events = scope.runtime.switch(&scope.state.lock(), &switch, Authority::Anyone)?;
            return Ok(scope.record(events).await?);
        }
        let most_steps =
            scope.meter.steps().min(if scope.lane.is_some() { limits::AGENT_STEPS } else { u32::MAX });
        let (mut rejection, mut replans, mut steps, mut nudges) = (Rejection::default(), 0, 0, 0);
        loop {
            if let Some(limit) =
                scope.meter.reached().or((steps >= most_steps).then(|| format!("the limit of {steps} steps")))
            {
                return self.stop_short(&limit).await;
            }
            self.thread.last().messages.extend(scope.take_steering().await?);
            let (mut answer, author) = self.ask_planner(planner, &intent, &rejection).await?;
            self.thread.begin(answer["note"].take(), scope.ledger.ended());
            scope.marks.lock().plan_is_by(author.labels.clone());
            // A planner that mends its plan tends to repeat its words with it.
            let said = rejection.count > 0 && answer["reply"] == rejection.reply && !answer["plan"].is_null()
                || self.say(&answer["reply"], &author).await?;
            let mut again = answer["again"] == true;
            if answer["plan"].is_null() && !again && nudges < limits::NUDGES {
                self.thread.last().unfinished = self.unfinished(planner);
                again = !self.thread.last().unfinished.is_empty();
                nudges += u32::from(again);
                let nudge = json!({ "id": "planner", "neuro": planner.manifest.name, "message": "it stopped with open todos, and is sent back to them" });
                scope.record(Vec::from_iter(again.then(|| NewEvent::new(topic::WARNING, nudge)))).await?;
            }
            let executed = match (&answer["plan"], said) {
                (Value::Null, _) if again => None,
                (Value::Null, true) => return Ok(()),
                (Value::Null, false) => return self.reply().await,
                (plan, _) => match self.read(plan, &author).await? {
                    None => return Ok(()),
                    Some(Ok(pinned)) => Some(self.execute(&pinned).await?),
                    Some(Err(faults)) if rejection.count == limits::PLAN_REPAIRS => {
                        return fail(render::faults(NO_SOUND_PLAN, &faults));
                    }
                    Some(Err(faults)) => {
                        self.thread.last().faults = faults.clone();
                        rejection = Rejection {
                            plan: plan.clone(),
                            reply: answer["reply"].clone(),
                            faults,
                            count: rejection.count + 1,
                        };
                        continue;
                    }
                },
            };
            rejection = Rejection::default();
            match executed {
                Some(Executed { ending: Ending::Failed { abort: true, .. }, .. }) => {
                    return Err(Stop::Failed(None));
                }
                Some(Executed {
                    ending: Ending::Failed { .. } | Ending::Completed { replan: true }, ..
                }) => {}
                _ if again => {}
                Some(Executed { replied: true, .. }) => return Ok(()),
                _ => return self.reply().await,
            }
            // A planner that asked to be called again expects failures too, so they cost it only a step.
            *(if again { &mut steps } else { &mut replans }) += 1;
            if replans > limits::REPLANS {
                return fail(format!("⚠️ Replanning aborted after {} attempts.", limits::REPLANS));
            }
        }
    }

    /// The todos to send a planner back to. Small talk, in which nothing ran, is left in peace.
    fn unfinished(&self, planner: &Neuro) -> Vec<Todo> {
        let can_be_nudged = planner.manifest.inputs.contains_key("steps")
            && planner.manifest.capabilities.conversation
            && self.scope.ledger.ended() > 0;
        self.scope.state.lock().todos.iter().filter(|todo| can_be_nudged && todo.is_open()).cloned().collect()
    }

    /// Ends the turn with what it has. A model sees this too, so that the next turn can go on from there.
    async fn stop_short<T>(&self, limit: &str) -> Result<T, Stop> {
        let mut told = format!("⚠️ Stopped at {limit}.");
        if self.scope.lane.is_none() {
            told += " Send another message to go on, or raise it under [budget] in config.toml.";
        }
        let told = format!("{told}\n\n{}", self.finished_so_far()).trim_end().to_owned();
        let labels = self.scope.marks.lock().of_the_whole();
        self.say(&told.into(), &labels).await?;
        Err(Stop::Failed(None))
    }

    /// Empty if nothing has been done.
    fn finished_so_far(&self) -> String {
        let written = Vec::from_iter(self.scope.ledger.written());
        let files = render::fenced(&text::some_of(&written), "");
        let files = (!written.is_empty()).then(|| format!("Files changed so far:\n{files}\n"));
        files.unwrap_or_default() + &self.finished_nodes()
    }

    fn finished_nodes(&self) -> String {
        const LISTED: usize = 12;
        let records = self.scope.ledger.records();
        let finished: Vec<_> = records.iter().filter(|record| record.result.is_ok()).collect();
        let Some(last) = finished.last() else { return String::new() };
        let line = |record: &&Arc<neo_plan::NodeResult>| {
            format!("{} {}", record.neuro, text::shorten(&excerpt::of(&record.params, 300).to_string(), 100))
        };
        let lines: Vec<String> = finished[finished.len().saturating_sub(LISTED)..].iter().map(line).collect();
        let (calls, output) =
            (render::fenced(&lines.join("\n"), ""), render::output(&excerpt::of(&last.out(), 2_000)));
        format!("Finished so far: {}, ending with\n{calls}\nThe last one gave:\n\n{output}", finished.len())
    }

    /// The classifier's label, if the profile has one.
    async fn classify(&self) -> Result<(Value, Output), Stop> {
        let Some(name) = &self.scope.setting.profile.classifier else { return Ok(Default::default()) };
        let offered = vec![("text", self.scope.goal.as_str().into())];
        let (mut answer, output) =
            self.call_role(&self.role(name).await?, "classifier", offered, Labels::default()).await?;
        Ok((answer["intent"].take(), output))
    }

    /// The checked plan or its faults. `None` if there is nothing to run, and the turn has had its answer.
    async fn read(
        &mut self,
        plan: &Value,
        author: &Output,
    ) -> Result<Option<Result<CheckedPlan, Vec<Fault>>>, Stop> {
        let scope = self.scope;
        let declined = |missing: &[String], question: Option<&str>| {
            let plan = json!({ "ok": false, "flow": null, "missing": missing, "question": question });
            debug(scope, json!({ "stage": "plan", "plan": plan }))
        };
        match neo_plan::read(plan) {
            Reading::Plan(draft) => return self.pin(draft).await.map(Some),
            Reading::Reply => self.reply().await?,
            Reading::Question(question) => {
                declined(&[], Some(&question)).await?;
                self.say(&question.into(), author).await?;
            }
            Reading::Missing(mut missing) => {
                missing.retain(|name| !self.scope.runtime.0.registry.knows(name));
                if missing.is_empty() {
                    return self
                        .pin(Draft::faulty("the neuros said to be missing are installed"))
                        .await
                        .map(Some);
                }
                declined(&missing, None).await?;
                return fail(format!("⚠️ missing neuro(s): {}.", missing.join(", ")));
            }
        }
        Ok(None)
    }

    async fn pin(&self, draft: Draft) -> Result<Result<CheckedPlan, Vec<Fault>>, Stop> {
        let pinned = self.unless_cancelled(self.scope.pin(draft)).await?;
        if let Err(faults) = &pinned {
            let plan = json!({ "ok": false, "flow": null, "missing": [], "question": null });
            debug(self.scope, json!({ "stage": "plan", "plan": plan, "faults": faults })).await?;
        }
        Ok(pinned)
    }

    async fn execute(&self, pinned: &CheckedPlan) -> Result<Executed, Stop> {
        let plan = json!({ "ok": true, "flow": pinned.plan.to_flow(), "missing": [], "question": null });
        let mut planned = json!({ "stage": "plan", "plan": plan });
        if pinned.is_literal {
            planned["literal"] = true.into();
        }
        let (flows, later) =
            (pinned.flows(), pinned.foreseen.iter().filter(|foreseen| !foreseen.can_be_asked_now));
        if !flows.is_empty() {
            let later = later.filter(|foreseen| self.scope.refusal_of_flows(&foreseen.needs).is_none());
            planned["asked_later"] = later.map(|foreseen| foreseen.needs.node.id.as_str()).collect();
            planned["flows"] = json!(flows);
        }
        let stages = [planned, json!({ "stage": "execute" })];
        self.scope.record(stages.map(|stage| NewEvent::new(topic::DEBUG, stage)).into()).await?;
        let executed = self.scope.execute(pinned).await;
        if executed.ending == Ending::Cancelled {
            return Err(Stop::Cancelled);
        }
        // A planner would try again what the person chose not to.
        let is_interrupted =
            self.scope.journal.as_ref().is_some_and(|journal| journal.is_interrupted.load(Ordering::Relaxed));
        if is_interrupted { Err(Stop::Failed(None)) } else { Ok(executed) }
    }

    /// Has the profile's replier word the results.
    async fn reply(&mut self) -> Result<(), Stop> {
        let replier = self.role(&self.scope.setting.profile.replier).await?;
        if self.lacks_a_model(&replier) {
            return self.show_last_output().await;
        } else if let Some(limit) = self.scope.meter.reached() {
            return self.stop_short(&limit).await;
        }
        let (answer, output) = self.ask_replier(&replier).await?;
        if self.say(&answer["reply"], &output).await? { Ok(()) } else { self.show_last_output().await }
    }

    async fn show_last_output(&self) -> Result<(), Stop> {
        match self.scope.ledger.records().last() {
            Some(record) => {
                let output = self.scope.marks.lock().output(&record.id);
                self.say(&render::output(&record.out()).into(), &output).await.map(drop)
            }
            None => {
                fail("⚠️ Nothing ran and nothing was said. Send the message again, or try another model.")
            }
        }
    }

    /// Returns whether there was anything to say.
    async fn say(&self, reply: &Value, output: &Output) -> Result<bool, Stop> {
        let Some(reply) = reply.as_str().filter(|text| !text.trim().is_empty()) else { return Ok(false) };
        self.scope.record(vec![self.scope.reply_event(reply.into(), output).await]).await?;
        Ok(true)
    }

    async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        self.scope.cancel.run_until_cancelled(work).await.ok_or(Stop::Cancelled)
    }
}

async fn debug(scope: &Scope, data: Value) -> Result<(), Failure> {
    scope.record(vec![NewEvent::new(topic::DEBUG, data)]).await
}
