//! The questions that wait for the person's answer.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use neo_events::{Answer, AskedNode, Question, QuestionOutcome};
use neo_policy::{Action, Ask};
use neo_protocol::{Failure, text};
use parking_lot::Mutex;
use tokio::sync::{broadcast, oneshot};

/// It has no sender once it is answered, until that is stored.
type Waiting = (Arc<Question>, Option<oneshot::Sender<Answer>>);

pub(crate) struct Questions {
    open: Mutex<IndexMap<String, Waiting>>,
    asked: broadcast::Sender<Arc<Question>>,
}

impl Default for Questions {
    fn default() -> Self {
        Self {
            open: Mutex::default(),
            asked: broadcast::channel(neo_protocol::limits::PLAN_NODES).0,
        }
    }
}

impl Questions {
    pub fn open(&self, question: Arc<Question>) -> oneshot::Receiver<Answer> {
        let (waiting, answered) = oneshot::channel();
        self.open
            .lock()
            .insert(question.id.clone(), (question, Some(waiting)));
        answered
    }

    pub fn close(&self, id: &str) {
        self.open.lock().shift_remove(id);
    }

    /// Whether it is open here, or has been answered a moment ago.
    pub fn has_had(&self, id: &str) -> bool {
        self.open.lock().contains_key(id)
    }

    /// The caller vouches that this is the person's answer. Each question takes one.
    pub fn answer(&self, id: &str, answer: Answer) -> Result<(), Failure> {
        let waiting = self
            .open
            .lock()
            .get_mut(id)
            .and_then(|(_, waiting)| waiting.take()?.send(answer).ok());
        waiting.ok_or_else(|| {
            Failure::invalid_input(
                "no such question is open; it may have been answered, or have expired",
            )
        })
    }

    pub fn list(&self) -> Vec<Arc<Question>> {
        self.open
            .lock()
            .values()
            .filter(|(_, waiting)| waiting.is_some())
            .map(|(question, _)| question.clone())
            .collect()
    }

    /// Each question from now on, whether or not it belongs to a conversation.
    pub fn subscribe(&self) -> broadcast::Receiver<Arc<Question>> {
        self.asked.subscribe()
    }

    pub fn announce(&self, question: Arc<Question>) {
        let _ = self.asked.send(question);
    }
}

/// A yes of some kind, or the failure that the nodes end with.
pub(crate) fn answer_or_refusal(
    outcome: QuestionOutcome,
    nodes: &[AskedNode],
    timeout: Duration,
) -> Result<Answer, Failure> {
    match outcome {
        QuestionOutcome::Once => Ok(Answer::Once),
        QuestionOutcome::Conversation => Ok(Answer::Conversation),
        QuestionOutcome::Always => Ok(Answer::Always),
        QuestionOutcome::No => Err(Failure::denied(format!("you said no{}", subject(nodes)))),
        QuestionOutcome::Cancelled => Err(Failure::cancelled()),
        QuestionOutcome::Expired => Err(Failure::denied(format!(
            "nobody answered within {}, which counts as a no{}",
            humantime::format_duration(timeout),
            subject(nodes)
        ))),
    }
}

/// So that a model can say what was refused.
fn subject(nodes: &[AskedNode]) -> String {
    let of_an_ask = |ask: &Ask| {
        let verb = match ask.action {
            Action::Write => "changing",
            Action::Get => "fetching from",
            Action::Post => "sending to",
            Action::Command => "running",
            Action::Mcp => "calling",
        };
        format!("{verb} {}", text::shorten(&ask.target, 200))
    };
    let of_a_node = |node: &AskedNode| {
        let flows = node
            .flows
            .iter()
            .map(|flow| format!("this: {}", flow.sentence));
        node.asks
            .iter()
            .map(of_an_ask)
            .chain(flows)
            .collect::<Vec<_>>()
    };
    match nodes.iter().flat_map(of_a_node).collect::<Vec<_>>() {
        parts if parts.is_empty() => String::new(),
        parts => format!(" to {}", text::some_of(&parts)),
    }
}
