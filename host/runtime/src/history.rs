//! `log`, `diff`, `undo` and `redo`, for the command line, the chat and HTTP alike.

use std::fmt;

use neo_locks::{LockMode, LockSet, Locks};
use neo_policy::sandbox::JournalId;
use neo_protocol::{Failure, FileChange, FileState, TurnId, display_name, limits, text};
use neo_store::{Changeset, Pick, State};
use neo_workspace::Restore;
use serde::Serialize;

use crate::blocking;
use crate::{Runtime, diff};

const CHANGES: [&str; 3] = ["created", "changed", "deleted"];

/// One turn or run in the log.
#[derive(Debug, Serialize)]
pub struct LogEntry {
    pub id: i64,
    pub ts: String,
    pub title: String,
    pub turn: Option<TurnId>,
    pub state: State,
    pub files: Vec<LoggedFile>,
    pub irreversible: Vec<String>,
    /// What a rollback left in place, and why.
    pub kept: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct LoggedFile {
    pub path: String,
    /// `created`, `changed` or `deleted`.
    pub change: &'static str,
}

#[derive(Debug, Serialize)]
pub struct Diff {
    pub id: i64,
    /// In the unified format.
    pub diff: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Undo,
    Redo,
}

#[derive(Debug, Serialize)]
pub struct Restored {
    #[serde(flatten)]
    pub entry: LogEntry,
    /// The later work that force overwrote. Going the other way brings it back.
    pub overwritten: Vec<String>,
}

impl Runtime {
    /// The workspace's changes, newest first.
    pub async fn log(&self, limit: u32) -> Result<Vec<LogEntry>, Failure> {
        Ok(self
            .0
            .store
            .changesets(self.workspace_key(), limit)
            .await?
            .into_iter()
            .map(LogEntry::from)
            .collect())
    }

    /// One entry's changes; by default, those that `undo` would take back.
    pub async fn diff(&self, id: Option<i64>) -> Result<Diff, Failure> {
        let (changeset, store) = (self.pick(id, Pick::Latest, "show").await?, self.undo_store());
        blocking(move || Ok(Diff { id: changeset.id, diff: diff::unified(&store, &changeset.changes)? }))
            .await
    }

    /// Undoes or redoes an entry, whole or not at all. Where that would destroy later work it fails as
    /// `denied`, unless forced.
    pub async fn restore(
        &self,
        direction: Direction,
        id: Option<i64>,
        force: bool,
    ) -> Result<Restored, Failure> {
        let runtime = self.clone();
        // A task of its own, so that a caller who hangs up cannot leave it half done.
        let restoring = tokio::spawn(async move { runtime.restore_now(direction, id, force).await });
        restoring.await.map_err(Failure::bug)?
    }

    async fn restore_now(
        &self,
        direction: Direction,
        id: Option<i64>,
        force: bool,
    ) -> Result<Restored, Failure> {
        self.recover().await?;
        let (verb, default, state) = match direction {
            Direction::Undo => ("undo", Pick::Latest, State::Undone),
            Direction::Redo => ("redo", Pick::LastUndone, State::Done),
        };
        let (Changeset { id, state: was, changes, .. }, _locks) =
            self.pick_and_lock(id, default, verb).await?;
        if (was == State::Done) == (state == State::Done) {
            return Err(Failure::failed(format!("entry {id} is {} already", was.name())));
        }
        if changes.is_empty() {
            return Err(Failure::failed(format!("entry {id} has no file changes to {verb}")));
        }
        // A redo is the undo of the changes turned round.
        let oriented = move |changes: Vec<FileChange>| match direction {
            Direction::Undo => changes,
            Direction::Redo => changes.into_iter().map(FileChange::reversed).collect(),
        };
        let (store, workspace) = (self.undo_store(), self.0.workspace.clone());
        let restore =
            blocking(move || Restore::prepare(&store, &workspace, oriented(changes), force)).await?;
        let overwritten = restore.conflicts.clone();
        if !overwritten.is_empty() && !force {
            let names: Vec<String> = overwritten.iter().map(|path| format!("`{path}`")).collect();
            return Err(Failure::denied(format!(
                "nothing was changed, because there is later work in {}",
                text::some_of(&names)
            ))
            .remedy(format!("to {verb} entry {id} anyway, add --force, which keeps what it overwrites")));
        }

        let place = JournalId {
            folder: self.0.home.undo(),
            name: self.journal_name()?,
            title: format!("{verb} {id}"),
        };
        let (name, title) = (place.name.clone(), place.title.clone());
        let applied = async {
            let changes = blocking(move || restore.apply(&name, &title).map(|()| restore.changes)).await?;
            Ok::<_, Failure>(
                self.0.store.set_changeset_state(id, state, oriented(changes), place.name.clone()).await?,
            )
        };
        if let Err(failure) = applied.await {
            self.roll_back(&place, None, Vec::new(), false).await?;
            return Err(failure);
        }
        self.undo_store().close(&place.name);
        Ok(Restored { entry: self.pick(Some(id), default, verb).await?.into(), overwritten })
    }

    /// An entry, with no call at work on its files and no other undo under way.
    async fn pick_and_lock(
        &self,
        id: Option<i64>,
        default: Pick,
        verb: &str,
    ) -> Result<(Changeset, (Locks, std::fs::File)), Failure> {
        let file = |change: &FileChange| self.0.locks.file(&change.path);
        let mut changeset = self.pick(id, default, verb).await?;
        loop {
            let mut wanted = LockSet::default();
            if changeset.changes.len() > limits::LOCKS_ON_FOLDERS {
                wanted.add(&self.0.locks.file(""), LockMode::Write);
            } else {
                changeset.changes.iter().for_each(|change| wanted.add(&file(change), LockMode::Replace));
            }
            let locks = (self.wait_for_locks(&wanted).await?, self.lock_undo().await?);
            // Meanwhile its turn may have added to it, or another entry may have become the latest.
            changeset = self.pick(id, default, verb).await?;
            if changeset.changes.iter().all(|change| wanted.covers(&file(change), LockMode::Replace)) {
                return Ok((changeset, locks));
            }
        }
    }

    async fn pick(&self, id: Option<i64>, default: Pick, verb: &str) -> Result<Changeset, Failure> {
        let found = self.0.store.changeset(self.workspace_key(), id.map_or(default, Pick::Id)).await?;
        found.ok_or_else(|| match id {
            Some(id) => {
                Failure::invalid_input(format!("this workspace has no entry {id}; `neo log` lists them"))
            }
            None => Failure::failed(format!("there is nothing to {verb} in this workspace")),
        })
    }

    pub(crate) fn workspace_key(&self) -> String {
        self.0.workspace.display().to_string()
    }
}

impl From<Changeset> for LogEntry {
    fn from(Changeset { id, title, turn, ts, state, changes, lasting, kept }: Changeset) -> Self {
        let file = |change: FileChange| LoggedFile {
            change: match (&change.before, &change.after) {
                (FileState::Absent, _) => "created",
                (_, FileState::Absent) => "deleted",
                _ => "changed",
            },
            path: display_name(&change.path),
        };
        let files = changes.into_iter().filter(|change| change.before != change.after).map(file).collect();
        Self { id, ts, title, turn, state, files, irreversible: lasting, kept }
    }
}

impl LogEntry {
    pub fn list(entries: &[Self]) -> String {
        if entries.is_empty() {
            return "No neuro has changed anything in this workspace.".into();
        }
        entries.iter().map(Self::to_string).collect::<Vec<_>>().join("\n")
    }

    /// `verbs` are the words for what it created, changed and deleted.
    fn write_details(&self, formatter: &mut fmt::Formatter<'_>, verbs: [&str; 3]) -> fmt::Result {
        for (change, verb) in CHANGES.into_iter().zip(verbs) {
            let paths: Vec<String> = self
                .files
                .iter()
                .filter(|file| file.change == change)
                .map(|file| file.path.clone())
                .collect();
            if !paths.is_empty() {
                write!(formatter, "\n    {verb} {}", text::one_line(&text::some_of(&paths)))?;
            }
        }
        let notes = self
            .irreversible
            .iter()
            .map(|what| ("cannot be undone:", what))
            .chain(self.kept.iter().map(|what| ("kept", what)));
        notes
            .into_iter()
            .try_for_each(|(label, what)| write!(formatter, "\n    {label} {}", text::one_line(what)))
    }
}

impl fmt::Display for LogEntry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state =
            if self.state == State::Done { String::new() } else { format!("({}) ", self.state.name()) };
        write!(
            formatter,
            "{:<3} {}  {state}{}",
            self.id,
            self.ts.replace('T', " ").replace("+00:00", " UTC"),
            text::one_line(&self.title)
        )?;
        self.write_details(formatter, CHANGES)
    }
}

impl fmt::Display for Restored {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LogEntry { id, title, state, .. } = &self.entry;
        let (done, other_way) = if *state == State::Done { ("Redid", "undo") } else { ("Undid", "redo") };
        write!(formatter, "{done} entry {id}: {}", text::one_line(title))?;
        self.entry.write_details(
            formatter,
            if *state == State::Done { CHANGES } else { ["removed", "restored", "brought back"] },
        )?;
        if !self.overwritten.is_empty() {
            let paths = text::one_line(&text::some_of(&self.overwritten));
            write!(
                formatter,
                "\nThat overwrote later work in {paths}. `neo {other_way} {id}` brings it back."
            )?;
        }
        Ok(())
    }
}
