//! Connections for reading. With a write-ahead log they never wait for the writer.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use neo_protocol::task;
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};
use tokio::sync::Semaphore;

use crate::{Error, Result, schema};

/// Long reads at once. Each holds a thread and file descriptors.
const LONG_READS: usize = 8;

pub(crate) struct Readers {
    pool: Arc<Pool>,
    turns: Arc<Semaphore>,
}

struct Pool {
    path: PathBuf,
    idle: Mutex<Vec<Connection>>,
}

impl Readers {
    pub fn new(path: &Path) -> Self {
        let pool = Arc::new(Pool {
            path: path.to_owned(),
            idle: Mutex::default(),
        });
        Self {
            pool,
            turns: Arc::new(Semaphore::new(LONG_READS)),
        }
    }

    /// For a look-up by key, which takes less time than a change of threads would.
    pub fn look_up<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.pool.run(query)
    }

    /// For a read that grows with the data.
    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let _turn = self.turns.acquire().await;
        let pool = self.pool.clone();
        task::blocking(move || Ok(pool.run(query)))
            .await
            .map_err(|error| Error::Database(error.to_string()))?
    }
}

impl Pool {
    fn run<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let idle = self.idle.lock().pop();
        let connection = match idle {
            Some(connection) => connection,
            None => {
                let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
                let connection = Connection::open_with_flags(&self.path, flags)?;
                schema::set_up(&connection)?;
                connection
            }
        };
        let result = query(&connection);
        self.idle.lock().push(connection);
        Ok(result?)
    }
}
