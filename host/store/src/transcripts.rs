//! Takes in a transcript that was kept elsewhere.

use neo_events::{EventData, NewEvent};
use neo_protocol::{ConversationId, Message, Sender, TurnStatus};
use rusqlite::Connection;

use crate::event_rows::insert;
use crate::events::begin_turn;
use crate::messages::transcript;
use crate::{Result, Store};

#[derive(Debug, PartialEq)]
pub enum Merged {
    /// This many messages were new.
    Added(usize),
    /// The conversation here has other messages, so it was left alone.
    Differs,
    /// The message at this index has a time that cannot be read, so nothing was stored.
    BadTime(usize),
}

impl Store {
    /// Adds, all or none, the messages that the conversation does not have yet. An empty `ts` is the
    /// time of the message before.
    pub async fn merge_transcript(
        &self,
        cid: &ConversationId,
        messages: Vec<Message>,
    ) -> Result<Merged> {
        let cid = cid.to_string();
        self.writer.write(move |db| merge(db, &cid, messages)).await
    }
}

fn merge(db: &Connection, cid: &str, messages: Vec<Message>) -> Result<Merged> {
    let here = transcript(db, cid)?;
    if here
        .iter()
        .zip(&messages)
        .any(|(a, b)| (a.sender, &a.text) != (b.sender, &b.text))
    {
        return Ok(Merged::Differs);
    }
    let mut new = Vec::new();
    let mut time = None;
    for (index, message) in messages.into_iter().enumerate() {
        if !message.ts.is_empty() {
            let sql = "SELECT CAST(unixepoch(?, 'subsec') * 1000 AS INTEGER)";
            time = db
                .prepare_cached(sql)?
                .query_row([&message.ts], |row| row.get(0))?;
            if time.is_none() {
                return Ok(Merged::BadTime(index));
            }
        }
        new.extend((index >= here.len()).then_some((message, time)));
    }
    for turn in new.chunk_by(|_, (next, _)| next.sender == Sender::Assistant) {
        let event = |message: &Message| {
            let text = message.text.clone();
            NewEvent::new(match message.sender {
                Sender::User => EventData::User(text),
                Sender::Assistant => EventData::Assistant(text),
            })
        };
        let [(first, began), rest @ ..] = turn else {
            continue;
        };
        let id = begin_turn(db, cid, None, event(first), *began)?.turn;
        rest.iter()
            .try_for_each(|(message, time)| insert(db, cid, id, event(message), *time).map(drop))?;
        let done = NewEvent::new(EventData::TaskDone {
            status: TurnStatus::Completed,
            steered: None,
        });
        insert(
            db,
            cid,
            id,
            done,
            rest.last().map_or(*began, |(_, time)| *time),
        )?;
    }
    Ok(Merged::Added(new.len()))
}
