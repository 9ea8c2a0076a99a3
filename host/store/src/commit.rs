//! All that a call leaves in the database, stored together or not at all.

use rusqlite::Connection;

use crate::{
    Addition, LabelledFile, NewRecording, Result, Store, ValueChanges, audit, changes, file_labels,
    recordings, values,
};

pub struct Commit {
    /// Its part of the undo log, if it has one.
    pub addition: Option<Addition>,
    pub values: Vec<ValueChanges>,
    pub labelled_files: Vec<LabelledFile>,
    /// So that a call whose changes were kept is never made again.
    pub recording: Option<NewRecording>,
    /// As for [`Store::audit`].
    pub audit: Box<dyn Iterator<Item = (String, String)> + Send>,
}

impl Store {
    /// Returns the changeset's id, if there is an addition.
    pub async fn commit(&self, commit: Commit) -> Result<Option<i64>> {
        let work = move |db: &Connection| {
            for changes in commit.values {
                values::apply(db, changes)?;
            }
            file_labels::put(db, &commit.labelled_files)?;
            if let Some(recording) = &commit.recording {
                recordings::put(db, recording)?;
            }
            audit::insert(db, commit.audit)?;
            commit
                .addition
                .map(|addition| changes::add(db, addition))
                .transpose()
        };
        self.writer.write(work).await
    }
}
