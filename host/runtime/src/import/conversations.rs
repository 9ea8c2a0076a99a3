//! Copies the Python Neo's conversations into the database.

use std::path::Path;

use neo_protocol::{ConversationId, Message, limits};
use neo_python_neo::conversation::SavedMessage;
use neo_store::{Merged, Store};

use super::report::{ImportOutcome, ImportResult, read, stem};

pub(super) async fn import(store: &Store, file: &Path) -> ImportResult {
    let cid: ConversationId = stem(file)
        .parse()
        .map_err(|failure| format!("{failure}; rename the file"))?;
    let said: Vec<SavedMessage> = read(file, limits::IMPORTED_CONVERSATION_BYTES)?;
    if said.is_empty() {
        return Ok((ImportOutcome::Skipped, vec!["it is empty".into()]));
    }
    let merged = store
        .merge_transcript(&cid, said.into_iter().map(Message::from).collect())
        .await;
    match merged.map_err(|error| error.to_string())? {
        Merged::Added(0) => Ok((ImportOutcome::Unchanged, Vec::new())),
        Merged::Added(_) => Ok((ImportOutcome::Imported, Vec::new())),
        Merged::Differs => {
            Err("Neo has other messages under this id; rename the file to keep both".into())
        }
        Merged::BadTime(index) => Err(format!(
            "{}: the `ts` of message {} is not a time like 2025-01-31T12:00:00+00:00",
            file.display(),
            index + 1
        )),
    }
}
