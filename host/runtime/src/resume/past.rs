//! What a turn had done when its process died. It is run again from its start, and takes from here
//! whatever has happened already.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use neo_protocol::{Event, Failure, FailureKind, topic};
use neo_store::{NewEvent, Recording};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Notify, oneshot};

use super::Begun;
use crate::Interruption;
use crate::call::Part;
use crate::recording::Kept;
use crate::{Answer, AskedNode, ModelCall, Question, Runtime};

/// How long an outcome waits for an earlier one, which a changed neuro may keep from ever being asked for.
const ORDER_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Past {
    pub begun: Begun,
    pub changeset: Option<i64>,
    pub model_calls: Vec<ModelCall>,
    pub calls_ended: u64,
    pub has_spoken: bool,
    left: Mutex<Left>,
    progress: Notify,
}

/// What has not come round again yet.
#[derive(Default)]
struct Left {
    events: HashMap<String, usize>,
    outcomes: HashMap<String, Kept>,
    intents: HashMap<String, Interruption>,
    /// Nodes' calls, by their lane's key and their order.
    order: BTreeSet<(String, u64)>,
    /// How each node failed, if it did, by lane and id.
    ends: HashMap<(String, String), VecDeque<Option<Failure>>>,
    questions: Vec<(Arc<Question>, Asked)>,
    steers: Vec<String>,
}

pub(crate) enum Asked {
    /// With the `answer` of its `approval.done`.
    Settled(Value),
    /// It has been open again since the turn was taken up.
    Open(Arc<Question>, oneshot::Receiver<Answer>),
}

impl Past {
    pub fn new(
        runtime: &Runtime,
        begun: Begun,
        changeset: Option<i64>,
        events: &[Event],
        recordings: Vec<Recording>,
    ) -> Result<Self, Failure> {
        let unreadable = |error| Failure::failed(format!("its record cannot be read: {error}"));
        let (mut left, mut calls_ended, mut model_calls) = (Left::default(), 0, Vec::new());
        for Recording { key, intent, tries, outcome, .. } in recordings {
            match (
                outcome.map(|json| serde_json::from_str::<Kept>(&json)).transpose().map_err(unreadable)?,
                intent,
            ) {
                (Some(kept), _) if kept.part == Part::Role && kept.result.is_err() => {}
                (Some(kept), _) => {
                    calls_ended = calls_ended.max(kept.order + 1);
                    left.order.extend((kept.part == Part::Node).then(|| (kept.within.clone(), kept.order)));
                    left.outcomes.insert(key, kept);
                }
                (None, what) => left.intents.extend(what.map(|what| (key, Interruption { what, tries }))),
            }
        }
        let mut questions = Vec::new();
        for Event { topic, data, .. } in events {
            match topic.as_str() {
                topic::USAGE => model_calls.push(serde_json::from_value(data.clone()).map_err(unreadable)?),
                topic::STEER => left.steers.extend(data.as_str().map(str::to_owned)),
                topic::APPROVAL_REQUEST => {
                    questions.push(serde_json::from_value::<Question>(data.clone()).map_err(unreadable)?)
                }
                topic::APPROVAL_DONE | topic::RESUMED => {}
                _ => *left.events.entry(likeness(topic, data)).or_default() += 1,
            }
            if topic == topic::NODE_DONE {
                let (out, words) =
                    (&data["out"], |value: &Value| value.as_str().unwrap_or_default().to_owned());
                let kind = serde_json::from_value(out["error"].clone()).unwrap_or(FailureKind::Failed);
                let failure = (data["ok"] != true).then(|| Failure::new(kind, words(&out["message"])));
                left.ends.entry((words(&data["lane"]), words(&data["id"]))).or_default().push_back(failure);
            }
        }
        for question in questions.into_iter().map(Arc::new) {
            let end = events
                .iter()
                .find(|event| event.topic == topic::APPROVAL_DONE && event.data["id"] == question.id);
            let asked = match end {
                Some(end) => Asked::Settled(end.data["answer"].clone()),
                None => Asked::Open(question.clone(), runtime.0.questions.open(question.clone())),
            };
            left.questions.push((question, asked));
        }
        let has_spoken = events.iter().any(|event| event.topic == topic::ASSISTANT);
        Ok(Self {
            begun,
            changeset,
            model_calls,
            calls_ended,
            has_spoken,
            left: left.into(),
            progress: Notify::new(),
        })
    }

    /// Each stored event stands for one that is made again.
    pub fn has_stored(&self, event: &NewEvent) -> bool {
        let mut left = self.left.lock();
        left.events
            .get_mut(&likeness(event.topic, &event.data))
            .filter(|count| **count > 0)
            .map(|count| *count -= 1)
            .is_some()
    }

    pub fn has_outcome(&self, key: &str) -> bool {
        self.left.lock().outcomes.contains_key(key)
    }

    /// Nodes end in the order that they did, since that decided which others started.
    pub async fn outcome(&self, key: &str) -> Option<Kept> {
        let kept = self.left.lock().outcomes.remove(key)?;
        let own = (kept.within.clone(), kept.order);
        loop {
            let progress = self.progress.notified();
            if kept.part != Part::Node
                || self.left.lock().order.range((own.0.clone(), 0)..own.clone()).next().is_none()
            {
                break;
            } else if tokio::time::timeout(ORDER_PATIENCE, progress).await.is_err() {
                self.left.lock().order.retain(|(within, _)| *within != own.0);
            }
        }
        let mut left = self.left.lock();
        left.order.remove(&own);
        // The calls in its lanes do not come round again.
        let within = format!("{key}/");
        if kept.has_lanes {
            left.outcomes.retain(|key, _| !key.starts_with(&within));
            left.intents.retain(|key, _| !key.starts_with(&within));
        }
        self.progress.notify_waiters();
        Some(kept)
    }

    pub fn holds(&self, event: &NewEvent) -> bool {
        self.left.lock().events.contains_key(&likeness(event.topic, &event.data))
    }

    /// Whether a lane had effects that this run has not come to. If it moves on from there, it has gone another way.
    pub fn has_passed_over_an_effect(&self, within: &str) -> bool {
        let (left, within) = (self.left.lock(), format!("{within}/"));
        let spent = left.outcomes.iter().filter(|(_, kept)| kept.is_spent).map(|(key, _)| key);
        spent.chain(left.intents.keys()).any(|key| key.starts_with(&within))
    }

    /// What may have happened in calls that it never came back to.
    pub fn unclaimed_intents(&self) -> Vec<String> {
        std::mem::take(&mut self.left.lock().intents).into_values().map(|intent| intent.what).collect()
    }

    /// What a call that has no outcome was about to do.
    pub fn intent(&self, key: &str) -> Option<Interruption> {
        self.left.lock().intents.remove(key)
    }

    /// `Some` if the next node with this id has ended already, with its failure if it had one.
    pub fn end_of(&self, lane: &str, id: &str, takes: bool) -> Option<Option<Failure>> {
        let mut left = self.left.lock();
        let ends = left.ends.get_mut(&(lane.into(), id.into()))?;
        if takes { ends.pop_front() } else { ends.front().cloned() }
    }

    /// The earlier question that put all of this to the person.
    pub fn question(&self, nodes: &[AskedNode]) -> Option<Asked> {
        let covers = |question: &Question| {
            nodes
                .iter()
                .all(|node| question.nodes.iter().any(|asked| lies_within(&json!(node), &json!(asked))))
        };
        let questions = &mut self.left.lock().questions;
        let place = questions.iter().position(|(question, _)| covers(question))?;
        Some(questions.remove(place).1)
    }

    /// The ids of open questions that it did not come back to.
    pub fn stale_questions(&self) -> Vec<String> {
        let questions = std::mem::take(&mut self.left.lock().questions).into_iter();
        questions
            .filter(|(_, asked)| matches!(asked, Asked::Open(..)))
            .map(|(question, _)| question.id.clone())
            .collect()
    }

    pub fn steers(&self, takes: bool) -> Vec<String> {
        let steers = &mut self.left.lock().steers;
        if takes { std::mem::take(steers) } else { steers.clone() }
    }
}

/// The same node with the same params, asking for no more.
fn lies_within(node: &Value, asked: &Value) -> bool {
    let items = |value: &'_ Value| value.as_array().cloned().unwrap_or_default();
    ["id", "neuro", "params", "saves", "interrupted"].iter().all(|key| node[key] == asked[key])
        && ["asks", "flows", "consent"]
            .iter()
            .all(|key| items(&node[key]).iter().all(|item| items(&asked[key]).contains(item)))
}

/// What two runs of a turn have in common in an event, which its times are not.
fn likeness(topic: &str, data: &Value) -> String {
    match topic {
        topic::NODE_START | topic::NODE_DONE | topic::NODE_LOG | topic::HOOK => {
            json!([topic, data["lane"], data["id"], data["neuro"], data["hook"]]).to_string()
        }
        _ => format!("{topic} {data}"),
    }
}
