//! Every topic, with the type of its data.

use neo_protocol::{ConversationId, Event, TurnId, TurnStatus};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::node::{HookMoment, ModelCall, NodeDone};
use crate::plan::{DebugStage, Planned};
use crate::question::{Answer, Question};
use crate::state::ConversationState;

/// Inside a sub-agent or a workflow, data that is an object also has `lane`, which names that run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "topic", content = "data")]
pub enum EventData {
    /// The message that starts a turn.
    #[serde(rename = "user")]
    User(String),
    /// A message that a running turn took in.
    #[serde(rename = "steer")]
    Steer(String),
    /// Markdown for the person.
    #[serde(rename = "assistant")]
    Assistant(String),
    /// Part of a reply. It is not stored.
    #[serde(rename = "assistant.delta")]
    AssistantDelta { id: String, text: String },
    /// Part of the model's reasoning. It is not stored.
    #[serde(rename = "thinking")]
    Thinking {
        id: String,
        neuro: String,
        content: String,
    },
    #[serde(rename = "warning")]
    Warning {
        id: String,
        neuro: String,
        message: String,
    },
    #[serde(rename = "usage")]
    Usage(ModelCall),
    #[serde(rename = "debug")]
    Debug(DebugStage),
    #[serde(rename = "node.start")]
    NodeStart {
        id: String,
        neuro: String,
        /// What a tool call is about, such as a path.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        subject: Option<String>,
    },
    #[serde(rename = "node.log")]
    NodeLog {
        id: String,
        neuro: String,
        logs: String,
    },
    /// The latest of a running command's output, or of a log on a worker. It is not stored.
    #[serde(rename = "node.log.delta")]
    NodeLogDelta {
        id: String,
        neuro: String,
        logs: String,
    },
    #[serde(rename = "node.done")]
    NodeDone(NodeDone),
    #[serde(rename = "node.skipped")]
    NodeSkipped {
        id: String,
        neuro: String,
        reason: String,
    },
    /// It had finished in an earlier plan of the turn, so it does not run again.
    #[serde(rename = "node.reused")]
    NodeReused { id: String, neuro: String },
    /// Neo stopped during an effect, which may have happened.
    #[serde(rename = "node.interrupted")]
    NodeInterrupted {
        id: String,
        neuro: String,
        what: String,
        tries: u32,
    },
    #[serde(rename = "hook")]
    Hook {
        hook: HookMoment,
        id: String,
        neuro: String,
        ok: bool,
        fuel: u64,
        ms: f64,
    },
    #[serde(rename = "approval.request")]
    ApprovalRequest(Question),
    #[serde(rename = "approval.done")]
    ApprovalDone { id: String, answer: QuestionOutcome },
    /// A summary now stands for the turns up to `through`.
    #[serde(rename = "compaction")]
    Compaction {
        messages: usize,
        through: Option<TurnId>,
        summary: String,
    },
    /// A summary now stands for the oldest steps of this turn.
    #[serde(rename = "compaction.steps")]
    StepsCompaction { steps: usize, summary: String },
    #[serde(rename = "lane.start")]
    LaneStart {
        text: String,
        read_only: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        workflow: Option<String>,
    },
    #[serde(rename = "lane.said")]
    LaneSaid { text: String, notice: bool },
    #[serde(rename = "lane.done")]
    LaneDone {
        status: TurnStatus,
        notice: Option<String>,
    },
    #[serde(rename = "state")]
    State(Box<ConversationState>),
    /// The turn goes on in a new process.
    #[serde(rename = "resumed")]
    Resumed {},
    #[serde(rename = "rewound")]
    Rewound { turn: TurnId },
    #[serde(rename = "fork")]
    Fork { cid: ConversationId },
    /// Every turn ends with exactly one.
    #[serde(rename = "task.done")]
    TaskDone {
        status: TurnStatus,
        /// The turn that took in its message.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        steered: Option<TurnId>,
    },
}

/// How a question ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum QuestionOutcome {
    Once,
    Conversation,
    Always,
    No,
    Expired,
    Cancelled,
}

impl From<Answer> for QuestionOutcome {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Once => Self::Once,
            Answer::Conversation => Self::Conversation,
            Answer::Always => Self::Always,
            Answer::No => Self::No,
        }
    }
}

impl EventData {
    /// Its topic and its data, as they are stored and sent.
    pub fn to_wire(&self, lane: Option<&str>) -> (String, Value) {
        let mut tagged = json!(self);
        let mut data = tagged["data"].take();
        if let (Some(fields), Some(lane)) = (data.as_object_mut(), lane) {
            fields.insert("lane".into(), lane.into());
        }
        (
            tagged["topic"].as_str().unwrap_or_default().to_owned(),
            data,
        )
    }
}

impl From<Planned> for EventData {
    fn from(planned: Planned) -> Self {
        Self::Debug(DebugStage::Plan(Box::new(planned)))
    }
}

impl From<ConversationState> for EventData {
    fn from(state: ConversationState) -> Self {
        Self::State(Box::new(state))
    }
}

/// An event's data, with the sub-agent or workflow that it comes from.
#[derive(Debug, Clone, PartialEq)]
pub struct LaneEvent {
    pub data: EventData,
    pub lane: Option<String>,
}

impl LaneEvent {
    /// Fails on a topic that this version does not know, as from a newer server.
    pub fn read(event: &Event) -> Result<Self, serde_json::Error> {
        Self::from_wire(&event.topic, event.data.clone())
    }

    pub fn from_wire(topic: &str, data: Value) -> Result<Self, serde_json::Error> {
        let lane = data.get("lane").and_then(Value::as_str).map(str::to_owned);
        let tagged = Value::from_iter([("topic", topic.into()), ("data", data)]);
        Ok(Self {
            data: serde_json::from_value(tagged)?,
            lane,
        })
    }

    /// Its topic and its data, as they are stored and sent.
    pub fn to_wire(&self) -> (String, Value) {
        self.data.to_wire(self.lane.as_deref())
    }
}

/// An event that is about to be stored.
#[derive(Debug, Clone)]
pub struct NewEvent {
    pub data: EventData,
    pub lane: Option<String>,
    /// Neo's own words to the person, which no model is shown.
    pub notice: bool,
    /// A reply that holds a stranger's text.
    pub untrusted: bool,
}

impl NewEvent {
    pub fn new(data: impl Into<EventData>) -> Self {
        Self {
            data: data.into(),
            lane: None,
            notice: false,
            untrusted: false,
        }
    }

    pub fn notice(text: impl Into<String>) -> Self {
        Self {
            notice: true,
            ..Self::new(EventData::Assistant(text.into()))
        }
    }
}

impl From<EventData> for LaneEvent {
    fn from(data: EventData) -> Self {
        Self { data, lane: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The exports of every released format.
    #[test]
    fn each_stored_event_is_read_and_written_back_unchanged() {
        let exports = [
            include_str!("../../../tests/fixtures/format-3.json"),
            include_str!("../../../tests/fixtures/format-4.json"),
            include_str!("../../../tests/fixtures/format-5.json"),
            include_str!("../../../tests/fixtures/format-6.json"),
        ];
        for export in exports {
            let mut export: Value = serde_json::from_str(export).unwrap();
            for event in Vec::<Event>::deserialize(export["events"].take()).unwrap() {
                let (topic, data) = LaneEvent::read(&event).unwrap().to_wire();
                assert_eq!(
                    (topic, data.to_string()),
                    (event.topic, event.data.to_string())
                );
            }
        }
    }

    /// No export in the fixtures has these, and the store's queries need them.
    #[test]
    fn the_first_releases_summaries_and_questions_are_read() {
        let node = json!({ "id": "a", "neuro": "n", "params": {}, "asks": [{ "action": "post", "target": "example.com" }] });
        for (topic, data) in [
            (
                "compaction",
                json!({ "messages": 4, "through": 2, "summary": "s" }),
            ),
            (
                "approval.request",
                json!({ "id": "q", "cid": "c", "turn": 1, "nodes": [node], "expires_in": 600.0 }),
            ),
            ("approval.done", json!({ "id": "q", "answer": "cancelled" })),
        ] {
            let event = LaneEvent::from_wire(topic, data.clone()).unwrap();
            assert_eq!(event.to_wire(), (topic.into(), data));
        }
    }

    #[test]
    fn a_lane_travels_inside_the_data() {
        let event = LaneEvent {
            data: EventData::Debug(DebugStage::Execute),
            lane: Some("a/1".into()),
        };
        let (topic, data) = event.to_wire();
        assert_eq!(data, json!({ "stage": "execute", "lane": "a/1" }));
        assert_eq!(
            LaneEvent::read(&Event {
                topic,
                data,
                seq: 1,
                turn: TurnId(1)
            })
            .unwrap(),
            event
        );
    }
}
