//! What a call was about to do, noted before an effect that cannot be undone.

use std::sync::Arc;

use neo_protocol::TurnId;
use parking_lot::Mutex;
use rusqlite::{Connection, params};

use crate::{Error, PendingWrites, Result, Store};

impl Store {
    /// Notes that a call is about to do what cannot be undone. With `syncs`, the note survives a power cut.
    pub async fn intend(
        &self,
        turn: TurnId,
        key: String,
        what: String,
        earlier: Arc<Mutex<PendingWrites>>,
        syncs: bool,
    ) -> Result<()> {
        let work = move |db: &Connection| {
            let rows = earlier.lock().take_rows();
            rows.write_rows(db, turn)?;
            let sql = "INSERT INTO recordings (turn, key, ts, intent, tries) SELECT id, ?2, unixepoch(), ?3, 1 FROM turns WHERE id = ?1 AND owner IS NOT NULL
                       ON CONFLICT DO UPDATE SET intent = ?3, tries = tries + 1, outcome = NULL";
            match db
                .prepare_cached(sql)?
                .execute(params![turn.0, key, what])?
            {
                0 => Err(Error::Database("the turn has been closed".into())),
                _ => Ok(()),
            }
        };
        if syncs {
            self.writer.write_synced(work).await
        } else {
            self.writer.write(work).await
        }
    }
}
