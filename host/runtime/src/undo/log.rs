//! Takes back the file changes of a call that failed, met a conflict, or whose process was killed.

use std::path::PathBuf;
use std::sync::Arc;

use neo_policy::sandbox::JournalId;
use neo_protocol::task::blocking;
use neo_protocol::{Failure, FileChange, TurnId, display_name, random_hex, text};
use neo_store::{Addition, ChangesetState, Store};
use neo_workspace::{Pending, Rollback, UndoStore};

use super::locks::{LockManager, owner_name};
use crate::home::{Home, Process, Workspace};

pub(crate) struct UndoLog {
    folder: PathBuf,
    pub workspace: Workspace,
    pub(super) store: Arc<Store>,
    pub(super) process: Arc<Process>,
    pub locks: LockManager,
}

impl UndoLog {
    pub fn open(
        home: &Home,
        workspace: Workspace,
        store: Arc<Store>,
        process: Arc<Process>,
    ) -> Result<Arc<Self>, Failure> {
        let locks = LockManager::open(home, &workspace.path)?;
        let log = Self {
            folder: home.undo(),
            workspace,
            store,
            process,
            locks,
        };
        log.files().rescue();
        Ok(Arc::new(log))
    }

    /// Rolls back the calls of processes that died, frees their locks, and says what was done. A living
    /// one's are left alone.
    pub async fn recover(&self) -> Result<Vec<String>, Failure> {
        let is_abandoned = |name: &String| !self.process.is_alive(owner_of(name));
        let store = self.files();
        let locks = &self.locks;
        if !store.pending()?.iter().any(is_abandoned)
            && locks.dead_owners(&self.process)?.is_empty()
        {
            return Ok(Vec::new());
        }
        let _lock = self.lock().await?;
        // Before their journals are listed, so that none of those is missed.
        let mut dead = locks.dead_owners(&self.process)?;
        let mut abandoned: Vec<String> =
            store.pending()?.into_iter().filter(is_abandoned).collect();
        // The latest first, as each may have changed what an earlier one left.
        abandoned.sort_by(|a, b| b.split('-').nth(1).cmp(&a.split('-').nth(1)));
        let mut news = Vec::new();
        for name in abandoned {
            if self.store.is_committed(&name)? {
                store.close(&name);
                continue;
            }
            let journal = JournalId {
                folder: self.folder.clone(),
                name,
                title: String::new(),
            };
            match self.roll_back(&journal, None, Vec::new(), true).await {
                Ok(told) => news.extend(told.map(|told| format!("a call was cut off, and {told}"))),
                Err(failure) => {
                    dead.retain(|owner| owner_name(*owner) != owner_of(&journal.name));
                    news.push(format!(
                        "a call was cut off, and its changes cannot be rolled back yet: {failure}"
                    ));
                }
            }
        }
        locks.release_owners(&dead)?;
        Ok(news)
    }

    /// Drops the entries of the undo log from before its last `days` days, or past `bytes`, with their contents.
    pub async fn collect(&self, days: u16, bytes: u64) -> Result<(), Failure> {
        let _lock = self.lock().await?;
        let store = self.files();
        let listing = self.files();
        let in_use_since = store.in_use_since()?;
        let wanted = self
            .store
            .trim_changesets(days, bytes, move || listing.pending().ok())
            .await?;
        blocking(move || {
            store.collect(&wanted, in_use_since);
            Ok(())
        })
        .await
    }

    /// Leaves no trace, since the call will run again. After a failure the journal is still open.
    pub async fn roll_back_for_a_restart(&self, journal: &JournalId) -> Result<(), Failure> {
        let store = self.files();
        let name = journal.name.clone();
        if blocking(move || Pending::discard(&store, &name)).await? {
            return Ok(());
        }
        Err(Failure::failed(
            "it had to give way to another call, and cannot start again",
        ))
    }

    /// Returns what the person should know of it, if anything.
    pub async fn roll_back(
        &self,
        journal: &JournalId,
        turn: Option<TurnId>,
        lasting: Vec<String>,
        crashed: bool,
    ) -> Result<Option<String>, Failure> {
        let store = self.files();
        let name = journal.name.clone();
        // After a crash Neo is less sure whose changes they are, so it keeps what it takes back.
        let undo = move || {
            Pending::open(&store, &name)?
                .map(|pending| Ok((pending.roll_back(crashed)?, pending)))
                .transpose()
        };
        let (rollback, pending) = blocking(undo).await?.unzip();
        let Rollback {
            changes,
            kept,
            contested,
            unattributed,
        } = rollback.unwrap_or_default();
        let entry = |state, changes, kept| Addition {
            state,
            changes,
            kept,
            lasting: Vec::new(),
            ..self.addition(journal, pending.as_ref(), turn, Vec::new())
        };
        let mut lasting = self
            .addition(journal, pending.as_ref(), turn, lasting)
            .lasting;
        let mut told = Vec::new();
        if !kept.is_empty() {
            told.push(format!(
                "its changes were rolled back, except for {}",
                text::some_of(&kept)
            ));
        }
        // After a power cut the journal cannot tell whose the contested ones are, and they may be half written.
        let logs_contested = crashed && !contested.is_empty();
        let taken = if crashed { changes } else { Vec::new() };
        let noted = if logs_contested {
            Vec::new()
        } else {
            kept.clone()
        };
        if !taken.is_empty() || !noted.is_empty() || !lasting.is_empty() && unattributed.is_empty()
        {
            let paths = listed(&taken);
            let lasting = std::mem::take(&mut lasting);
            let id = self
                .store
                .add_changes(Addition {
                    lasting,
                    ..entry(ChangesetState::RolledBack, taken, noted)
                })
                .await?;
            if !paths.is_empty() {
                let start = if told.is_empty() {
                    "its changes were rolled back; "
                } else {
                    ""
                };
                told.push(format!(
                    "{start}that took back {paths}, which `neo redo {id}` restores"
                ));
            }
        }
        if logs_contested {
            let id = self
                .store
                .add_changes(entry(ChangesetState::Done, contested, kept))
                .await?;
            told.push(format!("`neo undo {id} --force` takes back what was kept"));
        }
        if !unattributed.is_empty() {
            let paths = listed(&unattributed);
            let id = self
                .store
                .add_changes(Addition {
                    lasting,
                    ..entry(ChangesetState::Done, unattributed, Vec::new())
                })
                .await?;
            told.push(format!(
                "what changed while its command ran was kept, since it may be your own work: {paths}; `neo undo {id}` takes that back"
            ));
        }
        if let Some(pending) = pending {
            pending.close();
        }
        Ok((!told.is_empty()).then(|| told.join("; ")))
    }

    pub fn addition(
        &self,
        journal: &JournalId,
        pending: Option<&Pending>,
        turn: Option<TurnId>,
        mut lasting: Vec<String>,
    ) -> Addition {
        lasting.extend(pending.iter().flat_map(|pending| pending.lasting.clone()));
        let (workspace, title) = pending
            .map_or((&self.workspace.path, &journal.title), |pending| {
                (&pending.workspace, &pending.title)
            });
        Addition {
            to: None,
            journal: journal.name.clone(),
            workspace: workspace.display().to_string(),
            title: title.clone(),
            turn,
            state: ChangesetState::Done,
            changes: Vec::new(),
            lasting,
            kept: Vec::new(),
        }
    }

    /// Its name has its owner, so that others can tell whether it is abandoned, and then its time.
    pub fn new_journal(&self, title: String) -> Result<JournalId, Failure> {
        let now = std::time::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_micros();
        let name = format!("{}-{now:020}-{}", self.process.name()?, random_hex::<4>()?);
        Ok(JournalId {
            folder: self.folder.clone(),
            name,
            title,
        })
    }

    /// The journals, and the earlier contents of files.
    pub fn files(&self) -> UndoStore {
        UndoStore::new(self.folder.clone())
    }

    /// Take any locks on files first, since a call that holds those may be waiting for this.
    pub async fn lock(&self) -> Result<std::fs::File, Failure> {
        let store = self.files();
        blocking(move || store.lock()).await
    }
}

fn owner_of(journal: &str) -> &str {
    journal.split('-').next().unwrap_or_default()
}

fn listed(changes: &[FileChange]) -> String {
    let paths: Vec<String> = changes
        .iter()
        .map(|change| format!("`{}`", display_name(&change.path)))
        .collect();
    text::some_of(&paths)
}
