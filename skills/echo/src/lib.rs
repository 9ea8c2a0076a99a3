use neo_sdk::{Result, Value, json};

#[derive(serde::Deserialize)]
struct Input {
    text: String,
}

fn echo(input: Input) -> Result<Value> {
    Ok(json!({ "reply": format!("Echo: {}", input.text) }))
}

neo_sdk::neuro!(echo);
