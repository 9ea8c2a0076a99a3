//! What the calls of one turn share. A plan or a neuro that is run outside a chat has one too.

use std::borrow::Cow;
use std::sync::Arc;

use neo_model::Model;
use neo_plan::NodeResults;
use neo_policy::{GuestRoot, PolicyContext};
use neo_protocol::model::Answer;
use neo_protocol::{Failure, limits};
use neo_registry::{Listing, Origin};
use neo_store::{History, NewEvent};
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::guard::{self, Marks};
use crate::journal::Journal;
use crate::lane::Lane;
use crate::meter::Meter;
use crate::state::State;
use crate::values::Variables;
use crate::{Caller, Question, Runtime};

/// The one neuro that always gets the whole workspace, and that chooses the project.
pub(crate) const PROJECT_MANAGER: &str = "code_project_manager";

pub(crate) struct Scope {
    pub runtime: Runtime,
    /// `None` outside a chat, where there are no events.
    pub journal: Option<Arc<Journal>>,
    /// The message, or what was run. It also names the changes in the log.
    pub goal: String,
    /// With the workspace as its root. A call gets [`Self::setting_for`].
    pub setting: PolicyContext,
    pub state: Arc<Mutex<State>>,
    pub changing: Arc<tokio::sync::Mutex<()>>,
    /// The conversation's. A neuro may have another: see [`Self::model_for`].
    pub model: Option<Arc<Model>>,
    pub meter: Arc<Meter>,
    /// Only for a sub-agent or a workflow.
    pub lane: Option<Lane>,
    /// The messages that it has taken in while it ran.
    pub steered: Mutex<Vec<String>>,
    /// Each answer that called tools, with the neuro that asked.
    pub answers: Mutex<Vec<(String, Answer)>>,
    /// Its entry in the undo log, once it has changed something.
    pub changeset: Arc<tokio::sync::Mutex<Option<i64>>>,
    pub ledger: NodeResults,
    pub marks: guard::Shared,
    pub cancel: CancellationToken,
    /// See [`Caller::questions`].
    pub listener: Option<tokio::sync::mpsc::UnboundedSender<Arc<Question>>>,
    /// Outside a chat, variables last only this long.
    pub variables: Arc<Mutex<Variables>>,
}

impl Scope {
    /// Fails if the profile cannot be read, rather than run under another.
    pub fn new(
        runtime: Runtime,
        journal: Option<Arc<Journal>>,
        state: State,
        goal: String,
        caller: impl Into<Caller>,
    ) -> Result<Arc<Self>, Failure> {
        let Caller { cancel, questions: listener } = caller.into();
        let parts = &runtime.0;
        let loaded = parts.profiles.get(&state.profile)?;
        let profile = match state.saved.as_slice() {
            [] => loaded,
            saved => Arc::new(loaded.also_allowing(saved)),
        };
        let (mut mode, past) = (
            parts.start.mode(&state, Some(&profile)),
            journal.as_ref().and_then(|journal| journal.past.as_ref()),
        );
        let meter = Meter::new(profile.budget.or(parts.tuning.budget));
        if let Some(past) = past {
            // A turn gains nothing by being taken up under looser flags.
            let earlier = past.begun.start.mode(&state, Some(&profile));
            mode = if mode.is_looser_than(earlier) { earlier } else { mode };
            past.model_calls.iter().for_each(|call| meter.pay(call.cost, &call.usage));
        }
        let ledger = NodeResults::default();
        ledger.move_to(state.project.clone());
        Ok(Arc::new(Self {
            meter: Arc::new(meter),
            model: runtime.model_under(Some(&profile), &state)?,
            setting: PolicyContext {
                profile,
                mode,
                assume_yes: parts.assume_yes && past.is_none_or(|past| past.begun.assume_yes),
                read_only: false,
                root: parts.root.clone(),
            },
            state: Arc::new(state.into()),
            changing: Default::default(),
            lane: None,
            steered: past.map(|past| past.steers(false)).unwrap_or_default().into(),
            answers: Mutex::default(),
            changeset: Arc::new(past.and_then(|past| past.changeset).into()),
            marks: Marks::of(&parts.store, journal.as_ref().map(|journal| &journal.cid))?,
            runtime,
            journal,
            goal,
            ledger,
            cancel,
            listener,
            variables: Arc::default(),
        }))
    }

    pub fn outside_a_chat(
        runtime: &Runtime,
        goal: String,
        caller: impl Into<Caller>,
    ) -> Result<Arc<Self>, Failure> {
        Self::new(runtime.clone(), None, runtime.0.start.state(), goal, caller)
    }

    /// All that the person has said in this turn. A sub-agent's goal is a model's words, and no part of it.
    pub fn message(&self) -> String {
        match &self.lane {
            Some(lane) => lane.parent.message(),
            None => self.steered_goal(),
        }
    }

    pub fn steered_goal(&self) -> String {
        self.steered.lock().iter().fold(self.goal.clone(), |goal, more| format!("{goal}\n\n{more}"))
    }

    /// A sub-agent has none, since it is there to work apart.
    pub async fn history(&self, limit: u32) -> Result<History, Failure> {
        let Some(journal) = self.journal.as_ref().filter(|_| self.depth() == 0) else {
            return Ok(History::default());
        };
        Ok(self.runtime.0.store.history(&journal.cid, journal.turn, limit, limits::HISTORY_BYTES).await?)
    }

    /// As it is now, since a node can change the project for those after it.
    pub fn root(&self) -> GuestRoot {
        GuestRoot {
            project: self.state.lock().project.as_deref().map(Arc::from),
            ..self.setting.root.clone()
        }
    }

    pub fn setting_for(&self, neuro: &str) -> Cow<'_, PolicyContext> {
        if neuro == PROJECT_MANAGER || self.state.lock().project.is_none() {
            return Cow::Borrowed(&self.setting);
        }
        Cow::Owned(PolicyContext { root: self.root(), ..self.setting.clone() })
    }

    /// A sub-agent's state is its own, and is not stored.
    pub async fn change_state(&self, change: impl FnOnce(&mut State)) -> Result<(), Failure> {
        // Two nodes must store their changes in the order that they made them.
        let _in_order = self.changing.lock().await;
        let mut state = self.state.lock().clone();
        change(&mut state);
        if let Some(journal) = self.journal.as_ref().filter(|_| self.depth() == 0) {
            journal.record(vec![crate::state::state_event(&state)]).await?;
        }
        self.put_state(state);
        Ok(())
    }

    pub fn put_state(&self, state: State) {
        let sharing = self.and_those_above().filter(|scope| Arc::ptr_eq(&scope.state, &self.state));
        sharing.for_each(|scope| scope.ledger.move_to(state.project.clone()));
        *self.state.lock() = state;
    }

    pub fn and_those_above(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| Some(&*scope.lane.as_ref()?.parent))
    }

    /// The neuros that a planner may choose from.
    pub fn offered(&self) -> impl Iterator<Item = Listing> {
        let (profile, parts) = (&self.setting.profile, &self.runtime.0);
        let has_a_role = move |name: &str| {
            parts.profiles.bundled.iter().chain([&**profile]).any(|any| any.has_role_for(name))
        };
        let is_of_use = move |Listing { manifest, origin, .. }: &Listing| {
            let lacks_its_server = manifest.name == "web_search"
                && *origin == Origin::Bundled
                && parts.tuning.search_url.is_none();
            !(lacks_its_server
                || manifest.capabilities.agents && self.depth() >= limits::AGENT_DEPTH
                || manifest.capabilities.change_things() && self.setting.read_only)
        };
        let listed = parts.registry.list().into_iter().filter(is_of_use);
        listed.filter(move |listing| {
            profile.allows(&listing.manifest.name) && !has_a_role(&listing.manifest.name)
        })
    }

    pub async fn record(&self, mut events: Vec<NewEvent>) -> Result<(), Failure> {
        if let Some(lane) = &self.lane {
            events = events.into_iter().map(|event| lane.tag(event)).collect();
        }
        match &self.journal {
            Some(journal) if !events.is_empty() => journal.record(events).await,
            _ => Ok(()),
        }
    }

    /// Sends an event that is not stored. A sub-agent's words come whole, so it has none of these.
    pub fn pass(&self, topic: &str, data: Value) {
        if let Some(journal) = self.journal.as_ref().filter(|_| self.lane.is_none()) {
            journal.pass(topic, data);
        }
    }
}
