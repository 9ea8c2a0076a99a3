use std::fs;
use std::sync::Arc;

use neo_policy::sandbox::JournalId;
use neo_protocol::{FailureKind, FileChange, FileState};
use neo_store::{Addition, Store};
use neo_workspace::{Pending, Restore};
use tempfile::TempDir;

use super::{Direction, UndoLog};
use crate::home::{Home, Process, Workspace};

/// A home, and a workspace that holds `a.txt`.
struct Folders(TempDir);

impl Folders {
    fn new() -> Self {
        let folders = Self(tempfile::tempdir().unwrap());
        fs::create_dir(folders.0.path().join("work")).unwrap();
        folders.write("first");
        folders
    }

    /// Each log stands for a process of its own.
    fn open(&self) -> Arc<UndoLog> {
        let home = Home::new(self.0.path().join("home")).create().unwrap();
        let workspace = Workspace::open(&self.0.path().join("work")).unwrap();
        let store = Arc::new(Store::open(&home.database()).unwrap());
        UndoLog::open(&home, workspace, store, Arc::new(Process::new(home.run()))).unwrap()
    }

    fn write(&self, text: &str) {
        fs::write(self.0.path().join("work/a.txt"), text).unwrap();
    }

    fn read(&self) -> Option<String> {
        fs::read_to_string(self.0.path().join("work/a.txt")).ok()
    }
}

/// Deletes `a.txt` under a journal, and leaves that open as a running call does.
fn delete(log: &UndoLog) -> JournalId {
    let journal = log.new_journal("delete a.txt".into()).unwrap();
    let path = "a.txt".to_owned();
    let contested = false;
    let after = FileState::Folder {
        mode: 0o755,
        attributes: Default::default(),
    };
    let change = FileChange {
        path,
        before: FileState::Absent,
        after,
        contested,
    };
    let restore = Restore::prepare(&log.files(), &log.workspace.path, vec![change], true).unwrap();
    restore.apply(&journal.name, &journal.title).unwrap();
    journal
}

async fn commit(log: &UndoLog, journal: &JournalId) {
    let pending = Pending::open(&log.files(), &journal.name).unwrap().unwrap();
    let addition = log.addition(journal, Some(&pending), None, Vec::new());
    log.store
        .add_changes(Addition {
            changes: pending.changes().unwrap(),
            ..addition
        })
        .await
        .unwrap();
    pending.close();
}

#[tokio::test]
async fn a_failed_call_is_rolled_back_and_leaves_no_entry() {
    let folders = Folders::new();
    let log = folders.open();
    let journal = delete(&log);
    assert_eq!(folders.read(), None);
    assert_eq!(
        log.roll_back(&journal, None, Vec::new(), false)
            .await
            .unwrap(),
        None
    );
    assert_eq!(folders.read().as_deref(), Some("first"));
    assert!(log.entries(10).await.unwrap().is_empty());
}

#[tokio::test]
async fn an_entry_is_undone_and_redone() {
    let folders = Folders::new();
    let log = folders.open();
    commit(&log, &delete(&log)).await;
    assert!(log.diff(None, None).await.unwrap().diff.contains("-first"));
    log.restore(Direction::Undo, None, false).await.unwrap();
    assert_eq!(folders.read().as_deref(), Some("first"));
    log.restore(Direction::Redo, None, false).await.unwrap();
    assert_eq!(folders.read(), None);
}

#[tokio::test]
async fn later_work_is_overwritten_only_by_force_and_is_kept() {
    let folders = Folders::new();
    let log = folders.open();
    commit(&log, &delete(&log)).await;
    folders.write("later");
    assert_eq!(
        log.restore(Direction::Undo, None, false)
            .await
            .unwrap_err()
            .kind,
        FailureKind::Denied
    );
    assert_eq!(folders.read().as_deref(), Some("later"));
    assert_eq!(
        log.restore(Direction::Undo, None, true)
            .await
            .unwrap()
            .overwritten,
        ["a.txt"]
    );
    assert_eq!(folders.read().as_deref(), Some("first"));
    log.restore(Direction::Redo, None, false).await.unwrap();
    assert_eq!(folders.read().as_deref(), Some("later"));
}

#[tokio::test]
async fn a_journal_is_rolled_back_only_once_its_process_has_gone() {
    let folders = Folders::new();
    let dying = folders.open();
    let other = folders.open();
    delete(&dying);
    assert!(other.recover().await.unwrap().is_empty());
    assert_eq!(folders.read(), None);
    drop(dying);
    assert_eq!(other.recover().await.unwrap().len(), 1);
    assert_eq!(folders.read().as_deref(), Some("first"));
}
