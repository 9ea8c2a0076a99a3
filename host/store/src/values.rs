//! Key-value spaces: each neuro's store, and its variables in each conversation.

use std::collections::BTreeMap;

use neo_protocol::{TurnId, limits};
use rusqlite::{Connection, OptionalExtension, params};

use crate::{Error, Result, Store};

#[derive(Debug, Clone)]
pub struct Space {
    pub neuro: String,
    pub origin: String,
    /// Empty for the neuro's store.
    pub conversation: String,
}

/// What one call has set in a space.
#[derive(Debug)]
pub struct ValueChanges {
    pub space: Space,
    /// `None` deletes.
    pub values: BTreeMap<String, Option<Vec<u8>>>,
    /// For a conversation's variables, whose earlier values are kept for a rewind of this turn.
    pub turn: Option<TurnId>,
}

impl Store {
    /// The keys in a space, and their bytes with their values'.
    pub fn size_of(&self, space: &Space) -> Result<(u64, u64)> {
        self.readers.look_up(|db| size_of(db, space))
    }
    pub fn value(&self, space: &Space, key: &str) -> Result<Option<Vec<u8>>> {
        self.readers.look_up(|db| get(db, space, key))
    }

    pub async fn keys(&self, space: Space, prefix: String) -> Result<Vec<String>> {
        let sql = "SELECT key FROM entries JOIN spaces ON id = space
                   WHERE neuro = ? AND origin = ? AND conversation = ? AND key >= ? ORDER BY key";
        let query = move |db: &Connection| {
            let mut statement = db.prepare_cached(sql)?;
            let keys = statement.query_map(
                [&space.neuro, &space.origin, &space.conversation, &prefix],
                |row| row.get(0),
            )?;
            keys.take_while(|key| {
                key.as_ref()
                    .map_or(true, |key: &String| key.starts_with(&prefix))
            })
            .collect()
        };
        self.readers.read(query).await
    }

    /// Sets a value, or with `None` deletes it.
    pub async fn set_value(&self, space: Space, key: String, value: Option<Vec<u8>>) -> Result<()> {
        check_entry(&key, value.as_deref().unwrap_or_default())?;
        let changes = ValueChanges {
            space,
            values: [(key, value)].into(),
            turn: None,
        };
        self.writer.write(move |db| apply(db, changes)).await
    }

    /// Makes a value from the one that is there, with no other write in between.
    pub async fn change_value(
        &self,
        space: Space,
        key: &'static str,
        change: impl FnOnce(Option<Vec<u8>>) -> Vec<u8> + Send + 'static,
    ) -> Result<()> {
        self.writer
            .write(move |db| set(db, &space, key, Some(change(get(db, &space, key)?))))
            .await
    }
}

/// Refuses a key or a value that is too long.
pub fn check_entry(key: &str, value: &[u8]) -> Result<()> {
    for (what, length, limit) in [
        ("key", key.len(), limits::KEY_BYTES),
        ("value", value.len(), limits::VALUE_BYTES),
    ] {
        if length > limit {
            return Err(Error::Quota(format!(
                "a {what} may have at most {}",
                limits::size(limit)
            )));
        }
    }
    Ok(())
}

/// Refuses a space that has grown to this many keys and bytes.
pub fn check_space(keys: u64, bytes: u64) -> Result<()> {
    if keys > limits::STORE_KEYS || bytes > limits::STORE_BYTES {
        let size = limits::size(limits::STORE_BYTES);
        return Err(Error::Quota(format!(
            "a neuro may keep at most {} keys and {size}",
            limits::STORE_KEYS
        )));
    }
    Ok(())
}

pub(crate) fn apply(
    db: &Connection,
    ValueChanges {
        space,
        values,
        turn,
    }: ValueChanges,
) -> Result<()> {
    for (key, value) in values {
        if let Some(turn) = turn {
            let sql = "INSERT OR IGNORE INTO variable_history (turn, neuro, origin, key, before) VALUES (?, ?, ?, ?, ?)";
            let before = get(db, &space, &key)?;
            db.prepare_cached(sql)?.execute(params![
                turn.0,
                space.neuro,
                space.origin,
                key,
                before
            ])?;
        }
        set(db, &space, &key, value)?;
    }
    let (keys, bytes) = size_of(db, &space)?;
    check_space(keys, bytes)
}

fn size_of(db: &Connection, space: &Space) -> rusqlite::Result<(u64, u64)> {
    let sql = "SELECT keys, bytes FROM spaces WHERE neuro = ? AND origin = ? AND conversation = ?";
    let params = [&space.neuro, &space.origin, &space.conversation];
    Ok(db
        .prepare_cached(sql)?
        .query_row(params, |row| row.try_into())
        .optional()?
        .unwrap_or_default())
}

/// Sets the variables that a turn changed to what they were before it, in this conversation.
pub(crate) fn put_back(db: &Connection, turn: TurnId, cid: &str) -> Result<()> {
    let mut history = db
        .prepare_cached("SELECT neuro, origin, key, before FROM variable_history WHERE turn = ?")?;
    for row in history
        .query_map([turn.0], |row| row.try_into())?
        .collect::<Vec<_>>()
    {
        let (neuro, origin, key, before): (_, _, String, _) = row?;
        set(
            db,
            &Space {
                neuro,
                origin,
                conversation: cid.to_owned(),
            },
            &key,
            before,
        )?;
    }
    Ok(())
}

/// Every space of one conversation, its data-flow labels included.
pub(crate) fn copy_all(db: &Connection, from: &str, to: &str) -> Result<()> {
    db.execute("INSERT INTO spaces (neuro, origin, conversation, keys, bytes) SELECT neuro, origin, ?2, keys, bytes FROM spaces WHERE conversation = ?1", [from, to])?;
    let sql = "INSERT INTO entries (space, key, value) SELECT new.id, key, value FROM spaces old JOIN entries ON space = old.id
               JOIN spaces new ON (new.neuro, new.origin, new.conversation) = (old.neuro, old.origin, ?2) WHERE old.conversation = ?1";
    Ok(db.execute(sql, [from, to]).map(drop)?)
}

fn get(db: &Connection, space: &Space, key: &str) -> rusqlite::Result<Option<Vec<u8>>> {
    let sql = "SELECT value FROM entries JOIN spaces ON id = space
               WHERE neuro = ? AND origin = ? AND conversation = ? AND key = ?";
    let params = [&space.neuro, &space.origin, &space.conversation, key];
    db.prepare_cached(sql)?
        .query_row(params, |row| row.get(0))
        .optional()
}

fn set(db: &Connection, space: &Space, key: &str, value: Option<Vec<u8>>) -> Result<()> {
    let id: i64 = db
        .prepare_cached(
            "INSERT INTO spaces (neuro, origin, conversation) VALUES (?, ?, ?)
             ON CONFLICT DO UPDATE SET keys = keys RETURNING id",
        )?
        .query_row([&space.neuro, &space.origin, &space.conversation], |row| {
            row.get(0)
        })?;
    let old: Option<usize> = db
        .prepare_cached("DELETE FROM entries WHERE space = ? AND key = ? RETURNING length(value)")?
        .query_row(params![id, key], |row| row.get(0))
        .optional()?;
    if let Some(value) = &value {
        db.prepare_cached("INSERT INTO entries (space, key, value) VALUES (?, ?, ?)")?
            .execute(params![id, key, value])?;
    }
    let size = |length: Option<usize>| length.map_or(0, |length| (key.len() + length) as i64);
    let growth = (
        i64::from(value.is_some()) - i64::from(old.is_some()),
        size(value.map(|value| value.len())) - size(old),
    );
    db.prepare_cached("UPDATE spaces SET keys = keys + ?, bytes = bytes + ? WHERE id = ?")?
        .execute(params![growth.0, growth.1, id])?;
    Ok(())
}
