//! Copies the database while it is in use.

use std::path::PathBuf;

use crate::{Error, Result, Store, changes};

impl Store {
    /// Writes a copy of it as it is at one moment, while others go on writing, and checks that copy.
    /// Its open turns are marked, since they go on to do more than the copy knows of.
    /// Returns each path and content that its undo log refers to.
    pub async fn copy_to(&self, path: PathBuf) -> Result<Vec<(String, String)>> {
        let copy = move |db: &rusqlite::Connection| {
            db.execute("VACUUM INTO ?", [path.to_string_lossy()])?;
            let copy = rusqlite::Connection::open(path)?;
            copy.execute_batch(
                "UPDATE turns SET setting = json_set(setting, '$.is_a_copy', json('true')) WHERE owner IS NOT NULL",
            )?;
            let verdict: String = copy.query_row("PRAGMA integrity_check", [], |row| row.get(0))?;
            Ok((verdict, changes::contents(&copy)?))
        };
        // Its errors are about the copy's disk, so they get no remedy that names the home.
        let copied: rusqlite::Result<_> = self.readers.read(move |db| Ok(copy(db))).await?;
        match copied.map_err(|error| Error::Copy(error.to_string()))? {
            (verdict, contents) if verdict == "ok" => Ok(contents),
            (verdict, _) => Err(Error::Damaged(verdict)),
        }
    }
}
