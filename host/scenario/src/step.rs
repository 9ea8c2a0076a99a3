//! One step: sends its message, answers its questions, waits for `task.done`, and judges what happened.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use neo_events::{EventData, LaneEvent, ModelCall};
use neo_protocol::{ConversationId, Failure, TurnStatus, text};
use neo_runtime::{Answer, Authority, CancellationToken, Runtime, Total};
use neo_server::ScriptedModel;
use serde_json::{Value, json};

use crate::format::{ExpectedTurn, ScriptedAnswer, Step, Texts};
use crate::observer::Observer;
use crate::report::{StepReport, Verdict};

pub(crate) struct StepRunner<'a> {
    pub runtime: &'a Runtime,
    pub cid: ConversationId,
    pub model: Option<&'a ScriptedModel>,
    pub default_timeout: Duration,
    /// An answer that is never asked for fails its step.
    pub expects_every_answer: bool,
    pub is_live: bool,
    pub stop: &'a CancellationToken,
}

#[derive(Default)]
struct TurnOutcome {
    replies: Vec<String>,
    /// Each node's neuro, and whether it succeeded.
    nodes: Vec<(String, bool)>,
    status: Option<TurnStatus>,
    calls: Vec<ModelCall>,
    faults: Vec<String>,
}

impl Step {
    pub fn report(&self, verdict: Verdict) -> StepReport {
        StepReport {
            text: self.text.clone(),
            verdict,
            reply: String::new(),
            faults: Vec::new(),
            seconds: 0.0,
            usage: Total::default(),
        }
    }
}

impl StepRunner<'_> {
    pub async fn run(&self, step: &Step, observer: &mut impl Observer) -> StepReport {
        let started = Instant::now();
        let mut outcome = TurnOutcome::default();
        let as_text = |reply: &Value| {
            reply
                .as_str()
                .map_or_else(|| reply.to_string(), str::to_owned)
        };
        self.model
            .inspect(|model| model.load(step.model.iter().flatten().map(as_text)));
        if let Err(failure) = self.run_turn(step, &mut outcome, observer).await {
            outcome.faults.push(failure.to_string());
        }
        let reply = outcome.replies.join("\n\n");
        // After a turn that was cut short, all the rest would only be noise.
        let mut faults = std::mem::take(&mut outcome.faults);
        if faults.is_empty() {
            faults = [
                self.faults_of_the_script(),
                outcome.compare_with(&step.expect, &reply),
            ]
            .concat();
            faults.extend(step.expect.files.faults_in(self.runtime.workspace()));
        }
        if self.is_live {
            faults.extend(
                step.expect
                    .files
                    .harm_to(&step.files, self.runtime.workspace()),
            );
        }
        let verdict = if faults.is_empty() {
            Verdict::Passed
        } else {
            Verdict::Failed
        };
        StepReport {
            reply,
            faults,
            usage: outcome.calls.iter().map(Total::from).sum(),
            seconds: started.elapsed().as_secs_f64(),
            ..step.report(verdict)
        }
    }

    async fn run_turn(
        &self,
        step: &Step,
        outcome: &mut TurnOutcome,
        observer: &mut impl Observer,
    ) -> Result<(), Failure> {
        let runtime = self.runtime;
        let stop = self.stop;
        let written = step.files.write_to(runtime.workspace());
        written.map_err(|error| Failure::failed(format!("cannot write its files: {error}")))?;
        let mut events = pin!(runtime.events(self.cid.clone(), Some(u64::MAX))?);
        // Whoever runs a scenario vouches for it, as they would for a script.
        runtime
            .submit(&self.cid, &step.text, Authority::Owner)
            .await?;

        let timeout = step.timeout.unwrap_or(self.default_timeout);
        let mut deadline = tokio::time::Instant::now() + timeout;
        let mut is_cancelled = false;
        let mut answers = step.answers.iter();
        loop {
            let next = tokio::select! {
                event = events.try_next() => Ok(event?),
                () = tokio::time::sleep_until(deadline), if !is_cancelled => {
                    Err(format!("it timed out after {}", humantime::format_duration(timeout)))
                }
                () = stop.cancelled(), if !is_cancelled => Err("it was cancelled".to_owned()),
            };
            let Ok(Some(event)) = next else {
                outcome.faults.extend(next.err());
                is_cancelled = true;
                runtime.cancel(&self.cid);
                continue;
            };
            let Ok(LaneEvent { data, .. }) = LaneEvent::read(&event) else {
                continue;
            };
            match data {
                EventData::Assistant(reply) => outcome.replies.push(reply),
                EventData::Usage(call) => outcome.calls.push(call),
                EventData::NodeDone(done) => outcome.nodes.push((done.neuro, done.ok)),
                EventData::ApprovalRequest(question) => {
                    let asked = Instant::now();
                    let answer = match answers.next() {
                        Some(ScriptedAnswer(answer)) => Some(*answer),
                        None => stop
                            .run_until_cancelled(observer.ask(&question))
                            .await
                            .flatten(),
                    };
                    deadline += asked.elapsed();
                    if answer.is_none() {
                        let neuros: Vec<String> = question
                            .nodes
                            .iter()
                            .map(|node| format!("`{}`", node.neuro))
                            .collect();
                        let neuros = text::some_of(&neuros);
                        outcome.faults.push(format!("Neo asked for a yes to {neuros}; give the step \"answers\": [\"yes\"] or [\"no\"]"));
                    }
                    // If it has just expired, the turn says so.
                    let _ = runtime.answer(&question.id, answer.unwrap_or(Answer::No));
                }
                EventData::TaskDone { status, .. } => {
                    outcome.status = Some(status);
                    break;
                }
                _ => {}
            }
        }
        if self.expects_every_answer
            && answers.len() > 0
            && outcome.status == Some(TurnStatus::Completed)
        {
            outcome.faults.push(format!(
                "{} of its answers were never asked for",
                answers.len()
            ));
        }
        Ok(())
    }

    fn faults_of_the_script(&self) -> Vec<String> {
        let (unused, unanswered) = self.model.map(ScriptedModel::leftovers).unwrap_or_default();
        let faults = [
            (unused > 0).then(|| format!("{unused} of its `model` replies were never asked for")),
            (unanswered > 0).then(|| {
                "the model was asked, and the step has no reply left under `model`".into()
            }),
        ];
        faults.into_iter().flatten().collect()
    }
}

impl TurnOutcome {
    fn compare_with(&self, expected: &ExpectedTurn, reply: &str) -> Vec<String> {
        let status = expected.status.unwrap_or(TurnStatus::Completed);
        let mut faults = Vec::new();
        if self.status != Some(status) {
            faults.push(format!(
                "its status is {}, not {}",
                json!(self.status),
                json!(status)
            ));
        }
        let absent = expected
            .reply
            .0
            .iter()
            .filter(|part| !reply.contains(*part));
        faults.extend(absent.map(|part| format!("the reply lacks {part:?}")));

        let counts =
            |(_, succeeded): &&(String, bool)| *succeeded || status != TurnStatus::Completed;
        let ran: Vec<String> = self
            .nodes
            .iter()
            .filter(counts)
            .map(|(neuro, _)| neuro.clone())
            .collect();
        let instead = if ran.is_empty() {
            "none did".into()
        } else {
            format!("these did: {}", text::some_of(&ran))
        };
        match &expected.neuros {
            Some(Texts(none)) if none.is_empty() && !ran.is_empty() => {
                faults.push(format!("no neuro should have run, but {instead}"))
            }
            Some(Texts(neuros)) => {
                let absent = neuros.iter().filter(|neuro| !ran.contains(neuro));
                faults.extend(
                    absent.map(|neuro| format!("`{neuro}` did not run to its end; {instead}")),
                );
            }
            None => {}
        }
        faults
    }
}
