//! The undo log's entries, as a person is shown them.

use std::collections::BTreeSet;
use std::fmt;

use neo_protocol::{FileChange, FileState, TurnId, display_name, text};
use neo_store::{Changeset, ChangesetState};
use serde::Serialize;
use utoipa::ToSchema;

const CHANGES: [&str; 3] = ["created", "changed", "deleted"];

/// One turn or run in the log.
#[derive(Debug, Serialize, ToSchema)]
pub struct LogEntry {
    pub id: i64,
    pub ts: String,
    pub title: String,
    pub turn: Option<TurnId>,
    pub state: ChangesetState,
    pub files: Vec<LoggedFile>,
    pub irreversible: Vec<String>,
    /// What a rollback left in place, and why.
    pub kept: Vec<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct LoggedFile {
    pub path: String,
    /// `created`, `changed` or `deleted`.
    pub change: &'static str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_folder: bool,
}

#[derive(Debug, Serialize, ToSchema)]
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

#[derive(Debug, Serialize, ToSchema)]
pub struct Restored {
    #[serde(flatten)]
    pub entry: LogEntry,
    /// The later work that force overwrote. Going the other way brings it back.
    pub overwritten: Vec<String>,
}

impl From<Changeset> for LogEntry {
    fn from(
        Changeset {
            id,
            title,
            turn,
            ts,
            state,
            changes,
            lasting,
            kept,
        }: Changeset,
    ) -> Self {
        let file = |change: FileChange| LoggedFile {
            change: match (&change.before, &change.after) {
                (FileState::Absent, _) => "created",
                (_, FileState::Absent) => "deleted",
                _ => "changed",
            },
            is_folder: [&change.before, &change.after]
                .iter()
                .all(|state| matches!(state, FileState::Folder { .. } | FileState::Absent)),
            path: display_name(&change.path),
        };
        let files = changes
            .into_iter()
            .filter(|change| change.before != change.after)
            .map(file)
            .collect();
        Self {
            id,
            ts,
            title,
            turn,
            state,
            files,
            irreversible: lasting,
            kept,
        }
    }
}

impl LogEntry {
    pub fn list(entries: &[Self]) -> String {
        if entries.is_empty() {
            return "No neuro has changed anything in this workspace.".into();
        }
        entries
            .iter()
            .map(Self::to_string)
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// `verbs` are the words for what it created, changed and deleted.
    fn write_details(&self, formatter: &mut fmt::Formatter<'_>, verbs: [&str; 3]) -> fmt::Result {
        for (change, verb) in CHANGES.into_iter().zip(verbs) {
            let paths: Vec<String> = self
                .files
                .iter()
                .filter(|file| file.change == change && repository_of(&file.path).is_none())
                .map(|file| file.path.clone())
                .collect();
            if !paths.is_empty() {
                write!(
                    formatter,
                    "\n    {verb} {}",
                    text::one_line(&text::some_of(&paths))
                )?;
            }
        }
        let repositories: BTreeSet<&str> = self
            .files
            .iter()
            .filter_map(|file| repository_of(&file.path))
            .collect();
        for repository in repositories {
            write!(
                formatter,
                "\n    {} git's files in {}",
                verbs[1],
                text::one_line(repository)
            )?;
        }
        let notes = self
            .irreversible
            .iter()
            .map(|what| ("cannot be undone:", what))
            .chain(self.kept.iter().map(|what| ("kept", what)));
        notes.into_iter().try_for_each(|(label, what)| {
            write!(formatter, "\n    {label} {}", text::one_line(what))
        })
    }
}

/// The `.git` that a path lies in. One commit changes a dozen files there, which would hide the person's own.
fn repository_of(path: &str) -> Option<&str> {
    let start = if path.starts_with(".git/") {
        0
    } else {
        path.find("/.git/")? + 1
    };
    path.get(..start + ".git".len())
}

impl fmt::Display for LogEntry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = if self.state == ChangesetState::Done {
            String::new()
        } else {
            format!("({}) ", self.state.name())
        };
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
        let LogEntry {
            id, title, state, ..
        } = &self.entry;
        let (done, other_way) = if *state == ChangesetState::Done {
            ("Redid", "undo")
        } else {
            ("Undid", "redo")
        };
        write!(formatter, "{done} entry {id}: {}", text::one_line(title))?;
        self.entry.write_details(
            formatter,
            if *state == ChangesetState::Done {
                CHANGES
            } else {
                ["removed", "restored", "brought back"]
            },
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
