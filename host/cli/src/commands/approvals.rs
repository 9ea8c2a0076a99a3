//! `neo approvals`.

use neo_protocol::{Failure, text};
use neo_runtime::{Answer, Question, Runtime};
use serde_json::json;

use crate::args::{AnswerArg, ApprovalsCommand, Global};
use crate::exit::Exit;

pub async fn run(
    global: &Global,
    runtime: &Runtime,
    command: Option<ApprovalsCommand>,
) -> Result<Exit, Failure> {
    let mut open = runtime.all_open_questions().await?;
    let Some(ApprovalsCommand::Answer { id, answer }) = command else {
        global.report(&open, || match open.is_empty() {
            true => "No question is open.".into(),
            false => Vec::from_iter(open.iter().map(|own| in_words(own))).join("\n\n"),
        });
        return Ok(Exit::Done);
    };
    open.retain(|question| !id.is_empty() && question.id.starts_with(&id));
    let [question] = open.as_slice() else {
        return Err(Failure::invalid_input(format!(
            "{} open questions have an id that starts with `{}`; `neo approvals` lists them",
            open.len(),
            text::shorten(&id, 40)
        )));
    };
    let answer = match answer {
        AnswerArg::Once => Answer::Once,
        AnswerArg::Conversation => Answer::Conversation,
        AnswerArg::Always => Answer::Always,
        AnswerArg::No => Answer::No,
    };
    runtime.answer_any(&question.id, answer).await?;
    let answered = json!({ "id": question.id, "answer": answer });
    global.report(&answered, || "Answered.".into());
    Ok(Exit::Done)
}

pub fn how_to_answer(question: &Question) -> String {
    let id = text::start_of(&question.id, 8);
    format!("To answer: neo approvals answer {id} once|conversation|no")
}

fn in_words(question: &Question) -> String {
    let cid = question.cid.as_ref().map_or("", |cid| cid.as_str());
    let lines = question.in_words(true).join("\n");
    format!("In {cid}:\n{lines}\n{}", how_to_answer(question))
}
