//! A call's place in its turn, and what is stored there once it ends.

use std::sync::Arc;

use neo_events::{ConversationState, Reach};
use neo_policy::recorder::RecordedIo;
use neo_protocol::model::ModelAnswer;
use neo_protocol::{FileChange, Object};
use neo_registry::Origin;
use neo_store::NewRecording;
use serde::Serialize;
use serde_json::Value;

use super::request::{CallRequest, CallSite};
use crate::checkpoints::{CallKind, Intent, StoredInputs, StoredOutcome, files_left, key_prefix};
use crate::environment::RecordingEnv;
use crate::exec::active_turn::ActiveTurn;
use crate::exec::context::RunContext;
use crate::exec::host::Host;
use crate::exec::result::CallResult;

pub(super) struct Checkpoint {
    pub turn: Arc<ActiveTurn>,
    pub intent: Arc<Intent>,
    /// `None` if recording is off.
    pub recording: Option<Arc<RecordingEnv>>,
    prefix: String,
    kind: CallKind,
    /// The run's state, and its count of model answers, before the call.
    state: ConversationState,
    answers: usize,
}

/// How a call began.
#[derive(Default)]
pub(super) struct CallInputs {
    /// As the guest got them. `None` if it never began, or if nothing needs them.
    pub params: Option<Arc<str>>,
    pub approved: bool,
    /// Its work was done by sub-runs, whose calls have checkpoints of their own.
    pub delegates: bool,
}

/// Whether the next such call was made before the turn was resumed.
pub(crate) fn was_made(run: &RunContext, site: &CallSite, neuro: &str, params: &Object) -> bool {
    let Some((turn, past)) = run.turn.as_ref().zip(run.past()) else {
        return false;
    };
    past.has_outcome(&turn.keys.peek(&key_prefix(
        run.within(),
        &site.id,
        site.kind,
        neuro,
        params,
    )))
}

impl Checkpoint {
    /// `None` outside a chat, where nothing is recorded.
    pub fn next(
        CallRequest {
            run, neuro, site, ..
        }: &CallRequest<'_>,
        params: &Object,
    ) -> Option<Self> {
        let turn = run.turn.clone()?;
        let prefix = key_prefix(
            run.within(),
            &site.id,
            site.kind,
            &neuro.manifest.name,
            params,
        );
        let key = if site.kind == CallKind::Role {
            turn.keys.peek(&prefix)
        } else {
            turn.keys.take(&prefix)
        };
        let state = run.state.lock().clone();
        Some(Self {
            intent: Arc::new(Intent::new(turn.log.clone(), key)),
            recording: (run.settings.replay_days > 0)
                .then(RecordingEnv::new)
                .and_then(Result::ok)
                .map(Arc::new),
            turn,
            prefix,
            kind: site.kind,
            state,
            answers: run.answers.lock().len(),
        })
    }

    /// A planner that failed may be asked again, as after an overflow, and that is still the same step.
    pub fn end(self, result: &CallResult) {
        if self.kind == CallKind::Role && result.result.is_ok() {
            self.turn.keys.take(&self.prefix);
        }
    }

    pub fn row(
        &self,
        request: &CallRequest<'_>,
        inputs: &CallInputs,
        result: &CallResult,
        changes: &[FileChange],
    ) -> NewRecording {
        let CallRequest {
            run, neuro, site, ..
        } = request;
        let name = &neuro.manifest.name;
        let mut reach = Reach::default();
        reach.add(&result.report.touched);
        let state = Some(&*run.state.lock())
            .filter(|now| **now != self.state)
            .cloned();
        let own = |(neuro, answer): &(String, ModelAnswer)| (neuro == name).then(|| answer.clone());
        let answers = run
            .answers
            .lock()
            .iter()
            .skip(self.answers)
            .filter_map(own)
            .collect();
        let outcome = StoredOutcome {
            id: site.id.clone(),
            neuro: name.clone(),
            kind: site.kind,
            lane: run.sub_run.as_ref().map(|own| own.name.clone()),
            within: run.within().into(),
            order: self.turn.next_order(),
            result: result.result.clone().map_err(Into::into),
            fuel: result.report.fuel,
            logs: result.report.logs.clone(),
            labels: result.labels.clone(),
            reach,
            is_irreversible: result.is_irreversible,
            has_changed: result.has_changed,
            has_sub_runs: inputs.delegates,
            state,
            answers,
        };
        let row = NewRecording {
            turn: self.turn.log.turn,
            key: self.intent.key.clone(),
            outcome: as_json(&outcome),
            io: self
                .stored_inputs(request, inputs, changes)
                .as_ref()
                .map(as_json),
        };
        run.host.recordings.count(&row);
        row
    }

    fn stored_inputs(
        &self,
        request: &CallRequest<'_>,
        inputs: &CallInputs,
        changes: &[FileChange],
    ) -> Option<StoredInputs> {
        let CallRequest { run, neuro, .. } = request;
        let RecordingEnv(recorder) = &**self.recording.as_ref()?;
        let params = inputs.params.as_ref()?;
        recorder.record(params.len(), |_| ());
        let mut io = recorder.with(|io| io.clone());
        if holds_a_secret(&run.host, &io, params) {
            io.give_up("what it was given or read holds one of your secrets".into());
        }
        Some(StoredInputs {
            origin: if let Origin::Path(path) = &neuro.origin {
                Some(path.clone())
            } else {
                None
            },
            version: neuro.version.clone(),
            params: if io.gap.is_some() {
                String::new()
            } else {
                params.to_string()
            },
            project: self.state.project.clone(),
            mode: run.policy.mode,
            approved: inputs.approved || run.policy.assume_yes,
            read_only: run.policy.read_only,
            delegates: inputs.delegates,
            io,
            left: files_left(changes),
        })
    }
}

fn as_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_else(|_| Value::Null.to_string())
}

/// If the secrets cannot be read, it may.
fn holds_a_secret(host: &Host, io: &RecordedIo, params: &str) -> bool {
    let Ok(secrets) = host.secrets.all() else {
        return true;
    };
    let values: Vec<String> = secrets
        .into_iter()
        .map(|secret| secret.value)
        .chain(host.settings.current().models.keys())
        .collect();
    if values.is_empty() {
        return false;
    }
    let answers = as_json(&io.answers);
    values.iter().any(|value| {
        let quoted = as_json(value);
        let escaped = &quoted[1..quoted.len() - 1];
        params.contains(escaped)
            || answers.contains(escaped)
            || io
                .contents()
                .any(|content| memchr::memmem::find(content, value.as_bytes()).is_some())
    })
}
