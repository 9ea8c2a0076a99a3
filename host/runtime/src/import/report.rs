//! What became of each file of an import.

use std::path::{Path, PathBuf};

use neo_policy::read_json;
use neo_registry::files::read_text;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Item {
    Conversation,
    Profile,
    Neuro,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ImportOutcome {
    Imported,
    /// An earlier import brought it.
    Unchanged,
    /// Nothing is lost: Neo has its own, or the Python Neo did not load it either.
    Skipped,
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Imported {
    pub kind: Item,
    pub name: String,
    pub outcome: ImportOutcome,
    /// Why, and what is left for the person to do.
    pub notes: Vec<String>,
    /// A neuro's new folder, if its Python has yet to be built.
    #[serde(skip)]
    pub unbuilt: Option<PathBuf>,
}

/// An outcome with its notes, or why it failed.
pub(super) type ImportResult = Result<(ImportOutcome, Vec<String>), String>;

impl Imported {
    pub(super) fn new(kind: Item, name: String, verdict: ImportResult) -> Self {
        let (outcome, notes) = verdict.unwrap_or_else(|why| (ImportOutcome::Failed, vec![why]));
        Self {
            kind,
            name,
            outcome,
            notes,
            unbuilt: None,
        }
    }
}

pub(super) fn stem(file: &Path) -> String {
    file.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

pub(super) fn read<T: serde::de::DeserializeOwned>(file: &Path, limit: usize) -> Result<T, String> {
    let name = file.to_str().ok_or("its name is not Unicode; rename it")?;
    let source = read_text("".as_ref(), name, limit)?
        .ok_or_else(|| format!("{name} is a link to nothing"))?;
    read_json(&source).map_err(|why| format!("{name}: {why}"))
}

pub(super) fn kept(other: &Path) -> String {
    format!(
        "{} is different, and was kept; move it to import this one",
        other.display()
    )
}
