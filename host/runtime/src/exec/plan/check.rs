//! Checks a plan against the neuros as they are now.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::join_all;
use neo_events::{Flow, Planned};
use neo_plan::{Context, Draft, Fault, Plan};
use neo_policy::flow::{Labels, Source};
use neo_protocol::{Failure, limits, text};
use neo_registry::Neuro;

use super::blind_writes;
use super::preflight::{Preflight, preflight};
use crate::exec::ask::can_ask;
use crate::exec::catalogue::offered;
use crate::exec::context::RunContext;
use crate::exec::host::Host;

/// A plan with the versions that it was checked against. A later save does not change them.
pub(crate) struct CheckedPlan {
    pub plan: Plan,
    pub neuros: HashMap<String, Arc<Neuro>>,
    pub preflight: Vec<Preflight>,
    /// It is a model's tool calls.
    pub is_literal: bool,
    /// Later turns are shown its calls. A direct call needs none of that, since its output is its reply.
    pub is_remembered: bool,
    pub is_a_planners: bool,
}

impl CheckedPlan {
    /// A sub-agent's calls are its own.
    pub fn remembered(self, run: &RunContext) -> Self {
        Self {
            is_remembered: run.turn.is_some() && run.sub_run.is_none(),
            ..self
        }
    }

    /// A planner's plan has one more check than a person's.
    pub fn for_a_planner(self, run: &RunContext) -> Result<Self, Vec<Fault>> {
        let faults = blind_writes::in_the_plan(run, &self.plan, &self.neuros);
        // In a resumed turn, the plan may have written the files itself.
        if !faults.is_empty() && run.past().is_none() {
            return Err(faults);
        }
        Ok(Self {
            is_a_planners: true,
            ..self.remembered(run)
        })
    }

    pub fn flows(&self) -> Vec<Flow> {
        self.preflight
            .iter()
            .flat_map(|preflight| preflight.required.node.flows.clone())
            .collect()
    }

    /// As its `debug` event shows it.
    pub fn shown(&self, run: &RunContext) -> Result<Planned, Failure> {
        let flows = self.flows();
        let is_asked_later = |node: &&Preflight| {
            !node.can_be_asked_now
                && node
                    .required
                    .refusal_of_flows(run.policy.mode, can_ask(run))
                    .is_none()
        };
        let asked_later = self
            .preflight
            .iter()
            .filter(is_asked_later)
            .map(|node| node.required.node.id.clone());
        Ok(Planned {
            literal: self.is_literal,
            asked_later: (!flows.is_empty()).then(|| asked_later.collect()),
            flows,
            ..Planned::of(&self.plan)
        })
    }
}

pub(crate) async fn check(run: &RunContext, mut draft: Draft) -> Result<CheckedPlan, Vec<Fault>> {
    let Host {
        catalog, workspace, ..
    } = &*run.host;
    let settings = &run.settings;
    let profile = &run.policy.profile;
    for (alias, neuro) in
        neo_python_neo::plan::aliases(profile, |name| catalog.registry.knows(name))
    {
        draft.redirect(alias, neuro);
    }
    let names = draft.neuros();
    let root_may_move = names.contains(settings.roles.project_manager.as_str());
    let is_a_planner = |name: &str| {
        settings
            .profiles
            .bundled
            .iter()
            .chain([&**profile])
            .any(|any| any.planner == name)
            || name == settings.roles.small_planner
    };
    // Once, rather than once for each name that turns out to be unknown.
    if names.iter().any(|name| !catalog.registry.knows(name)) {
        catalog.registry.refresh().await;
    }
    let load = |name: &str| {
        let name = name.to_owned();
        async move {
            let asked = match catalog.registry.knows(&name) {
                true => Ok(()),
                false => Box::pin(run.host.tool_servers.look_for(&name)).await,
            };
            let neuro = if let Err(failure) = asked {
                Err(failure.message)
            } else if !catalog.registry.knows(&name) {
                Err(catalog
                    .unknown_among(&name, &offered(run).collect::<Vec<_>>())
                    .message)
            } else if !profile.allows(&name) || is_a_planner(&name) || profile.hooks.has(&name) {
                Err(format!(
                    "the profile `{}` hides `{name}`; use a neuro that it offers",
                    profile.name
                ))
            } else {
                catalog.load(&name).await.map_err(|failure| failure.message)
            };
            (name, neuro)
        }
    };
    let loaded = join_all(names.into_iter().map(load).collect::<Vec<_>>()).await;
    let manifests = loaded.iter().map(|(name, neuro)| {
        (
            name.clone(),
            neuro.clone().map(|neuro| neuro.manifest.clone()),
        )
    });
    let context = Context {
        manifests: &manifests.collect(),
        results: &run.results,
        goal: &run.goal,
        root: &run.root(),
        root_may_move,
        follow: &|path| workspace.real_path(path),
    };
    let checked = neo_plan::check(&draft, &context);
    let neuros: HashMap<_, _> = loaded
        .into_iter()
        .filter_map(|(name, neuro)| Some((name, neuro.ok()?)))
        .collect();
    let plan = checked.map_err(|faults| label_faults(run, faults, &neuros))?;
    Ok(CheckedPlan {
        preflight: preflight(run, &plan, &neuros, neo_plan::Node::resolved_params),
        plan,
        neuros,
        is_literal: draft.is_literal(),
        is_remembered: false,
        is_a_planners: false,
    })
}

/// A fault may quote a stranger's schema, and it goes to the planner.
fn label_faults(
    run: &RunContext,
    mut faults: Vec<Fault>,
    neuros: &HashMap<String, Arc<Neuro>>,
) -> Vec<Fault> {
    let installed = neuros.iter().filter(|(_, neuro)| neuro.is_a_strangers());
    let labels = Labels::untrusted(installed.map(|(name, _)| Source::Neuro(name.clone())));
    for fault in faults.iter_mut().filter(|_| !labels.is_empty()) {
        fault.message =
            text::shorten(&text::visible(&fault.message), limits::DESCRIPTION_CHARS).into_owned();
    }
    run.taint.lock().see(&labels);
    faults
}
