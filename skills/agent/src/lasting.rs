//! The neuros whose work outlasts the conversation: memories and schedules.

use neo_sdk::{Result, Value, json, serde_json};
use serde::Deserialize;
use skill_shared::{host, neo};

#[derive(Deserialize)]
pub struct Fact {
    text: String,
}

pub fn remember(Fact { text }: Fact) -> Result<Value> {
    let name = host(neo::remember(&text))?;
    Ok(json!({ "name": name, "reply": format!("Remembered: {}", text.trim()) }))
}

#[derive(Deserialize)]
pub struct Named {
    name: String,
}

pub fn forget(Named { name }: Named) -> Result<Value> {
    Ok(json!({ "reply": format!("Forgot: {}", host(neo::forget(&name))?) }))
}

#[derive(Deserialize)]
pub struct Search {
    query: String,
}

pub fn recall(Search { query }: Search) -> Result<Value> {
    Ok(serde_json::from_str(&host(neo::recall(&query))?)?)
}

pub fn schedule(params: &Value) -> Result<Value> {
    Ok(json!({ "reply": host(neo::schedule(&params.to_string()))? }))
}
