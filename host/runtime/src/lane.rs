//! A scope inside another, for a sub-agent or a workflow. Its events carry its name.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use neo_plan::NodeResults;
use neo_policy::flow::Labels;
use neo_protocol::{Failure, Object, topic};
use neo_store::NewEvent;
use parking_lot::Mutex;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::guard::Output;
use crate::scope::Scope;

pub(crate) struct Lane {
    /// The ids of the nodes that led to it, such as `a/2`.
    pub name: String,
    /// Unlike its name, no other lane of the turn has this.
    pub key: String,
    pub parent: Arc<Scope>,
    /// `None` for a sub-agent.
    pub workflow: Option<String>,
    pub said: Mutex<Vec<String>>,
    /// One of its calls did what a second try would do twice.
    pub is_spent: AtomicBool,
}

/// The call that starts lanes.
#[derive(Clone, Copy)]
pub(crate) struct Starter<'a> {
    pub node: &'a str,
    pub key: &'a str,
    pub cancel: &'a CancellationToken,
}

/// What came of a call's lanes.
pub(crate) struct Delegated {
    pub result: Result<Object, Failure>,
    pub output: Output,
    pub is_spent: bool,
}

impl Delegated {
    pub fn of(result: Result<Object, Failure>, lanes: &[Arc<Scope>]) -> Self {
        let mut output = Output::default();
        lanes.iter().for_each(|lane| output.add(&lane.marks.lock().of_the_whole()));
        Self {
            result,
            output,
            is_spent: lanes
                .iter()
                .flat_map(|scope| &scope.lane)
                .any(|lane| lane.is_spent.load(Ordering::Relaxed)),
        }
    }
}

impl Lane {
    /// Its words are for the call above it, so they stay out of the transcript.
    pub fn tag(&self, mut event: NewEvent) -> NewEvent {
        if event.topic == topic::ASSISTANT {
            self.said.lock().extend(event.data.as_str().filter(|_| !event.notice).map(str::to_owned));
            event = NewEvent::new(topic::LANE_SAID, json!({ "text": event.data, "notice": event.notice }));
        }
        if let Some(data) = event.data.as_object_mut() {
            data.insert("lane".into(), self.name.as_str().into());
        }
        event
    }
}

impl Scope {
    /// It shares this one's setting and state. `suffix` tells it from the starter's other lanes.
    pub fn lane(
        self: &Arc<Self>,
        starter: Starter<'_>,
        suffix: &str,
        workflow: Option<String>,
        labels: Labels,
    ) -> Self {
        let above = self.lane.as_ref().map(|lane| format!("{}/", lane.name)).unwrap_or_default();
        let (name, key) = (format!("{above}{}{suffix}", starter.node), format!("{}{suffix}", starter.key));
        let ledger = NodeResults::default();
        ledger.move_to(self.state.lock().project.clone());
        Self {
            runtime: self.runtime.clone(),
            journal: self.journal.clone(),
            goal: self.goal.clone(),
            setting: self.setting.clone(),
            state: self.state.clone(),
            changing: self.changing.clone(),
            model: self.model.clone(),
            meter: self.meter.clone(),
            lane: Some(Lane {
                name,
                key,
                parent: self.clone(),
                workflow,
                said: Mutex::default(),
                is_spent: false.into(),
            }),
            steered: Mutex::default(),
            answers: Mutex::default(),
            changeset: self.changeset.clone(),
            ledger,
            marks: self.marks.lock().for_a_lane(labels),
            cancel: starter.cancel.child_token(),
            listener: self.listener.clone(),
            variables: self.variables.clone(),
        }
    }

    /// How many sub-agents it lies within.
    pub fn depth(&self) -> u32 {
        self.and_those_above().flat_map(|scope| &scope.lane).filter(|lane| lane.workflow.is_none()).count()
            as u32
    }
}
