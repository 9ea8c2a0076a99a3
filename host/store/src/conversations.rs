//! Conversations as wholes: listing, naming, searching, forking and deleting.

use std::collections::HashMap;

use neo_events::EventData;
use neo_protocol::{ConversationId, TurnId};
use rusqlite::{Connection, Row, params};
use serde::Serialize;
use utoipa::ToSchema;

use crate::columns::timestamp;
use crate::event_rows::read_data;
use crate::{Result, Store, chunks, values};

/// Messages that are indexed in one commit, so that turns do not wait long behind a first search.
const INDEXED_AT_ONCE: u32 = 2_000;

/// Of the conversation `c`. A command such as `/profile agent` says nothing of what it is about.
macro_rules! title {
    () => {
        "coalesce(c.title, substr(coalesce(
            (SELECT data FROM events WHERE conversation = c.id AND topic = 'user'
                AND (data NOT GLOB '\"/[a-z]*' OR data GLOB '\"/*/*') ORDER BY seq LIMIT 1),
            (SELECT data FROM events WHERE conversation = c.id AND seq = 1)) ->> '$', 1, 80))"
    };
}

#[derive(Debug, Clone, Serialize, serde::Deserialize, ToSchema)]
pub struct Conversation {
    pub cid: String,
    /// Its name, or else the start of its first message that is no command.
    pub title: String,
    pub turns: u64,
    pub created: String,
    pub updated: String,
    /// Of its latest turn.
    pub workspace: Option<String>,
    pub forked_from: Option<String>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Hit {
    pub cid: String,
    pub turn: TurnId,
    /// The words around the match.
    pub text: String,
}

impl Store {
    /// The most recently active first, by the order of writes, since the clock may have been wrong. Imported
    /// ones come last. With a `cid`, only that one.
    pub async fn conversations(&self, cid: Option<&ConversationId>) -> Result<Vec<Conversation>> {
        let sql = concat!(
            "SELECT c.id, ",
            title!(),
            ", (SELECT count(*) FROM turns WHERE conversation = c.id), ",
            timestamp!("first.ts"),
            ", ",
            timestamp!("last.ts"),
            ", (SELECT setting ->> 'workspace' FROM turns WHERE id = last.turn), c.forked_from
             FROM conversations c
             JOIN events first ON first.conversation = c.id AND first.seq = 1
             JOIN events last ON last.conversation = c.id AND last.seq = (SELECT max(seq) FROM events WHERE conversation = c.id)
             WHERE c.id = coalesce(?, c.id) ORDER BY iif((SELECT setting FROM turns WHERE id = last.turn) IS NULL, NULL, last.rowid) DESC, last.ts DESC, last.rowid DESC"
        );
        let summary = |row: &Row<'_>| {
            let (cid, title, turns, created, updated, workspace, forked_from) = row.try_into()?;
            Ok(Conversation {
                cid,
                title: without_pictures(title),
                turns,
                created,
                updated,
                workspace,
                forked_from,
            })
        };
        let cid = cid.map(ToString::to_string);
        self.readers
            .read(move |db| db.prepare_cached(sql)?.query_map([cid], summary)?.collect())
            .await
    }

    pub async fn rename(&self, cid: &ConversationId, title: String) -> Result<()> {
        let cid = cid.to_string();
        self.writer
            .write(move |db| {
                Ok(db
                    .execute(
                        "UPDATE conversations SET title = ? WHERE id = ?",
                        [title, cid],
                    )
                    .map(drop)?)
            })
            .await
    }

    /// Returns false, having deleted nothing, if it has an open turn.
    pub async fn delete_conversation(&self, cid: &ConversationId) -> Result<bool> {
        let cid = cid.to_string();
        let work = move |db: &Connection| {
            if db
                .prepare("SELECT 1 FROM turns WHERE conversation = ? AND owner IS NOT NULL")?
                .exists([&cid])?
            {
                return Ok(false);
            }
            for table in ["said", "spaces", "approvals", "pictures", "events"] {
                db.execute(
                    &format!("DELETE FROM {table} WHERE conversation = ?"),
                    [&cid],
                )?;
            }
            db.execute("DELETE FROM conversations WHERE id = ?", [&cid])?;
            db.execute_batch("INSERT INTO said (said) VALUES ('optimize')")?;
            chunks::collect(db)?;
            Ok(true)
        };
        let is_deleted = self.writer.write(work).await?;
        // The log holds its text too. If a reader is in the way, that goes when the log is next used again.
        let _ = self
            .readers
            .read(|db| {
                Connection::open(db.path().unwrap_or_default())?
                    .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
            })
            .await;
        Ok(is_deleted)
    }

    /// The messages that hold every one of the words, newest first.
    pub async fn search(&self, words: Vec<String>, limit: u32) -> Result<Vec<Hit>> {
        while self.writer.write(index_some).await? {}
        // A trigram cannot find a shorter word. The rest are quoted, so that none is taken for an operator.
        let (long, short): (Vec<_>, Vec<_>) = words
            .into_iter()
            .partition(|word| word.chars().count() >= 3);
        let phrases: Vec<String> = long
            .iter()
            .map(|word| format!("\"{}\"", word.replace('"', "\"\"")))
            .collect();
        let (matches, excerpt) = match phrases.is_empty() {
            true => (
                "?1 = ''",
                "substr(text, max(instr(lower(text), lower(?2 ->> 0)) - 30, 1), 80)",
            ),
            false => ("said MATCH ?1", "snippet(said, 0, '', '', '…', 64)"),
        };
        let sql = format!(
            "SELECT conversation, turn, {excerpt} FROM said WHERE {matches}
             AND NOT EXISTS (SELECT 1 FROM json_each(?2) WHERE instr(lower(said.text), lower(value)) = 0) ORDER BY turn DESC, rowid DESC LIMIT ?3"
        );
        let hit = |row: &Row<'_>| {
            Ok(Hit {
                cid: row.get(0)?,
                turn: TurnId(row.get(1)?),
                text: row.get(2)?,
            })
        };
        let phrases = phrases.join(" ");
        let short = serde_json::json!(short).to_string();
        self.readers
            .read(move |db| {
                db.prepare(&sql)?
                    .query_map(params![phrases, short, limit], hit)?
                    .collect()
            })
            .await
    }

    /// Copies the closed turns up to and including one, as a new conversation. Returns how many there were.
    pub async fn fork(
        &self,
        from: &ConversationId,
        through: TurnId,
        to: &ConversationId,
    ) -> Result<usize> {
        let from = from.to_string();
        let to = to.to_string();
        self.writer
            .write(move |db| fork(db, &from, through, &to))
            .await
    }
}

/// Their mentions follow a message's own words.
fn without_pictures(title: String) -> String {
    match title.split_once("\n[picture") {
        Some(("", _)) => "A picture".into(),
        Some((words, _)) => words.into(),
        None => title,
    }
}

/// Returns whether there may be more.
fn index_some(db: &Connection) -> Result<bool> {
    let sql = "SELECT c.id, e.seq, e.turn, iif(e.notice AND e.topic = 'user' OR (SELECT is_command FROM turns WHERE id = e.turn), NULL, e.data ->> '$')
               FROM conversations c CROSS JOIN events e ON e.conversation = c.id AND e.seq > c.indexed
               WHERE e.topic IN ('user', 'steer', 'assistant') AND e.turn < coalesce((SELECT min(id) FROM turns WHERE conversation = c.id AND owner IS NOT NULL), 1 << 62)
                  AND e.seq < coalesce((SELECT min(seq) FROM events WHERE turn = (SELECT min(id) FROM turns WHERE conversation = c.id AND owner IS NOT NULL)), 1 << 62)
               ORDER BY c.id, e.seq LIMIT ?";
    let new: Vec<(String, u64, i64, Option<String>)> = db
        .prepare(sql)?
        .query_map([INDEXED_AT_ONCE], |row| row.try_into())?
        .collect::<rusqlite::Result<_>>()?;
    for (cid, seq, turn, text) in &new {
        db.prepare_cached(
            "INSERT INTO said (text, conversation, turn) SELECT ?1, ?2, ?3 WHERE ?1 IS NOT NULL",
        )?
        .execute(params![text, cid, turn])?;
        db.prepare_cached("UPDATE conversations SET indexed = ? WHERE id = ?")?
            .execute(params![seq, cid])?;
    }
    Ok(new.len() == INDEXED_AT_ONCE as usize)
}

fn fork(db: &Connection, from: &str, through: TurnId, to: &str) -> Result<usize> {
    let turns = |which: &str| -> rusqlite::Result<Vec<i64>> {
        let sql =
            format!("SELECT id FROM turns WHERE conversation = ? AND NOT rewound AND {which}");
        db.prepare(&sql)?
            .query_map(params![from, through.0], |row| row.get(0))?
            .collect()
    };
    let kept = turns("owner IS NULL AND id <= ? ORDER BY id")?;
    if kept.is_empty() {
        return Ok(0);
    }
    db.execute(
        concat!(
            "INSERT INTO conversations (id, forked_from, title) SELECT ?1, ?2,
             substr(format('Branch %d: %s', (SELECT count(*) + 1 FROM conversations WHERE forked_from = ?2), ",
            title!(),
            "), 1, 200) FROM conversations c WHERE c.id = ?2"
        ),
        [to, from],
    )?;
    let mut copies = HashMap::new();
    let mut seq = 0;
    let mut head = None::<u64>;
    for turn in &kept {
        let sql = "INSERT INTO turns (conversation, setting, is_command, goal) SELECT ?, setting, is_command, goal FROM turns WHERE id = ?";
        let copy = db.prepare_cached(sql)?.insert(params![to, turn])?;
        copies.insert(*turn, copy);
        // What was spent stays with the conversation that spent it.
        let sql = "INSERT INTO events (conversation, seq, parent, turn, topic, notice, untrusted, ts, data, output)
                   SELECT ?1, ?2 + place, iif(place = 1, ?3, ?2 + place - 1), ?4, topic, notice, untrusted, ts, data, output
                   FROM (SELECT *, row_number() OVER (ORDER BY seq) AS place FROM events WHERE turn = ?5 AND topic != 'usage')";
        let added = db
            .prepare_cached(sql)?
            .execute(params![to, seq, head, copy, turn])?;
        (head, seq) = (Some(seq + 1), seq + added as u64);
        let sql = "INSERT INTO variable_history SELECT ?, neuro, origin, key, before FROM variable_history WHERE turn = ?";
        db.prepare_cached(sql)?.execute([copy, *turn])?;
    }
    renumber_compactions(db, to, &copies)?;
    // It is new, and so is listed with today's time.
    db.execute("UPDATE events SET ts = CAST(unixepoch('subsec') * 1000 AS INTEGER) WHERE conversation = ? AND seq = ?", params![to, seq])?;
    db.execute(
        "UPDATE conversations SET head = ? WHERE id = ?",
        params![head, to],
    )?;
    db.execute("INSERT INTO pictures SELECT ?, name, media_type, data FROM pictures WHERE conversation = ?", [to, from])?;
    values::copy_all(db, from, to)?;
    turns("id > ? ORDER BY id DESC")?
        .into_iter()
        .try_for_each(|later| values::put_back(db, TurnId(later), to))?;
    Ok(kept.len())
}

/// A fork's compactions must name its own turns. `copies` gives the copy of each turn.
fn renumber_compactions(db: &Connection, cid: &str, copies: &HashMap<i64, i64>) -> Result<()> {
    let sql = "SELECT seq, topic, data FROM events WHERE conversation = ? AND topic = 'compaction'";
    let compactions: Vec<(u64, _)> = db
        .prepare_cached(sql)?
        .query_map([cid], |row| Ok((row.get(0)?, read_data(row, 1)?)))?
        .collect::<rusqlite::Result<_>>()?;
    for (seq, event) in compactions {
        let Some(mut event) = event else { continue };
        if let EventData::Compaction { through, .. } = &mut event.data {
            *through = through.and_then(|turn| copies.get(&turn.0).copied().map(TurnId));
        }
        db.execute(
            "UPDATE events SET data = ? WHERE conversation = ? AND seq = ?",
            params![event.to_wire().1.to_string(), cid, seq],
        )?;
    }
    Ok(())
}
