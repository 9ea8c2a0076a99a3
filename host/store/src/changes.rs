//! The undo log.

use std::collections::HashSet;

use neo_protocol::{ConversationId, FileChange, FileState, TurnId};
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::columns::json;
use crate::{Result, Store};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ChangesetState {
    Done,
    Undone,
    /// Its call failed, or was cut off.
    RolledBack,
}

impl ChangesetState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Undone => "undone",
            Self::RolledBack => "rolled-back",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Changeset {
    pub id: i64,
    pub title: String,
    pub turn: Option<TurnId>,
    pub ts: String,
    pub state: ChangesetState,
    pub changes: Vec<FileChange>,
    /// What it did that cannot be undone.
    pub lasting: Vec<String>,
    /// What a rollback left in place, and why.
    pub kept: Vec<String>,
}

/// One call's part of a changeset.
pub struct Addition {
    /// The changeset of the turn's earlier calls.
    pub to: Option<i64>,
    pub journal: String,
    pub workspace: String,
    pub title: String,
    pub turn: Option<TurnId>,
    pub state: ChangesetState,
    pub changes: Vec<FileChange>,
    pub lasting: Vec<String>,
    pub kept: Vec<String>,
}

/// Which changeset is meant.
#[derive(Debug, Clone, Copy)]
pub enum ChangesetSelector {
    Id(i64),
    /// The newest that is in effect and changed a file, leaving out what a rollback kept.
    Latest,
    LastUndone,
}

const COLUMNS: &str = concat!(
    "SELECT id, title, turn, ",
    crate::columns::timestamp!("ts"),
    ", json_quote(state), lasting, kept FROM changesets"
);

impl Store {
    /// Returns the changeset's id. A path that it has already keeps its first `before`.
    pub async fn add_changes(&self, addition: Addition) -> Result<i64> {
        self.writer.write(move |db| add(db, addition)).await
    }

    /// Records an undo or a redo, with the changes as they turned out to be.
    pub async fn set_changeset_state(
        &self,
        id: i64,
        state: ChangesetState,
        changes: Vec<FileChange>,
        journal: String,
    ) -> Result<()> {
        let work = move |db: &Connection| {
            let sql = "UPDATE changesets SET state = ?, undone = (SELECT coalesce(max(undone), 0) + 1 FROM changesets) WHERE id = ?";
            db.execute(sql, params![state.name(), id])?;
            let sql = "INSERT OR REPLACE INTO changes (changeset, path, before, after, contested) VALUES (?, ?, ?, ?, ?)";
            put(db, sql, id, &changes)?;
            mark_committed(db, &journal)
        };
        self.writer.write(work).await
    }

    pub fn is_committed(&self, journal: &str) -> Result<bool> {
        self.readers.look_up(|db| {
            db.prepare_cached("SELECT 1 FROM settled_journals WHERE name = ?")?
                .exists([journal])
        })
    }

    /// Newest first.
    pub async fn changesets(&self, workspace: String, limit: u32) -> Result<Vec<Changeset>> {
        let sql = format!("{COLUMNS} WHERE workspace = ? ORDER BY id DESC LIMIT ?");
        self.readers
            .read(move |db| {
                db.prepare_cached(&sql)?
                    .query_map(params![workspace, limit], |row| read(db, row))?
                    .collect()
            })
            .await
    }

    /// Those of one conversation's turns, starting at `from`, newest first.
    pub async fn changesets_in(
        &self,
        workspace: String,
        cid: &ConversationId,
        from: Option<TurnId>,
        limit: u32,
    ) -> Result<Vec<Changeset>> {
        let sql = format!(
            "{COLUMNS} INDEXED BY changesets_by_turn WHERE workspace = ?
             AND turn IN (SELECT id FROM turns WHERE conversation = ? AND id >= ?) ORDER BY id DESC LIMIT ?"
        );
        let cid = cid.to_string();
        let from = from.map_or(0, |turn| turn.0);
        self.readers
            .read(move |db| {
                db.prepare_cached(&sql)?
                    .query_map(params![workspace, cid, from, limit], |row| read(db, row))?
                    .collect()
            })
            .await
    }

    /// A turn's changesets that are in effect, newest first, each with its workspace.
    pub async fn changesets_of(&self, turn: TurnId) -> Result<Vec<(Changeset, String)>> {
        let sql = COLUMNS.replace(" FROM", ", workspace FROM")
            + " WHERE turn = ? AND state = 'done' ORDER BY id DESC";
        self.readers
            .read(move |db| {
                db.prepare_cached(&sql)?
                    .query_map([turn.0], |row| Ok((read(db, row)?, row.get(7)?)))?
                    .collect()
            })
            .await
    }

    pub async fn changeset(
        &self,
        workspace: String,
        pick: ChangesetSelector,
    ) -> Result<Option<Changeset>> {
        let which = match pick {
            ChangesetSelector::Id(id) => format!("id = {id}"),
            ChangesetSelector::Latest => {
                "state = 'done' AND kept = '[]' AND EXISTS (SELECT 1 FROM changes WHERE changeset = id) ORDER BY id DESC"
                    .into()
            }
            ChangesetSelector::LastUndone => "state = 'undone' ORDER BY undone DESC".into(),
        };
        let sql = format!("{COLUMNS} WHERE workspace = ? AND {which} LIMIT 1");
        self.readers
            .read(move |db| {
                db.query_row(&sql, [workspace], |row| read(db, row))
                    .optional()
            })
            .await
    }

    /// Drops the changesets from before the last `days` days that have any, or past `bytes`, but never the newest. Forgets
    /// the journals that are no longer `on_disk`. Returns the contents that the rest need. One changeset counts
    /// for half of `bytes` at most, so that a single huge one does not push out all the others.
    pub async fn trim_changesets(
        &self,
        days: u16,
        bytes: u64,
        on_disk: impl FnOnce() -> Option<Vec<String>> + Send + 'static,
    ) -> Result<HashSet<String>> {
        let work = move |db: &Connection| {
            db.execute(
                "DELETE FROM changesets WHERE id < (SELECT max(id) FROM changesets) AND (ts / 86400000 <= (
                    SELECT DISTINCT ts / 86400000 AS day FROM changesets ORDER BY day DESC LIMIT 1 OFFSET ?1) OR id <= (
                    SELECT max(changeset) FROM (
                        SELECT changeset, sum(min(total(before ->> 'size') + total(after ->> 'size'), ?2 / 2.0))
                            OVER (ORDER BY changeset DESC) AS held
                        FROM changes GROUP BY changeset
                    ) WHERE held >= ?2))",
                params![days, bytes],
            )?;
            if let Some(names) = on_disk() {
                let sql = "DELETE FROM settled_journals WHERE name NOT IN (SELECT value FROM json_each(?))";
                db.execute(sql, [json!(names).to_string()])?;
            }
            Ok(contents(db)?.into_iter().map(|(_, hash)| hash).collect())
        };
        self.writer.write(work).await
    }
}

/// Each path in the log, with the hash of each content that it has had.
pub(crate) fn contents(db: &Connection) -> rusqlite::Result<Vec<(String, String)>> {
    let sql = "SELECT path, hash FROM (SELECT path, before ->> 'hash' AS hash FROM changes UNION SELECT path, after ->> 'hash' FROM changes)
               WHERE hash IS NOT NULL";
    db.prepare(sql)?
        .query_map([], |row| row.try_into())?
        .collect()
}

pub(crate) fn add(db: &Connection, new: Addition) -> Result<i64> {
    // If the earlier part was undone meanwhile, this part stands alone.
    let sql = "SELECT lasting FROM changesets WHERE id = ? AND state = 'done' AND ? = 'done'";
    let earlier: Option<Vec<String>> = db
        .prepare_cached(sql)?
        .query_row(params![new.to, new.state.name()], |row| json(row, 0))
        .optional()?;
    let id = match new.to.filter(|_| earlier.is_some()) {
        Some(id) => id,
        None => db
            .prepare_cached("INSERT INTO changesets (workspace, title, turn, ts, state, kept) VALUES (?, ?, ?, unixepoch() * 1000, ?, ?)")?
            .insert(params![new.workspace, new.title, new.turn.map(|turn| turn.0), new.state.name(), json!(new.kept).to_string()])?,
    };
    let mut lasting = earlier.unwrap_or_default();
    for what in new.lasting {
        if !lasting.contains(&what) {
            lasting.push(what);
        }
    }
    db.prepare_cached("UPDATE changesets SET lasting = ? WHERE id = ?")?
        .execute(params![json!(lasting).to_string(), id])?;
    // A `before` that is not the last `after` means that someone changed it between two calls,
    // unless both calls made the same change, as two that create one folder do.
    let sql = "INSERT INTO changes (changeset, path, before, after, contested) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
               SET after = excluded.after, contested = contested OR excluded.contested
                   OR after != excluded.before AND (before, after) != (excluded.before, excluded.after)";
    put(db, sql, id, &new.changes)?;
    let mut unchanged = db.prepare_cached(
        "DELETE FROM changes WHERE changeset = ? AND path = ? AND before = after",
    )?;
    new.changes
        .iter()
        .try_for_each(|change| unchanged.execute(params![id, change.path]).map(drop))?;
    mark_committed(db, &new.journal).map(|()| id)
}

fn put(db: &Connection, sql: &str, id: i64, changes: &[FileChange]) -> Result<()> {
    let mut statement = db.prepare_cached(sql)?;
    let text = |state: &FileState| json!(state).to_string();
    for change in changes {
        statement.execute(params![
            id,
            change.path,
            text(&change.before),
            text(&change.after),
            change.contested
        ])?;
    }
    Ok(())
}

fn mark_committed(db: &Connection, journal: &str) -> Result<()> {
    Ok(db
        .prepare_cached("INSERT OR IGNORE INTO settled_journals (name) VALUES (?)")?
        .execute([journal])
        .map(drop)?)
}

fn read(db: &Connection, row: &Row<'_>) -> rusqlite::Result<Changeset> {
    let id = row.get(0)?;
    let change = |row: &Row<'_>| {
        Ok(FileChange {
            path: row.get(0)?,
            before: json(row, 1)?,
            after: json(row, 2)?,
            contested: row.get(3)?,
        })
    };
    let mut changes = db.prepare_cached(
        "SELECT path, before, after, contested FROM changes WHERE changeset = ? ORDER BY path",
    )?;
    Ok(Changeset {
        id,
        title: row.get(1)?,
        turn: row.get::<_, Option<i64>>(2)?.map(TurnId),
        ts: row.get(3)?,
        state: json(row, 4)?,
        changes: changes
            .query_map([id], change)?
            .collect::<rusqlite::Result<_>>()?,
        lasting: json(row, 5)?,
        kept: json(row, 6)?,
    })
}
