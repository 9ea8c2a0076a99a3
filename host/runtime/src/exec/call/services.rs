//! The model, the store and the conversation, as one call sees them.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use neo_events::EventData;
use neo_policy::flow::{Labels, Risk, Source};
use neo_policy::sandbox::{InternalApi, LockMode, ModelStream, Services};
use neo_policy::{Ask, Grant, HostAccess};
use neo_protocol::model::{ModelError, ModelRequest};
use neo_protocol::{Failure, Message, limits, text};
use neo_registry::Neuro;
use neo_store::Store;
use parking_lot::Mutex;
use serde_json::Value;

use super::gate::Gate;
use super::model_request;
use super::pauses::Pauses;
use super::request::CallSite;
use super::running::RunningCall;
use super::transaction::CallTransaction;
use crate::checkpoints::CallKind;
use crate::events::DeltaPlace;
use crate::exec::context::{Delegation, RunContext};
use crate::exec::labels::label_what_is_said;
use crate::exec::values::Values;
use crate::exec::{background, catalogue};
use crate::flow::{CallTaint, stored};

pub(super) struct CallServices {
    pub run: Arc<RunContext>,
    pub neuro: Arc<Neuro>,
    pub site: CallSite,
    pub grant: Arc<Grant>,
    /// Only a call that can reach the network has one.
    pub gate: Option<Box<Gate>>,
    pub taint: CallTaint,
    /// How many of the turn's results it may read. Later ones may carry labels that it was not authorized for.
    pub results: usize,
    /// It writes a whole file, and was not told to do so whatever that holds.
    pub replaces_what_was_read: bool,
    pub streamed: Mutex<Streamed>,
    pub delegation: Mutex<Option<Delegation>>,
    pub transaction: Arc<CallTransaction>,
    /// Only for a call that may be paused.
    pub pauses: Option<Box<Pauses>>,
}

/// How much of its reply a call has streamed, and on which attempt.
#[derive(Default)]
pub(super) struct Streamed {
    chars: usize,
    restarts: Option<u32>,
    last: Option<DeltaPlace>,
}

/// For a call that is dropped before its guest has ended.
impl Drop for CallServices {
    fn drop(&mut self) {
        self.end_reply();
    }
}

impl CallServices {
    /// From now on, a reader that joins gets none of what it has streamed.
    pub fn end_reply(&self) {
        if let (Some(turn), Some(place)) = (&self.run.turn, &self.streamed.lock().last) {
            turn.log.end_reply(place);
        }
    }

    pub fn running(&self) -> RunningCall<'_> {
        RunningCall {
            run: &self.run,
            neuro: &self.neuro,
            site: &self.site,
            grant: &self.grant,
            taint: &self.taint,
        }
    }

    pub fn store(&self) -> &Store {
        &self.run.host.store
    }

    /// See [`Pauses::take_over`].
    fn pause_for(&self, wait: impl FnOnce() -> ModelStream) -> Option<ModelStream> {
        let is_half_full = self.run.host.sandbox.is_half_full();
        (self.pauses.as_ref()?).take_over(self.transaction.restarts(), is_half_full, wait)
    }

    /// Call it after reading a value, which another call may have written since this one was authorized.
    fn take_in(&self, labels: Labels) -> Result<(), Failure> {
        let is_trusted =
            |risk: &Risk| self.run.trust().covers(risk) && self.run.policy.mode.asks_about_flows();
        self.taint.take_in(labels, is_trusted).map_err(|risk| {
            Failure::denied(format!(
                "its data changed while it ran, and {}",
                risk.sentence(&self.site.id)
            ))
            .remedy("run it again")
        })
    }

    /// The neuro's store, with a lock on one key or on the list of them.
    fn locked_store(&self, key: Option<&str>, mode: LockMode) -> Result<&Values, Failure> {
        let values = self
            .transaction
            .store
            .as_ref()
            .ok_or_else(|| Failure::denied("it may not use the store"))?;
        self.transaction
            .lock_value(values, key, mode)
            .map(|()| values)
    }

    /// Likewise for its variables.
    pub fn locked_variables(&self, key: Option<&str>, mode: LockMode) -> Result<&Values, Failure> {
        let values = self.transaction.variables.as_ref();
        let values = values.ok_or_else(|| Failure::denied("it may not use the conversation"))?;
        self.transaction
            .lock_value(values, key, mode)
            .map(|()| values)
    }
}

#[async_trait]
impl Services for CallServices {
    fn own_name(&self) -> String {
        self.neuro.manifest.name.clone()
    }

    fn internal_api(self: Arc<Self>) -> Option<Arc<dyn InternalApi>> {
        Some(self)
    }

    fn stream_log(&self, logs: &str) {
        self.run.send(EventData::NodeLogDelta {
            id: self.site.id.clone(),
            neuro: self.own_name(),
            logs: text::visible(logs),
        });
    }

    fn warn(&self, message: String) {
        self.run.send(EventData::Warning {
            id: self.site.id.clone(),
            neuro: self.own_name(),
            message,
        });
    }

    async fn admit_request(
        &self,
        ask: Ask,
        access: HostAccess,
        read: Option<Vec<String>>,
    ) -> Result<(), Failure> {
        match &self.gate {
            Some(gate) => gate.admit_request(&self.running(), ask, access, read).await,
            None => access.unasked(),
        }
    }

    fn files_to_watch(&self) -> Result<Vec<String>, Failure> {
        self.run.host.file_labels().foreign()
    }

    async fn admit_command(
        &self,
        line: String,
        opened: Vec<String>,
        has_changes: bool,
    ) -> Result<(), Failure> {
        let gate = self
            .gate
            .as_ref()
            .ok_or_else(|| Failure::bug("a call with commands has no gate"))?;
        gate.admit_command(&self.running(), line, &opened, has_changes)
            .await
    }

    fn sleeps_for_it(&self, time: std::time::Duration) -> bool {
        let sleep = || {
            stream::once(tokio::time::sleep(time))
                .flat_map(|()| stream::empty())
                .boxed()
        };
        self.pause_for(sleep).is_some()
    }

    fn ask_model(&self, request: ModelRequest) -> ModelStream {
        let mut request = Some(request);
        let mut send = || {
            let request = request.take().unwrap_or_default();
            let seen = self.taint.all();
            let answer = model_request::send(&self.run, &self.neuro, &self.site, &seen, request);
            answer.unwrap_or_else(|why| stream::iter([Err(ModelError::Failed(why))]).boxed())
        };
        self.pause_for(&mut send).unwrap_or_else(send)
    }

    async fn history(&self, limit: u32) -> Result<Vec<Message>, Failure> {
        match self.site.kind {
            CallKind::Role => background::messages(&self.run, limit).await,
            _ => Ok(self.run.history(limit).await?.into_messages()),
        }
    }

    async fn store_get(&self, key: String) -> Result<Option<Vec<u8>>, Failure> {
        let value = self
            .locked_store(Some(&key), LockMode::Read)?
            .get(self.store(), &key)?;
        self.take_in(stored::store_labels(self.store(), &self.neuro)?)
            .map(|()| value)
    }

    async fn store_set(&self, key: String, value: Option<Vec<u8>>) -> Result<(), Failure> {
        let values = self.locked_store(Some(&key), LockMode::Replace)?;
        let labels = self.taint.all().without(Source::is_in_every_prompt);
        stored::add_store_labels(self.store(), &self.neuro, labels).await?;
        values.set(self.store(), key, value)
    }

    async fn store_keys(&self, prefix: String) -> Result<Vec<String>, Failure> {
        let keys = self
            .locked_store(None, LockMode::List)?
            .keys(self.store(), &prefix)
            .await?;
        self.take_in(stored::store_labels(self.store(), &self.neuro)?)
            .map(|()| keys)
    }

    fn goal(&self) -> String {
        self.run.goal.clone()
    }

    fn results(&self) -> Value {
        catalogue::results_for_a_model(&self.run, 0..self.results).into()
    }

    fn catalogue(&self) -> Value {
        let all = catalogue::signatures(&self.run).into_iter();
        all.map(Arc::unwrap_or_clone).collect()
    }

    async fn variable(&self, name: String) -> Result<Option<String>, Failure> {
        let value = self
            .locked_variables(Some(&name), LockMode::Read)?
            .get(self.store(), &name)?;
        let said = self.run.taint.lock().memory.said().clone();
        self.take_in(said)?;
        value
            .map(String::from_utf8)
            .transpose()
            .map_err(Failure::bug)
    }

    async fn set_variable(&self, name: String, json: Option<String>) -> Result<(), Failure> {
        let values = self.locked_variables(Some(&name), LockMode::Replace)?;
        label_what_is_said(&self.run, &self.taint.all()).await?;
        values.set(self.store(), name, json.map(String::into_bytes))
    }

    fn stream_reply(&self, piece: &str) {
        let mut piece = piece.to_owned();
        let mut streamed = self.streamed.lock();
        let restarts = self.transaction.restarts();
        // A call that runs again would say its first words twice. Its whole reply follows anyway.
        if *streamed.restarts.get_or_insert(restarts) != restarts {
            return;
        }
        if self.neuro.is_a_strangers() {
            let before = streamed.chars;
            streamed.chars += piece.chars().count();
            piece = text::visible(&piece)
                .chars()
                .take(limits::COMMUNITY_TEXT_CHARS.saturating_sub(before))
                .collect();
        }
        // A sub-agent's words come whole.
        let turn = self
            .run
            .turn
            .as_ref()
            .filter(|_| self.run.sub_run.is_none());
        if let Some(turn) = turn.filter(|_| self.site.streams && !piece.is_empty()) {
            let place = streamed.last.get_or_insert_with(DeltaPlace::start);
            if !place.add(&piece) {
                return;
            }
            if self.site.kind == CallKind::Role
                && self.run.unfinished_reply.lock().len() < limits::OUTPUT_BYTES
            {
                self.run.unfinished_reply.lock().push_str(&piece);
            }
            turn.log.send_delta(place.clone(), self.site.id.clone());
        }
    }
}
