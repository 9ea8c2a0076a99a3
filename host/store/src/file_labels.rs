//! The data-flow labels of files, which outlast the conversation that wrote them.

use neo_protocol::limits;
use rusqlite::{Connection, Row, params};

use crate::{Result, Store};

#[derive(Debug, Clone)]
pub struct LabelledFile {
    /// It is absolute.
    pub path: String,
    /// Of the content that the labels are for.
    pub hash: String,
    pub size: u64,
    /// As JSON.
    pub labels: String,
    pub is_foreign: bool,
}

impl Store {
    /// One for each content that the file has had.
    pub fn labels_of_file(&self, path: &str) -> Result<Vec<LabelledFile>> {
        let sql = "SELECT path, hash, size, labels, is_foreign FROM file_labels WHERE path = ?";
        self.readers
            .look_up(|db| db.prepare_cached(sql)?.query_map([path], read)?.collect())
    }

    pub fn has_labelled_files_in(&self, folder: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM file_labels WHERE path >= ? AND path < ?";
        self.readers
            .look_up(|db| db.prepare_cached(sql)?.exists(range(folder)))
    }

    pub fn labelled_files_in(&self, folder: &str) -> Result<Vec<LabelledFile>> {
        let sql = "SELECT path, hash, size, labels, is_foreign FROM file_labels WHERE path >= ? AND path < ?";
        self.readers.look_up(|db| {
            db.prepare_cached(sql)?
                .query_map(range(folder), read)?
                .collect()
        })
    }

    pub fn foreign_files_in(&self, folder: &str) -> Result<Vec<String>> {
        let sql =
            "SELECT DISTINCT path FROM file_labels WHERE is_foreign AND path >= ? AND path < ?";
        self.readers.look_up(|db| {
            db.prepare_cached(sql)?
                .query_map(range(folder), |row| row.get(0))?
                .collect()
        })
    }
}

/// `0` is the character after `/`.
fn range(folder: &str) -> [String; 2] {
    ['/', '0'].map(|end| format!("{}{end}", folder.trim_end_matches('/')))
}

fn read(row: &Row<'_>) -> rusqlite::Result<LabelledFile> {
    Ok(LabelledFile {
        path: row.get(0)?,
        hash: row.get(1)?,
        size: row.get(2)?,
        labels: row.get(3)?,
        is_foreign: row.get(4)?,
    })
}

pub(crate) fn put(db: &Connection, files: &[LabelledFile]) -> rusqlite::Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let sql = "INSERT OR REPLACE INTO file_labels (path, hash, size, labels, is_foreign) VALUES (?, ?, ?, ?, ?)";
    for file in files {
        db.prepare_cached(sql)?.execute(params![
            file.path,
            file.hash,
            file.size,
            file.labels,
            file.is_foreign
        ])?;
    }
    let oldest = db.last_insert_rowid() - i64::from(limits::LABELLED_VERSIONS);
    db.prepare_cached("DELETE FROM file_labels WHERE id <= ?")?
        .execute([oldest])
        .map(drop)
}
