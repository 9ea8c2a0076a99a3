//! The conversation that the call is part of. Needs `conversation = true`.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Result;
use crate::bindings::neo::skill::conversation::{self, Sender};
use crate::error::host;
use crate::model::Message;

/// A neuro as a planner sees it. Inputs and outputs map each name to its JSON Schema.
#[derive(Debug, Clone, Default, Deserialize)]
#[non_exhaustive]
pub struct Signature {
    pub name: String,
    pub description: String,
    pub inputs: Map<String, Value>,
    pub outputs: Option<Map<String, Value>>,
    /// It is installed, so a stranger wrote these words.
    #[serde(default)]
    pub untrusted: bool,
    #[serde(default)]
    pub signed: bool,
    /// There are too many neuros to list, and this one is here because it suits the message.
    #[serde(default)]
    pub ranked: bool,
}

/// The last `limit` messages of earlier turns, oldest first, ready for a prompt.
pub fn history(limit: u32) -> Result<Vec<Message>> {
    let messages = host(|| conversation::history(limit))?.into_iter();
    Ok(messages
        .map(|message| match message.sender {
            Sender::User => Message::user(message.text),
            Sender::Assistant => Message::assistant(message.text),
        })
        .collect())
}

/// The message that began this turn.
pub fn goal() -> Result<String> {
    host(conversation::goal)
}

/// The nodes that have ended in this turn: `{id, neuro, params}` with `out`, or `error` and `message`.
pub fn results() -> Result<Vec<Value>> {
    Ok(serde_json::from_str(&host(conversation::results)?)?)
}

/// The neuros that the profile offers.
pub fn catalogue() -> Result<Vec<Signature>> {
    Ok(serde_json::from_str(&host(conversation::catalogue)?)?)
}

pub fn variable<T: DeserializeOwned>(name: &str) -> Result<Option<T>> {
    Ok(host(|| conversation::get_variable(name))?
        .map(|json| serde_json::from_str(&json))
        .transpose()?)
}

pub fn set_variable<T: Serialize + ?Sized>(name: &str, value: &T) -> Result<()> {
    let json = serde_json::to_string(value)?;
    host(|| conversation::set_variable(name, Some(&json)))
}

pub fn clear_variable(name: &str) -> Result<()> {
    host(|| conversation::set_variable(name, None))
}

/// Shows the next part of the reply at once. Return the whole reply as well.
pub fn stream_reply(text: &str) -> Result<()> {
    host(|| conversation::stream_reply(text))
}
