use neo_sdk::model::{self, Message, Request};
use neo_sdk::{Result, Value, conversation, json};

const LONGEST_STRING: usize = 24_000;

#[derive(serde::Deserialize)]
struct Input {
    text: Option<String>,
    data: Option<Vec<Value>>,
    summary: Option<String>,
    notes: Option<String>,
}

fn reply(input: Input) -> Result<Value> {
    let mut question = input.text.map_or_else(conversation::goal, Ok)?;
    if let Some(summary) = input.summary {
        question += &format!("\n\nA summary of earlier results: {}", json!(summary));
    }
    let results = input.data.map_or_else(conversation::results, Ok)?;
    if !results.is_empty() {
        question += &format!(
            "\n\nResults:\n{}",
            model::excerpt(&results.into(), LONGEST_STRING)
        );
    }
    let mut messages = vec![Message::system(
        neo_sdk::prompt()? + &skill_shared::notes(input.notes.as_deref()),
    )];
    messages.extend(conversation::history(u32::MAX)?);
    messages.push(Message::user(question));
    Ok(json!({ "reply": Request::new(messages).stream(conversation::stream_reply)?.text }))
}

neo_sdk::neuro!(reply);
