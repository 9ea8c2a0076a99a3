//! `log`, `diff`, `undo` and `redo`, for the command line, the chat and HTTP alike.

use std::sync::Arc;

use neo_locks::{LockMode, LockSet, Locks};
use neo_protocol::task::{blocking, uninterrupted};
use neo_protocol::{
    ConversationId, Failure, FileChange, FileState, TurnId, display_name, limits, text,
};
use neo_store::{Changeset, ChangesetSelector, ChangesetState};
use neo_workspace::Restore;

use super::diff;
use super::entries::{Diff, Direction, LogEntry, Restored};
use super::log::UndoLog;

impl UndoLog {
    /// The workspace's changes, newest first.
    pub async fn entries(&self, limit: u32) -> Result<Vec<LogEntry>, Failure> {
        Ok(self
            .store
            .changesets(self.workspace.key(), limit)
            .await?
            .into_iter()
            .map(LogEntry::from)
            .collect())
    }

    pub async fn entries_of(
        &self,
        cid: &ConversationId,
        from: Option<TurnId>,
        limit: u32,
    ) -> Result<Vec<LogEntry>, Failure> {
        let found = (self.store).changesets_in(self.workspace.key(), cid, from, limit);
        Ok(found.await?.into_iter().map(LogEntry::from).collect())
    }

    /// A file as an entry left it.
    pub async fn file(&self, id: i64, path: String) -> Result<Vec<u8>, Failure> {
        let changeset = self
            .pick(Some(id), ChangesetSelector::Latest, "show")
            .await?;
        let is_it = |own: &FileChange| {
            display_name(&own.path) == path && matches!(own.after, FileState::File { .. })
        };
        let shown = text::shorten(&path, 200).into_owned();
        let change =
            changeset.changes.into_iter().find(is_it).ok_or_else(|| {
                Failure::invalid_input(format!("entry {id} wrote no file `{shown}`"))
            })?;
        let store = self.files();
        let most = limits::ATTACHMENT_BYTES;
        let content = blocking(move || store.content(&change.after, most as u64)).await?;
        content.ok_or_else(|| {
            Failure::quota(format!(
                "`{shown}` is over {}; take it from the workspace",
                limits::size(most)
            ))
        })
    }

    /// One entry's changes, to one file or to all; by default, those that `undo` would take back.
    pub async fn diff(&self, id: Option<i64>, path: Option<String>) -> Result<Diff, Failure> {
        let mut changeset = self.pick(id, ChangesetSelector::Latest, "show").await?;
        let store = self.files();
        if let Some(path) = path {
            changeset
                .changes
                .retain(|own| display_name(&own.path) == path);
        }
        blocking(move || {
            Ok(Diff {
                id: changeset.id,
                diff: diff::unified(&store, &changeset.changes)?,
            })
        })
        .await
    }

    /// Undoes or redoes an entry, whole or not at all. Where that would destroy later work it fails as
    /// `denied`, unless forced.
    pub async fn restore(
        self: &Arc<Self>,
        direction: Direction,
        id: Option<i64>,
        force: bool,
    ) -> Result<Restored, Failure> {
        let log = self.clone();
        uninterrupted(async move { log.restore_now(direction, id, force).await }).await
    }

    async fn restore_now(
        self: &Arc<Self>,
        direction: Direction,
        id: Option<i64>,
        force: bool,
    ) -> Result<Restored, Failure> {
        self.recover().await?;
        let (verb, default, state) = match direction {
            Direction::Undo => ("undo", ChangesetSelector::Latest, ChangesetState::Undone),
            Direction::Redo => ("redo", ChangesetSelector::LastUndone, ChangesetState::Done),
        };
        let (
            Changeset {
                id,
                state: was,
                changes,
                ..
            },
            _locks,
        ) = self.pick_and_lock(id, default, verb).await?;
        if (was == ChangesetState::Done) == (state == ChangesetState::Done) {
            return Err(Failure::failed(format!(
                "entry {id} is {} already",
                was.name()
            )));
        }
        if changes.is_empty() {
            return Err(Failure::failed(format!(
                "entry {id} has no file changes to {verb}"
            )));
        }
        // A redo is the undo of the changes turned round.
        let oriented = move |changes: Vec<FileChange>| match direction {
            Direction::Undo => changes,
            Direction::Redo => changes.into_iter().map(FileChange::reversed).collect(),
        };
        let store = self.files();
        let workspace = self.workspace.path.clone();
        let restore =
            blocking(move || Restore::prepare(&store, &workspace, oriented(changes), force))
                .await?;
        let overwritten = restore.conflicts.clone();
        if !overwritten.is_empty() && !force {
            let names: Vec<String> = overwritten.iter().map(|path| format!("`{path}`")).collect();
            return Err(Failure::denied(format!(
                "nothing was changed, because there is later work in {}",
                text::some_of(&names)
            ))
            .remedy(format!(
                "to {verb} entry {id} anyway, add --force, which keeps what it overwrites"
            )));
        }

        let journal = self.new_journal(format!("{verb} {id}"))?;
        let name = journal.name.clone();
        let title = journal.title.clone();
        let applied = async {
            let changes =
                blocking(move || restore.apply(&name, &title).map(|()| restore.changes)).await?;
            Ok::<_, Failure>(
                self.store
                    .set_changeset_state(id, state, oriented(changes), journal.name.clone())
                    .await?,
            )
        };
        if let Err(failure) = applied.await {
            self.roll_back(&journal, None, Vec::new(), false).await?;
            return Err(failure);
        }
        self.files().close(&journal.name);
        Ok(Restored {
            entry: self.pick(Some(id), default, verb).await?.into(),
            overwritten,
        })
    }

    /// An entry, with no call at work on its files and no other undo under way.
    async fn pick_and_lock(
        self: &Arc<Self>,
        id: Option<i64>,
        default: ChangesetSelector,
        verb: &str,
    ) -> Result<(Changeset, (Locks, std::fs::File)), Failure> {
        let file = |change: &FileChange| self.locks.file(&change.path);
        let mut changeset = self.pick(id, default, verb).await?;
        loop {
            let mut wanted = LockSet::default();
            if changeset.changes.len() > limits::LOCKS_ON_FOLDERS {
                wanted.add(&self.locks.file(""), LockMode::Write);
            } else {
                changeset
                    .changes
                    .iter()
                    .for_each(|change| wanted.add(&file(change), LockMode::Replace));
            }
            let locks = (self.wait_for_locks(&wanted).await?, self.lock().await?);
            // Meanwhile its turn may have added to it, or another entry may have become the latest.
            changeset = self.pick(id, default, verb).await?;
            if changeset
                .changes
                .iter()
                .all(|change| wanted.covers(&file(change), LockMode::Replace))
            {
                return Ok((changeset, locks));
            }
        }
    }

    async fn pick(
        &self,
        id: Option<i64>,
        default: ChangesetSelector,
        verb: &str,
    ) -> Result<Changeset, Failure> {
        let found = self
            .store
            .changeset(
                self.workspace.key(),
                id.map_or(default, ChangesetSelector::Id),
            )
            .await?;
        found.ok_or_else(|| match id {
            Some(id) => Failure::invalid_input(format!(
                "this workspace has no entry {id}; `neo log` lists them"
            )),
            None => Failure::failed(format!("there is nothing to {verb} in this workspace")),
        })
    }
}
