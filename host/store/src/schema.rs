//! The database's format. `user_version` counts the migrations that have been applied.

use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

/// A released migration is never edited: add another.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/001_start.sql"),
    include_str!("migrations/002_state.sql"),
    include_str!("migrations/003_lasting.sql"),
    include_str!("migrations/004_origins.sql"),
    include_str!("migrations/005_file_labels.sql"),
    include_str!("migrations/006_jobs.sql"),
];

const GIVES_SPACE_BACK: &str = "PRAGMA auto_vacuum = INCREMENTAL";

/// How long to wait for another process's write.
pub(crate) const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

/// More than one turn uses, which the default is not.
const STATEMENTS: usize = 64;

pub(crate) fn open(path: &Path) -> Result<Connection, String> {
    let explain = |error: rusqlite::Error| match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
            format!("{error}; restore it from a backup, or move it away to start afresh")
        }
        _ => crate::error::with_remedy(&error),
    };
    // SQLite would take a file that has lost its content for a new one.
    let marker = path.with_extension("db-made");
    match path.metadata() {
        Ok(found) if found.len() == 0 && marker.exists() => {
            return Err(
                "it is empty, though it once was not; restore it from a backup, or delete it to start afresh"
                    .into(),
            );
        }
        Ok(_) => {}
        Err(_) => _ = std::fs::remove_file(&marker),
    }
    let mut connection = Connection::open(path).map_err(explain)?;
    set_up(&connection).map_err(explain)?;
    let found = version(&connection).map_err(explain)?;
    if found > MIGRATIONS.len() {
        return Err(format!(
            "it has format {found}, and this Neo reads up to {}; upgrade Neo",
            MIGRATIONS.len()
        ));
    }
    if found == 0 {
        // It counts only before the first page is written. If another process was quicker, it has done the same.
        let _ = connection.execute_batch(GIVES_SPACE_BACK);
    }
    use_write_ahead_log(&connection).map_err(explain)?;
    connection
        .execute_batch(
            "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON",
        )
        .map_err(explain)?;
    if found < MIGRATIONS.len() {
        migrate(&mut connection).map_err(explain)?;
        let mode = connection.pragma_query_value(None, "auto_vacuum", |row| row.get::<_, u8>(0));
        if mode.map_err(explain)? == 0 {
            // This writes the file anew. With no room for that, its free pages are reused as before.
            let _ = connection.execute_batch(&format!("{GIVES_SPACE_BACK}; VACUUM"));
        }
    }
    if !marker.exists() {
        let _ = std::fs::write(marker, "");
    }
    Ok(connection)
}

pub(crate) fn set_up(connection: &Connection) -> rusqlite::Result<()> {
    connection.set_prepared_statement_cache_capacity(STATEMENTS);
    // Or else SQLite plans a query anew for each value that might suit a partial index.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    connection.busy_timeout(BUSY_TIMEOUT)
}

fn version(connection: &Connection) -> rusqlite::Result<usize> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

/// SQLite does not wait here when two processes create the file at once.
fn use_write_ahead_log(connection: &Connection) -> rusqlite::Result<()> {
    let started = Instant::now();
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && started.elapsed() < BUSY_TIMEOUT =>
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            other => return other,
        }
    }
}

fn migrate(connection: &mut Connection) -> rusqlite::Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Read again under the lock, since another process may have got here first.
    for (applied, migration) in MIGRATIONS.iter().enumerate().skip(version(&transaction)?) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", applied + 1)?;
    }
    transaction.commit()
}
