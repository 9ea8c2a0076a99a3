//! How a call went.

use std::time::Duration;

use neo_events::{EventData, NewEvent};
use neo_policy::sandbox::Report;
use neo_protocol::{Failure, FileChange, Object};
use neo_registry::Neuro;
use serde_json::Value;

use crate::flow::OutputLabels;

#[derive(Debug)]
pub struct CallResult {
    pub result: Result<Object, Failure>,
    pub report: Report,
    pub elapsed: Duration,
    pub(crate) labels: OutputLabels,
    /// It did something that a second try would do twice.
    pub(crate) is_irreversible: bool,
    /// It left a change in files or stored values.
    pub(crate) has_changed: bool,
    /// Those in files that it committed itself.
    pub(crate) changes: Vec<FileChange>,
}

impl CallResult {
    /// Of a call that did not run.
    pub(crate) fn new(result: Result<Object, Failure>) -> Self {
        Self {
            result,
            report: Report::default(),
            elapsed: Duration::ZERO,
            labels: OutputLabels::default(),
            is_irreversible: false,
            has_changed: false,
            changes: Vec::new(),
        }
    }
}

impl From<Failure> for CallResult {
    fn from(refusal: Failure) -> Self {
        Self::new(Err(refusal))
    }
}

/// What came of the workflow or the sub-agents that a call started.
pub(crate) struct SubRunResult {
    pub result: Result<Object, Failure>,
    pub labels: OutputLabels,
    /// One of their calls had an effect, which stays even if they failed.
    pub has_effects: bool,
}

/// Those of the params that Neo offers to a planner, a replier or a hook which it has declared.
pub(crate) fn declared_params(neuro: &Neuro, offered: Vec<(&'static str, Value)>) -> Object {
    let wanted = offered
        .into_iter()
        .filter(|(name, value)| neuro.manifest.inputs.contains_key(*name) && !value.is_null());
    wanted
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}

pub(crate) fn log_event(id: &str, neuro: &str, logs: &str) -> Option<NewEvent> {
    (!logs.is_empty()).then(|| {
        NewEvent::new(EventData::NodeLog {
            id: id.into(),
            neuro: neuro.into(),
            logs: logs.into(),
        })
    })
}
