//! Writes that wait for a turn's next commit.

use neo_protocol::TurnId;
use rusqlite::{Connection, params};

use crate::{NewRecording, Result, recordings};

/// What waits to go into a turn's next commit, and so costs none of its own.
#[derive(Debug, Default)]
pub struct PendingWrites {
    pub recordings: Vec<NewRecording>,
    pub is_command: bool,
    pub goal: Option<TurnId>,
}

impl PendingWrites {
    pub(crate) fn write(&mut self, db: &Connection, turn: TurnId) -> Result<()> {
        let Self {
            recordings,
            is_command,
            goal,
        } = std::mem::take(self);
        if is_command || goal.is_some() {
            let sql = "UPDATE turns SET is_command = is_command OR ?, goal = coalesce(?, goal) WHERE id = ?";
            db.prepare_cached(sql)?.execute(params![
                is_command,
                goal.map(|goal| goal.0),
                turn.0
            ])?;
        }
        recordings
            .iter()
            .try_for_each(|recording| recordings::put(db, recording))
    }
}
