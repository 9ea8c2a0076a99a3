//! Checks a plan against the neuros as they are now, and runs one that a person wrote.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::join_all;
use neo_plan::{Context, Draft, Ending, Fault, Plan, Reading};
use neo_policy::flow::{Labels, Source};
use neo_protocol::{Failure, Object, TurnStatus, limits, text};
use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::guard::Foreseen;
use crate::scope::{PROJECT_MANAGER, Scope};
use crate::{Caller, Flow, Neuro, Runtime};

/// A plan with the versions that it was checked against. A later save does not change them.
pub(crate) struct CheckedPlan {
    pub plan: Plan,
    pub neuros: HashMap<String, Arc<Neuro>>,
    pub foreseen: Vec<Foreseen>,
    /// It is a model's tool calls.
    pub is_literal: bool,
}

impl CheckedPlan {
    pub fn flows(&self) -> Vec<Flow> {
        self.foreseen.iter().flat_map(|foreseen| foreseen.needs.node.flows.clone()).collect()
    }
}

#[derive(Debug, Serialize)]
pub struct PlanCheck {
    pub ok: bool,
    pub faults: Vec<Fault>,
    /// They are no faults, but running it would ask about them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flows: Vec<Flow>,
}

/// A plan that was to be run, but failed its check. Serialises as a failure, with its `faults`.
#[derive(Debug, Serialize)]
pub struct Rejected {
    status: TurnStatus,
    #[serde(flatten)]
    failure: Failure,
    pub faults: Vec<Fault>,
}

impl From<Vec<Fault>> for Rejected {
    fn from(faults: Vec<Fault>) -> Self {
        let listed: Vec<String> = faults.iter().map(Fault::to_string).collect();
        let failure = Failure::invalid_input(format!("none of the plan ran: {}", listed.join(" | ")));
        Self { status: TurnStatus::Failed, failure, faults }
    }
}

#[derive(Debug, Serialize)]
pub struct PlanRun {
    pub status: TurnStatus,
    /// Each node that ran, in written order: its output, or its `{error, message}`.
    pub outputs: Object,
    #[serde(skip)]
    failures: Vec<(String, Failure)>,
}

impl PlanRun {
    pub fn without_remedies(mut self) -> Self {
        for (id, failure) in &self.failures {
            self.outputs[id]["message"] = failure.message.as_str().into();
        }
        self
    }
}

impl Runtime {
    /// Finds every fault in a plan. Nothing runs.
    pub async fn check_plan(&self, plan: &Value) -> PlanCheck {
        match self.pin_written(plan, CancellationToken::new().into()).await {
            Ok((_, pinned)) => PlanCheck { ok: true, faults: Vec::new(), flows: pinned.flows() },
            Err(faults) => PlanCheck { ok: false, faults, flows: Vec::new() },
        }
    }

    /// Checks a plan and runs it, outside any conversation. There is no planner to call on a failure.
    pub async fn run_plan(&self, plan: &Value, caller: impl Into<Caller>) -> Result<PlanRun, Rejected> {
        let (scope, pinned) = self.pin_written(plan, caller.into()).await?;
        Ok(scope.run_written(&pinned).await)
    }

    /// The same, of only the neuros that [`Self::load_tool`] gives.
    pub async fn run_plan_of_tools(&self, plan: &Value, caller: Caller) -> Result<PlanRun, Rejected> {
        let (scope, pinned) = self.pin_written(plan, caller).await?;
        let fault = |node: &neo_plan::Node| {
            let message = crate::tools::check(pinned.neuros.get(&node.neuro)?).err()?.message;
            Some(Fault { node: Some(node.id.clone()), message })
        };
        let faults: Vec<Fault> = pinned.plan.nodes().iter().filter_map(fault).collect();
        if faults.is_empty() { Ok(scope.run_written(&pinned).await) } else { Err(faults.into()) }
    }

    async fn pin_written(
        &self,
        plan: &Value,
        caller: Caller,
    ) -> Result<(Arc<Scope>, CheckedPlan), Vec<Fault>> {
        let scope = Scope::outside_a_chat(self, "run a plan".into(), caller)
            .map_err(|failure| vec![Fault { node: None, message: failure.to_string() }])?;
        let draft = match neo_plan::read(plan) {
            Reading::Plan(draft) => draft,
            _ => Draft::faulty("this is a planner's answer, with no nodes to run; give it `nodes`"),
        };
        let pinned = scope.pin(draft).await?;
        Ok((scope, pinned))
    }
}

/// Names that the original's step lists could use, and what they stand for where they are not on offer.
const STEP_ALIASES: [(&str, &str); 2] =
    [("write_file", "code_file_write"), ("project_creator", PROJECT_MANAGER)];

impl Scope {
    async fn run_written(self: &Arc<Self>, pinned: &CheckedPlan) -> PlanRun {
        let status = match self.execute(pinned).await.ending {
            Ending::Completed { .. } => TurnStatus::Completed,
            Ending::Failed { .. } => TurnStatus::Failed,
            Ending::Cancelled => TurnStatus::Cancelled,
        };
        let records = self.ledger.records();
        let by_id: HashMap<_, _> = records.iter().map(|record| (&record.id, record.out())).collect();
        let outputs = pinned
            .plan
            .nodes()
            .iter()
            .filter_map(|node| Some((node.id.clone(), by_id.get(&node.id)?.clone())));
        let failures = records
            .iter()
            .filter_map(|record| Some((record.id.clone(), record.result.clone().err()?)))
            .collect();
        PlanRun { status, outputs: outputs.collect(), failures }
    }

    pub async fn pin(&self, mut draft: Draft) -> Result<CheckedPlan, Vec<Fault>> {
        let (runtime, profile) = (&self.runtime, &self.setting.profile);
        for (alias, neuro) in STEP_ALIASES {
            if profile.allows(neuro) && !(profile.allows(alias) && runtime.0.registry.knows(alias)) {
                draft.redirect(alias, neuro);
            }
        }
        let names = draft.neuros();
        let root_may_move = names.contains(PROJECT_MANAGER);
        let is_a_planner =
            |name: &str| runtime.0.profiles.bundled.iter().chain([&**profile]).any(|any| any.planner == name);
        // Once, rather than once for each name that turns out to be unknown.
        if names.iter().any(|name| !runtime.0.registry.knows(name)) {
            runtime.0.registry.refresh().await;
        }
        let load = |name: &str| {
            let name = name.to_owned();
            async move {
                let neuro = if !runtime.0.registry.knows(&name) {
                    Err(runtime.unknown_among(&name, &self.offered().collect::<Vec<_>>()).message)
                } else if !profile.allows(&name) || is_a_planner(&name) || profile.hooks.has(&name) {
                    Err(format!("the profile `{}` hides `{name}`; use a neuro that it offers", profile.name))
                } else {
                    runtime.load(&name).await.map_err(|failure| failure.message)
                };
                (name, neuro)
            }
        };
        let loaded = join_all(names.into_iter().map(load).collect::<Vec<_>>()).await;
        let manifests = loaded
            .iter()
            .map(|(name, neuro)| (name.clone(), neuro.clone().map(|neuro| neuro.manifest.clone())));
        let context = Context {
            manifests: &manifests.collect(),
            ledger: &self.ledger,
            goal: &self.goal,
            root: &self.root(),
            root_may_move,
            follow: &|path| neo_workspace::real_path(&runtime.0.workspace, path),
        };
        let checked = neo_plan::check(&draft, &context);
        let neuros: HashMap<_, _> =
            loaded.into_iter().filter_map(|(name, neuro)| Some((name, neuro.ok()?))).collect();
        let plan = checked.map_err(|faults| self.label_faults(faults, &neuros))?;
        Ok(CheckedPlan {
            foreseen: self.foresee(&plan, &neuros),
            plan,
            neuros,
            is_literal: draft.is_literal(),
        })
    }

    /// A fault may quote a stranger's schema, and it goes to the planner.
    fn label_faults(&self, mut faults: Vec<Fault>, neuros: &HashMap<String, Arc<Neuro>>) -> Vec<Fault> {
        let installed = neuros.iter().filter(|(_, neuro)| neuro.is_a_strangers());
        let labels = Labels::untrusted(installed.map(|(name, _)| Source::Neuro(name.clone())));
        for fault in faults.iter_mut().filter(|_| !labels.is_empty()) {
            fault.message =
                text::shorten(&text::visible(&fault.message), limits::DESCRIPTION_CHARS).into_owned();
        }
        self.marks.lock().see(&labels);
        faults
    }
}
