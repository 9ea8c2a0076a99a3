//! Writes that wait for a turn's next commit.

use neo_events::NewEvent;
use neo_protocol::TurnId;
use rusqlite::{Connection, params};

use crate::{NewRecording, Result, recordings};

/// What waits to go into a turn's next commit, and so costs none of its own.
#[derive(Debug, Default)]
pub struct PendingWrites {
    /// They come before that commit's own.
    pub events: Vec<NewEvent>,
    pub recordings: Vec<NewRecording>,
    pub is_command: bool,
    pub goal: Option<TurnId>,
}

impl PendingWrites {
    /// All but its events, which stay.
    pub(crate) fn take_rows(&mut self) -> Self {
        let events = std::mem::take(&mut self.events);
        std::mem::replace(
            self,
            Self {
                events,
                ..Self::default()
            },
        )
    }

    pub(crate) fn write_rows(&self, db: &Connection, turn: TurnId) -> Result<()> {
        let Self {
            recordings,
            is_command,
            goal,
            ..
        } = self;
        if *is_command || goal.is_some() {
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
