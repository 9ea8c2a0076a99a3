//! The small neuros around the agent.

use neo_sdk::conversation::{self, Signature};
use neo_sdk::model::{Message, Request};
use neo_sdk::{Error, Result, Value, json, serde_json};
use serde::Deserialize;
use skill_shared::{host, neo, signature};

const PART_CHARS: usize = 8_000;
const PART_ITEMS: usize = 100;

#[derive(Deserialize)]
pub struct Record {
    text: String,
    summary: Option<String>,
    goal: Option<String>,
    instructions: Option<String>,
    bytes: usize,
}

pub fn compact(
    Record {
        text,
        summary,
        goal,
        instructions,
        bytes,
    }: Record,
) -> Result<Value> {
    let parts = [
        ("The user's goal", goal),
        ("The earlier summary", summary),
        ("The record", Some(text)),
        ("The user's wishes for the summary", instructions),
    ];
    let question: String = parts
        .into_iter()
        .filter_map(|(title, text)| Some(format!("{title}:\n{}\n\n", text?)))
        .collect();
    let question = format!("{question}Write at most {} words.", bytes / 8);
    Ok(
        json!({ "summary": Request::new(vec![Message::system(neo_sdk::prompt()?), Message::user(question)]).send()?.text }),
    )
}

pub fn todo(params: &Value) -> Result<Value> {
    let items = host(neo::todos(
        params
            .get("items")
            .filter(|items| !items.is_null())
            .map(Value::to_string)
            .as_deref(),
    ))?;
    Ok(json!({ "items": serde_json::from_str::<Value>(&items)? }))
}

#[derive(Deserialize)]
pub struct Task {
    prompt: String,
    read_only: bool,
}

pub fn task(task: Task) -> Result<Value> {
    host(neo::delegate(&[task.prompt], task.read_only)).map(|()| json!({}))
}

#[derive(Deserialize)]
pub struct Questions {
    tasks: Vec<String>,
}

pub fn explore(questions: Questions) -> Result<Value> {
    host(neo::delegate(&questions.tasks, true)).map(|()| json!({}))
}

#[derive(Deserialize)]
pub struct Search {
    query: String,
}

pub fn find(search: Search) -> Result<Value> {
    let found: Vec<Signature> = serde_json::from_str(&host(neo::search_neuros(&search.query))?)?;
    Ok(
        json!({ "neuros": if found.is_empty() { "None has those words.".into() } else { signature::lines(&found) } }),
    )
}

#[derive(Deserialize)]
pub struct Place {
    id: String,
    field: String,
    offset: usize,
}

pub fn read_on(Place { id, field, offset }: Place) -> Result<Value> {
    let results = conversation::results()?;
    let whole = results
        .iter()
        .rfind(|result| result["id"] == id)
        .and_then(|result| result["out"].get(&field));
    let whole = whole.ok_or_else(|| {
        Error::invalid_input(format!(
            "no result `{id}` of this turn has a field `{field}`"
        ))
    })?;
    let (part, next, length): (Value, _, _) = match whole {
        Value::Array(items) => (
            items
                .iter()
                .skip(offset)
                .take(PART_ITEMS)
                .cloned()
                .collect(),
            PART_ITEMS,
            items.len(),
        ),
        other => {
            let text = other
                .as_str()
                .map_or_else(|| other.to_string(), str::to_owned);
            (
                text.chars()
                    .skip(offset)
                    .take(PART_CHARS)
                    .collect::<String>()
                    .into(),
                PART_CHARS,
                text.chars().count(),
            )
        }
    };
    let next = offset.saturating_add(next);
    Ok(if next < length {
        json!({ "part": part, "next_offset": next })
    } else {
        json!({ "part": part })
    })
}
