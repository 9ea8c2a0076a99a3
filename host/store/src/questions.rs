//! The questions of open turns, whichever process runs them, and the answers that are left for those.

use neo_events::{Answer, EventData, Question};
use rusqlite::{Connection, OptionalExtension, params};
use serde_json::json;

use crate::columns::json as read_json;
use crate::event_rows::read_data;
use crate::{Result, Store};

struct OpenQuestion {
    question: Question,
    turn: i64,
    owner: String,
    asked_at: i64,
}

/// Oldest first.
fn open_questions(db: &Connection) -> rusqlite::Result<Vec<OpenQuestion>> {
    let sql = "SELECT topic, data, turn, owner, ts FROM turns CROSS JOIN events ON turn = turns.id
               WHERE owner IS NOT NULL AND topic IN ('approval.request', 'approval.done') ORDER BY turn, seq";
    let mut statement = db.prepare_cached(sql)?;
    let mut rows = statement.query([])?;
    let mut open: Vec<OpenQuestion> = Vec::new();
    while let Some(row) = rows.next()? {
        let turn = row.get(2)?;
        match read_data(row, 0)?.map(|event| event.data) {
            Some(EventData::ApprovalRequest(question))
                if answer_to(db, &question.id)?.is_none() =>
            {
                open.push(OpenQuestion {
                    question,
                    turn,
                    owner: row.get(3)?,
                    asked_at: row.get(4)?,
                });
            }
            Some(EventData::ApprovalDone { id, .. }) => {
                open.retain(|asked| asked.turn != turn || asked.question.id != id);
            }
            _ => {}
        }
    }
    open.sort_by_key(|asked| asked.asked_at);
    Ok(open)
}

fn answer_to(db: &Connection, id: &str) -> rusqlite::Result<Option<Answer>> {
    db.prepare_cached("SELECT answer FROM answers WHERE question = ?")?
        .query_row([id], |row| read_json(row, 0))
        .optional()
}

impl Store {
    /// Oldest first, each with the process that owns its turn.
    pub async fn open_questions(&self) -> Result<Vec<(Question, String)>> {
        let open = self.readers.read(open_questions).await?.into_iter();
        Ok(open.map(|asked| (asked.question, asked.owner)).collect())
    }

    /// Returns false if no such question is open.
    pub async fn leave_answer(&self, id: String, answer: Answer) -> Result<bool> {
        let work = move |db: &Connection| {
            let open = open_questions(db)?;
            let Some(asked) = open.iter().find(|asked| asked.question.id == id) else {
                return Ok(false);
            };
            db.execute(
                "INSERT INTO answers (question, turn, answer) VALUES (?, ?, ?)",
                params![id, asked.turn, json!(answer).to_string()],
            )?;
            Ok(true)
        };
        self.writer.write(work).await
    }

    pub fn left_answer(&self, id: &str) -> Result<Option<Answer>> {
        self.readers.look_up(|db| answer_to(db, id))
    }
}
