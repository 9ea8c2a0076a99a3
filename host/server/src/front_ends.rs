//! Tells what a chat front end asks for by itself from what its user has written.

use neo_protocol::{Message, Sender};

/// How Open WebUI's prompts start, each with a text that it holds. A search of the user's documents starts with
/// `### Task:` too, but has no history in it.
const OWN_PROMPTS: [(&str, &str); 4] = [
    ("### Task:", "</chat_history>"),
    ("Your task is to reflect the speaker's", "Message:"),
    (
        "You have been provided with a set of responses",
        "Responses from models:",
    ),
    ("Available Tools:", "tool_calls"),
];
/// With which front ends put documents, pages or earlier replies into a message.
const MARKS_OF_OTHER_TEXT: [&str; 6] = [
    "</context>",
    "</source>",
    "</chat_history>",
    "\nassistant:",
    "\nai:",
    "\n### assistant",
];

/// Whether it wants a title, tags, follow-up questions or the like. Such a request is no turn.
pub(crate) fn is_for_the_front_end(transcript: &[Message]) -> bool {
    let is_a_prompt = |Message { text, .. }: &Message| {
        let mut known = OWN_PROMPTS.iter();
        known.any(|(start, mark)| text.trim_start().starts_with(start) && text.contains(mark))
    };
    transcript.len() <= 2
        && transcript
            .iter()
            .all(|message| message.sender == Sender::User)
        && transcript.iter().any(is_a_prompt)
}

pub(crate) fn holds_other_text(message: &Message) -> bool {
    let text = message.text.to_lowercase();
    MARKS_OF_OTHER_TEXT.iter().any(|mark| text.contains(mark))
}
