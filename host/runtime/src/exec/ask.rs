//! Puts a question to the person, and waits for the answer.

use std::sync::Arc;

use neo_events::{Answer, AskedNode, EventData, NewEvent, Question, QuestionOutcome};
use neo_protocol::{Failure, limits, random_hex, text};
use tokio_util::sync::CancellationToken;

use super::context::RunContext;
use crate::approvals::{answer_or_refusal, elsewhere};
use crate::checkpoints::EarlierQuestion;
use crate::settings::{Approver, Authority};

pub(crate) fn can_ask(run: &RunContext) -> bool {
    match run.settings.approver {
        _ if run.shared.listener.is_some() || run.agreement.is_some() => true,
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
    // A call that is running holds its locks while it waits.
    let may_wait = run.agreement.is_some() && question.nodes.iter().all(|node| !node.is_running);
    let timeout = match may_wait {
        true => limits::UNATTENDED_APPROVAL_TIME,
        false => run.settings.approval_timeout,
    };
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
                run: run.turn.is_none().then(|| run.message()),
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
    let answered = async {
        tokio::select! {
            biased;
            answer = answered => answer,
            answer = elsewhere::left_answer(&run.host.store, &question.id) => Ok(answer),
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
    let closing = async {
        let id = question.id.clone();
        let answer = waiting.await?;
        // It takes no later answer, while its end is being stored.
        let _ = questions.answer(&id, Answer::No);
        run.emit(EventData::ApprovalDone { id, answer }).await?;
        Ok::<_, Failure>(answer)
    };
    let outcome = closing.await;
    questions.close(&question.id);
    answer_or_refusal(outcome?, &question.nodes, timeout)
}

/// Asks about a change that lasts. `what` ends the sentence "It takes a yes to".
pub(crate) async fn propose(
    run: &RunContext,
    (id, neuro): (&str, &str),
    what: &str,
    lines: Vec<String>,
) -> Result<(), Failure> {
    if !can_ask(run) {
        return Err(Failure::denied(format!(
            "it takes a yes to {what}, and there is nobody to ask"
        ))
        .remedy("do it in a chat at a terminal, or on the page"));
    }
    let node = AskedNode {
        id: id.into(),
        neuro: neuro.into(),
        proposes: lines,
        ..AskedNode::default()
    };
    ask_about(run, node, &run.cancel).await.map(drop)
}

/// The Python Neo's clients show no question and have no token, so to them the turn would seem to hang.
fn how_to_answer(run: &RunContext, question: &Question) -> Option<NewEvent> {
    let turn = run
        .turn
        .as_ref()
        .filter(|turn| turn.from != Authority::Owner && run.agreement.is_none())?;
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
