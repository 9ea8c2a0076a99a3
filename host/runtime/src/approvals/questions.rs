//! The questions that wait for the person's answer.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use neo_events::{Answer, Question, QuestionOutcome};
use neo_protocol::Failure;
use parking_lot::Mutex;
use tokio::sync::{broadcast, oneshot};

type Waiting = (Arc<Question>, oneshot::Sender<Answer>);

pub(crate) struct Questions {
    open: Mutex<HashMap<String, Waiting>>,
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
            .insert(question.id.clone(), (question, waiting));
        answered
    }

    pub fn close(&self, id: &str) {
        self.open.lock().remove(id);
    }

    /// The caller vouches that this is the person's answer. Each question takes one.
    pub fn answer(&self, id: &str, answer: Answer) -> Result<(), Failure> {
        let waiting = self
            .open
            .lock()
            .remove(id)
            .and_then(|(_, waiting)| waiting.send(answer).ok());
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
    timeout: Duration,
) -> Result<Answer, Failure> {
    match outcome {
        QuestionOutcome::Once => Ok(Answer::Once),
        QuestionOutcome::Conversation => Ok(Answer::Conversation),
        QuestionOutcome::Always => Ok(Answer::Always),
        QuestionOutcome::No => Err(Failure::denied("you said no")),
        QuestionOutcome::Cancelled => Err(Failure::cancelled()),
        QuestionOutcome::Expired => Err(Failure::denied(format!(
            "nobody answered within {}",
            humantime::format_duration(timeout)
        ))),
    }
}
