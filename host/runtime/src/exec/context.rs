//! What the calls of one run share. A run is a turn, a sub-agent, a workflow, or work outside a chat.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use neo_events::{ConversationState, EventData, ModelCall, NewEvent, Question};
use neo_model::Model;
use neo_plan::NodeResults;
use neo_policy::flow::{Labels, Trust};
use neo_policy::sandbox::DraftFiles;
use neo_policy::{Agreement, GuestRoot, PolicyContext};
use neo_protocol::model::Answer;
use neo_protocol::{Failure, Object, Picture, TurnId, limits};
use neo_registry::Neuro;
use neo_store::History;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{OnceCell, mpsc};
use tokio_util::sync::CancellationToken;

use super::active_turn::ActiveTurn;
use super::budget::BudgetTracker;
use super::host::Host;
use super::patches::PatchGuard;
use super::result::SubRunResult;
use super::values::Variables;
use crate::checkpoints::PastRun;
use crate::environment::Environment;
use crate::flow::{OutputLabels, TaintState, stored};
use crate::settings::Settings;

/// What a call can start that is itself made of calls. The parts above this one implement it.
#[async_trait]
pub(crate) trait Extensions: Send + Sync {
    /// `inputs` are the workflow's bound params, as JSON.
    async fn run_workflow(
        &self,
        caller: SubRunCaller<'_>,
        inputs: &str,
        labels: OutputLabels,
    ) -> SubRunResult;
    async fn run_sub_agents(
        &self,
        caller: SubRunCaller<'_>,
        delegation: Delegation,
        labels: Labels,
    ) -> SubRunResult;
    async fn try_draft(&self, run: &RunContext, draft: DraftFiles) -> Result<Value, Failure>;
    async fn load_draft(&self, run: &RunContext, name: &str) -> Result<DraftFiles, Failure>;
    async fn save_draft(
        &self,
        run: &RunContext,
        node: String,
        draft: DraftFiles,
    ) -> Result<String, Failure>;
    /// `request` is JSON. Returns the schedule in words.
    async fn propose_a_schedule(
        &self,
        run: &RunContext,
        node: String,
        request: String,
    ) -> Result<String, Failure>;
}

/// Starts runs.
#[derive(Clone)]
pub(crate) struct Executor {
    pub host: Arc<Host>,
    pub environment: Arc<dyn Environment>,
    pub extensions: &'static dyn Extensions,
}

/// Whoever runs a neuro or a plan outside a conversation.
pub struct Caller {
    pub cancel: CancellationToken,
    /// With this, its questions are put, and it vouches that a person answers them.
    pub questions: Option<mpsc::UnboundedSender<Arc<Question>>>,
}

impl From<CancellationToken> for Caller {
    fn from(cancel: CancellationToken) -> Self {
        Self {
            cancel,
            questions: None,
        }
    }
}

pub(crate) struct RunContext {
    pub host: Arc<Host>,
    /// As they were when it started.
    pub settings: Arc<Settings>,
    /// `None` outside a chat, where there are no events.
    pub turn: Option<Arc<ActiveTurn>>,
    pub shared: Arc<SharedWithSubRuns>,
    /// The message, or what was run. It also names the changes in the log.
    pub goal: String,
    /// With the workspace as its root. A call gets [`Self::policy_for`].
    pub policy: PolicyContext,
    /// Only for a run of a schedule or a webhook.
    pub agreement: Option<Arc<Agreement>>,
    pub state: Arc<RunState>,
    /// Only for a sub-agent or a workflow.
    pub sub_run: Option<SubRun>,
    /// The messages that it has taken in while it ran.
    pub steered: Mutex<Vec<String>>,
    /// Each answer that called tools, with the neuro that asked.
    pub answers: Mutex<Vec<(String, Answer)>>,
    /// What its planner or replier has streamed of a reply that is not yet whole.
    pub unfinished_reply: Mutex<String>,
    pub background: OnceCell<Background>,
    pub results: NodeResults,
    pub taint: Arc<Mutex<TaintState>>,
    pub cancel: CancellationToken,
}

/// What a planner is told besides the messages. It is worked out once for a turn.
pub(crate) struct Background {
    /// What each earlier turn called.
    pub calls: HashMap<TurnId, String>,
    pub git: Option<String>,
    /// The files whose content those calls have shown.
    pub paths: HashSet<String>,
}

pub(crate) struct SharedWithSubRuns {
    pub executor: Executor,
    /// The conversation's. A neuro may have another: see [`RunContext::model_for`].
    pub model: Option<Arc<Model>>,
    pub budget: BudgetTracker,
    /// Those that were given up halfway, until the turn stores them.
    pub dropped_model_calls: Mutex<Vec<ModelCall>>,
    /// Their entry in the undo log, once one of them has changed something.
    pub changeset: tokio::sync::Mutex<Option<i64>>,
    pub patches: PatchGuard,
    /// The hash of each file, as they last read or wrote it.
    pub seen_files: Mutex<HashMap<String, String>>,
    /// Those in the results that a model has been shown, by name.
    pub pictures: Mutex<HashMap<String, Picture>>,
    /// See [`Caller::questions`].
    pub listener: Option<mpsc::UnboundedSender<Arc<Question>>>,
}

/// A workflow shares its caller's. A sub-agent has its own, which is not stored.
#[derive(Default)]
pub(crate) struct RunState {
    current: Mutex<ConversationState>,
    changing: tokio::sync::Mutex<()>,
    /// Outside a chat, variables last only this long.
    pub(super) variables: Arc<Mutex<Variables>>,
}

pub(crate) struct SubRun {
    /// The ids of the nodes that led to it, such as `a/2`. Its events carry this as their `lane`.
    pub name: String,
    /// Unlike its name, no other sub-run of the turn has this.
    pub key: String,
    pub parent: Arc<RunContext>,
    /// `None` for a sub-agent.
    pub workflow: Option<String>,
    pub said: Mutex<Vec<String>>,
    pub(super) has_effects: AtomicBool,
}

/// The call that starts sub-runs.
#[derive(Clone, Copy)]
pub(crate) struct SubRunCaller<'a> {
    pub run: &'a Arc<RunContext>,
    pub neuro: &'a Neuro,
    pub node: &'a str,
    pub key: &'a str,
    pub cancel: &'a CancellationToken,
}

/// The sub-agents that a neuro has asked for.
pub(crate) struct Delegation {
    pub tasks: Vec<String>,
    pub read_only: bool,
}

impl Executor {
    /// Fails if the profile cannot be read, rather than run under another.
    pub fn start(
        &self,
        turn: Option<Arc<ActiveTurn>>,
        state: ConversationState,
        goal: String,
        caller: impl Into<Caller>,
    ) -> Result<RunContext, Failure> {
        let Caller {
            cancel,
            questions: listener,
        } = caller.into();
        let settings = &self.host.settings.current();
        let mut profile = settings.profiles.get(&state.profile)?;
        if !state.saved.is_empty() {
            profile = Arc::new(profile.also_allowing(&state.saved));
        }
        let mut mode = settings.launch.mode(&state, Some(&profile));
        let mut assume_yes = settings.assume_yes;
        let budget = BudgetTracker::new(profile.budget.or(settings.budget));
        let resumed = turn.as_ref().and_then(|turn| turn.resumed.as_ref());
        if let Some(resumed) = resumed {
            // A turn gains nothing by being resumed under looser flags.
            let earlier = resumed.settings.launch.mode(&state, Some(&profile));
            mode = if mode.is_looser_than(earlier) {
                earlier
            } else {
                mode
            };
            assume_yes &= resumed.settings.assume_yes;
            for call in &resumed.past.model_calls {
                budget.add_model_call(call.cost, &call.usage);
            }
        }
        let memory = turn
            .as_ref()
            .map(|turn| stored::memory(&self.host.store, &turn.log.cid))
            .transpose()?;
        Ok(RunContext {
            host: self.host.clone(),
            settings: settings.clone(),
            shared: Arc::new(SharedWithSubRuns {
                executor: self.clone(),
                model: settings.model_under(Some(&profile), &state)?,
                budget,
                dropped_model_calls: Mutex::default(),
                changeset: resumed.and_then(|resumed| resumed.changeset).into(),
                patches: PatchGuard::default(),
                seen_files: Mutex::default(),
                pictures: Mutex::default(),
                listener,
            }),
            goal,
            policy: PolicyContext {
                profile,
                mode,
                assume_yes,
                read_only: false,
                is_unattended: false,
                root: self.host.workspace.root.clone(),
                // A mocked command needs no jail.
                commands: match self.environment.clone().mock_io() {
                    Some(_) => Arc::default(),
                    None => settings.commands.clone(),
                },
            },
            agreement: None,
            results: results_in(&state),
            state: RunState::new(state),
            sub_run: None,
            steered: resumed
                .map(|resumed| resumed.past.peek_steering())
                .unwrap_or_default()
                .into(),
            answers: Mutex::default(),
            unfinished_reply: Mutex::default(),
            background: OnceCell::new(),
            taint: Arc::new(TaintState::new(memory.unwrap_or_default()).into()),
            cancel,
            turn,
        })
    }

    pub fn start_outside_a_chat(
        &self,
        goal: String,
        caller: impl Into<Caller>,
    ) -> Result<Arc<RunContext>, Failure> {
        self.start(
            None,
            self.host.settings.current().launch.initial_state(),
            goal,
            caller,
        )
        .map(Arc::new)
    }
}

fn results_in(state: &ConversationState) -> NodeResults {
    let results = NodeResults::default();
    results.move_to(state.project.clone());
    results
}

impl RunState {
    pub fn new(state: ConversationState) -> Arc<Self> {
        Arc::new(Self {
            current: state.into(),
            ..Self::default()
        })
    }

    pub fn lock(&self) -> parking_lot::MutexGuard<'_, ConversationState> {
        self.current.lock()
    }
}

impl SubRunCaller<'_> {
    /// It shares the caller's policy and state. `suffix` tells it from the caller's other sub-runs.
    pub fn start(&self, suffix: &str, workflow: Option<String>, labels: Labels) -> RunContext {
        let parent = self.run;
        let above = parent
            .sub_run
            .as_ref()
            .map(|own| format!("{}/", own.name))
            .unwrap_or_default();
        let results = results_in(&parent.state.lock());
        RunContext {
            host: parent.host.clone(),
            settings: parent.settings.clone(),
            turn: parent.turn.clone(),
            shared: parent.shared.clone(),
            goal: parent.goal.clone(),
            policy: parent.policy.clone(),
            agreement: parent.agreement.clone(),
            state: parent.state.clone(),
            sub_run: Some(SubRun {
                name: format!("{above}{}{suffix}", self.node),
                key: format!("{}{suffix}", self.key),
                parent: parent.clone(),
                workflow,
                said: Mutex::default(),
                has_effects: false.into(),
            }),
            steered: Mutex::default(),
            answers: Mutex::default(),
            unfinished_reply: Mutex::default(),
            background: OnceCell::new(),
            results,
            taint: Arc::new(parent.taint.lock().for_a_sub_run(labels).into()),
            cancel: self.cancel.child_token(),
        }
    }

    pub fn finish(
        &self,
        result: Result<Object, Failure>,
        runs: &[Arc<RunContext>],
    ) -> SubRunResult {
        let mut labels = OutputLabels::default();
        for run in runs {
            labels.add(&run.taint.lock().of_the_whole());
        }
        let has_effects = runs
            .iter()
            .flat_map(|run| &run.sub_run)
            .any(|own| own.has_effects.load(Ordering::Relaxed));
        SubRunResult {
            result,
            labels,
            has_effects,
        }
    }
}

impl RunContext {
    /// The same, with only these rights, whatever the mode and the flags allow.
    pub fn unattended(mut self, agreement: Arc<Agreement>) -> Self {
        (self.policy.is_unattended, self.policy.assume_yes) = (true, false);
        self.agreement = Some(agreement);
        self
    }

    /// What `--trust` names.
    pub fn trust(&self) -> &Trust {
        static NOBODY: Trust = Trust(Vec::new());
        match self.agreement {
            Some(_) => &NOBODY,
            None => &self.settings.trust,
        }
    }

    pub fn past(&self) -> Option<&PastRun> {
        self.turn.as_ref()?.past()
    }

    pub fn and_those_above(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |run| Some(&*run.sub_run.as_ref()?.parent))
    }

    /// How many sub-agents it lies within.
    pub fn depth(&self) -> u32 {
        self.and_those_above()
            .flat_map(|run| &run.sub_run)
            .filter(|own| own.workflow.is_none())
            .count() as u32
    }

    /// The name of its sub-run, or nothing.
    pub fn lane(&self) -> &str {
        self.sub_run.as_ref().map_or("", |own| &own.name)
    }

    /// The key of its sub-run, or nothing.
    pub fn within(&self) -> &str {
        self.sub_run.as_ref().map_or("", |own| &own.key)
    }

    /// All that the person has said in this turn. A sub-agent's goal is a model's words, and no part of it.
    pub fn message(&self) -> String {
        self.sub_run
            .as_ref()
            .map_or_else(|| self.steered_goal(), |own| own.parent.message())
    }

    /// Those that vouch for a call which only repeats them. There are none if a program has put other text among them.
    pub fn persons_words(&self) -> String {
        match self.turn.iter().any(|turn| turn.overrides.holds_other_text) {
            true => String::new(),
            false => self.message(),
        }
    }

    pub fn steered_goal(&self) -> String {
        self.steered
            .lock()
            .iter()
            .fold(self.goal.clone(), |goal, more| format!("{goal}\n\n{more}"))
    }

    /// A sub-agent has none, since it is there to work apart.
    pub async fn history(&self, limit: u32) -> Result<History, Failure> {
        let Some(turn) = self.turn.as_ref().filter(|_| self.depth() == 0) else {
            return Ok(History::default());
        };
        Ok(self
            .host
            .store
            .history(&turn.log.cid, turn.log.turn, limit, limits::HISTORY_BYTES)
            .await?)
    }

    pub fn model_for(&self, neuro: &str) -> Option<Arc<Model>> {
        let settings = &self.settings;
        let is_a_stand_in = neuro == settings.roles.small_planner;
        let own = settings
            .neuro_models
            .get(if is_a_stand_in {
                settings.roles.planner.as_str()
            } else {
                neuro
            })
            .and_then(|name| settings.models.get(name).ok());
        own.or_else(|| self.shared.model.clone())
    }

    /// What a planner's and a replier's model is told beside the neuro's own prompt.
    pub fn instructions(&self, with_the_goal: bool) -> Option<String> {
        let goal = self
            .state
            .lock()
            .goal
            .as_ref()
            .filter(|_| with_the_goal)
            .map(|goal| {
                format!(
                    "The user has set a goal for this whole conversation. Work towards it.\n{goal}"
                )
            });
        let parts: Vec<String> = self
            .policy
            .profile
            .instructions
            .clone()
            .into_iter()
            .chain(goal)
            .collect();
        (!parts.is_empty()).then(|| parts.join("\n\n"))
    }

    /// As it is now, since a node can change the project for those after it.
    pub fn root(&self) -> GuestRoot {
        GuestRoot {
            project: self.state.lock().project.as_deref().map(Arc::from),
            ..self.policy.root.clone()
        }
    }

    /// The project manager always gets the whole workspace.
    pub fn policy_for(&self, neuro: &str) -> Cow<'_, PolicyContext> {
        if neuro == self.settings.roles.project_manager || self.state.lock().project.is_none() {
            return Cow::Borrowed(&self.policy);
        }
        Cow::Owned(PolicyContext {
            root: self.root(),
            ..self.policy.clone()
        })
    }

    pub async fn change_state(
        &self,
        change: impl FnOnce(&mut ConversationState),
    ) -> Result<(), Failure> {
        // Two nodes must store their changes in the order that they made them.
        let _in_order = self.state.changing.lock().await;
        let mut state = self.state.lock().clone();
        change(&mut state);
        if let Some(turn) = self.turn.as_ref().filter(|_| self.depth() == 0) {
            turn.log.record(vec![NewEvent::new(state.clone())]).await?;
        }
        self.put_state(state);
        Ok(())
    }

    pub fn put_state(&self, state: ConversationState) {
        for run in self
            .and_those_above()
            .filter(|run| Arc::ptr_eq(&run.state, &self.state))
        {
            run.results.move_to(state.project.clone());
        }
        *self.state.lock() = state;
    }

    /// Stores one event.
    pub async fn emit(&self, data: impl Into<EventData>) -> Result<(), Failure> {
        self.record(vec![NewEvent::new(data)]).await
    }

    pub async fn record(&self, events: Vec<NewEvent>) -> Result<(), Failure> {
        let events = self.tagged(events);
        match &self.turn {
            Some(turn) if !events.is_empty() => turn.log.record(events).await,
            _ => Ok(()),
        }
    }

    /// The same, with no wait for the commit. A hook may have an effect with no commit before it, so none is deferred
    /// under a profile that has any.
    pub async fn defer(&self, events: Vec<NewEvent>) -> Result<(), Failure> {
        match &self.turn {
            Some(turn) if self.policy.profile.hooks.is_empty() => {
                turn.log.defer(self.tagged(events)).await
            }
            _ => self.record(events).await,
        }
    }

    /// Returns once all that was deferred is committed.
    pub async fn flush(&self) -> Result<(), Failure> {
        match &self.turn {
            Some(turn) => turn.log.flush().await,
            None => Ok(()),
        }
    }

    fn tagged(&self, events: Vec<NewEvent>) -> Vec<NewEvent> {
        match &self.sub_run {
            Some(own) => events.into_iter().map(|event| own.tag(event)).collect(),
            None => events,
        }
    }

    /// Sends an event that is not stored. A sub-agent's words come whole, so it has none of these.
    pub fn send(&self, data: EventData) {
        if let Some(turn) = self.turn.as_ref().filter(|_| self.sub_run.is_none()) {
            turn.log.send(data);
        }
    }
}

impl SubRun {
    /// Its words are for the call above it, so they stay out of the transcript.
    pub fn tag(&self, mut event: NewEvent) -> NewEvent {
        if let EventData::Assistant(text) = event.data {
            if !event.notice {
                self.said.lock().push(text.clone());
            }
            event = NewEvent::new(EventData::LaneSaid {
                text,
                notice: event.notice,
            });
        }
        NewEvent {
            lane: Some(self.name.clone()),
            ..event
        }
    }
}
