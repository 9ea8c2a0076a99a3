//! Starts a run, and a sub-run within one.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use neo_events::ConversationState;
use neo_plan::NodeResults;
use neo_policy::PolicyContext;
use neo_policy::flow::Labels;
use neo_protocol::{Failure, Object};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::active_turn::ActiveTurn;
use super::budget::BudgetTracker;
use super::context::{
    Caller, Executor, RunContext, RunState, SharedWithSubRuns, SubRun, SubRunCaller,
};
use super::patches::PatchGuard;
use super::result::SubRunResult;
use crate::flow::{OutputLabels, TaintState, stored};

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
