//! The questions of open turns, whichever process runs them, and the answers that are left for those.

use neo_events::{Answer, Question};
use rusqlite::{Connection, OptionalExtension};
use serde_json::json;

use crate::columns::json as read_json;
use crate::{Result, Store};

/// With the question's event as `asked`.
const OPEN: &str = "FROM turns CROSS JOIN events asked ON asked.turn = turns.id
    WHERE turns.owner IS NOT NULL AND asked.topic = 'approval.request'
    AND NOT EXISTS (SELECT 1 FROM answers WHERE question = asked.data ->> 'id')
    AND NOT EXISTS (SELECT 1 FROM events WHERE turn = asked.turn AND seq > asked.seq AND topic = 'approval.done'
                    AND data ->> 'id' = asked.data ->> 'id')";

impl Store {
    /// Oldest first, each with the process that owns its turn.
    pub async fn open_questions(&self) -> Result<Vec<(Question, String)>> {
        let sql = format!("SELECT asked.data, turns.owner {OPEN} ORDER BY asked.ts");
        let list = move |db: &Connection| {
            db.prepare_cached(&sql)?
                .query_map([], |row| Ok((read_json(row, 0)?, row.get(1)?)))?
                .collect()
        };
        self.readers.read(list).await
    }

    /// Returns false if no such question is open.
    pub async fn leave_answer(&self, id: String, answer: Answer) -> Result<bool> {
        let sql = format!(
            "INSERT OR IGNORE INTO answers (question, turn, answer)
             SELECT ?1, asked.turn, ?2 {OPEN} AND asked.data ->> 'id' = ?1"
        );
        let work = move |db: &Connection| Ok(db.execute(&sql, [id, json!(answer).to_string()])?);
        Ok(self.writer.write(work).await? > 0)
    }

    pub fn left_answer(&self, id: &str) -> Result<Option<Answer>> {
        self.readers.look_up(|db| {
            db.prepare_cached("SELECT answer FROM answers WHERE question = ?")?
                .query_row([id], |row| read_json(row, 0))
                .optional()
        })
    }
}
