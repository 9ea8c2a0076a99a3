//! The audit trail: one row for each call, in or out of a conversation.

use neo_protocol::limits;
use rusqlite::{Connection, params};
use serde_json::Value;

use crate::{Result, Store};

impl Store {
    /// Adds entries, each a neuro's name and a JSON record. They are made on the writer's thread,
    /// which keeps that work away from the calls.
    pub async fn audit(
        &self,
        entries: impl Iterator<Item = (String, String)> + Send + 'static,
    ) -> Result<()> {
        self.writer.write(move |db| insert(db, entries)).await
    }

    /// The latest records, of one neuro or of all, newest first.
    pub async fn audited(&self, neuro: Option<String>, limit: u32) -> Result<Vec<Value>> {
        let sql =
            "SELECT record FROM calls WHERE ?1 IS NULL OR neuro = ?1 ORDER BY id DESC LIMIT ?2";
        self.readers
            .read(move |db| {
                db.prepare_cached(sql)?
                    .query_map(params![neuro, limit], |row| crate::columns::json(row, 0))?
                    .collect()
            })
            .await
    }
}

pub(crate) fn insert(
    db: &Connection,
    entries: impl Iterator<Item = (String, String)>,
) -> Result<()> {
    let mut insert = db.prepare_cached("INSERT INTO calls (neuro, record) VALUES (?, ?)")?;
    for entry in entries {
        insert.execute(entry)?;
    }
    db.prepare_cached("DELETE FROM calls WHERE id <= (SELECT max(id) FROM calls) - ?")?
        .execute([limits::AUDITED_CALLS])?;
    Ok(())
}
