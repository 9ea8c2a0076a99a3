//! What became of each call of a turn, and what it was about to do.

use neo_protocol::TurnId;
use rusqlite::{Connection, OptionalExtension, Row, params};

use crate::{Result, Store, chunks};

#[derive(Debug, Clone)]
pub struct NewRecording {
    pub turn: TurnId,
    pub key: String,
    pub outcome: String,
    pub io: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Recording {
    pub id: i64,
    pub key: String,
    pub intent: Option<String>,
    pub tries: u32,
    pub outcome: Option<String>,
}

impl Store {
    /// In the order that they were first written.
    pub async fn recordings(&self, turn: TurnId) -> Result<Vec<Recording>> {
        let sql =
            "SELECT id, key, intent, tries, outcome FROM recordings WHERE turn = ? ORDER BY id";
        let all = move |db: &Connection| {
            let read = |row: &Row<'_>| {
                Ok(Recording {
                    id: row.get(0)?,
                    key: row.get(1)?,
                    intent: row.get(2)?,
                    tries: row.get(3)?,
                    outcome: chunks::get(db, row.get(4)?)?,
                })
            };
            db.prepare_cached(sql)?.query_map([turn.0], read)?.collect()
        };
        self.readers.read(all).await
    }

    pub async fn recorded_io(&self, recording: i64) -> Result<Option<String>> {
        let read = move |db: &Connection| {
            let sql = "SELECT tape FROM recordings WHERE id = ?";
            db.query_row(sql, [recording], |row| chunks::get(db, row.get(0)?))
                .optional()
        };
        Ok(self.readers.read(read).await?.flatten())
    }

    /// Drops those of whole turns from before the last `days` days that have any, or past `bytes`, but none that an open turn may need.
    pub async fn trim_recordings(&self, days: u16, bytes: u64) -> Result<()> {
        let sql = "DELETE FROM recordings WHERE turn NOT IN (SELECT id FROM turns WHERE owner IS NOT NULL) AND turn IN (
                   SELECT turn FROM recordings WHERE ts / 86400 <= (SELECT DISTINCT ts / 86400 AS day FROM recordings ORDER BY day DESC LIMIT 1 OFFSET ?1)
                   OR id <= (SELECT max(id) FROM (SELECT id, sum(bytes) OVER (ORDER BY id DESC) AS held FROM recordings) WHERE held > ?2))";
        let work = move |db: &Connection| match db.execute(sql, params![days, bytes])? {
            0 => Ok(()),
            _ => Ok(chunks::collect(db)?),
        };
        self.writer.write(work).await
    }
}

pub(crate) fn put(
    db: &Connection,
    NewRecording {
        turn,
        key,
        outcome,
        io,
    }: &NewRecording,
) -> Result<()> {
    let sql = "INSERT INTO recordings (turn, key, ts, bytes, outcome, tape) VALUES (?1, ?2, unixepoch(), ?3, ?4, ?5)
               ON CONFLICT DO UPDATE SET bytes = ?3, outcome = ?4, tape = ?5";
    let (outcome, of_the_outcome) = chunks::put(db, outcome)?;
    let io = io.as_ref().map(|io| chunks::put(db, io)).transpose()?;
    let (io, of_the_io) = io.unzip();
    let bytes = key.len() + of_the_outcome + of_the_io.unwrap_or(0);
    Ok(db
        .prepare_cached(sql)?
        .execute(params![turn.0, key, bytes, outcome, io])
        .map(drop)?)
}
