use neo_sdk::model::{self, Message, Request};
use neo_sdk::{Result, Value, conversation, json};

const LONGEST_STRING: usize = 48_000;

#[derive(serde::Deserialize)]
struct Input {
    data: Option<Value>,
    goal: Option<String>,
}

fn word(input: Input) -> Result<Value> {
    let goal = input.goal.map_or_else(conversation::goal, Ok)?;
    let data = input
        .data
        .map_or_else(|| conversation::results().map(Value::from), Ok)?;
    let question = format!(
        "Goal: {goal}\n\nData:\n{}",
        model::excerpt(&data, LONGEST_STRING)
    );
    let request = Request::new(vec![
        Message::system(neo_sdk::prompt()?),
        Message::user(question),
    ]);
    Ok(json!({ "reply": request.stream(conversation::stream_reply)?.text }))
}

neo_sdk::neuro!(word);
