//! Puts Neo's questions to the person at the terminal.

use std::pin::pin;
use std::time::Duration;

use neo_protocol::{Failure, text};
use neo_runtime::{Answer, Question, Runtime};

use crate::keyboard;
use crate::output::{self, PLAIN, YELLOW};

/// Runs work that is outside any chat, asking whatever comes up on the way.
pub async fn with_prompts<T>(runtime: &Runtime, work: impl Future<Output = T>) -> T {
    let mut questions = runtime.questions();
    let asking = async {
        while let Ok(question) = questions.recv().await {
            ask_and_answer(runtime, &question).await;
        }
        std::future::pending().await
    };
    tokio::select! {
        result = work => result,
        never = asking => never,
    }
}

/// Returns once the question is answered, has expired, or was cancelled.
async fn ask_and_answer(runtime: &Runtime, question: &Question) {
    let is_open = || {
        runtime
            .open_questions()
            .iter()
            .any(|open| open.id == question.id)
    };
    if !is_open() {
        return;
    }
    let mut answering = pin!(ask(question));
    while is_open() {
        if let Ok(answer) = tokio::time::timeout(Duration::from_millis(100), &mut answering).await {
            // If it has just expired, the run says so.
            let _ = runtime.answer(&question.id, answer);
            return;
        }
    }
    output::prompt("\n");
}

/// Shows a question and waits for the answer. It can be dropped at any time.
pub async fn ask(question: &Question) -> Answer {
    // What was typed before the question showed is no answer to it.
    keyboard::discard_typed();
    let _lines = keyboard::TermiosGuard::by_line(true);
    output::aside(YELLOW, "Neo needs your yes:");
    question
        .in_words(true)
        .iter()
        .for_each(|line| output::aside(PLAIN, line));
    // Consent is for good, and a save is asked about each time, so neither has these choices.
    let can_stand = question
        .nodes
        .iter()
        .any(|node| !node.asks.is_empty() || !node.flows.is_empty());
    let choices = match (can_stand, question.cid.is_some()) {
        (false, _) => "[y] yes",
        (true, false) => "[y] once  [a] always",
        (true, true) => "[y] once  [c] for this conversation  [a] always",
    };
    loop {
        output::prompt(&format!("{choices}  [n] no › "));
        match keyboard::next_line()
            .await
            .as_deref()
            .map(str::trim)
            .map(str::to_lowercase)
            .as_deref()
        {
            Some("y" | "yes") => return Answer::Once,
            Some("c") if choices.contains("[c]") => return Answer::Conversation,
            Some("a" | "always") if can_stand => return Answer::Always,
            Some("" | "n" | "no") => return Answer::No,
            Some(_) => {}
            None => {
                output::prompt("\n");
                return Answer::No;
            }
        }
    }
}

/// Shows the lines, and fails unless the person says yes, or has said so with `--yes`.
pub async fn confirm(lines: &[String], question: &str, assume_yes: bool) -> Result<(), Failure> {
    for line in lines {
        output::aside(PLAIN, &text::escaped(line));
    }
    if assume_yes {
        return Ok(());
    } else if !keyboard::has_a_person() {
        return Err(
            Failure::denied("this takes a yes, and there is nobody to ask")
                .remedy("run it at a terminal, or add --yes"),
        );
    }
    match answer_to(&format!("{question} [y/N] ")).await.as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Failure::denied("you said no, and nothing was changed")),
    }
}

/// In lower case, and empty at the end of the input.
pub async fn answer_to(question: &str) -> String {
    keyboard::discard_typed();
    output::prompt(question);
    keyboard::next_line()
        .await
        .unwrap_or_default()
        .trim()
        .to_lowercase()
}
