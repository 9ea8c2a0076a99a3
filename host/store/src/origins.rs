//! Keeps a neuro's consent, answers and data with its code, when its folder goes away, comes back or moves.

use rusqlite::{Connection, OptionalExtension, params};

use crate::{Result, Store};

/// Every table whose rows belong to an origin.
const TABLES: [&str; 4] = ["consents", "approvals", "spaces", "variable_history"];
const HAS_ROWS: &str = "SELECT 1 FROM consents WHERE origin = ?1 UNION ALL SELECT 1 FROM spaces WHERE origin = ?1 AND keys > 0";
/// The latest detached origin with data of a neuro of this name.
const EARLIER_DATA: &str =
    "SELECT max(detached.id) FROM detached JOIN spaces ON spaces.origin = 'detached:' || detached.id
                            WHERE neuro = ? AND keys > 0";

impl Store {
    /// Every origin that has a consent or data.
    pub fn origins(&self) -> Result<Vec<String>> {
        let sql = "SELECT origin FROM consents UNION SELECT DISTINCT origin FROM spaces";
        self.readers.look_up(|db| {
            db.prepare_cached(sql)?
                .query_map([], |row| row.get(0))?
                .collect()
        })
    }

    /// The detached origins that no other code has taken since.
    pub fn vacant_origins(&self) -> Result<Vec<String>> {
        let sql = "SELECT origin FROM detached EXCEPT SELECT origin FROM origins";
        self.readers.look_up(|db| {
            db.prepare_cached(sql)?
                .query_map([], |row| row.get(0))?
                .collect()
        })
    }

    pub fn version_at(&self, origin: &str) -> Result<Option<String>> {
        let sql = "SELECT version FROM origins WHERE origin = ?";
        self.readers.look_up(|db| {
            db.prepare_cached(sql)?
                .query_row([origin], |row| row.get(0))
                .optional()
        })
    }

    /// Notes which code is at an origin. If that same code or folder was detached from there, it gets its rows back.
    pub async fn attach(
        &self,
        origin: String,
        version: String,
        identity: Option<String>,
    ) -> Result<()> {
        let work = move |db: &Connection| {
            let code = params![origin, version, identity];
            let sql =
                "SELECT max(id) FROM detached WHERE origin = ? AND (version = ? OR identity = ?)";
            let earlier: Option<i64> = db.query_row(sql, code, |row| row.get(0))?;
            if let Some(id) = earlier
                && !db.prepare(HAS_ROWS)?.exists([&origin])?
            {
                delete(db, &origin)?;
                rename(db, &TABLES, &detached(id), &origin)?;
                db.execute("DELETE FROM detached WHERE id = ?", [id])?;
            }
            db.execute(
                "INSERT OR REPLACE INTO origins (origin, version, identity) VALUES (?, ?, ?)",
                code,
            )?;
            Ok(())
        };
        self.writer.write(work).await
    }

    /// Sets an origin's rows aside, so that other code in its place starts with none.
    pub async fn detach(&self, origin: String) -> Result<()> {
        let work = move |db: &Connection| {
            if db.prepare(HAS_ROWS)?.exists([&origin])? {
                let sql = "INSERT INTO detached (origin, version, identity)
                           SELECT ?1, version, identity FROM (SELECT 1) LEFT JOIN origins ON origin = ?1";
                let id = db.prepare(sql)?.insert([&origin])?;
                rename(db, &TABLES, &origin, &detached(id))?;
            }
            delete(db, &origin)
        };
        self.writer.write(work).await
    }

    /// Whether a neuro of this name left data behind when its folder went away.
    pub fn has_earlier_data(&self, neuro: &str) -> Result<bool> {
        self.readers
            .look_up(|db| earlier_data(db, neuro))
            .map(|id| id.is_some())
    }

    /// Gives that data to the neuro at `origin`, whose own is set aside in its place. False if there is none.
    pub async fn inherit_data(&self, neuro: String, origin: String) -> Result<bool> {
        let work = move |db: &Connection| {
            let Some(id) = earlier_data(db, &neuro)? else {
                return Ok(false);
            };
            let sql = "UPDATE spaces SET origin = ? WHERE origin = ? AND neuro = ?";
            for (from, to) in [
                (origin.as_str(), "swapping"),
                (&detached(id), &origin),
                ("swapping", &detached(id)),
            ] {
                db.execute(sql, [to, from, &neuro])?;
            }
            Ok(true)
        };
        self.writer.write(work).await
    }

    /// Deletes the consent, answers and data of a neuro that the person has removed.
    pub async fn forget_origin(&self, origin: String) -> Result<()> {
        self.writer.write(move |db| delete(db, &origin)).await
    }

    /// Likewise for those of this name whose folders have gone. False if there are none.
    pub async fn forget_detached(&self, neuro: String) -> Result<bool> {
        let work = move |db: &Connection| {
            let sql = "DELETE FROM detached WHERE 'detached:' || id IN
                       (SELECT origin FROM consents WHERE neuro = ?1 UNION SELECT origin FROM spaces WHERE neuro = ?1) RETURNING id";
            let ids: Vec<i64> = db
                .prepare(sql)?
                .query_map([neuro], |row| row.get(0))?
                .collect::<Result<_, _>>()?;
            for id in &ids {
                delete(db, &detached(*id))?;
            }
            Ok(!ids.is_empty())
        };
        self.writer.write(work).await
    }

    /// If the file was last opened in another home, as a backup was, the origins in its skills folder move with it.
    pub async fn relocate(&self, home: String, skills: String) -> Result<()> {
        let location = |db: &Connection| -> rusqlite::Result<Option<(String, String)>> {
            db.query_row("SELECT home, skills FROM location", [], |row| {
                row.try_into()
            })
            .optional()
        };
        if self
            .readers
            .look_up(location)?
            .is_some_and(|known| known.0 == home && known.1 == skills)
        {
            return Ok(());
        }
        let work = move |db: &Connection| {
            if let Some((_, old_skills)) = location(db)?.filter(|(old_home, _)| *old_home != home) {
                for table in TABLES.into_iter().chain(["origins", "detached"]) {
                    let sql = format!(
                        "UPDATE OR IGNORE {table} SET origin = ?2 || substr(origin, length(?1) + 1)
                         WHERE substr(origin, 1, length(?1) + 1) = ?1 || '/'"
                    );
                    db.execute(&sql, [&old_skills, &skills])?;
                }
            }
            db.execute("DELETE FROM location", [])?;
            db.execute(
                "INSERT INTO location (home, skills) VALUES (?, ?)",
                params![home, skills],
            )?;
            Ok(())
        };
        self.writer.write(work).await
    }
}

fn detached(id: i64) -> String {
    format!("detached:{id}")
}

fn earlier_data(db: &Connection, neuro: &str) -> rusqlite::Result<Option<i64>> {
    db.prepare_cached(EARLIER_DATA)?
        .query_row([neuro], |row| row.get(0))
}

fn rename(db: &Connection, tables: &[&str], from: &str, to: &str) -> Result<()> {
    for table in tables {
        db.execute(
            &format!("UPDATE {table} SET origin = ? WHERE origin = ?"),
            [to, from],
        )?;
    }
    Ok(())
}

fn delete(db: &Connection, origin: &str) -> Result<()> {
    for table in TABLES.into_iter().chain(["origins"]) {
        db.execute(&format!("DELETE FROM {table} WHERE origin = ?"), [origin])?;
    }
    Ok(())
}
