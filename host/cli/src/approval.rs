//! Puts Neo's questions to the person at the terminal.

use std::pin::pin;
use std::time::Duration;

use neo_policy::Action;
use neo_protocol::text;
use neo_runtime::{Answer, AskedNode, Question, Runtime};

use crate::keyboard;
use crate::output::{self, PLAIN, YELLOW};

/// Runs work that is outside any chat, asking whatever comes up on the way.
pub async fn attending<T>(runtime: &Runtime, work: impl Future<Output = T>) -> T {
    let mut questions = runtime.questions();
    let asking = async {
        while let Ok(question) = questions.recv().await {
            put(runtime, &question).await;
        }
        std::future::pending().await
    };
    tokio::select! {
        result = work => result,
        never = asking => never,
    }
}

/// Returns once the question is answered, has expired, or was cancelled.
pub async fn put(runtime: &Runtime, question: &Question) {
    let is_open = || runtime.open_questions().iter().any(|open| open.id == question.id);
    if !is_open() {
        return;
    }
    // What was typed before the question showed is no answer to it.
    keyboard::discard_typed();
    output::aside(YELLOW, "Neo needs your yes:");
    question.nodes.iter().flat_map(describe).for_each(|line| output::aside(PLAIN, &line));
    let in_conversation = if question.cid.is_some() { "  [c] for this conversation" } else { "" };
    let answering = async {
        loop {
            output::prompt(&format!("[y] once{in_conversation}  [a] always  [n] no › "));
            match keyboard::next_line().await.as_deref().map(str::trim).map(str::to_lowercase).as_deref() {
                Some("y" | "yes") => return Answer::Once,
                Some("c") if question.cid.is_some() => return Answer::Conversation,
                Some("a" | "always") => return Answer::Always,
                None | Some("" | "n" | "no") => return Answer::No,
                Some(_) => {}
            }
        }
    };
    let mut answering = pin!(answering);
    while is_open() {
        if let Ok(answer) = tokio::time::timeout(Duration::from_millis(100), &mut answering).await {
            // If it has just expired, the turn says so.
            let _ = runtime.answer(&question.id, answer);
            return;
        }
    }
    output::prompt("\n");
}

fn describe(node: &AskedNode) -> Vec<String> {
    let mut lines = vec![format!("  {} {}", text::one_line(&node.id), node.neuro)];
    lines.extend(
        node.consent.iter().map(|wish| format!("    is granted from now on: {}", text::one_line(wish))),
    );
    // Whole, and with nothing dropped: the person must see all that they agree to. These come first, so
    // that long params cannot push the rest off the screen.

    if node.asks.iter().any(|ask| ask.action.is_irreversible()) {
        lines.push(format!("    given {}", output::escaped(&node.params.to_string())));
    }
    for ask in &node.asks {
        let (verb, caveat) = match ask.action {
            Action::Write => ("changes", ""),
            Action::Get => ("fetches from", ""),
            Action::Post => ("sends to", "  (cannot be undone)"),
            Action::Command => ("runs", "  (outside the sandbox, where effects cannot be undone)"),
        };
        lines.push(format!("    {verb} {}{caveat}", output::escaped(&ask.target)));
    }
    lines
}
