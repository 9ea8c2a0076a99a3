//! Binds a call's params, makes its grant, and connects it to all that the grant lets it reach.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use neo_policy::sandbox::{Call, CallEnv};
use neo_policy::{Capability, Grant};
use neo_protocol::{Failure, Object, text};
use neo_registry::{Neuro, Origin};
use serde_json::Value;

use super::checkpoint::{CallInputs, Checkpoint};
use super::gate::Gate;
use super::lost_updates;
use super::request::CallRequest;
use super::services::CallServices;
use super::transaction::CallTransaction;
use crate::approvals::Permit;
use crate::environment::Environment;
use crate::exec::context::RunContext;
use crate::exec::host::Host;
use crate::exec::values::{Backing, Values};
use crate::flow::{CallTaint, exposure};
use crate::neuros::own_space;

pub(super) struct Prepared {
    pub started: (SystemTime, Instant),
    pub inputs: CallInputs,
    /// A call that is refused here is still audited, so the refusal goes through the other stages.
    pub ready: Result<(Call, Arc<CallServices>), Failure>,
}

pub(super) fn prepare(
    request: &CallRequest<'_>,
    params: Object,
    permit: &Permit,
    checkpoint: Option<&Checkpoint>,
) -> Prepared {
    let started = (SystemTime::now(), Instant::now());
    let recording = checkpoint.and_then(|checkpoint| checkpoint.recording.clone());
    let keeps_params = recording.is_some() || request.neuro.plan.is_some();
    let environment: Arc<dyn Environment> = match recording {
        Some(recording) => recording,
        None => request.run.shared.executor.environment.clone(),
    };
    let ready = grant(request, params, permit).and_then(|(grant, params)| {
        connect(
            request,
            Arc::new(environment.restrict(grant)),
            params,
            permit,
            checkpoint,
            environment,
        )
    });
    let params = ready
        .as_ref()
        .ok()
        .filter(|_| keeps_params)
        .map(|(call, _)| call.params.clone());
    Prepared {
        started,
        inputs: CallInputs {
            params,
            approved: permit.approved,
            delegates: false,
        },
        ready,
    }
}

fn grant(
    CallRequest { run, neuro, .. }: &CallRequest<'_>,
    params: Object,
    permit: &Permit,
) -> Result<(Grant, Object), Failure> {
    let mut params = neuro.manifest.bind(params)?;
    let consent = run.host.catalog.consents.state(&neuro.listing())?;
    let grant = Grant::new(
        &neuro.manifest,
        &consent,
        &run.policy_for(&neuro.manifest.name),
        &mut params,
    )?;
    let grant = if permit.approved {
        grant.approve()
    } else {
        grant
    };
    Ok((
        grant.with_fuel_at_most(run.shared.budget.fuel_left()?.unwrap_or(u64::MAX)),
        params,
    ))
}

fn connect(
    CallRequest {
        run,
        neuro,
        site,
        cancel,
    }: &CallRequest<'_>,
    grant: Arc<Grant>,
    params: Object,
    permit: &Permit,
    checkpoint: Option<&Checkpoint>,
    environment: Arc<dyn Environment>,
) -> Result<(Call, Arc<CallServices>), Failure> {
    let host = &run.host;
    let transaction = Arc::new(CallTransaction::new(
        host.undo.clone(),
        grant.clone(),
        checkpoint.map(|checkpoint| checkpoint.intent.clone()),
        grant
            .has(Capability::Store)
            .then(|| Values::new(own_space(neuro), Backing::Database(None))),
        (grant.has(Capability::Conversation) || grant.has(Capability::Drafts))
            .then(|| variables(run, neuro)),
    ));
    let exposure = exposure(&host.secrets, &grant, permit.analysis.inflow.reaches_out)?;
    let replaces_what_was_read = lost_updates::replaces_what_was_read(run, neuro, &params);
    let params = Value::Object(params);
    let gate = || {
        Box::new(Gate::new(
            params.clone(),
            permit.posts.clone(),
            (*cancel).clone(),
        ))
    };
    let services = Arc::new(CallServices {
        gate: grant.touches_network().then(gate),
        grant: grant.clone(),
        run: Arc::clone(run),
        neuro: Arc::clone(neuro),
        site: site.clone(),
        taint: CallTaint::new(exposure, &permit.analysis),
        results: permit.results,
        replaces_what_was_read,
        streamed: Default::default(),
        delegation: Default::default(),
        transaction: transaction.clone(),
        pauses: may_be_paused(run, neuro, &grant).then(Box::default),
    });
    let env = CallEnv {
        journal: grant
            .changes_files()
            .then(|| host.undo.new_journal(journal_title(run)))
            .transpose()?,
        recorder: environment.recorder(),
        mock_io: environment.clone().mock_io(),
        transaction: Some(transaction),
        conversation: run.turn.as_ref().map(|turn| turn.log.cid.clone()),
        ..reachable(host, &grant)?
    };
    let call = Call {
        params: serde_json::to_string(&params).map_err(Failure::bug)?.into(),
        prompt: neuro.prompt.clone(),
        env: Arc::new(env),
        grant,
        services: Some(environment.services(services.clone())),
        cancel: (*cancel).clone(),
    };
    Ok((call, services))
}

/// Whether it is known to do the same each time, and nothing before a wait that it must not do twice.
fn may_be_paused(run: &RunContext, neuro: &Neuro, grant: &Grant) -> bool {
    let only_asks_the_model = grant.has(Capability::Model)
        && !(grant.touches_files() || grant.touches_network() || grant.has(Capability::Drafts));
    neuro.origin == Origin::Bundled
        && (only_asks_the_model || neuro.manifest.name == run.settings.roles.sleeper)
}

/// What names a run's changes in the undo log.
pub(super) fn journal_title(run: &RunContext) -> String {
    text::shorten(run.message().lines().next().unwrap_or_default(), 100).into_owned()
}

/// The bundled neuros share their variables.
fn variables(run: &RunContext, neuro: &Neuro) -> Values {
    let mut space = own_space(neuro);
    if neuro.origin == Origin::Bundled {
        space.neuro.clear();
    }
    let Some(turn) = &run.turn else {
        return Values::new(space, Backing::Memory(run.state.variables.clone()));
    };
    space.conversation = turn.log.cid.to_string();
    Values::new(space, Backing::Database(Some(turn.log.turn)))
}

/// Only what the grant has a use for is looked up.
fn reachable(host: &Host, grant: &Grant) -> Result<CallEnv, Failure> {
    let mut env = CallEnv::default();
    if grant.touches_files() {
        let project = grant.root();
        if !project.is_empty() && !host.workspace.path.join(project).is_dir() {
            return Err(Failure::failed(format!(
                "the active project `{project}` is gone; call {} with its name to make it again, or with `name=.` to leave it",
                host.settings.current().roles.project_manager
            )));
        }
        env.workspace = Some(host.workspace.path.clone());
        env.protected = [
            host.protected.clone(),
            host.catalog.registry.protected_paths(),
        ]
        .concat();
    }
    if grant.touches_network() || !grant.secrets().is_empty() {
        env.own_ports = host.process.served_ports()?;
        env.secrets = host.secrets.all()?;
        grant.check_secrets(&env.secrets)?;
    }
    env.commands = grant
        .runs_commands()
        .then(|| host.settings.current().commands.clone());
    Ok(env)
}
