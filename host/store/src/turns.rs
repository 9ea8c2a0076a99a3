//! Turns as wholes: which are open, taking one over, listing them, and rewinding one.

use neo_protocol::{ConversationId, TurnId, TurnStatus, topic};
use rusqlite::{Connection, OptionalExtension, Row, params};

use crate::columns::timestamp;
use crate::event_rows::read_status;
use crate::{Result, Store, values};

/// A turn with no `task.done` yet.
#[derive(Debug, Clone)]
pub struct OpenTurn {
    pub cid: String,
    pub turn: TurnId,
    pub owner: String,
    pub setting: Option<String>,
}

#[derive(Debug, Clone)]
pub struct TurnRow {
    pub turn: TurnId,
    pub cid: String,
    /// The start of its message.
    pub text: String,
    /// `None` while it is open.
    pub status: Option<TurnStatus>,
    pub owner: Option<String>,
    /// An earlier turn of its conversation is still open.
    pub is_queued: bool,
    pub started: String,
    /// From its first event to its last.
    pub ms: u64,
    pub is_command: bool,
    pub rewound: bool,
    pub goal: Option<TurnId>,
}

/// With the turn as `t`. One whose message steered another is left out.
const ROWS: &str = concat!(
    "SELECT t.id, t.conversation, substr(first.data ->> '$', 1, 200), t.owner,
        EXISTS (SELECT 1 FROM turns WHERE conversation = t.conversation AND owner IS NOT NULL AND id < t.id), ",
    timestamp!("first.ts"),
    ", max(last.ts - first.ts, 0), t.is_command, t.rewound, t.goal,
        last.topic, iif(t.owner IS NULL, last.data, 'null') FROM turns t
     CROSS JOIN events first ON first.turn = t.id AND first.seq = (SELECT min(seq) FROM events WHERE turn = t.id)
     CROSS JOIN events last ON last.turn = t.id AND last.seq = (SELECT max(seq) FROM events WHERE turn = t.id)
     WHERE NOT first.notice"
);

impl Store {
    /// The open turns of one conversation, or of all, oldest first.
    pub fn open_turns(&self, cid: Option<&ConversationId>) -> Result<Vec<OpenTurn>> {
        let sql = match cid {
            Some(_) => {
                "SELECT conversation, id, owner, setting FROM turns WHERE owner IS NOT NULL AND conversation = ? ORDER BY id"
            }
            None => {
                "SELECT conversation, id, owner, setting FROM turns WHERE owner IS NOT NULL ORDER BY conversation, id"
            }
        };
        let turn = |row: &Row<'_>| {
            Ok(OpenTurn {
                cid: row.get(0)?,
                turn: TurnId(row.get(1)?),
                owner: row.get(2)?,
                setting: row.get(3)?,
            })
        };
        let params = rusqlite::params_from_iter(cid.map(ConversationId::as_str));
        self.readers
            .look_up(|db| db.prepare_cached(sql)?.query_map(params, turn)?.collect())
    }

    /// Makes an open turn another process's, unless a third was quicker. Returns how often in a row it has now been
    /// taken up and got no further, and the seconds since it last did anything.
    pub async fn take_over(&self, open: OpenTurn, owner: String) -> Result<Option<(u32, u64)>> {
        // One that is still queued has had no chance to get anywhere.
        let sql = "WITH last AS (SELECT topic, ts FROM events WHERE turn = ?1 ORDER BY seq DESC LIMIT 1)
                   UPDATE turns SET owner = ?3, resumes = iif((SELECT topic FROM last) = ?4, resumes + 1, 0) WHERE id = ?1 AND owner = ?2
                   RETURNING resumes, max(unixepoch() - (SELECT ts FROM last) / 1000, 0)";
        let work = move |db: &Connection| {
            Ok(db
                .query_row(
                    sql,
                    params![open.turn.0, open.owner, owner, topic::RESUMED],
                    |row| row.try_into(),
                )
                .optional()?)
        };
        self.writer.write(work).await
    }

    /// The latest turns of one conversation, or of all, newest first.
    pub async fn turns(&self, cid: Option<&ConversationId>, limit: u32) -> Result<Vec<TurnRow>> {
        let which = if cid.is_some() {
            "t.conversation = ?1"
        } else {
            "?1 IS NULL"
        };
        let cid = cid.map(ToString::to_string);
        let sql = format!("{ROWS} AND {which} ORDER BY t.id DESC LIMIT ?2");
        self.readers
            .read(move |db| {
                db.prepare_cached(&sql)?
                    .query_map(params![cid, limit], row)?
                    .collect()
            })
            .await
    }

    pub async fn turn(&self, turn: TurnId) -> Result<Option<TurnRow>> {
        self.readers
            .read(move |db| {
                db.query_row(&format!("{ROWS} AND t.id = ?"), [turn.0], row)
                    .optional()
            })
            .await
    }

    /// The last one before a turn that is no command, or with `or_a_change` a command that changed the conversation.
    pub async fn last_turn(
        &self,
        cid: &ConversationId,
        before: TurnId,
        or_a_change: bool,
    ) -> Result<Option<TurnRow>> {
        let has = |topics: &str| {
            format!("EXISTS (SELECT 1 FROM events WHERE turn = t.id AND topic IN ({topics}))")
        };
        let changes = has("'state', 'compaction'");
        let rewinds = has("'rewound'");
        let sql = format!(
            "{ROWS} AND t.conversation = ? AND t.id < ? AND NOT t.rewound AND (NOT t.is_command OR ? AND {changes} AND NOT {rewinds})
             ORDER BY t.id DESC LIMIT 1"
        );
        let cid = cid.to_string();
        self.readers
            .read(move |db| {
                db.query_row(&sql, params![cid, before.0, or_a_change], row)
                    .optional()
            })
            .await
    }

    /// Takes a turn out of what is shown, and puts back the variables that it changed. Its events stay.
    pub async fn rewind(&self, cid: &ConversationId, turn: TurnId) -> Result<()> {
        let cid = cid.to_string();
        let work = move |db: &Connection| {
            db.execute("UPDATE turns SET rewound = 1 WHERE id = ?", [turn.0])?;
            values::put_back(db, turn, &cid)
        };
        self.writer.write(work).await
    }
}

fn row(row: &Row<'_>) -> rusqlite::Result<TurnRow> {
    Ok(TurnRow {
        turn: TurnId(row.get(0)?),
        cid: row.get(1)?,
        text: row.get(2)?,
        status: read_status(row, 10)?,
        owner: row.get(3)?,
        is_queued: row.get(4)?,
        started: row.get(5)?,
        ms: row.get(6)?,
        is_command: row.get(7)?,
        rewound: row.get(8)?,
        goal: row.get::<_, Option<i64>>(9)?.map(TurnId),
    })
}
