//! One event as a row. A node's long output is stored apart from the rest of its data.

use neo_events::{EventData, LaneEvent, NewEvent};
use neo_protocol::{Event, TurnId, TurnStatus};
use rusqlite::{Connection, Row, params};
use serde_json::Value;

use crate::columns::json;
use crate::{Result, chunks};

/// Its time is now, unless one is given.
pub(crate) fn insert(
    db: &Connection,
    cid: &str,
    turn: TurnId,
    event: NewEvent,
    milliseconds: Option<i64>,
) -> Result<Event> {
    insert_at(
        db,
        cid,
        turn,
        next_place(db, cid, turn)?,
        event,
        milliseconds,
    )
}

/// An event's seq, and its parent's.
type EventPosition = (u64, Option<u64>);

pub(crate) fn next_place(db: &Connection, cid: &str, turn: TurnId) -> Result<EventPosition> {
    let sql = "SELECT (SELECT coalesce(max(seq), 0) + 1 FROM events WHERE conversation = ?1),
               coalesce((SELECT max(seq) FROM events WHERE turn = ?2), (SELECT head FROM conversations WHERE id = ?1))";
    Ok(db
        .prepare_cached(sql)?
        .query_row(params![cid, turn.0], |row| row.try_into())?)
}

pub(crate) fn insert_at(
    db: &Connection,
    cid: &str,
    turn: TurnId,
    (seq, parent): EventPosition,
    mut event: NewEvent,
    milliseconds: Option<i64>,
) -> Result<Event> {
    let lane = event.lane.as_deref();
    let (topic, data) = event.data.to_wire(lane);
    let (text, output) = match take_long_output(&mut event.data) {
        Some(output) => (
            event.data.to_wire(lane).1.to_string(),
            Some(chunks::put(db, &output)?.0.into_owned()),
        ),
        None => (data.to_string(), None),
    };
    db.prepare_cached(
        "INSERT INTO events (conversation, seq, parent, turn, topic, notice, untrusted, ts, data, output)
         VALUES (?, ?, ?, ?, ?, ?, ?, coalesce(?, CAST(unixepoch('subsec') * 1000 AS INTEGER)), ?, ?)",
    )?
    .execute(params![
        cid,
        seq,
        parent,
        turn.0,
        topic,
        event.notice,
        event.untrusted,
        milliseconds,
        text,
        output
    ])?;
    Ok(Event {
        topic,
        data,
        seq,
        turn,
    })
}

/// As JSON. It leaves `null` in its place.
fn take_long_output(data: &mut EventData) -> Option<String> {
    let EventData::NodeDone(done) = data else {
        return None;
    };
    let output = done.out.to_string();
    (output.len() >= chunks::LONG_BYTES).then(|| {
        done.out = Value::Null;
        output
    })
}

/// From the columns `topic` and `data`, which start at `column`. It lacks a long output.
/// `None` if it does not fit its type, since one such event must not fail every later turn.
pub(crate) fn read_data(row: &Row<'_>, column: usize) -> rusqlite::Result<Option<LaneEvent>> {
    let topic = row.get_ref(column)?.as_str()?;
    Ok(LaneEvent::from_wire(topic, json(row, column + 1)?).ok())
}

/// Likewise, how a turn ended, if this is its last event.
pub(crate) fn read_status(row: &Row<'_>, column: usize) -> rusqlite::Result<Option<TurnStatus>> {
    Ok(match read_data(row, column)?.map(|event| event.data) {
        Some(EventData::TaskDone { status, .. }) => Some(status),
        _ => None,
    })
}

/// The `output` column's value, if it has one, with its length as JSON.
pub(crate) fn read_long_output(
    db: &Connection,
    row: &Row<'_>,
    column: usize,
) -> rusqlite::Result<Option<(Value, usize)>> {
    let Some(text) = chunks::get(db, row.get(column)?)? else {
        return Ok(None);
    };
    let output = serde_json::from_str(&text).map_err(chunks::damaged)?;
    Ok(Some((output, text.len())))
}

/// From the columns `topic, data, output, seq, turn`. It also gives the length of its data as JSON.
pub(crate) fn read_whole(db: &Connection, row: &Row<'_>) -> rusqlite::Result<(Event, usize)> {
    let topic: String = row.get(0)?;
    let mut data: Value = json(row, 1)?;
    let mut length = row.get_ref(1)?.as_bytes()?.len();
    if let Some((output, more)) = read_long_output(db, row, 2)? {
        let mut event = LaneEvent::from_wire(&topic, data).map_err(chunks::damaged)?;
        if let EventData::NodeDone(done) = &mut event.data {
            done.out = output;
        }
        data = event.to_wire().1;
        length += more;
    }
    let event = Event {
        topic,
        data,
        seq: row.get(3)?,
        turn: TurnId(row.get(4)?),
    };
    Ok((event, length))
}
