//! One turn, from its message to its last reply.

use std::sync::Arc;

use neo_events::{DebugStage, EventData, NewEvent, PlanReport, Planned, Todo};
use neo_plan::{DirectCall, Draft, Fault, PlanOutcome, PlanReading};
use neo_policy::flow::Labels;
use neo_protocol::{Failure, limits};
use neo_registry::Neuro;
use serde_json::Value;

use super::compaction::compact_on_request;
use super::prompting::{Prompter, Rejection};
use super::reporting::{done_so_far, say, show_last_output, stop_at, warn_if_no_change_worked};
use super::roles::{call_role, lacks_a_model, load_planner, load_role};
use super::steering::take_steering;
use super::stop::{Stop, fail, unless_cancelled};
use super::{attachments, tool_changes};
use crate::exec::plan::{self, CheckedPlan, Executed};
use crate::exec::{RunContext, hooks};
use crate::flow::OutputLabels;
use crate::queue::TurnQueue;
use crate::render;
use crate::settings::Authority;
use crate::switching::{self, Switch};

const NO_SOUND_PLAN: &str = "The planner could not make a sound plan. Reword the message, or try another model. Its last plan had these faults:";

pub(crate) async fn run_turn(run: &Arc<RunContext>, queue: &Arc<TurnQueue>) -> Result<(), Stop> {
    let message = run.goal.trim();
    let (first, rest) = message
        .split_once(char::is_whitespace)
        .unwrap_or((message, ""));
    if first.eq_ignore_ascii_case("/compact") {
        return Box::pin(compact_on_request(run, rest.trim())).await;
    }
    hooks::run_at_the_start(run).await?;
    match direct_call(run).await? {
        Some(draft) => run_directly(run, draft).await,
        None => run_message(run, queue).await,
    }
}

pub(crate) async fn run_message(run: &Arc<RunContext>, queue: &Arc<TurnQueue>) -> Result<(), Stop> {
    if !run.settings.mcp_servers.is_empty() {
        Box::pin(tool_changes::take_in(run)).await?;
    }
    if let Some(draft) = attachments::files(run)? {
        match check(run, draft).await? {
            Ok(checked) => _ = execute(run, &checked.remembered(run)).await?,
            Err(faults) => {
                return fail(render::faults(
                    "A file named with @ cannot be read:",
                    &faults,
                ));
            }
        }
    }
    plan_and_run(run, Some(queue)).await
}

/// The plan that the message stands for by itself, with no model.
pub(crate) async fn direct_call(run: &RunContext) -> Result<Option<Draft>, Failure> {
    let Some(call) = DirectCall::parse(&run.goal) else {
        return Ok(attachments::command(run));
    };
    if !run.settings.mcp_servers.is_empty() {
        for name in call.neuros().map(str::to_owned).collect::<Vec<_>>() {
            Box::pin(run.host.tool_servers.look_for(&name)).await?;
        }
    }
    Ok(draft_of(run, call))
}

fn draft_of(run: &RunContext, call: DirectCall) -> Option<Draft> {
    let registry = &run.host.catalog.registry;
    // With a model, "solve x=1" is a question. Without one, it is more likely a mistyped name.
    let is_meant =
        registry.knows(call.neuros().next()?) || run.shared.model.is_none() && call.has_arguments();
    let listed: Vec<_> = is_meant
        .then(|| call.neuros().filter_map(|name| registry.listing(name)))?
        .collect();
    Some(call.into_draft(|name| {
        listed
            .iter()
            .map(|listing| &*listing.manifest)
            .find(|manifest| manifest.name == name)
    }))
}

pub(crate) async fn run_directly(run: &Arc<RunContext>, draft: Draft) -> Result<(), Stop> {
    match run_quietly(run, draft).await? {
        Executed { replied: true, .. } => Ok(()),
        Executed { .. } => show_last_output(run).await,
    }
}

/// Only its own replies and failures are shown.
pub(crate) async fn run_quietly(run: &Arc<RunContext>, draft: Draft) -> Result<Executed, Stop> {
    let checked = match check(run, draft).await? {
        Ok(checked) => checked,
        Err(mut faults) => {
            // A person did not name the node, and with only one there is no doubt.
            if !run.goal.contains('|') || attachments::command_in(&run.goal).is_some() {
                faults.iter_mut().for_each(|fault| fault.node = None);
            }
            return fail(render::faults("That call cannot run:", &faults));
        }
    };
    match execute(run, &checked).await? {
        Executed {
            ending: PlanOutcome::Failed { .. },
            ..
        } => Err(Stop::Failed(None)),
        executed => Ok(executed),
    }
}

/// With a `queue`, the messages that wait there may steer it.
pub(super) async fn plan_and_run(
    run: &Arc<RunContext>,
    queue: Option<&Arc<TurnQueue>>,
) -> Result<(), Stop> {
    let planner = load_planner(run).await?;
    let ended = take_steps(run, &planner, queue).await;
    if ended.is_ok() {
        warn_if_no_change_worked(run).await?;
    }
    if matches!(ended, Err(Stop::Cancelled)) {
        let words = std::mem::take(&mut *run.unfinished_reply.lock());
        let labels = run.taint.lock().of_the_whole();
        say(run, &words.into(), &labels).await?;
    }
    // Or else the next turn's model would not know of the work, and do it again.
    let only_looked = planner.manifest.name == run.settings.roles.small_planner
        && !run.results.has_had_an_effect();
    let takes_steps = planner.manifest.inputs.contains_key("steps");
    if matches!(ended, Err(Stop::Cancelled))
        || takes_steps && !only_looked && matches!(ended, Err(Stop::Failed(Some(_))))
    {
        let labels = run.taint.lock().of_the_whole();
        say(run, &done_so_far(run).into(), &labels).await?;
    }
    ended
}

async fn take_steps(
    run: &Arc<RunContext>,
    planner: &Arc<Neuro>,
    queue: Option<&Arc<TurnQueue>>,
) -> Result<(), Stop> {
    run.shared.patches.a_planner_takes_over();
    let (intent, classifier) = classify(run).await?;
    // Its label goes to the planner, and a stranger's text may have chosen it.
    run.taint.lock().see(&classifier.labels);
    if let Some(switch) = intent
        .as_str()
        .and_then(Switch::of_intent)
        .filter(|_| classifier.labels.untrusted.is_empty())
    {
        // A model chose this, so it cannot loosen the mode, whoever wrote the message.
        let events = switching::profile::apply(
            &run.settings,
            &run.state.lock(),
            &switch,
            Authority::Anyone,
        )?;
        return Ok(run.record(events).await?);
    }
    let budget = &run.shared.budget;
    let most_steps = budget.steps().min(if run.sub_run.is_some() {
        limits::AGENT_STEPS
    } else {
        u32::MAX
    });
    let mut prompter = Prompter::new(run);
    let mut rejection = Rejection::default();
    let (mut replans, mut steps, mut nudges) = (0, 0, 0);
    loop {
        if let Some(limit) = budget
            .reached()
            .or((steps >= most_steps).then(|| format!("the limit of {steps} steps")))
        {
            return stop_at(run, &limit).await;
        }
        if let Some(queue) = queue {
            run.flush().await?;
            prompter
                .steps
                .last()
                .messages
                .extend(take_steering(run, queue).await?);
        }
        let (mut answer, author) = prompter.ask_planner(planner, &intent, &rejection).await?;
        prompter
            .steps
            .begin(answer["note"].take(), run.results.ended());
        run.taint.lock().plan_is_by(author.labels.clone());
        // A planner that repairs its plan tends to repeat its words with it.
        let said =
            rejection.count > 0 && answer["reply"] == rejection.reply && !answer["plan"].is_null()
                || say(run, &answer["reply"], &author).await?;
        let mut again = answer["again"] == true;
        if answer["plan"].is_null() && !again && nudges < limits::NUDGES {
            prompter.steps.last().unfinished = send_back_to_todos(run, planner).await?;
            again = !prompter.steps.last().unfinished.is_empty();
            nudges += u32::from(again);
        }
        let executed = match (&answer["plan"], said) {
            (Value::Null, _) if again => None,
            (Value::Null, true) => return Ok(()),
            (Value::Null, false) => return reply(run, &mut prompter).await,
            (plan, _) => match read(run, &mut prompter, plan, &author).await? {
                None => return Ok(()),
                Some(Ok(checked)) => Some(execute(run, &checked).await?),
                // One that sends the same plan again will go on doing so.
                Some(Err(faults))
                    if rejection.count == limits::PLAN_REPAIRS || *plan == rejection.plan =>
                {
                    return fail(render::faults(NO_SOUND_PLAN, &faults));
                }
                Some(Err(faults)) => {
                    prompter.steps.last().faults = faults.clone();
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
            Some(Executed {
                ending: PlanOutcome::Failed { abort: true, .. },
                ..
            }) => {
                return Err(Stop::Failed(None));
            }
            Some(Executed {
                ending: PlanOutcome::Failed { .. } | PlanOutcome::Completed { replan: true },
                ..
            }) => {}
            _ if again => {}
            Some(Executed { replied: true, .. }) => return Ok(()),
            _ => return reply(run, &mut prompter).await,
        }
        // A planner that asked to be called again expects failures too, so they cost it only a step.
        *(if again { &mut steps } else { &mut replans }) += 1;
        if replans > limits::REPLANS {
            return fail(format!(
                "⚠️ Replanning aborted after {} attempts.",
                limits::REPLANS
            ));
        }
    }
}

/// The open todos of a planner that has stopped. Small talk, in which nothing ran, is left alone.
async fn send_back_to_todos(run: &RunContext, planner: &Neuro) -> Result<Vec<Todo>, Stop> {
    let manifest = &planner.manifest;
    let keeps_todos = manifest.inputs.contains_key("steps")
        && manifest.capabilities.conversation
        && run.results.ended() > 0;
    let open: Vec<Todo> = run
        .state
        .lock()
        .todos
        .iter()
        .filter(|todo| keeps_todos && todo.is_open())
        .cloned()
        .collect();
    if !open.is_empty() {
        let message = "it stopped with open todos, and is sent back to them".into();
        run.emit(EventData::Warning {
            id: "planner".into(),
            neuro: manifest.name.clone(),
            message,
        })
        .await?;
    }
    Ok(open)
}

/// The classifier's label, if the profile has one.
async fn classify(run: &Arc<RunContext>) -> Result<(Value, OutputLabels), Stop> {
    let Some(name) = &run.policy.profile.classifier else {
        return Ok(Default::default());
    };
    let classifier = load_role(run, name).await?;
    let offered = vec![("text", run.goal.as_str().into())];
    let (mut answer, labels) =
        call_role(run, &classifier, "classifier", offered, Labels::default()).await?;
    Ok((answer["intent"].take(), labels))
}

/// The checked plan or its faults. `None` if there is nothing to run, and the turn has had its answer.
async fn read(
    run: &RunContext,
    prompter: &mut Prompter<'_>,
    plan: &Value,
    author: &OutputLabels,
) -> Result<Option<Result<CheckedPlan, Vec<Fault>>>, Stop> {
    match neo_plan::read(plan) {
        PlanReading::Plan(draft) => {
            let checked = unless_cancelled(run, plan::check(run, draft)).await?;
            return report_faults(run, checked.and_then(|checked| checked.for_a_planner(run)))
                .await
                .map(Some);
        }
        PlanReading::Reply => reply(run, prompter).await?,
        PlanReading::Question(question) => {
            run.emit(Planned::from(PlanReport {
                question: Some(question.clone()),
                ..PlanReport::default()
            }))
            .await?;
            say(run, &question.into(), author).await?;
        }
        PlanReading::Missing(mut missing) => {
            missing.retain(|name| !run.host.catalog.registry.knows(name));
            if missing.is_empty() {
                return check(
                    run,
                    Draft::faulty("the neuros said to be missing are installed"),
                )
                .await
                .map(Some);
            }
            let told = format!("⚠️ missing neuro(s): {}.", missing.join(", "));
            run.emit(Planned::from(PlanReport {
                missing,
                ..PlanReport::default()
            }))
            .await?;
            return fail(told);
        }
    }
    Ok(None)
}

async fn check(run: &RunContext, draft: Draft) -> Result<Result<CheckedPlan, Vec<Fault>>, Stop> {
    report_faults(run, unless_cancelled(run, plan::check(run, draft)).await?).await
}

async fn report_faults(
    run: &RunContext,
    checked: Result<CheckedPlan, Vec<Fault>>,
) -> Result<Result<CheckedPlan, Vec<Fault>>, Stop> {
    if let Err(faults) = &checked {
        run.emit(Planned {
            faults: faults.clone(),
            ..Planned::default()
        })
        .await?;
    }
    Ok(checked)
}

async fn execute(run: &Arc<RunContext>, checked: &CheckedPlan) -> Result<Executed, Stop> {
    run.defer(vec![
        NewEvent::new(checked.shown(run)?),
        NewEvent::new(EventData::Debug(DebugStage::Execute)),
    ])
    .await?;
    let executed = plan::execute(run, checked).await;
    if executed.ending == PlanOutcome::Cancelled {
        return Err(Stop::Cancelled);
    }
    // A planner would try again what the person chose not to.
    if run
        .turn
        .as_ref()
        .is_some_and(|turn| turn.log.is_interrupted())
    {
        return Err(Stop::Failed(None));
    }
    Ok(executed)
}

/// Has the profile's replier put the results into words.
async fn reply(run: &RunContext, prompter: &mut Prompter<'_>) -> Result<(), Stop> {
    let replier = load_role(run, &run.policy.profile.replier).await?;
    if lacks_a_model(run, &replier) {
        return show_last_output(run).await;
    } else if let Some(limit) = run.shared.budget.reached() {
        return stop_at(run, &limit).await;
    }
    let (answer, labels) = prompter.ask_replier(&replier).await?;
    if say(run, &answer["reply"], &labels).await? {
        Ok(())
    } else {
        show_last_output(run).await
    }
}
