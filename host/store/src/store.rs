//! An open database: one writer, and a pool of readers.

use std::path::Path;

use crate::readers::Readers;
use crate::writer::Writer;
use crate::{Error, Result, schema};

/// A write returns once it is committed, so what it acknowledged survives `kill -9`.
pub struct Store {
    // Dropped first, so that the writer's connection is the last and folds the log into the file.
    pub(crate) readers: Readers,
    pub(crate) writer: Writer,
}

impl Store {
    /// Opens the database, creating or migrating it. One from a newer Neo is refused untouched.
    pub fn open(path: &Path) -> Result<Self> {
        let cannot_open = |cause: String| Error::Open {
            path: path.to_owned(),
            cause,
        };
        let writer = Writer::start(schema::open(path).map_err(cannot_open)?);
        Ok(Self {
            readers: Readers::new(path),
            writer: writer.map_err(|error| cannot_open(error.to_string()))?,
        })
    }
}
