//! What a turn had done when its process died. It is run again from its start, and takes from here
//! whatever has happened already.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use neo_events::{
    Answer, AskedNode, EventData, Interruption, LaneEvent, ModelCall, Question, QuestionOutcome,
};
use neo_protocol::Failure;
use neo_store::Recording;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::format::{CallKind, StoredOutcome};
use crate::approvals::Questions;

/// How long an outcome waits for an earlier one, which a changed neuro may keep from ever being asked for.
const ORDER_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct PastRun {
    pub model_calls: Vec<ModelCall>,
    pub calls_ended: u64,
    pub has_spoken: bool,
    left: Mutex<Unclaimed>,
    progress: Notify,
}

/// What has not come round again yet.
#[derive(Default)]
struct Unclaimed {
    outcomes: HashMap<String, StoredOutcome>,
    intents: HashMap<String, Interruption>,
    /// Nodes' calls, by their lane's key and their order.
    order: BTreeSet<(String, u64)>,
    /// How each node failed, if it did, by lane and id.
    ends: HashMap<(String, String), VecDeque<Option<Failure>>>,
    questions: Vec<(Arc<Question>, EarlierQuestion)>,
    steers: Vec<String>,
}

pub(crate) enum EarlierQuestion {
    Closed(QuestionOutcome),
    /// It has been open again since the turn was resumed.
    Open(Arc<Question>, oneshot::Receiver<Answer>),
}

impl PastRun {
    /// A question that was open is opened again, under the same id.
    pub fn new(
        events: &[LaneEvent],
        recordings: Vec<Recording>,
        questions: &Questions,
    ) -> Result<Self, serde_json::Error> {
        let mut past = Self::default();
        let left = past.left.get_mut();
        for Recording {
            key,
            intent,
            tries,
            outcome,
            ..
        } in recordings
        {
            let Some(outcome) = outcome else {
                left.intents
                    .extend(intent.map(|what| (key, Interruption { what, tries })));
                continue;
            };
            let stored: StoredOutcome = serde_json::from_str(&outcome)?;
            // A planner that failed is asked again.
            if stored.kind != CallKind::Role || stored.result.is_ok() {
                past.calls_ended = past.calls_ended.max(stored.order + 1);
                left.order.extend(
                    (stored.kind == CallKind::Node).then(|| (stored.within.clone(), stored.order)),
                );
                left.outcomes.insert(key, stored);
            }
        }
        for LaneEvent { data, lane } in events {
            match data {
                EventData::Usage(call) => past.model_calls.push(call.clone()),
                EventData::Steer(text) => left.steers.push(text.clone()),
                EventData::Assistant(_) => past.has_spoken = true,
                EventData::NodeDone(done) => {
                    let node = (lane.clone().unwrap_or_default(), done.id.clone());
                    left.ends.entry(node).or_default().push_back(done.failure());
                }
                EventData::ApprovalRequest(question) => {
                    let question = Arc::new(question.clone());
                    let earlier = match outcome_of(&question, events) {
                        Some(outcome) => EarlierQuestion::Closed(outcome),
                        None => EarlierQuestion::Open(
                            question.clone(),
                            questions.open(question.clone()),
                        ),
                    };
                    left.questions.push((question, earlier));
                }
                _ => {}
            }
        }
        Ok(past)
    }

    /// `Some` if the next node with this id has ended already, with its failure if it had one.
    pub fn peek_end(&self, lane: &str, id: &str) -> Option<Option<Failure>> {
        self.left
            .lock()
            .ends
            .get(&(lane.into(), id.into()))?
            .front()
            .cloned()
    }

    pub fn take_end(&self, lane: &str, id: &str) -> Option<Option<Failure>> {
        self.left
            .lock()
            .ends
            .get_mut(&(lane.into(), id.into()))?
            .pop_front()
    }

    /// The messages that it had taken in.
    pub fn peek_steering(&self) -> Vec<String> {
        self.left.lock().steers.clone()
    }

    pub fn take_steering(&self) -> Vec<String> {
        std::mem::take(&mut self.left.lock().steers)
    }

    pub fn has_outcome(&self, key: &str) -> bool {
        self.left.lock().outcomes.contains_key(key)
    }

    /// Nodes end in the order that they did, since that decided which others started.
    pub async fn take_outcome(&self, key: &str) -> Option<StoredOutcome> {
        let stored = self.left.lock().outcomes.remove(key)?;
        let own = (stored.within.clone(), stored.order);
        loop {
            let progress = self.progress.notified();
            if stored.kind != CallKind::Node
                || self
                    .left
                    .lock()
                    .order
                    .range((own.0.clone(), 0)..own.clone())
                    .next()
                    .is_none()
            {
                break;
            } else if tokio::time::timeout(ORDER_PATIENCE, progress)
                .await
                .is_err()
            {
                self.left
                    .lock()
                    .order
                    .retain(|(within, _)| *within != own.0);
            }
        }
        let mut left = self.left.lock();
        left.order.remove(&own);
        // The calls in its lanes do not come round again.
        let within = format!("{key}/");
        if stored.has_sub_runs {
            left.outcomes.retain(|key, _| !key.starts_with(&within));
            left.intents.retain(|key, _| !key.starts_with(&within));
        }
        self.progress.notify_waiters();
        Some(stored)
    }

    /// Whether a lane had effects that this run has not come to. If it moves on from there, it has gone another way.
    pub fn has_passed_over_an_effect(&self, within: &str) -> bool {
        let left = self.left.lock();
        let within = format!("{within}/");
        let irreversible = left
            .outcomes
            .iter()
            .filter(|(_, stored)| stored.is_irreversible)
            .map(|(key, _)| key);
        irreversible
            .chain(left.intents.keys())
            .any(|key| key.starts_with(&within))
    }

    /// What may have happened in calls that it never came back to.
    pub fn unclaimed_intents(&self) -> Vec<String> {
        std::mem::take(&mut self.left.lock().intents)
            .into_values()
            .map(|intent| intent.what)
            .collect()
    }

    /// What a call that has no outcome was about to do.
    pub fn take_intent(&self, key: &str) -> Option<Interruption> {
        self.left.lock().intents.remove(key)
    }

    /// The earlier question that put all of this to the person.
    pub fn take_question(&self, nodes: &[AskedNode]) -> Option<EarlierQuestion> {
        let covers = |question: &Question| {
            nodes
                .iter()
                .all(|node| question.nodes.iter().any(|asked| lies_within(node, asked)))
        };
        let questions = &mut self.left.lock().questions;
        let place = questions
            .iter()
            .position(|(question, _)| covers(question))?;
        Some(questions.remove(place).1)
    }

    /// The ids of open questions that it did not come back to.
    pub fn stale_questions(&self) -> Vec<String> {
        let questions = std::mem::take(&mut self.left.lock().questions).into_iter();
        questions
            .filter(|(_, asked)| matches!(asked, EarlierQuestion::Open(..)))
            .map(|(question, _)| question.id.clone())
            .collect()
    }
}

fn outcome_of(question: &Question, events: &[LaneEvent]) -> Option<QuestionOutcome> {
    events.iter().find_map(|event| match &event.data {
        EventData::ApprovalDone { id, answer } if *id == question.id => Some(*answer),
        _ => None,
    })
}

/// The same node with the same params, asking for no more.
fn lies_within(node: &AskedNode, asked: &AskedNode) -> bool {
    fn is_subset<T: PartialEq>(some: &[T], all: &[T]) -> bool {
        some.iter().all(|item| all.contains(item))
    }
    (&node.id, &node.neuro, &node.params) == (&asked.id, &asked.neuro, &asked.params)
        && (&node.saves, &node.interrupted) == (&asked.saves, &asked.interrupted)
        && is_subset(&node.asks, &asked.asks)
        && is_subset(&node.flows, &asked.flows)
        && is_subset(&node.consent, &asked.consent)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::flow::OutputLabels;

    fn recording(key: &str, intent: Option<&str>, order: Option<u64>) -> Recording {
        // As the first release stored it.
        let outcome = |order| {
            json!({
                "id": "a", "neuro": "post", "part": "node", "lane": null, "within": "", "order": order, "result": { "Ok": {} },
                "fuel": 1, "logs": "", "output": OutputLabels::default(), "reach": {}, "is_spent": intent.is_some(),
                "has_lanes": false, "state": null, "answers": [],
            })
        };
        let outcome = order.map(|order| outcome(order).to_string());
        Recording {
            id: 0,
            key: key.into(),
            intent: intent.map(Into::into),
            tries: 1,
            outcome,
        }
    }

    #[tokio::test]
    async fn outcomes_come_back_once_and_in_their_first_order() {
        let recordings = vec![
            recording("/b", None, Some(1)),
            recording("/a", None, Some(0)),
        ];
        let past = PastRun::new(&[], recordings, &Questions::default()).unwrap();
        let mut second = std::pin::pin!(past.take_outcome("/b"));
        assert!(futures::poll!(&mut second).is_pending());
        assert_eq!(past.take_outcome("/a").await.unwrap().order, 0);
        assert_eq!(second.await.unwrap().order, 1);
        assert!(!past.has_outcome("/a"));
    }

    #[test]
    fn an_effect_with_no_outcome_is_in_doubt_until_its_call_comes_round_again() {
        let past = PastRun::new(
            &[],
            vec![recording("/a", Some("POST"), None)],
            &Questions::default(),
        )
        .unwrap();
        assert!(past.has_passed_over_an_effect(""));
        assert_eq!(past.take_intent("/a").unwrap().what, "POST");
        assert!(!past.has_passed_over_an_effect("") && past.unclaimed_intents().is_empty());
    }

    #[test]
    fn an_open_question_is_open_again_and_covers_only_the_same_params() {
        let node = |text: &str| AskedNode {
            id: "a".into(),
            params: json!({ "text": text }),
            ..AskedNode::default()
        };
        let question = Question {
            id: "q".into(),
            nodes: vec![node("x")],
            ..Question::default()
        };
        let questions = Questions::default();
        let past = PastRun::new(
            &[EventData::ApprovalRequest(question).into()],
            Vec::new(),
            &questions,
        )
        .unwrap();
        assert_eq!(questions.list()[0].id, "q");
        assert!(past.take_question(&[node("y")]).is_none());
        assert!(matches!(
            past.take_question(&[node("x")]),
            Some(EarlierQuestion::Open(..))
        ));
    }
}
