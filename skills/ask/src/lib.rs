//! One question to the model, with no tools and no conversation, whose answer is held to a schema.

use neo_sdk::model::{Message, Request};
use neo_sdk::{Error, Result, Value, json, serde_json};
use skill_shared::{host, neo};

const TRIES: usize = 2;

#[derive(serde::Deserialize)]
struct Input {
    prompt: String,
    data: Option<Value>,
    schema: Option<Value>,
}

fn ask(input: Input) -> Result<Value> {
    // As JSON, so that nothing in it can pass for its end.
    let data = input
        .data
        .map(|data| format!("Data: {data}\n\n"))
        .unwrap_or_default();
    let mut messages = vec![
        Message::system(neo_sdk::prompt()?),
        Message::user(data + &input.prompt),
    ];
    let Some(schema) = input.schema.map(around_the_answer) else {
        return Ok(json!({ "answer": Request::new(messages).send()?.text.trim() }));
    };
    // A schema that is at fault is refused before the model is asked.
    let check = |text: &str| host(neo::check_json(&schema.to_string(), text));
    let mut fault = check("{}")?.err().unwrap_or_default();
    for _ in 0..TRIES {
        let text = Request::new(messages.clone()).schema(&schema).send()?.text;
        match check(text.trim().trim_start_matches("```json").trim_matches('`'))? {
            Ok(checked) => return Ok(serde_json::from_str(&checked)?),
            Err(found) => fault = found,
        }
        messages.extend([
            Message::assistant(text),
            Message::user(format!("That answer {fault}. Send it again, mended.")),
        ]);
    }
    Err(Error::failed(format!("the model's answer {fault}")))
}

neo_sdk::neuro!(ask);

/// Providers want an object at the top. References lead from there, so their targets move up too.
fn around_the_answer(mut schema: Value) -> Value {
    let mut outer =
        json!({ "type": "object", "required": ["answer"], "additionalProperties": false });
    for key in ["$defs", "definitions"] {
        if let Some(targets) = schema
            .as_object_mut()
            .and_then(|fields| fields.shift_remove(key))
        {
            outer[key] = targets;
        }
    }
    outer["properties"] = json!({ "answer": schema });
    outer
}
