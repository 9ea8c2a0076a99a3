//! Questions for the person: what they hold, who can be asked, and the wait for an answer.

use std::collections::HashMap;
use std::sync::Arc;

use neo_protocol::{Failure, random_hex, text, topic};
use neo_store::NewEvent;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{broadcast, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::resume::Asked;
use crate::scope::Scope;
use crate::{Answer, AskedNode, Authority, Question, Runtime};

/// Who is there to answer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Approver {
    /// Every answer is no, at once.
    #[default]
    Nobody,
    /// The readers of a conversation. A run outside one has nobody.
    Readers,
    /// A person at this program, who can also be asked for consent.
    Person,
}

/// Whoever runs a neuro or a plan outside a conversation.
pub struct Caller {
    pub cancel: CancellationToken,
    /// With this, its questions are put, and it vouches that a person answers them.
    pub questions: Option<mpsc::UnboundedSender<Arc<Question>>>,
}

impl From<CancellationToken> for Caller {
    fn from(cancel: CancellationToken) -> Self {
        Self { cancel, questions: None }
    }
}

type Waiting = (Arc<Question>, oneshot::Sender<Answer>);

pub(crate) struct Questions {
    open: Mutex<HashMap<String, Waiting>>,
    asked: broadcast::Sender<Arc<Question>>,
}

impl Default for Questions {
    fn default() -> Self {
        Self { open: Mutex::default(), asked: broadcast::channel(neo_protocol::limits::PLAN_NODES).0 }
    }
}

impl Questions {
    pub fn open(&self, question: Arc<Question>) -> oneshot::Receiver<Answer> {
        let (waiting, answered) = oneshot::channel();
        self.open.lock().insert(question.id.clone(), (question, waiting));
        answered
    }

    pub fn close(&self, id: &str) {
        self.open.lock().remove(id);
    }
}

impl Runtime {
    /// The caller vouches that this is the person's answer. Each question takes one.
    pub fn answer(&self, id: &str, answer: Answer) -> Result<(), Failure> {
        let waiting =
            self.0.questions.open.lock().remove(id).and_then(|(_, waiting)| waiting.send(answer).ok());
        waiting.ok_or_else(|| {
            Failure::invalid_input("no such question is open; it may have been answered, or have expired")
        })
    }

    pub fn open_questions(&self) -> Vec<Arc<Question>> {
        self.0.questions.open.lock().values().map(|(question, _)| question.clone()).collect()
    }

    /// Each question from now on, whether or not it belongs to a conversation.
    pub fn questions(&self) -> broadcast::Receiver<Arc<Question>> {
        self.0.questions.asked.subscribe()
    }
}

impl Scope {
    pub fn can_ask(&self) -> bool {
        match self.runtime.0.audience {
            _ if self.listener.is_some() => true,
            Approver::Nobody => false,
            Approver::Readers => self.journal.is_some(),
            Approver::Person => true,
        }
    }

    /// The original's clients show no question and have no token, so to them the turn would seem to hang.
    fn how_to_answer(&self, question: &Question) -> Option<NewEvent> {
        let journal = self.journal.as_ref().filter(|journal| journal.from != Authority::Owner)?;
        let neuros: Vec<String> = question.nodes.iter().map(|node| format!("`{}`", node.neuro)).collect();
        self.runtime.0.port.get().map(|port| {
            NewEvent::notice(format!(
                "Waiting for a yes to {}. To see the question and answer it, run `neo --port {port} --cid {}` on the \
                 server's machine.",
                text::some_of(&neuros),
                text::shell_word(journal.cid.as_str())
            ))
        })
    }

    /// A yes of some kind, or the failure that the nodes end with.
    pub async fn ask(&self, nodes: Vec<AskedNode>, cancel: &CancellationToken) -> Result<Answer, Failure> {
        let (questions, patience) = (&self.runtime.0.questions, self.runtime.0.approval_timeout);
        let (cid, turn) = self.journal.as_ref().map(|journal| (journal.cid.clone(), journal.turn)).unzip();
        let (question, answered, request) = match self.past().and_then(|past| past.question(&nodes)) {
            Some(Asked::Settled(outcome)) => return result_of(outcome, patience),
            Some(Asked::Open(question, answered)) => (question, answered, Vec::new()),
            None => {
                let question = Arc::new(Question {
                    id: random_hex::<16>()?,
                    cid,
                    turn,
                    nodes,
                    expires_in: patience.as_secs_f64(),
                });
                let request = self
                    .how_to_answer(&question)
                    .into_iter()
                    .chain([NewEvent::new(topic::APPROVAL_REQUEST, json!(question))]);
                // Open before anyone hears of it.
                (question.clone(), questions.open(question), request.collect())
            }
        };
        let waited = async {
            self.record(request).await?;
            let _ = questions.asked.send(question.clone());
            self.listener.iter().for_each(|listener| _ = listener.send(question.clone()));
            Ok::<_, Failure>(cancel.run_until_cancelled(tokio::time::timeout(patience, answered)).await)
        };
        let waited = waited.await;
        questions.close(&question.id);
        let outcome = match waited? {
            None => json!("cancelled"),
            Some(Ok(Ok(answer))) => json!(answer),
            Some(_) => json!("expired"),
        };
        self.record(vec![NewEvent::new(
            topic::APPROVAL_DONE,
            json!({ "id": question.id, "answer": outcome }),
        )])
        .await?;
        result_of(outcome, patience)
    }
}

/// `outcome` is the `answer` of an `approval.done`.
fn result_of(outcome: Value, patience: std::time::Duration) -> Result<Answer, Failure> {
    match Answer::deserialize(&outcome) {
        Ok(Answer::No) => Err(Failure::denied("you said no")),
        Ok(answer) => Ok(answer),
        Err(_) if outcome == "cancelled" => Err(Failure::cancelled()),
        Err(_) => {
            Err(Failure::denied(format!("nobody answered within {}", humantime::format_duration(patience))))
        }
    }
}
