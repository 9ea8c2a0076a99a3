//! The model, the store and the conversation, as one call sees them.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use neo_policy::sandbox::{Completion, InternalApi, LockMode, Services};
use neo_protocol::model::{ModelError, Request};
use neo_protocol::{Failure, Message, limits, text, topic};
use neo_registry::Origin;
use neo_store::{Space, Store};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::Neuro;
use crate::agents::Delegation;
use crate::call::Voice;
use crate::guard::Tracker;
use crate::hub::DeltaPlace;
use crate::scope::Scope;
use crate::transaction::CallTransaction;
use crate::values::{Backing, Values};

#[derive(Clone)]
pub(crate) struct CallServices {
    pub scope: Arc<Scope>,
    pub neuro: Arc<Neuro>,
    pub voice: Voice,
    pub tracker: Arc<Tracker>,
    /// How many of the turn's results it may read. Later ones may carry labels that it was not cleared for.
    pub results: usize,
    pub streamed: Arc<Mutex<Streamed>>,
    pub delegation: Arc<Mutex<Option<Delegation>>>,
    pub transaction: Arc<CallTransaction>,
}

/// How much of its reply a call has streamed, and on which attempt.
#[derive(Default)]
pub(crate) struct Streamed {
    chars: usize,
    restarts: Option<u32>,
    last: Option<DeltaPlace>,
}

pub(crate) fn own_space(neuro: &Neuro) -> Space {
    Space {
        neuro: neuro.manifest.name.clone(),
        origin: neuro.origin.to_string(),
        conversation: String::new(),
    }
}

impl Scope {
    /// The bundled neuros share their variables.
    pub fn variables_of(&self, neuro: &Neuro) -> Values {
        let mut space = own_space(neuro);
        if neuro.origin == Origin::Bundled {
            space.neuro.clear();
        }
        let Some(journal) = &self.journal else {
            return Values::new(space, Backing::Memory(self.variables.clone()));
        };
        space.conversation = journal.cid.to_string();
        Values::new(space, Backing::Database(Some(journal.turn)))
    }
}

impl CallServices {
    pub fn store(&self) -> &Store {
        &self.scope.runtime.0.store
    }

    /// The neuro's store, with a lock on one key or on the list of them.
    fn locked_store(&self, key: Option<&str>, mode: LockMode) -> Result<&Values, Failure> {
        let values =
            self.transaction.store.as_ref().ok_or_else(|| Failure::denied("it may not use the store"))?;
        self.transaction.lock_value(values, key, mode).map(|()| values)
    }

    /// Likewise for its variables.
    pub fn locked_variables(&self, key: Option<&str>, mode: LockMode) -> Result<&Values, Failure> {
        let values = self.transaction.variables.as_ref();
        let values = values.ok_or_else(|| Failure::denied("it may not use the conversation"))?;
        self.transaction.lock_value(values, key, mode).map(|()| values)
    }
}

#[async_trait]
impl Services for CallServices {
    fn own_name(&self) -> String {
        self.neuro.manifest.name.clone()
    }

    fn backstage(self: Arc<Self>) -> Option<Arc<dyn InternalApi>> {
        Some(self)
    }

    fn stream_log(&self, logs: &str) {
        let data =
            json!({ "id": self.voice.id, "neuro": self.neuro.manifest.name, "logs": text::visible(logs) });
        self.scope.pass(topic::NODE_LOG_DELTA, data);
    }

    fn ask_model(&self, request: Request) -> Completion {
        if let Some(pretence) = &self.scope.runtime.0.pretence {
            return pretence.completion(&request);
        }
        self.completion(request).unwrap_or_else(|why| stream::iter([Err(ModelError::Failed(why))]).boxed())
    }

    async fn store_get(&self, key: String) -> Result<Option<Vec<u8>>, Failure> {
        let value = self.locked_store(Some(&key), LockMode::Read)?.get(self.store(), &key)?;
        self.took_from_the_store().map(|()| value)
    }

    async fn store_set(&self, key: String, value: Option<Vec<u8>>) -> Result<(), Failure> {
        let values = self.locked_store(Some(&key), LockMode::Replace)?;
        self.label_the_store().await?;
        values.set(self.store(), key, value)
    }

    async fn store_keys(&self, prefix: String) -> Result<Vec<String>, Failure> {
        let keys = self.locked_store(None, LockMode::List)?.keys(self.store(), &prefix).await?;
        self.took_from_the_store().map(|()| keys)
    }

    async fn history(&self, limit: u32) -> Result<Vec<Message>, Failure> {
        match &self.scope.runtime.0.pretence {
            Some(pretence) => Ok(pretence.history(limit)),
            None => Ok(self.scope.history(limit).await?.into_messages()),
        }
    }

    fn goal(&self) -> String {
        self.scope.goal.clone()
    }

    fn results(&self) -> Value {
        self.scope.results(0..self.results).into()
    }

    fn catalogue(&self) -> Value {
        self.scope.catalogue().into()
    }

    async fn variable(&self, name: String) -> Result<Option<String>, Failure> {
        let value = self.locked_variables(Some(&name), LockMode::Read)?.get(self.store(), &name)?;
        self.took_from_the_conversation()?;
        value.map(String::from_utf8).transpose().map_err(Failure::bug)
    }

    async fn set_variable(&self, name: String, json: Option<String>) -> Result<(), Failure> {
        let values = self.locked_variables(Some(&name), LockMode::Replace)?;
        self.label_the_conversation().await?;
        values.set(self.store(), name, json.map(String::into_bytes))
    }

    fn stream_reply(&self, piece: &str) {
        let (mut piece, mut streamed) = (piece.to_owned(), self.streamed.lock());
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
        let journal = self.scope.journal.as_ref().filter(|_| self.scope.lane.is_none());
        if let Some(journal) = journal.filter(|_| self.voice.streams && !piece.is_empty()) {
            let place = streamed.last.map_or_else(DeltaPlace::first, DeltaPlace::next);
            streamed.last = Some(place);
            journal.pass_delta(place, json!({ "id": self.voice.id, "text": piece }));
        }
    }
}
