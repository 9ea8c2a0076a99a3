//! The one path to a neuro: bind its params, grant its rights, run it, and check its output.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use neo_policy::sandbox::{Call, CallEnv, Outcome, Report, Services};
use neo_policy::{Capability, Grant};
use neo_protocol::{Failure, FailureKind, Object, topic};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::audit::Entry;
use crate::commit::Changes;
use crate::guard::{Given, Output};
use crate::hooks::Subject;
use crate::lane::{Delegated, Starter};
use crate::permission::Clearance;
use crate::recording::Slot;
use crate::replay::Taped;
use crate::scope::Scope;
use crate::services::{CallServices, own_space};
use crate::transaction::CallTransaction;
use crate::values::{Backing, Values};
use crate::{Neuro, Runtime, community, presence};

/// How a call went.
#[derive(Debug)]
pub struct CallResult {
    pub result: Result<Object, Failure>,
    pub report: Report,
    pub elapsed: Duration,
    pub(crate) output: Output,
    /// It did something that a second try would do twice.
    pub(crate) is_spent: bool,
    /// It left a change in files or stored values.
    pub(crate) has_changed: bool,
}

impl From<Failure> for CallResult {
    fn from(refusal: Failure) -> Self {
        Self {
            result: Err(refusal),
            report: Report::default(),
            elapsed: Duration::ZERO,
            output: Output::default(),
            is_spent: false,
            has_changed: false,
        }
    }
}

/// Who a call is, in the events that it causes.
#[derive(Clone, Default)]
pub(crate) struct Voice {
    pub id: String,
    /// Its reply is for the person, so it may be shown as it is written.
    pub streams: bool,
    pub part: Part,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Part {
    Node,
    /// A classifier, a planner or a replier.
    Role,
    #[default]
    Other,
}

/// Those of the params that Neo offers to a planner, a replier or a hook which it has declared.
pub(crate) fn declared(neuro: &Neuro, offered: Vec<(&'static str, Value)>) -> Object {
    let wanted = offered
        .into_iter()
        .filter(|(name, value)| neuro.manifest.inputs.contains_key(*name) && !value.is_null());
    wanted.map(|(name, value)| (name.to_owned(), value)).collect()
}

impl Runtime {
    /// Runs one neuro outside any conversation.
    pub async fn run(
        &self,
        neuro: &Arc<Neuro>,
        params: Object,
        caller: impl Into<crate::Caller>,
    ) -> CallResult {
        let scope = match Scope::outside_a_chat(self, format!("run {}", neuro.manifest.name), caller) {
            Ok(scope) => scope,
            Err(failure) => return failure.into(),
        };
        let (voice, hooks) = (Voice { id: "run".into(), ..Voice::default() }, &scope.setting.profile.hooks);
        if hooks.before.is_empty() && hooks.after.is_empty() && hooks.failure.is_empty() {
            return scope.call_alone(neuro, params, voice, Given::default()).await;
        }
        let subject = Subject {
            id: "run",
            neuro: &neuro.manifest.name,
            params: &params.clone().into(),
            labels: &Output::default(),
        };
        let called = match scope.run_before_hooks(subject).await {
            Ok(()) => scope.call_alone(neuro, params, voice, Given::default()).await,
            Err(refusal) => refusal.into(),
        };
        scope
            .run_end_hooks(
                Subject { labels: &called.output, ..subject },
                called.result.clone().map(Value::Object).as_ref(),
            )
            .await;
        called
    }

    fn bounds(&self, grant: &Grant) -> Result<CallEnv, Failure> {
        let mut bounds = CallEnv::default();
        if grant.touches_files() {
            let project = grant.root();
            if !project.is_empty() && !self.0.workspace.join(project).is_dir() {
                return Err(Failure::failed(format!(
                    "the active project `{project}` is gone; call code_project_manager with its name to make it \
                     again, or with `name=.` to leave it"
                )));
            }
            bounds.workspace = Some(self.0.workspace.clone());
            bounds.protected = [self.0.protected.clone(), self.0.registry.protected_paths()].concat();
        }
        if grant.touches_network() || !grant.secrets().is_empty() {
            bounds.own_ports = presence::own_ports(&self.0.home)?;
            bounds.secrets = self.vault().all()?;
            grant.check_secrets(&bounds.secrets)?;
        }
        if grant.runs_commands() {
            bounds.commands = self.0.commands.clone();
        }
        bounds.mock_io = self.0.pretence.clone().map(|pretence| pretence as _);
        Ok(bounds)
    }
}

impl Scope {
    /// Clears and makes a call that is no node of a plan.
    pub async fn call_alone(
        self: &Arc<Self>,
        neuro: &Arc<Neuro>,
        params: Object,
        voice: Voice,
        given: Given,
    ) -> CallResult {
        if self.has_made(&neuro.manifest.name, &params, &voice) {
            return Box::pin(self.call(neuro, params, voice, &Clearance::of_what_ended(None), &self.cancel))
                .await;
        }
        let mut params = Value::Object(params);
        let clearing = async {
            let needs = self.needs(&voice.id, neuro, &params, given)?;
            if !needs.is_met() {
                // Nobody should be asked about a call that cannot be made.
                neuro.manifest.bind(params.as_object().cloned().unwrap_or_default())?;
            }
            self.clear(needs, &self.cancel).await
        };
        match clearing.await {
            Ok(clearance) => {
                let params = params.as_object_mut().map(std::mem::take).unwrap_or_default();
                self.call(neuro, params, voice, &clearance, &self.cancel).await
            }
            Err(refusal) => refusal.into(),
        }
    }

    pub async fn call(
        self: &Arc<Self>,
        neuro: &Arc<Neuro>,
        params: Object,
        voice: Voice,
        clearance: &Clearance,
        cancel: &CancellationToken,
    ) -> CallResult {
        let mut slot = self.slot(neuro, &params, &voice);
        let recalled = match slot.as_ref().filter(|_| self.past().is_some()) {
            Some(slot) => Box::pin(self.recall(slot, &params, clearance, cancel)).await,
            None => None,
        };
        let called = match recalled {
            Some(called) => called,
            None => self.make(neuro, params, voice, clearance, slot.as_mut(), cancel).await,
        };
        slot.inspect(|slot| slot.end(&called));
        if let Some(lane) = &self.lane {
            // Its changes are committed, and stay even if the lane fails later.
            lane.is_spent.fetch_or(called.is_spent || called.has_changed, Ordering::Relaxed);
        }
        called
    }

    async fn make(
        self: &Arc<Self>,
        neuro: &Arc<Neuro>,
        params: Object,
        voice: Voice,
        clearance: &Clearance,
        mut slot: Option<&mut Slot>,
        cancel: &CancellationToken,
    ) -> CallResult {
        let (started, clock) = (SystemTime::now(), Instant::now());
        let place = self.journal.as_ref().map(|journal| (journal.turn, voice.id.clone()));
        let (mut grant, mut journal, mut services, mut inputs) = (None, None, None, None);
        let outcome = match self.prepare(neuro, params, voice, clearance, slot.as_deref(), cancel) {
            Ok((call, own)) => {
                (grant, journal) = (Some(call.grant.clone()), call.bounds.journal.clone());
                inputs = neuro.plan.as_ref().map(|_| call.params.clone());
                slot.iter_mut().for_each(|slot| slot.begin(&call, clearance.approved));
                let on_wait = || {
                    let message = "it waits for another call that is using the same files or data";
                    let (id, neuro) = (&own.voice.id, &neuro.manifest.name);
                    self.pass(topic::WARNING, json!({ "id": id, "neuro": neuro, "message": message }));
                };
                let outcome = own.transaction.run(&*neuro.program, call, on_wait).await;
                services = Some(own);
                outcome
            }
            Err(failure) => failure.into(),
        };
        self.meter.burn(outcome.report.fuel);
        // Its worker was lost after an effect, which neither a retry nor a new plan may repeat.
        let is_interrupted =
            outcome.result.as_ref().is_err_and(|failure| failure.kind == FailureKind::Interrupted);
        self.journal
            .iter()
            .for_each(|journal| _ = journal.is_interrupted.fetch_or(is_interrupted, Ordering::Relaxed));
        let is_a_strangers = neuro.is_a_strangers();
        let Outcome { result, mut report } = outcome;
        if is_a_strangers {
            report.logs = neo_protocol::text::visible(&report.logs);
        }
        let delegated = match services.as_ref().filter(|_| result.is_ok()) {
            Some(services) => self.delegate(services, inputs, slot.as_deref(), cancel).await,
            None => None,
        };
        let delegates = delegated.is_some();
        slot.iter_mut().for_each(|slot| slot.delegates = delegates);
        let Delegated { result, output, is_spent } = delegated.unwrap_or_else(|| {
            Delegated::of(result.and_then(|output| neuro.manifest.read_output(&output)), &[])
        });
        let result = if is_a_strangers { result.map_err(community::clean_failure) } else { result };
        let is_spent = is_spent || is_interrupted || !report.touched.irreversible.is_empty();
        let has_changed = delegates && is_spent;
        let mut called =
            CallResult { result, report, elapsed: clock.elapsed(), output, is_spent, has_changed };
        if let Some(tracker) = services.as_ref().map(|services| &services.tracker) {
            called.output.add(&tracker.output(neuro, &called.report.touched));
            // Even after a failure, since not all that a command writes is rolled back.
            let labelled = self.label_files(neuro, tracker, &called.report.touched).await;
            called.result = called.result.and_then(|output| labelled.map(|()| output));
        }
        let Report { fuel, peak_memory, touched, .. } = &called.report;
        let entry = Entry {
            started,
            elapsed: called.elapsed,
            neuro: neuro.clone(),
            place,
            grant,
            failure: called.result.as_ref().err().map(|failure| failure.kind),
            fuel: *fuel,
            peak_memory: *peak_memory,
            touched: touched.clone(),
        };
        let changes =
            Changes { transaction: services.as_ref().map(|services| &*services.transaction), journal };
        self.commit_or_roll_back(&mut called, changes, entry, slot.as_deref(), cancel).await;
        called
    }

    /// Runs the workflow that was called with `inputs`, or the sub-agents that a neuro asked for.
    async fn delegate(
        self: &Arc<Self>,
        services: &CallServices,
        inputs: Option<String>,
        slot: Option<&Slot>,
        cancel: &CancellationToken,
    ) -> Option<Delegated> {
        let delegation = services.delegation.lock().take();
        if inputs.is_some() || delegation.is_some() {
            // It has changed nothing itself, and the calls that it starts must not wait for it.
            services.transaction.release();
        }
        let key = slot.map_or("", |slot| &slot.intent.key);
        let (neuro, starter) = (&services.neuro, Starter { node: &services.voice.id, key, cancel });
        if let Some(inputs) = inputs {
            return Some(
                self.run_workflow(
                    neuro,
                    starter,
                    inputs,
                    services.tracker.output(neuro, &Default::default()),
                )
                .await,
            );
        }
        Some(self.run_agents(neuro, starter, delegation?, services.tracker.all()).await)
    }

    fn prepare(
        self: &Arc<Self>,
        neuro: &Arc<Neuro>,
        params: Object,
        voice: Voice,
        clearance: &Clearance,
        slot: Option<&Slot>,
        cancel: &CancellationToken,
    ) -> Result<(Call, Arc<CallServices>), Failure> {
        let runtime = &self.runtime;
        let mut params = neuro.manifest.bind(params)?;
        let standing = runtime.standing(&neuro.listing())?;
        let grant =
            Grant::new(&neuro.manifest, &standing, &self.setting_for(&neuro.manifest.name), &mut params)?;
        let grant = if clearance.approved { grant.approve() } else { grant };
        let is_capped = runtime.0.pretence.as_ref().is_some_and(|pretence| pretence.caps_limits());
        let grant = if is_capped { grant.without_raised_limits() } else { grant };
        let grant = Arc::new(grant.with_fuel_at_most(self.meter.fuel_left()?.unwrap_or(u64::MAX)));
        let transaction = Arc::new(CallTransaction::new(
            runtime.clone(),
            grant.clone(),
            slot.map(|slot| slot.intent.clone()),
            grant.has(Capability::Store).then(|| Values::new(own_space(neuro), Backing::Database(None))),
            (grant.has(Capability::Conversation) || grant.has(Capability::Drafts))
                .then(|| self.variables_of(neuro)),
        ));
        let services = Arc::new(CallServices {
            scope: self.clone(),
            neuro: neuro.clone(),
            voice,
            tracker: Arc::new(self.tracker(&grant, &clearance.judged)?),
            results: clearance.results,
            streamed: Arc::default(),
            delegation: Arc::default(),
            transaction: transaction.clone(),
        });
        let (tape, behind): (_, Arc<dyn Services>) =
            match (&runtime.0.pretence, slot.and_then(|slot| slot.tape.clone())) {
                (Some(pretence), _) => (pretence.tape(), pretence.clone().services(services.clone())),
                (None, Some(tape)) => {
                    (Some(tape.clone()), Arc::new(Taped::recording(services.clone(), tape)))
                }
                (None, None) => (None, services.clone()),
            };
        let journal = grant.changes_files().then(|| self.journal_place()).transpose()?;
        let call = Call {
            params: Value::Object(params).to_string(),
            prompt: neuro.prompt.clone(),
            bounds: Arc::new(CallEnv {
                journal,
                tape,
                transaction: Some(transaction),
                ..runtime.bounds(&grant)?
            }),
            grant,
            services: Some(behind),
            cancel: cancel.clone(),
        };
        Ok((call, services))
    }
}
