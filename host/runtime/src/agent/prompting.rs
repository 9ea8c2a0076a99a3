//! What a planner and a replier are given, cut to their model's context.

use std::sync::Arc;

use neo_events::Todo;
use neo_plan::Fault;
use neo_protocol::{Sender, json, limits};
use neo_registry::Neuro;
use neo_store::History;
use serde_json::{Value, json};

use super::compaction::fit_into_context;
use super::notes::Notes;
use super::roles::{LEAST_BYTES, call_role, context_budget, has_overflowed};
use super::shortlist::{self, shortlist};
use super::steps::Steps;
use super::stop::Stop;
use crate::exec::excerpt;
use crate::exec::{RunContext, background, catalogue};
use crate::flow::OutputLabels;

pub(super) struct Prompter<'a> {
    run: &'a Arc<RunContext>,
    pub steps: Steps,
    listed: Option<FixedParams>,
}

/// What stays the same for the whole turn, unless the context turns out smaller.
struct FixedParams {
    available: usize,
    catalogue: Vec<Arc<Value>>,
    notes: Notes,
    todos: Value,
}

/// A plan that failed its check, on its way back to the planner.
#[derive(Default)]
pub(super) struct Rejection {
    pub plan: Value,
    pub reply: Value,
    pub faults: Vec<Fault>,
    /// In a row.
    pub count: u32,
}

impl<'a> Prompter<'a> {
    pub fn new(run: &'a Arc<RunContext>) -> Self {
        Self {
            run,
            steps: Steps::new(&run.goal),
            listed: None,
        }
    }

    pub async fn ask_planner(
        &mut self,
        planner: &Arc<Neuro>,
        intent: &Value,
        rejection: &Rejection,
    ) -> Result<(Value, OutputLabels), Stop> {
        let run = self.run;
        // Without that right, it gets nothing that was said or written outside this turn.
        let if_it_may = |value: Value| {
            if planner.manifest.capabilities.conversation {
                value
            } else {
                Value::Null
            }
        };
        let mut overflows = 0;
        loop {
            let available = context_budget(self.run, planner);
            let history = background::history(run, u32::MAX).await?;
            let listed = self
                .listed
                .take()
                .filter(|listed| listed.available == available)
                .unwrap_or_else(|| self.list(planner, available, &history));
            let rejected = excerpt::of(&rejection.plan, available / 8);
            let fixed = shortlist::length(&listed.catalogue)
                + json::length(&listed.todos)
                + listed.notes.text.as_ref().map_or(0, String::len);
            let answer = async {
                // Boxed, or every waiting turn would carry its size.
                Box::pin(fit_into_context(
                    self.run,
                    &mut self.steps,
                    available.saturating_sub(fixed),
                    json::length(&rejected),
                    history,
                    overflows > 0,
                ))
                .await?;
                let (steps, takes_steps) =
                    (&self.steps, planner.manifest.inputs.contains_key("steps"));
                let state = run.state.lock().clone();
                let offered = vec![
                    (
                        "goal",
                        if takes_steps {
                            steps.goal.clone()
                        } else {
                            run.steered_goal()
                        }
                        .into(),
                    ),
                    (
                        "catalogue",
                        listed
                            .catalogue
                            .iter()
                            .map(|entry| Value::clone(entry))
                            .collect(),
                    ),
                    ("intent", intent.clone()),
                    ("project", json!(state.project)),
                    if takes_steps {
                        ("steps", json!(steps.iter().collect::<Vec<_>>()))
                    } else {
                        ("results", steps.results())
                    },
                    ("step", (steps.count + 1).into()),
                    ("summary", json!(steps.summary)),
                    ("faults", json!(rejection.faults)),
                    ("rejected", rejected),
                    ("notes", json!(listed.notes.text)),
                    ("objective", if_it_may(json!(state.goal))),
                    ("todos", if_it_may(listed.todos.clone())),
                    (
                        "role",
                        json!(run.sub_run.as_ref().map(|_| if run.policy.read_only {
                            "explorer"
                        } else {
                            "sub-agent"
                        })),
                    ),
                ];
                call_role(
                    self.run,
                    planner,
                    "planner",
                    offered,
                    catalogue::unread_descriptions(run)?.with(&listed.notes.labels),
                )
                .await
            }
            .await;
            self.listed = Some(listed);
            if !has_overflowed(self.run, &answer, planner, available, &mut overflows) {
                return answer;
            }
        }
    }

    pub async fn ask_replier(
        &mut self,
        replier: &Arc<Neuro>,
    ) -> Result<(Value, OutputLabels), Stop> {
        let mut overflows = 0;
        loop {
            let available = context_budget(self.run, replier);
            let notes = Notes::for_role(self.run, replier, available);
            let answer = async {
                Box::pin(fit_into_context(
                    self.run,
                    &mut self.steps,
                    available,
                    notes.text.as_ref().map_or(0, String::len),
                    background::history(self.run, u32::MAX).await?,
                    overflows > 0,
                ))
                .await?;
                let goal = || Value::from(self.run.steered_goal());
                let offered = vec![
                    ("text", goal()),
                    ("goal", goal()),
                    ("data", self.steps.results_for_a_reply(self.run)),
                    ("notes", json!(notes.text)),
                    ("summary", json!(self.steps.summary)),
                ];
                call_role(self.run, replier, "replier", offered, notes.labels).await
            }
            .await;
            if !has_overflowed(self.run, &answer, replier, available, &mut overflows) {
                return answer;
            }
        }
    }

    fn list(&self, planner: &Neuro, available: usize, history: &History) -> FixedParams {
        // A short message often leans on the one before.
        let before = history
            .messages
            .iter()
            .rfind(|(_, message)| message.sender == Sender::User)
            .map_or("", |(_, message)| &message.text);
        let catalogue = shortlist(
            self.run,
            (available * 2 / 5).clamp(LEAST_BYTES, limits::CATALOGUE_BYTES),
            &[&self.run.goal, before],
        );
        let todos = self.run.state.lock().todos.clone();
        let todos = if todos.iter().any(Todo::is_open) {
            excerpt::of(&json!(todos), available / 8)
        } else {
            Value::Null
        };
        FixedParams {
            available,
            catalogue,
            notes: Notes::for_role(self.run, planner, available),
            todos,
        }
    }
}
