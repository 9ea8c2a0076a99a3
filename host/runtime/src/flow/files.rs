//! Labels that stay with a file across conversations, for as long as it has the content that a call left in it.

use std::collections::HashMap;
use std::path::Path;

use neo_policy::flow::{Labels, Source};
use neo_protocol::{Failure, FileChange, FileState};
use neo_store::{LabelledFile, Store};
use serde_json::json;

#[derive(Clone, Copy)]
pub(crate) struct FileLabels<'a> {
    pub store: &'a Store,
    pub workspace: &'a Path,
}

impl FileLabels<'_> {
    pub fn are_any(&self) -> Result<bool, Failure> {
        Ok(self.store.has_labelled_files_in(&self.absolute(""))?)
    }

    /// The files that may hold something from beyond the workspace.
    pub fn foreign(&self) -> Result<Vec<String>, Failure> {
        let paths = self.store.foreign_files_in(&self.absolute(""))?;
        Ok(paths
            .iter()
            .map(|path| self.relative(path).to_owned())
            .collect())
    }

    /// Of these files, as they are now.
    pub fn of<'p>(&self, paths: impl IntoIterator<Item = &'p String>) -> Result<Labels, Failure> {
        let mut labels = Labels::default();
        for path in paths {
            self.add_current(
                &mut labels,
                self.store.labels_of_file(&self.absolute(path))?,
            );
        }
        Ok(labels)
    }

    /// Of each file whose path is `wanted`, as it is now.
    pub fn of_all(&self, wanted: impl Fn(&str) -> bool) -> Result<Labels, Failure> {
        let mut labels = Labels::default();
        let mut files = self.store.labelled_files_in(&self.absolute(""))?;
        files.retain(|file| wanted(self.relative(&file.path)));
        self.add_current(&mut labels, files);
        Ok(labels)
    }

    /// Of any content that these files have had.
    pub fn ever_of<'p>(
        &self,
        paths: impl IntoIterator<Item = &'p String>,
    ) -> Result<Labels, Failure> {
        let mut labels = Labels::default();
        for path in paths {
            self.store
                .labels_of_file(&self.absolute(path))?
                .iter()
                .for_each(|file| labels.add(&labels_in(file)));
        }
        Ok(labels)
    }

    /// The labels that each changed path had before.
    pub fn before<'c>(
        &self,
        changes: &'c [FileChange],
    ) -> Result<Vec<(&'c FileChange, Labels)>, Failure> {
        let mut earlier = Vec::new();
        for change in changes {
            let Some(hash) = hash_of(&change.before) else {
                continue;
            };
            let versions = self.store.labels_of_file(&self.absolute(&change.path))?;
            earlier.extend(
                versions
                    .iter()
                    .find(|file| file.hash == hash)
                    .map(|file| (change, labels_in(file))),
            );
        }
        Ok(earlier)
    }

    /// What to store for a call's changes. A file keeps its `earlier` labels through an edit or a move.
    pub fn after(
        &self,
        changes: &[FileChange],
        earlier: &[(&FileChange, Labels)],
        left: Labels,
    ) -> Vec<LabelledFile> {
        let left =
            left.without(|source| matches!(source, Source::Conversation | Source::Instructions(_)));
        let by_path: HashMap<&str, &Labels> = earlier
            .iter()
            .map(|(change, labels)| (&*change.path, labels))
            .collect();
        let by_content: HashMap<&str, &Labels> = earlier
            .iter()
            .filter_map(|(change, labels)| Some((hash_of(&change.before)?, labels)))
            .collect();
        let labelled = |change: &FileChange| {
            let hash = hash_of(&change.after)?;
            let size = change.after.size();
            let kept = [by_path.get(&*change.path), by_content.get(hash)]
                .into_iter()
                .flatten();
            let labels = kept.fold(left.clone(), |labels, kept| labels.with(kept));
            (!labels.is_empty() && size > 0).then(|| LabelledFile {
                path: self.absolute(&change.path),
                hash: hash.into(),
                size,
                is_foreign: labels.has_a_foreign_source(),
                labels: json!(labels).to_string(),
            })
        };
        changes.iter().filter_map(labelled).collect()
    }

    fn add_current(&self, labels: &mut Labels, files: Vec<LabelledFile>) {
        for file in files {
            let own = labels_in(&file);
            // Hashing is the slow part, so it comes last.
            if !own.lie_within(labels)
                && neo_workspace::has_content(
                    self.workspace,
                    self.relative(&file.path),
                    file.size,
                    &file.hash,
                )
            {
                labels.add(&own);
            }
        }
    }

    fn absolute(&self, path: &str) -> String {
        format!("{}/{path}", self.workspace.display())
    }

    fn relative<'p>(&self, absolute: &'p str) -> &'p str {
        absolute
            .get(self.workspace.to_string_lossy().len() + 1..)
            .unwrap_or_default()
    }
}

/// Commands are not watched for these, or a package that was installed would make every later one a question.
pub(crate) fn belongs_to_a_tool(path: &str) -> bool {
    let folders = [
        ".git",
        "node_modules",
        "site-packages",
        "__pycache__",
        "target",
        ".venv",
        "venv",
    ];
    path.split('/').any(|name| folders.contains(&name))
}

fn hash_of(state: &FileState) -> Option<&str> {
    match state {
        FileState::File { hash, .. } => Some(hash),
        _ => None,
    }
}

fn labels_in(file: &LabelledFile) -> Labels {
    serde_json::from_str(&file.labels).unwrap_or_else(|_| Labels::unknown())
}
