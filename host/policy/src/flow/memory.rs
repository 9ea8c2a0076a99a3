//! The labels that outlast a turn: on what was said in a conversation, and on the files written in it.

use std::collections::BTreeMap;

use neo_protocol::limits;
use serde::{Deserialize, Serialize};

use super::{Inflow, Labels, Source};
/// What a call may read in the workspace.
pub trait ReadAccess {
    fn shows(&self, path: &str, is_folder: bool) -> bool;

    /// What it may read for itself is nothing new to it, wherever that has been copied.
    fn shows_the_source(&self, source: &Source) -> bool {
        matches!(source, Source::File(path) if !path.is_empty() && !path.contains(['*', '?', '[', '{']) && self.shows(path, false))
    }
}

/// It is a stored format: add only optional keys.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredLabels {
    said: Labels,
    /// By workspace path. One that ends in `/` stands for all under it.
    files: BTreeMap<String, WrittenFile>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct WrittenFile {
    labels: Labels,
    reaches_out: bool,
}

impl StoredLabels {
    /// For one that cannot be read.
    pub fn unknown() -> Self {
        let mut memory = Self {
            said: Labels::unknown(),
            ..Self::default()
        };
        memory.write("/", &Labels::unknown(), true);
        memory
    }

    pub fn said(&self) -> &Labels {
        &self.said
    }

    /// The person's own words carry no label.
    pub fn say(&mut self, labels: &Labels) {
        self.said.add(
            &labels
                .clone()
                .without(|source| *source == Source::Conversation || source.is_in_every_prompt()),
        );
    }

    /// Labels are never taken off, since a later write may keep some of an earlier one.
    pub fn write(&mut self, path: &str, labels: &Labels, reaches_out: bool) {
        if labels.is_empty() && !reaches_out {
            return;
        }
        let has_room = self.files.len() < limits::LABELLED_FILES && path.len() <= 1_000
            || self.files.contains_key(path);
        let written = self
            .files
            .entry(if has_room { path } else { "/" }.to_owned())
            .or_default();
        written.labels.add(labels);
        written.reaches_out |= reaches_out;
    }

    /// Adds what a call could find in files. A command, which has no `rights`, can read them all.
    pub fn read(&self, rights: Option<&impl ReadAccess>, inflow: &mut Inflow) {
        let can_read = |path: &str| {
            rights
                .is_none_or(|rights| rights.shows(path.trim_end_matches('/'), path.ends_with('/')))
        };
        let is_its_own =
            |source: &Source| rights.is_some_and(|rights| rights.shows_the_source(source));
        for (_, written) in self.files.iter().filter(|(path, _)| can_read(path)) {
            inflow.seen.add(&written.labels.clone().without(is_its_own));
            inflow.reaches_out |= written.reaches_out;
        }
    }
}
