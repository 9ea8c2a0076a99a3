//! A conversation's file, which is a JSON list of messages.

use neo_protocol::{Message, Sender};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct SavedMessage {
    sender: Sender,
    text: String,
    ts: Option<String>,
}

impl From<SavedMessage> for Message {
    fn from(SavedMessage { sender, text, ts }: SavedMessage) -> Self {
        Self {
            sender,
            text,
            ts: ts.unwrap_or_default(),
        }
    }
}
