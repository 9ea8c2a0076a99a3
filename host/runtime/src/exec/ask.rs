//! Puts a question to the person, and waits for the answer.

use std::sync::Arc;

use neo_events::{Answer, AskedNode, EventData, NewEvent, Question, QuestionOutcome};
use neo_protocol::{Failure, random_hex, text};
use tokio_util::sync::CancellationToken;

use super::context::RunContext;
use crate::approvals::answer_or_refusal;
use crate::checkpoints::EarlierQuestion;
use crate::settings::{Approver, Authority};

pub(crate) fn can_ask(run: &RunContext) -> bool {
    match run.settings.approver {
        _ if run.shared.listener.is_some() => true,
        Approver::Nobody => false,
        Approver::Readers => run.turn.is_some(),
        Approver::Person => true,
    }
}

pub(crate) async fn ask_about(
    run: &RunContext,
    node: AskedNode,
    cancel: &CancellationToken,
) -> Result<Answer, Failure> {
    ask(
        run,
        Question {
            nodes: vec![node],
            ..Question::default()
        },
        cancel,
    )
    .await
}

/// A yes of some kind, or the failure that the nodes end with. The question gets its id, its place and its time here.
pub(super) async fn ask(
    run: &RunContext,
    question: Question,
    cancel: &CancellationToken,
) -> Result<Answer, Failure> {
    let questions = &run.host.questions;
    let timeout = run.settings.approval_timeout;
    let (question, answered, events) = match run
        .past()
        .and_then(|past| past.take_question(&question.nodes))
    {
        Some(EarlierQuestion::Closed(outcome)) => {
            return answer_or_refusal(outcome, &question.nodes, timeout);
        }
        Some(EarlierQuestion::Open(question, answered)) => (question, answered, Vec::new()),
        None => {
            let question = Arc::new(Question {
                id: random_hex::<16>()?,
                cid: run.turn.as_ref().map(|turn| turn.log.cid.clone()),
                turn: run.turn.as_ref().map(|turn| turn.log.turn),
                expires_in: timeout.as_secs_f64(),
                ..question
            });
            let mut events = Vec::from_iter(how_to_answer(run, &question));
            events.push(NewEvent::new(EventData::ApprovalRequest(
                (*question).clone(),
            )));
            // Open before anyone hears of it.
            (question.clone(), questions.open(question), events)
        }
    };
    let waiting = async {
        run.record(events).await?;
        questions.announce(question.clone());
        if let Some(listener) = &run.shared.listener {
            let _ = listener.send(question.clone());
        }
        Ok::<_, Failure>(
            match cancel
                .run_until_cancelled(tokio::time::timeout(timeout, answered))
                .await
            {
                None => QuestionOutcome::Cancelled,
                Some(Ok(Ok(answer))) => answer.into(),
                Some(_) => QuestionOutcome::Expired,
            },
        )
    };
    let outcome = waiting.await;
    questions.close(&question.id);
    let outcome = outcome?;
    run.emit(EventData::ApprovalDone {
        id: question.id.clone(),
        answer: outcome,
    })
    .await?;
    answer_or_refusal(outcome, &question.nodes, timeout)
}

/// The Python Neo's clients show no question and have no token, so to them the turn would seem to hang.
fn how_to_answer(run: &RunContext, question: &Question) -> Option<NewEvent> {
    let turn = run
        .turn
        .as_ref()
        .filter(|turn| turn.from != Authority::Owner)?;
    let port = run.host.process.port()?;
    let neuros: Vec<String> = question
        .nodes
        .iter()
        .map(|node| format!("`{}`", node.neuro))
        .collect();
    Some(NewEvent::notice(format!(
        "Waiting for a yes to {}. To see the question and answer it, run `neo --port {port} --cid {}` on the \
         server's machine.",
        text::some_of(&neuros),
        text::shell_word(turn.log.cid.as_str())
    )))
}
