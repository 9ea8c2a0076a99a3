//! The conversation's open draft, the version before it, and the drafts that it has displaced.

use std::collections::{BTreeMap, BTreeSet};

use neo_sdk::{Result, conversation, json};
use skill_shared::variable::{DRAFT_CHANGE_WAITS, DRAFT_NAME};
use skill_shared::{digest, host, markdown, neo};

const OPEN: &str = "draft";
const EARLIER: &str = "draft_before";
pub const LAST_SAVED: &str = "last_saved";
const SET_ASIDE: &str = "draft_aside:";

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Draft {
    pub name: String,
    pub files: BTreeMap<String, String>,
    /// The digest of the saved neuro that it began as.
    pub began_as: Option<Vec<u8>>,
}

impl Draft {
    pub fn open() -> Result<Option<Self>> {
        Ok(conversation::variable(OPEN)?.flatten())
    }

    pub fn earlier() -> Result<Option<Self>> {
        Ok(conversation::variable(EARLIER)?.flatten())
    }

    pub fn of_saved(name: &str) -> Result<Self> {
        let files: BTreeMap<_, _> = host(neo::load_neuro(name))?.into_iter().collect();
        Ok(Self {
            name: name.into(),
            began_as: Some(digest(json!(files).to_string())),
            files,
        })
    }

    /// The one that was set aside under this name, or else the saved neuro.
    pub fn named(name: &str) -> Result<Self> {
        conversation::variable(&format!("{SET_ASIDE}{name}"))?
            .map_or_else(|| Self::of_saved(name), Ok)
    }

    /// Opens it. Another neuro's draft that has unsaved work is set aside, and the result says so.
    pub fn open_after(&self, earlier: Option<&Self>) -> Result<String> {
        let has_work = |open: &Self| open.began_as != Some(digest(json!(open.files).to_string()));
        let mut note = String::new();
        if let Some(other) = Self::open()?.filter(|open| open.name != self.name && has_work(open)) {
            let name = &other.name;
            conversation::set_variable(&format!("{SET_ASIDE}{name}"), &other)?;
            note = format!(
                "\n\nThe draft for **{name}** is not saved. `load_neuro neuro={name}` opens it again."
            );
        }
        conversation::clear_variable(&format!("{SET_ASIDE}{}", self.name))?;
        Self::set(Some(self), earlier).map(|()| note)
    }

    /// "Discard" will go back to `earlier`.
    pub fn set(open: Option<&Self>, earlier: Option<&Self>) -> Result<()> {
        conversation::set_variable(EARLIER, &earlier)?;
        conversation::set_variable(OPEN, &open)?;
        conversation::set_variable(DRAFT_NAME, &open.map(|draft| &draft.name))?;
        conversation::set_variable(DRAFT_CHANGE_WAITS, &earlier.is_some())
    }

    pub fn listed(&self) -> Vec<(String, String)> {
        self.files.clone().into_iter().collect()
    }

    /// Its manifest first.
    pub fn shown(&self) -> String {
        let mut files: Vec<_> = self.files.iter().collect();
        files.sort_by_key(|(name, _)| *name != "neuro.toml");
        files
            .into_iter()
            .map(|(name, text)| markdown::file(name, text))
            .collect::<Vec<_>>()
            .join("\n\n")
    }

    pub fn diff_from(&self, earlier: &Self) -> String {
        let names: BTreeSet<&String> = earlier.files.keys().chain(self.files.keys()).collect();
        let diff = |name: &String| {
            let [old, new] = [earlier, self].map(|draft| draft.files.get(name).map(String::as_str));
            markdown::diff(name, old, new)
        };
        names.into_iter().map(diff).collect()
    }
}
