//! Schedules and webhooks, and the claims that let each of their runs start only once.

use std::time::Duration;

use neo_protocol::{ConversationId, TurnId, limits};
use rusqlite::{Connection, OptionalExtension, Row, params};

use crate::{Error, Result, Store};

const COLUMNS: &str = "id, workspace, hook, definition, due, is_paused";

#[derive(Debug, Clone)]
pub struct JobRow {
    pub id: i64,
    pub workspace: String,
    /// A webhook's name.
    pub hook: Option<String>,
    pub definition: String,
    /// In seconds since 1970.
    pub due: Option<i64>,
    pub is_paused: bool,
}

/// Why a job's turn may start. It is made in the transaction that opens the turn.
pub enum JobClaim {
    /// Its time has come, and this moves that on.
    Due {
        job: i64,
        due: i64,
        next: Option<i64>,
    },
    ByHand,
    Delivery {
        job: i64,
        key: String,
        kept: Duration,
    },
}

impl JobClaim {
    pub(crate) fn make(self, db: &Connection, cid: &str, turn: TurnId) -> Result<()> {
        let is_alone = || {
            let sql =
                "SELECT 1 FROM turns WHERE conversation = ? AND owner IS NOT NULL AND id != ?";
            match db.prepare_cached(sql)?.exists(params![cid, turn.0])? {
                true => Err(Error::Taken("its last run has not ended; wait for that")),
                false => Ok(()),
            }
        };
        match self {
            Self::ByHand => is_alone(),
            Self::Due { job, due, next } => {
                let sql = "UPDATE jobs SET due = ? WHERE id = ? AND due = ? AND NOT is_paused";
                match db.execute(sql, params![next, job, due])? {
                    0 => Err(Error::Taken("that run has been started already")),
                    _ => is_alone(),
                }
            }
            Self::Delivery { job, key, kept } => deliver(db, job, &key, kept, turn),
        }
    }
}

fn deliver(db: &Connection, job: i64, key: &str, kept: Duration, turn: TurnId) -> Result<()> {
    db.execute("DELETE FROM deliveries WHERE expires < unixepoch()", [])?;
    let sql = "INSERT OR IGNORE INTO deliveries (job, key, turn, received, expires)
               VALUES (?, ?, ?, unixepoch(), unixepoch() + ?)";
    if db.execute(sql, params![job, key, turn.0, kept.as_secs()])? == 0 {
        return Err(Error::Taken("that delivery has been taken already"));
    }
    let sql = "SELECT count(*) FROM deliveries WHERE job = ? AND received BETWEEN unixepoch() - 59 AND unixepoch()";
    if db.query_row(sql, [job], |row| row.get::<_, u32>(0))? > limits::DELIVERIES_A_MINUTE {
        return Err(Error::Quota(format!(
            "a webhook takes {} deliveries a minute at most; send this one again later",
            limits::DELIVERIES_A_MINUTE
        )));
    }
    Ok(())
}

impl Store {
    /// Its `id` is chosen here. A schedule that is there already is not added twice.
    pub async fn add_job(&self, job: JobRow) -> Result<JobRow> {
        let work = move |db: &Connection| {
            let sql = format!(
                "SELECT {COLUMNS} FROM jobs WHERE hook = ?1 OR hook IS ?1 AND workspace = ?2 AND definition = ?3"
            );
            let same = params![job.hook, job.workspace, job.definition];
            match db.query_row(&sql, same, row).optional()? {
                Some(_) if job.hook.is_some() => {
                    return Err(Error::Taken(
                        "a webhook has that name already; choose another, or remove that one",
                    ));
                }
                Some(earlier) if earlier.is_paused => {
                    return Err(Error::Taken(
                        "the same schedule is there already, and is paused; resume that one",
                    ));
                }
                Some(earlier) => return Ok(earlier),
                None => {}
            }
            let count: u32 = db.query_row("SELECT count(*) FROM jobs", [], |row| row.get(0))?;
            if count >= limits::JOBS {
                return Err(Error::Quota(format!(
                    "a home has {} schedules and webhooks at most; remove one",
                    limits::JOBS
                )));
            }
            let sql = "INSERT INTO jobs (workspace, hook, definition, due) VALUES (?, ?, ?, ?)";
            let new = params![job.workspace, job.hook, job.definition, job.due];
            let id = db.prepare(sql)?.insert(new)?;
            Ok(JobRow { id, ..job })
        };
        self.writer.write(work).await
    }

    /// Oldest first.
    pub async fn jobs(&self) -> Result<Vec<JobRow>> {
        let sql = format!("SELECT {COLUMNS} FROM jobs ORDER BY id");
        self.readers
            .read(move |db| db.prepare_cached(&sql)?.query_map([], row)?.collect())
            .await
    }

    pub fn due_jobs(&self, workspace: &str, by: i64) -> Result<Vec<JobRow>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM jobs WHERE workspace = ? AND due <= ? AND NOT is_paused ORDER BY due"
        );
        self.readers.look_up(|db| {
            db.prepare_cached(&sql)?
                .query_map(params![workspace, by], row)?
                .collect()
        })
    }

    /// A schedule by its number, or a webhook by its name.
    pub fn job(&self, name: &str) -> Result<Option<JobRow>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM jobs WHERE hook = ?1 OR hook IS NULL AND CAST(id AS TEXT) = ?1"
        );
        self.readers
            .look_up(|db| db.prepare_cached(&sql)?.query_row([name], row).optional())
    }

    pub fn has_job(&self, id: i64) -> Result<bool> {
        let sql = "SELECT 1 FROM jobs WHERE id = ?";
        self.readers
            .look_up(|db| db.prepare_cached(sql)?.exists([id]))
    }

    /// One that is paused stays so. The standing answers in its conversation go, since they were for other work.
    pub async fn replace_job(
        &self,
        (id, cid): (i64, ConversationId),
        definition: String,
        due: Option<i64>,
    ) -> Result<JobRow> {
        let sql = format!(
            "UPDATE jobs SET definition = ?, due = iif(is_paused, NULL, ?) WHERE id = ? RETURNING {COLUMNS}"
        );
        let work = move |db: &Connection| {
            db.execute(
                "DELETE FROM approvals WHERE conversation = ?",
                [cid.as_str()],
            )?;
            let replaced = db.query_row(&sql, params![definition, due, id], row);
            replaced
                .optional()?
                .ok_or(Error::Taken("it has been removed meanwhile"))
        };
        self.writer.write(work).await
    }

    pub async fn pause_job(&self, id: i64, is_paused: bool, due: Option<i64>) -> Result<()> {
        let sql = "UPDATE jobs SET is_paused = ?1, due = ?2 WHERE id = ?3 AND is_paused != ?1";
        let work = move |db: &Connection| Ok(db.execute(sql, params![is_paused, due, id])?);
        self.writer.write(work).await.map(drop)
    }

    /// Unless another process has moved it meanwhile.
    pub async fn move_job(&self, id: i64, from: i64, to: Option<i64>) -> Result<()> {
        let sql = "UPDATE jobs SET due = ? WHERE id = ? AND due = ?";
        let work = move |db: &Connection| Ok(db.execute(sql, params![to, id, from])?);
        self.writer.write(work).await.map(drop)
    }

    pub async fn remove_job(&self, id: i64) -> Result<()> {
        let work = move |db: &Connection| Ok(db.execute("DELETE FROM jobs WHERE id = ?", [id])?);
        self.writer.write(work).await.map(drop)
    }

    /// The turn that a delivery started.
    pub fn delivery(&self, job: i64, key: &str) -> Result<Option<TurnId>> {
        let sql =
            "SELECT turn FROM deliveries WHERE job = ? AND key = ? AND expires >= unixepoch()";
        self.readers.look_up(|db| {
            db.prepare_cached(sql)?
                .query_row(params![job, key], |row| row.get(0).map(TurnId))
                .optional()
        })
    }
}

fn row(row: &Row<'_>) -> rusqlite::Result<JobRow> {
    Ok(JobRow {
        id: row.get(0)?,
        workspace: row.get(1)?,
        hook: row.get(2)?,
        definition: row.get(3)?,
        due: row.get(4)?,
        is_paused: row.get(5)?,
    })
}
