//! What the calls of one turn share. A plan or a neuro that is run outside a chat has one too.

use std::collections::HashMap;
use std::sync::Arc;

use neo_plan::Ledger;
use neo_policy::{Mode, Setting};
use neo_protocol::Failure;
use neo_store::NewEvent;
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::Runtime;
use crate::journal::Journal;

/// Variables by their owner's name and origin, then by their own name.
pub(crate) type Variables = HashMap<(String, String), HashMap<String, String>>;

pub(crate) struct Scope {
    pub runtime: Runtime,
    /// `None` outside a chat, where there are no events.
    pub journal: Option<Arc<Journal>>,
    /// The message, or what was run. It also names the changes in the log.
    pub goal: String,
    pub setting: Setting,
    /// Its entry in the undo log, once it has changed something.
    pub changeset: tokio::sync::Mutex<Option<i64>>,
    pub ledger: Ledger,
    pub cancel: CancellationToken,
    /// Outside a chat, variables last only this long.
    pub variables: Mutex<Variables>,
}

impl Scope {
    pub fn new(
        runtime: Runtime,
        journal: Option<Arc<Journal>>,
        goal: String,
        cancel: CancellationToken,
    ) -> Arc<Self> {
        let mut setting = runtime.0.setting.clone();
        if let Some(journal) = &journal {
            // If the conversation's choice cannot be read, nothing may be done unasked that it could have forbidden.
            match runtime.mode_of(&journal.cid) {
                Ok(mode) => setting.mode = mode,
                Err(_) => (setting.mode, setting.assume_yes) = (Mode::Strict, false),
            }
        }
        Arc::new(Self {
            setting,
            changeset: Default::default(),
            runtime,
            journal,
            goal,
            ledger: Ledger::default(),
            cancel,
            variables: Mutex::default(),
        })
    }

    pub async fn record(&self, events: Vec<NewEvent>) -> Result<(), Failure> {
        match &self.journal {
            Some(journal) if !events.is_empty() => journal.record(events).await,
            _ => Ok(()),
        }
    }

    pub fn pass(&self, topic: &str, data: Value) {
        if let Some(journal) = &self.journal {
            journal.pass(topic, data);
        }
    }
}
