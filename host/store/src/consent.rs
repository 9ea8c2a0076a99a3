//! What a person has agreed to: consent, and answers that stand.

use neo_protocol::Failure;
use rusqlite::{Connection, OptionalExtension};

use crate::{Result, Store};

/// What becomes of one neuro's consent.
#[derive(Default)]
pub struct ConsentChange {
    /// `None` leaves it as it is.
    pub consent: Option<String>,
    pub drops_answers: bool,
    /// Answers that stand from now on, each with its conversation. An empty one is all of them.
    pub answers: Vec<(String, String)>,
}

pub struct SavedAnswer {
    pub neuro: String,
    pub origin: String,
    /// An empty one is all of them.
    pub conversation: String,
    pub key: String,
}

impl Store {
    /// Oldest first.
    pub async fn saved_answers(&self) -> Result<Vec<SavedAnswer>> {
        let list = |db: &Connection| {
            let mut query = db
                .prepare("SELECT neuro, origin, conversation, ask FROM approvals ORDER BY rowid")?;
            let rows = query.query_map([], |row| {
                Ok(SavedAnswer {
                    neuro: row.get(0)?,
                    origin: row.get(1)?,
                    conversation: row.get(2)?,
                    key: row.get(3)?,
                })
            });
            rows?.collect()
        };
        self.readers.read(list).await
    }

    pub async fn delete_answer(&self, answer: SavedAnswer) -> Result<()> {
        let sql =
            "DELETE FROM approvals WHERE neuro = ? AND origin = ? AND conversation = ? AND ask = ?";
        let delete = move |db: &Connection| {
            Ok(db
                .execute(
                    sql,
                    [answer.neuro, answer.origin, answer.conversation, answer.key],
                )
                .map(drop)?)
        };
        self.writer.write(delete).await
    }

    /// Read afresh each time, so that another process's grant or revocation counts at once.
    pub fn consent(&self, neuro: &str, origin: &str) -> Result<Option<String>> {
        self.readers.look_up(|db| consent(db, neuro, origin))
    }

    /// Decides from the consent that is stored, with no other write in between.
    pub async fn change_consent(
        &self,
        neuro: String,
        origin: String,
        decide: impl FnOnce(Option<String>) -> Result<ConsentChange, Failure> + Send + 'static,
    ) -> Result<(), Failure> {
        let work = move |db: &Connection| {
            let change = match decide(consent(db, &neuro, &origin)?) {
                Ok(change) => change,
                Err(refusal) => return Ok(Err(refusal)),
            };
            if let Some(consent) = &change.consent {
                let sql =
                    "INSERT OR REPLACE INTO consents (neuro, origin, consent) VALUES (?, ?, ?)";
                db.execute(sql, [&neuro, &origin, consent])?;
            }
            if change.drops_answers {
                db.execute(
                    "DELETE FROM approvals WHERE neuro = ? AND origin = ?",
                    [&neuro, &origin],
                )?;
            }
            for (conversation, ask) in &change.answers {
                let sql = "INSERT OR IGNORE INTO approvals (neuro, origin, conversation, ask) VALUES (?, ?, ?, ?)";
                db.execute(sql, [&neuro, &origin, conversation, ask])?;
            }
            Ok(Ok(()))
        };
        self.writer.write(work).await?
    }

    /// Whether an answer stands in either of these conversations. An empty one has the answers for all.
    pub fn is_approved(
        &self,
        neuro: &str,
        origin: &str,
        [one, other]: [&str; 2],
        ask: &str,
    ) -> Result<bool> {
        let sql = "SELECT 1 FROM approvals WHERE neuro = ? AND origin = ? AND ask = ? AND conversation IN (?, ?)";
        self.readers.look_up(|db| {
            db.prepare_cached(sql)?
                .exists([neuro, origin, ask, one, other])
        })
    }
}

fn consent(db: &Connection, neuro: &str, origin: &str) -> rusqlite::Result<Option<String>> {
    let sql = "SELECT consent FROM consents WHERE neuro = ? AND origin = ?";
    db.prepare_cached(sql)?
        .query_row([neuro, origin], |row| row.get(0))
        .optional()
}
