use neo_sdk::model::{Message, Request};
use neo_sdk::{Result, Value, conversation, json, serde_json};

const HISTORY_MESSAGES: u32 = 10;
const LABELS: &str = "greeting smalltalk question code_request file_op dev_on dev_off code_on code_off general_on general_off generic";

#[derive(serde::Deserialize)]
struct Input {
    text: String,
    history: Option<Value>,
}

fn classify(Input { text, history }: Input) -> Result<Value> {
    let mut messages = vec![Message::system(neo_sdk::prompt()?)];
    match history {
        Some(history) => messages[0].text += &format!("\nThe conversation so far: {history}"),
        None => messages.extend(conversation::history(HISTORY_MESSAGES)?),
    }
    messages.push(Message::user(text));
    let labels: Vec<&str> = LABELS.split(' ').collect();
    let schema = json!({ "type": "object", "properties": { "intent": { "enum": labels } }, "required": ["intent"] });
    let answer = Request::new(messages).schema(&schema).send()?.text;
    let object = answer
        .find('{')
        .zip(answer.rfind('}'))
        .and_then(|(start, end)| answer.get(start..=end));
    let answer: Value = object
        .and_then(|object| serde_json::from_str(object).ok())
        .unwrap_or_default();
    Ok(
        json!({ "intent": labels.into_iter().find(|label| answer["intent"] == *label).unwrap_or("generic") }),
    )
}

neo_sdk::neuro!(classify);
