//! What a planner and a replier are given, cut to their model's context.

use std::sync::Arc;

use neo_events::Todo;
use neo_plan::Fault;
use neo_policy::flow::Labels;
use neo_protocol::{Sender, json, limits, text};
use neo_registry::Neuro;
use neo_store::History;
use serde_json::{Value, json};

use super::compaction::fit_into_context;
use super::excerpt;
use super::roles::{LEAST_BYTES, call_role, context_budget, has_overflowed};
use super::shortlist::shortlist;
use super::steps::Steps;
use super::stop::Stop;
use crate::exec::{RunContext, catalogue};
use crate::flow::OutputLabels;

const NOTES: [&str; 2] = ["AGENTS.md", "NEO.md"];

pub(super) struct Prompter<'a> {
    run: &'a Arc<RunContext>,
    pub steps: Steps,
    listed: Option<FixedParams>,
}

/// What stays the same for the whole turn, unless the context turns out smaller.
struct FixedParams {
    available: usize,
    catalogue: Vec<Value>,
    notes: Option<String>,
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
            let (available, history) = (
                context_budget(self.run, planner),
                run.history(u32::MAX).await?,
            );
            let listed = self
                .listed
                .take()
                .filter(|listed| listed.available == available)
                .unwrap_or_else(|| self.list(planner, available, &history));
            let rejected = excerpt::of(&rejection.plan, available / 8);
            let fixed = listed
                .catalogue
                .iter()
                .chain([&listed.todos])
                .map(json::length)
                .sum::<usize>()
                + listed.notes.as_ref().map_or(0, String::len);
            let asking = async {
                fit_into_context(
                    self.run,
                    &mut self.steps,
                    available.saturating_sub(fixed),
                    json::length(&rejected),
                    history,
                    overflows > 0,
                )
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
                    ("catalogue", listed.catalogue.clone().into()),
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
                    ("notes", if_it_may(json!(listed.notes))),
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
                    catalogue::unread_descriptions(run)?,
                )
                .await
            };
            let answer = asking.await;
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
            let asking = async {
                fit_into_context(
                    self.run,
                    &mut self.steps,
                    available,
                    0,
                    self.run.history(u32::MAX).await?,
                    overflows > 0,
                )
                .await?;
                let goal = || Value::from(self.run.steered_goal());
                let offered = vec![
                    ("text", goal()),
                    ("goal", goal()),
                    ("data", self.steps.results()),
                    ("summary", json!(self.steps.summary)),
                ];
                call_role(self.run, replier, "replier", offered, Labels::default()).await
            };
            let answer = asking.await;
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
        let notes = planner
            .manifest
            .inputs
            .contains_key("notes")
            .then(|| self.notes((available / 5).min(limits::WORKSPACE_NOTES_BYTES)));
        let todos = self.run.state.lock().todos.clone();
        let todos = if todos.iter().any(Todo::is_open) {
            excerpt::of(&json!(todos), available / 8)
        } else {
            Value::Null
        };
        FixedParams {
            available,
            catalogue,
            notes: notes.flatten(),
            todos,
        }
    }

    /// The active project's, or else the workspace's.
    fn notes(&self, bytes: usize) -> Option<String> {
        let folders = self
            .run
            .state
            .lock()
            .project
            .iter()
            .map(|project| format!("{project}/"))
            .chain([String::new()])
            .collect::<Vec<_>>();
        let paths = folders
            .iter()
            .flat_map(|folder| NOTES.map(|name| format!("{folder}{name}")));
        let mut found = paths.filter_map(|path| {
            Some((
                neo_workspace::read_markdown(&self.run.host.workspace.path, &path, bytes + 1)?,
                path,
            ))
        });
        let (start, path) = found.next()?;
        let rest = if start.len() > bytes {
            "\n[The file goes on.]"
        } else {
            ""
        };
        Some(format!("{path}:\n{}{rest}", text::read_loosely(&start)))
    }
}
