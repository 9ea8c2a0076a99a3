//! A conversation's events.

use std::sync::Arc;

use neo_events::{DebugStage, EventData, LaneEvent, NewEvent, PlanGraph};
use neo_protocol::{ConversationId, Event, TurnId, TurnStatus};
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, Row, params};

use crate::columns::json;
use crate::event_rows::{insert, insert_at, next_place, read_data, read_whole};
use crate::{JobClaim, PendingWrites, Result, Store};

/// Stops a page of events early, so that a reader of a long backlog holds little at a time.
const PAGE_BYTES: usize = 1 << 20;
const PAGE_EVENTS: usize = 500;

/// The later part of a conversation.
#[derive(Debug, Clone, Copy)]
pub struct Window {
    /// The seq before its first event.
    pub after: u64,
    pub last_seq: u64,
    /// How many turns come before it.
    pub earlier: u64,
    /// The whole conversation's. One that is deleted and begun again has another.
    pub first_turn: Option<TurnId>,
}

impl Store {
    /// It starts `turns` turns before `from` or before the end, and leaves out no open turn.
    pub fn window(&self, cid: &ConversationId, from: Option<TurnId>, turns: u32) -> Result<Window> {
        let sql = "WITH start (turn) AS (SELECT min(id) FROM (
                SELECT id FROM (SELECT id FROM turns WHERE conversation = ?1 AND id < ?2 ORDER BY id DESC LIMIT ?3)
                UNION ALL SELECT min(id) FROM turns WHERE conversation = ?1 AND id >= ?2
                UNION ALL SELECT min(id) FROM turns WHERE conversation = ?1 AND owner IS NOT NULL))
            SELECT (SELECT min(seq) - 1 FROM events WHERE turn = start.turn),
                (SELECT coalesce(max(seq), 0) FROM events WHERE conversation = ?1),
                (SELECT count(*) FROM turns WHERE conversation = ?1 AND id < coalesce(start.turn, ?2)),
                (SELECT min(id) FROM turns WHERE conversation = ?1) FROM start";
        let params = params![cid.as_str(), from.map_or(i64::MAX, |turn| turn.0), turns];
        let read = |row: &Row<'_>| {
            let (after, last_seq, earlier, first): (Option<u64>, u64, u64, Option<i64>) =
                row.try_into()?;
            Ok(Window {
                after: after.unwrap_or(last_seq),
                last_seq,
                earlier,
                first_turn: first.map(TurnId),
            })
        };
        self.readers
            .look_up(|db| db.prepare_cached(sql)?.query_row(params, read))
    }

    /// Stores a message as the first event of a new turn, unless its claim fails. `committed` is called in the order of
    /// writes.
    pub async fn open_turn(
        &self,
        cid: &ConversationId,
        owner: &str,
        text: &str,
        setting: String,
        claim: Option<JobClaim>,
        committed: impl FnOnce(&Event) + Send + 'static,
    ) -> Result<Event> {
        let cid = cid.to_string();
        let owner = owner.to_owned();
        let message = NewEvent::new(EventData::User(text.into()));
        let work = move |db: &Connection| {
            let first = begin_turn(db, &cid, Some((&owner, &setting)), message, None)?;
            if let Some(claim) = claim {
                claim.make(db, &cid, first.turn)?;
            }
            Ok(first)
        };
        self.writer.write_then(work, committed).await
    }

    /// Adds events to a turn, all or none. `task.done` closes it, and a closed turn takes no more,
    /// so it has exactly one even if two processes find it abandoned.
    pub async fn append(
        &self,
        cid: &str,
        turn: TurnId,
        events: Vec<NewEvent>,
        alongside: Arc<Mutex<PendingWrites>>,
        committed: impl FnOnce(&Vec<Event>) + Send + 'static,
    ) -> Result<Vec<Event>> {
        // One with no events of its own is made beside the turn's work, and so not on the turn's thread.
        let cid = cid.to_owned();
        let is_awaited = !events.is_empty();
        let work = move |db: &Connection| {
            if !db
                .prepare_cached("SELECT 1 FROM turns WHERE id = ? AND owner IS NOT NULL")?
                .exists([turn.0])?
            {
                return Ok(Vec::new());
            }
            // Taken here, so that nothing which was stored after it can be committed before it.
            let pending = std::mem::take(&mut *alongside.lock());
            pending.write_rows(db, turn)?;
            if events
                .iter()
                .any(|event| matches!(event.data, EventData::TaskDone { .. }))
            {
                db.prepare_cached("UPDATE turns SET owner = NULL WHERE id = ?")?
                    .execute([turn.0])?;
            }
            let mut place = next_place(db, &cid, turn)?;
            let add = |event| {
                let next = (place.0 + 1, Some(place.0));
                insert_at(
                    db,
                    &cid,
                    turn,
                    std::mem::replace(&mut place, next),
                    event,
                    None,
                )
            };
            pending.events.into_iter().chain(events).map(add).collect()
        };
        match is_awaited {
            true => self.writer.write_then(work, committed).await,
            false => self.writer.write_apart_then(work, committed).await,
        }
    }

    /// Moves a waiting turn's message into the running one, and ends the turn that it came with.
    pub async fn absorb(
        &self,
        cid: &ConversationId,
        running: TurnId,
        (waiting, text): (TurnId, String),
        committed: impl FnOnce(&[Event; 2]) + Send + 'static,
    ) -> Result<[Event; 2]> {
        let cid = cid.to_string();
        let work = move |db: &Connection| {
            db.prepare_cached("UPDATE events SET notice = 1 WHERE turn = ?")?
                .execute([waiting.0])?;
            db.prepare_cached("UPDATE turns SET owner = NULL WHERE id = ?")?
                .execute([waiting.0])?;
            let done = EventData::TaskDone {
                status: TurnStatus::Completed,
                steered: Some(running),
            };
            Ok([
                insert(
                    db,
                    &cid,
                    running,
                    NewEvent::new(EventData::Steer(text)),
                    None,
                )?,
                insert(db, &cid, waiting, NewEvent::new(done), None)?,
            ])
        };
        self.writer.write_then(work, committed).await
    }

    /// The next page of events after `seq`. Empty at the end.
    pub async fn events_after(&self, cid: &ConversationId, seq: u64) -> Result<Vec<Event>> {
        let cid = cid.to_string();
        let seq = seq.min(i64::MAX as u64);
        let query = move |db: &Connection| {
            let mut statement = db.prepare_cached(
                "SELECT topic, data, output, seq, turn FROM events WHERE conversation = ? AND seq > ? ORDER BY seq",
            )?;
            let mut rows = statement.query(params![cid, seq])?;
            let mut page = Vec::new();
            let mut bytes = 0;
            while let Some(row) = rows
                .next()?
                .filter(|_| page.len() < PAGE_EVENTS && bytes < PAGE_BYTES)
            {
                let (event, length) = read_whole(db, row)?;
                bytes += length;
                page.push(event);
            }
            Ok(page)
        };
        self.readers.read(query).await
    }

    /// The seq of a conversation's last event, or 0.
    pub fn last_seq(&self, cid: &ConversationId) -> Result<u64> {
        let sql = "SELECT coalesce(max(seq), 0) FROM events WHERE conversation = ?";
        self.readers.look_up(|db| {
            db.prepare_cached(sql)?
                .query_row([cid.as_str()], |row| row.get(0))
        })
    }

    pub async fn events_of(&self, turn: TurnId) -> Result<Vec<Event>> {
        let sql = "SELECT topic, data, output, seq, turn FROM events WHERE turn = ? ORDER BY seq";
        self.readers
            .read(move |db| {
                db.prepare_cached(sql)?
                    .query_map([turn.0], |row| Ok(read_whole(db, row)?.0))?
                    .collect()
            })
            .await
    }

    /// The data of a conversation's latest `state` event, or of the latest before a turn.
    pub fn state<T: serde::de::DeserializeOwned>(
        &self,
        cid: &ConversationId,
        before: Option<TurnId>,
    ) -> Result<Option<T>> {
        let sql = "SELECT data FROM events INDEXED BY states
                   WHERE conversation = ? AND topic = 'state' AND turn < ? ORDER BY seq DESC LIMIT 1";
        let params = params![cid.as_str(), before.map_or(i64::MAX, |turn| turn.0)];
        self.readers.look_up(|db| {
            db.prepare_cached(sql)?
                .query_row(params, |row| json(row, 0))
                .optional()
        })
    }

    /// The graph of the last sound plan that the conversation still has.
    pub async fn last_plan(&self, cid: &ConversationId) -> Result<Option<(TurnId, PlanGraph)>> {
        let sql = "SELECT turn, topic, data FROM events JOIN turns ON turns.id = turn
                   WHERE events.conversation = ? AND topic = 'debug' AND NOT rewound ORDER BY seq DESC";
        let cid = cid.to_string();
        let query = move |db: &Connection| {
            let mut statement = db.prepare_cached(sql)?;
            let mut rows = statement.query([cid])?;
            while let Some(row) = rows.next()? {
                if let Some(LaneEvent {
                    data: EventData::Debug(DebugStage::Plan(planned)),
                    lane: None,
                }) = read_data(row, 1)?
                    && planned.plan.ok
                    && let Some(graph) = planned.plan.flow
                {
                    return Ok(Some((TurnId(row.get(0)?), graph)));
                }
            }
            Ok(None)
        };
        self.readers.read(query).await
    }

    /// The seq just before the turn that is running, or else before the latest one.
    pub fn seq_before_latest_turn(&self, cid: &ConversationId) -> Result<u64> {
        let sql = "SELECT coalesce(
            (SELECT min(seq) FROM events
             WHERE turn = (SELECT min(id) FROM turns WHERE conversation = ?1 AND owner IS NOT NULL)),
            (SELECT head FROM conversations WHERE id = ?1), 1) - 1";
        self.readers.look_up(|db| {
            db.prepare_cached(sql)?
                .query_row([cid.as_str()], |row| row.get(0))
        })
    }

    /// The data of each of a conversation's `usage` events, with its turn, oldest first.
    pub async fn usage<T: serde::de::DeserializeOwned + Send + 'static>(
        &self,
        cid: &ConversationId,
    ) -> Result<Vec<(TurnId, T)>> {
        let cid = cid.to_string();
        let sql = "SELECT turn, data FROM events WHERE conversation = ? AND topic = 'usage' ORDER BY turn, rowid";
        let call = |row: &Row<'_>| Ok((TurnId(row.get(0)?), json(row, 1)?));
        self.readers
            .read(move |db| db.prepare_cached(sql)?.query_map([cid], call)?.collect())
            .await
    }
}

/// `owner` comes with the turn's setting. With none, the turn is closed from the start.
pub(crate) fn begin_turn(
    db: &Connection,
    cid: &str,
    owner: Option<(&str, &str)>,
    first: NewEvent,
    milliseconds: Option<i64>,
) -> Result<Event> {
    db.prepare_cached("INSERT OR IGNORE INTO conversations (id) VALUES (?)")?
        .execute([cid])?;
    let turn = db
        .prepare_cached("INSERT INTO turns (conversation, owner, setting) VALUES (?, ?, ?)")?
        .insert(params![
            cid,
            owner.map(|(owner, _)| owner),
            owner.map(|(_, setting)| setting)
        ])?;
    let event = insert(db, cid, TurnId(turn), first, milliseconds)?;
    db.prepare_cached("UPDATE conversations SET head = ? WHERE id = ?")?
        .execute(params![event.seq, cid])?;
    Ok(event)
}
