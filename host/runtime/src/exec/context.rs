//! What the calls of one run share. A run is a turn, a sub-agent, a workflow, or work outside a chat.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use async_trait::async_trait;
use neo_events::{ConversationState, ModelCall, Question};
use neo_model::Model;
use neo_plan::NodeResults;
use neo_policy::flow::{Labels, Trust};
use neo_policy::sandbox::DraftFiles;
use neo_policy::{Agreement, GuestRoot, PolicyContext};
use neo_protocol::model::ModelAnswer;
use neo_protocol::{Failure, Picture, TurnId, limits};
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
use crate::flow::{OutputLabels, TaintState};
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
    pub answers: Mutex<Vec<(String, ModelAnswer)>>,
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
    pub(super) changing: tokio::sync::Mutex<()>,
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
        let is_the_small_planner = neuro == settings.roles.small_planner;
        let own = settings
            .neuro_models
            .get(if is_the_small_planner {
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
            project_manager: self.settings.roles.project_manager.as_str().into(),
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
}
