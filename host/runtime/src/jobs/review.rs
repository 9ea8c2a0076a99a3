//! Works out the rights that a job needs, so that the person can agree to exactly those.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use jiff::Timestamp;
use neo_events::ConversationState;
use neo_plan::{DirectCall, Draft};
use neo_policy::{Action, Agreement, HostPattern, Right};
use neo_protocol::{Failure, limits, text};
use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use url::Url;
use utoipa::ToSchema;

use super::definition::{Definition, JobRequest, Trigger, when};
use super::run::{draft_of_a_call, draft_of_a_notification, give_the_body};
use super::timetable::Timetable;
use crate::agent::direct_call;
use crate::authoring::check_ahead;
use crate::exec::plan::{self, CheckedPlan};
use crate::exec::{Executor, RunContext, SubRunCaller, add_to_agreement};
use crate::settings::{Delivery, JobRun, Notifier};

const READS: &str = "read the workspace's files";

/// A job that is not saved yet.
#[derive(Debug, Serialize, ToSchema)]
pub struct JobReview {
    /// Its text, its times and its rights, for the person to read.
    pub lines: Vec<String>,
    pub rights: Vec<String>,
    /// The job whose place it takes.
    #[serde(skip)]
    pub(super) replaces: Option<i64>,
    #[serde(skip)]
    pub(super) definition: Definition,
    #[serde(skip)]
    pub(super) hook: Option<String>,
}

/// What some calls need, with the words for it.
#[derive(Default)]
struct RequiredRights {
    agreement: Agreement,
    flows: Vec<String>,
    reads: bool,
}

/// It will run in the profile and the project of `state`.
pub(crate) fn review(
    executor: &Executor,
    request: JobRequest,
    state: ConversationState,
) -> BoxFuture<'_, Result<JobReview, Failure>> {
    Box::pin(async move {
        let (cron, times, hook) = match request.trigger {
            Trigger::Schedule { cron, time_zone } => {
                let times = Timetable::new(&cron, time_zone.as_deref())?;
                (Some(cron), Some(times), None)
            }
            Trigger::Webhook { name } => {
                neo_policy::check_name(&name).map_err(Failure::invalid_input)?;
                (None, None, Some(name))
            }
        };
        let mut lines = vec![when(times.as_ref(), hook.as_deref())];
        lines.extend(times.as_ref().map(first_times).transpose()?);
        let text = text_to_run(&request.text)?;
        executor.host.update_tool_servers()?;
        let start = || {
            let run = executor.start(None, state.clone(), text.clone(), CancellationToken::new());
            run.map(|run| Arc::new(run.unattended(Arc::default())))
        };

        let run = start()?;
        let mut needs = RequiredRights::default();
        let delivery = hook.clone().map(|webhook| Delivery {
            webhook,
            body: Value::Null,
        });
        if let Some(delivery) = &delivery {
            give_the_body(&run, delivery);
        }
        let is_a_call = direct_call(&run).await?.is_some();
        if is_a_call {
            let draft = draft_of_a_call(&run, hook.is_some()).await?;
            needs.add_plan(&run, &check(&run, draft).await?).await?;
        } else {
            needs.add_message(&run)?;
        }
        for written in &request.allow {
            let right = Right::parse(written).map_err(Failure::invalid_input)?;
            needs.agreement.add(right);
        }
        let mut rights = needs.in_words();
        let mut notifier = None;
        if let Some(call) = request.notify {
            let (own, words) = review_notifier(&start()?, call).await?;
            rights.extend(words);
            notifier = Some(own);
        }

        let kind = if is_a_call { "Calls" } else { "Asks the model" };
        lines.push(format!("{kind}:"));
        lines.extend(text.lines().map(|line| format!("  {line}")));
        lines.extend(rights.iter().map(|right| format!("It may {right}")));
        lines.push("To change or reach anything else, it waits for your yes.".into());
        let definition = Definition {
            text: text.clone(),
            cron,
            time_zone: times.and_then(|times| times.zone_name().map(Into::into)),
            profile: state.profile.clone(),
            run: JobRun {
                is_a_call,
                project: state.project.clone(),
                agreement: Arc::new(needs.agreement),
                notifier,
                delivery: None,
            },
            allow: request.allow,
            rights: rights.clone(),
        };
        Ok(JobReview {
            lines,
            rights,
            replaces: None,
            definition,
            hook,
        })
    })
}

fn first_times(times: &Timetable) -> Result<String, Failure> {
    let first = times.after(Timestamp::now().as_second());
    let coming = std::iter::successors(first, |time| times.after(*time)).take(3);
    let shown: Vec<String> = coming
        .map(|time| times.show(time, "%a %Y-%m-%d %H:%M"))
        .collect();
    match shown.is_empty() {
        true => Err(Failure::invalid_input(
            "those times never come; check the day and the month",
        )),
        false => Ok(format!("Next: {}", shown.join(", "))),
    }
}

fn text_to_run(written: &str) -> Result<String, Failure> {
    let text = written.trim();
    let text = text.strip_prefix("/workflow run ").unwrap_or(text).trim();
    if text.is_empty() || text.starts_with('/') || text.len() > limits::COMMAND_BYTES {
        return Err(Failure::invalid_input(format!(
            "give it a message or a direct call, of {} at most, and no slash command",
            limits::size(limits::COMMAND_BYTES)
        )));
    }
    Ok(text.into())
}

async fn check(run: &RunContext, draft: Draft) -> Result<CheckedPlan, Failure> {
    plan::check(run, draft).await.map_err(|faults| {
        let faults: Vec<&str> = faults.iter().map(|fault| fault.message.as_str()).collect();
        Failure::invalid_input(format!("that call cannot run: {}", faults.join(" | ")))
    })
}

/// Whatever a run has to say may go to it, since the person chose it for that.
async fn review_notifier(
    run: &Arc<RunContext>,
    call: String,
) -> Result<(Notifier, Vec<String>), Failure> {
    let mut needs = RequiredRights::default();
    let checked = check(run, draft_of_a_notification(run, &call, "…")).await?;
    needs.add_plan(run, &checked).await?;
    let mut words = vec![format!("pass each result to `{}`", text::one_line(&call))];
    words.extend(needs.agreement.rights.iter().map(Right::to_string));
    let agreement = Arc::new(Agreement {
        covers_any_flow: true,
        ..needs.agreement
    });
    Ok((Notifier { call, agreement }, words))
}

impl RequiredRights {
    /// Nothing tells what a model will plan, but for the addresses that it is given.
    fn add_message(&mut self, run: &RunContext) -> Result<(), Failure> {
        let call = DirectCall::parse(&run.goal).filter(DirectCall::has_arguments);
        if let Some(name) = call.as_ref().and_then(|call| call.neuros().next()) {
            return Err(run.host.catalog.unknown(name));
        }
        self.reads = true;
        let words = run
            .goal
            .split(|c: char| c.is_whitespace() || "<>()[]\"'`".contains(c));
        let addresses =
            words.filter_map(|word| Url::parse(word.trim_end_matches(['.', ',', ';'])).ok());
        for host in addresses.filter_map(|address| HostPattern::of_url(&address)) {
            self.agreement.add(Right {
                neuro: None,
                action: Action::Get,
                target: host.to_string(),
            });
        }
        Ok(())
    }

    /// A path or a host that only a run will tell is left out.
    fn add_plan<'a>(
        &'a mut self,
        run: &'a Arc<RunContext>,
        CheckedPlan { plan, neuros, .. }: &'a CheckedPlan,
    ) -> BoxFuture<'a, Result<(), Failure>> {
        async move {
            for (name, neuro) in neuros {
                if !run.host.catalog.describe(name).await?.granted {
                    return Err(Failure::denied(format!("`{name}` has not been granted"))
                        .remedy(format!("run `neo skill grant {name}` first")));
                }
                let asks = &neuro.manifest.capabilities;
                self.reads |= asks.touch_files() || asks.agents;
            }
            let known = plan::preflight(run, plan, neuros, |node| node.params_after(&run.results));
            for node in known {
                add_to_agreement(&mut self.agreement, run, &node.neuro, &node.required);
                let flows = node.required.node.flows.iter();
                self.flows.extend(flows.map(|flow| flow.sentence.clone()));
            }
            for node in plan.nodes() {
                let Some(neuro) = neuros.get(&node.neuro).filter(|neuro| neuro.plan.is_some())
                else {
                    continue;
                };
                let inputs = match node.params_after(&run.results) {
                    Some(Value::Object(params)) => neuro.manifest.bind(params)?.into(),
                    _ => Value::Null,
                };
                let given = run.taint.lock().given_to(node, &neuro.manifest, &run.goal);
                let caller = SubRunCaller {
                    run,
                    neuro,
                    node: &node.id,
                    key: &node.id,
                    cancel: &run.cancel,
                };
                let (inner, checked) = check_ahead(caller, inputs, &given.passed).await?;
                self.add_plan(&inner, &checked).await?;
            }
            Ok(())
        }
        .boxed()
    }

    /// Each is the end of a sentence that starts with "It may".
    fn in_words(&self) -> Vec<String> {
        let reads = self.reads.then(|| READS.to_owned());
        let rights = self.agreement.rights.iter().map(Right::to_string);
        let flows = self.flows.iter().map(|flow| format!("do this: {flow}"));
        reads.into_iter().chain(rights).chain(flows).collect()
    }
}
