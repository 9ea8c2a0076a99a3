//! What the turn's steps have shown and done so far, and what is worth a look before the model is asked.

use neo_sdk::Value;
use neo_sdk::conversation::Signature;
use serde::{Deserialize, Serialize};

use crate::action::{Action, TOOLS};
use crate::message::Message;

/// Every token of a prompt costs time on the machines that run such a model.
const FILES_READ_UNASKED: usize = 6;
const SHOWN_BYTES: usize = 2_000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Note {
    /// Each with its node's id.
    pub actions: Vec<(String, Action)>,
    pub model_calls: u32,
    /// The tools that the model has misused. It would do the same again.
    pub ruled_out: Vec<String>,
    /// It has guessed what only this tool could tell it.
    pub must_use: Option<String>,
}

#[derive(Deserialize)]
pub struct Step {
    note: Option<Note>,
    results: Vec<Value>,
    faults: Vec<Value>,
    pub messages: Vec<String>,
}

pub struct Outcome {
    pub action: Action,
    /// The output, or the error.
    pub result: Result<Value, String>,
    pub is_cut: bool,
    pub is_untrusted: bool,
}

#[derive(Default)]
pub struct Known {
    pub outcomes: Vec<Outcome>,
    pub files: Vec<String>,
    /// The latest.
    pub note: Note,
    tools: Vec<&'static str>,
}

impl Outcome {
    fn of(step: &Step, id: &str, action: &Action) -> Self {
        let found = step.results.iter().rfind(|result| result["id"] == id);
        let fault = step.faults.iter().find(|fault| fault["node"] == id);
        let entry = found.or(fault).unwrap_or(&Value::Null);
        let why = || {
            entry["message"]
                .as_str()
                .unwrap_or("another call was at fault")
                .to_owned()
        };
        Self {
            action: action.clone(),
            result: entry.get("out").cloned().ok_or_else(why),
            is_cut: !entry["cut"].is_null() || entry["out"]["truncated"] == true,
            is_untrusted: entry["untrusted"] == true,
        }
    }

    /// The paths that a listing or a search gave.
    pub fn paths(&self) -> Vec<&str> {
        let mut paths = Vec::new();
        for out in self.result.iter() {
            let entries = ["files", "matches"]
                .iter()
                .flat_map(|key| out[key].as_array())
                .flatten();
            paths.extend(entries.filter_map(|entry| entry.as_str().or(entry["path"].as_str())));
        }
        paths.dedup();
        paths
    }

    /// Of a file that was read, as much as the model is shown, and whether that is all of it.
    pub fn content(&self) -> Option<(&str, bool)> {
        let all = self.result.as_ref().ok()?["content"].as_str()?;
        let shown = &all[..all.floor_char_boundary(SHOWN_BYTES)];
        Some((shown, !self.is_cut && shown.len() == all.len()))
    }
}

impl Known {
    pub fn from_steps(steps: &[Step], catalogue: &[Signature]) -> Self {
        let is_offered = |neuro: &str| catalogue.iter().any(|own| own.name == neuro);
        let mut known = Self {
            tools: TOOLS
                .iter()
                .filter(|(_, neuro)| is_offered(neuro))
                .map(|(tool, _)| *tool)
                .collect(),
            ..Self::default()
        };
        for step in steps {
            let Some(note) = &step.note else {
                continue;
            };
            let outcomes = note
                .actions
                .iter()
                .map(|(id, action)| Outcome::of(step, id, action));
            known.outcomes.extend(outcomes);
            known.note = note.clone();
        }
        for outcome in &known.outcomes {
            known
                .files
                .extend(outcome.paths().into_iter().map(str::to_owned));
            if outcome.result.is_ok() {
                known
                    .files
                    .extend(outcome.action.target().map(str::to_owned));
                if let Action::Delete { path } | Action::Move { path, .. } = &outcome.action {
                    known.files.retain(|file| file != path);
                }
            }
        }
        known.files.sort();
        known.files.dedup();
        known
    }

    pub fn offers(&self, tool: &str) -> bool {
        self.tools.contains(&tool) && !self.rules_out(tool)
    }

    pub fn rules_out(&self, tool: &str) -> bool {
        self.note.ruled_out.iter().any(|own| own == tool)
    }

    pub fn has_tried(&self, action: &Action) -> bool {
        self.outcomes
            .iter()
            .any(|outcome| outcome.action == *action)
    }

    /// With success.
    pub fn has_used(&self, tool: &str) -> bool {
        self.outcomes
            .iter()
            .any(|outcome| outcome.action.tool() == tool && outcome.result.is_ok())
    }

    /// What another neuro has changed is not known.
    pub fn has_run_another_neuro(&self) -> bool {
        self.outcomes
            .iter()
            .any(|outcome| matches!(outcome.action, Action::Other { .. }) && outcome.result.is_ok())
    }

    /// The files that the message names outright, or else by their ending.
    pub fn named(&self, message: &Message) -> Vec<&str> {
        let files = || self.files.iter().map(String::as_str);
        let named: Vec<&str> = files()
            .filter(|file| message.names(file, &self.files))
            .collect();
        if !named.is_empty() {
            return named;
        }
        let names_a_folder = files().any(|file| message.names_a_folder_of(file));
        files()
            .filter(|file| message.gives_the_ending_of(file))
            .filter(|file| !names_a_folder || message.names_a_folder_of(file))
            .collect()
    }

    pub fn has_file(&self, path: &str) -> bool {
        self.files.iter().any(|file| file == path)
    }

    pub fn read(&self, path: &str) -> Option<(&str, bool)> {
        let reading = Action::Read { path: path.into() };
        self.outcomes
            .iter()
            .find(|outcome| outcome.action == reading)?
            .content()
    }

    /// Only if it is known whole.
    pub fn content(&self, path: &str) -> Option<&str> {
        self.read(path)
            .filter(|(_, is_whole)| *is_whole)
            .map(|(content, _)| content)
    }

    pub fn changes(&self) -> impl Iterator<Item = &Outcome> {
        self.outcomes
            .iter()
            .filter(|outcome| outcome.action.target().is_some())
    }

    /// The model gives all of a request's changes at once, so the turn ends with the first that work.
    pub fn has_finished(&self) -> bool {
        self.changes().any(|outcome| outcome.result.is_ok())
    }

    /// The files that the message is about: those that it names, or else those in the folders that it names, and
    /// those that a search has found.
    pub fn subjects(&self, message: &Message) -> Vec<&str> {
        let among = |is_meant: &dyn Fn(&str) -> bool| -> Vec<&str> {
            self.files
                .iter()
                .map(String::as_str)
                .filter(|file| is_meant(file))
                .collect()
        };
        let mut subjects = among(&|file| {
            message.names(file, &self.files) || message.nearly_names(file, &self.files)
        });
        if subjects.is_empty() {
            subjects = among(&|file| message.names_a_folder_of(file));
        }
        for outcome in &self.outcomes {
            if matches!(outcome.action, Action::Search { .. }) {
                let new = outcome
                    .paths()
                    .into_iter()
                    .filter(|path| !subjects.contains(path));
                subjects.extend(new.collect::<Vec<_>>());
            }
        }
        subjects
    }

    pub fn next_looks(&self, message: &Message) -> Vec<Action> {
        let listing = self
            .outcomes
            .iter()
            .find(|outcome| outcome.action == Action::List);
        let names: Vec<&str> = message
            .paths()
            .iter()
            .filter_map(|path| path.rsplit('/').next())
            .collect();
        let finding = Action::Find {
            pattern: format!("**/{{{}}}", names.join(",")),
        };
        let needs_finding = listing.is_some_and(|listing| listing.is_cut) && !names.is_empty();
        let mut subjects = self.subjects(message);
        // A file that holds only another's path stands for that one.
        let pointed_to = self
            .outcomes
            .iter()
            .filter_map(|outcome| Some(outcome.content()?.0.trim()));
        subjects.extend(pointed_to.filter(|path| self.has_file(path)));
        subjects.truncate(FILES_READ_UNASKED);
        let stages = [
            vec![Action::List],
            Vec::from_iter(needs_finding.then_some(finding)),
            subjects
                .into_iter()
                .map(|path| Action::Read { path: path.into() })
                .collect(),
        ];
        let is_open = |action: &Action| {
            !self.has_finished() && self.tools.contains(&&*action.tool()) && !self.has_tried(action)
        };
        stages
            .into_iter()
            .map(|stage| stage.into_iter().filter(is_open).collect::<Vec<_>>())
            .find(|stage| !stage.is_empty())
            .unwrap_or_default()
    }
}
