//! A profile's file, and what it becomes in Neo.

use std::collections::{BTreeMap, BTreeSet};

use neo_policy::{NeuroGlobs, Profile};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

/// The Python Neo read no other keys, so a `mode` there never had any effect.
#[derive(Deserialize)]
pub struct SavedProfile {
    planner: Option<String>,
    replier: Option<String>,
    #[serde(default)]
    neuros: NeuroGlobs,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

pub struct ConvertedProfile {
    /// The text of its file in Neo's home.
    pub source: String,
    /// What the person should know of it.
    pub notes: Vec<String>,
}

impl SavedProfile {
    /// `bundled` is Neo's own profile of the same name. Returns `None` if that already stands for this one.
    pub fn convert(
        &self,
        bundled: Option<&Profile>,
        has_neuro: impl Fn(&str) -> bool,
    ) -> Option<ConvertedProfile> {
        let planner = self.planner.as_deref().unwrap_or("planner");
        let replier = self.replier.as_deref().unwrap_or("reply");
        let mut globs: Vec<&str> = self.neuros.written().collect();
        let mut notes: Vec<String> = self
            .others
            .keys()
            .map(|key| format!("`{key}` is left out, as the original never read it"))
            .collect();
        let absent = [planner, replier]
            .into_iter()
            .filter(|role| !has_neuro(role));
        notes.extend(absent.map(|role| format!("it needs `{role}`, which is not here")));

        if let Some(bundled) = bundled {
            if (planner, replier) == (&bundled.planner, &bundled.replier)
                && is_stock(bundled, &globs)
            {
                return None;
            }
            notes.push("it takes the place of Neo's own".into());
            let new = added_since(&bundled.name)
                .iter()
                .filter(|neuro| planner == bundled.planner && !self.neuros.allows(neuro));
            for neuro in new {
                globs.push(neuro);
                notes.push(format!("it now also has `{neuro}`, as Neo's own does"));
            }
        }
        let profile = json!({ "planner": planner, "replier": replier, "neuros": globs });
        Some(ConvertedProfile {
            source: format!("{profile:#}\n"),
            notes,
        })
    }
}

/// What a bundled profile has that the Python Neo's of that name did not.
fn added_since(profile: &str) -> &'static [&'static str] {
    match profile {
        "code_dev" => &["run_js", "run_command"],
        "neuro_dev" => &["neuro_crafter"],
        _ => &[],
    }
}

/// Whether the globs allow just what the Python Neo's own profile did. It listed some names twice over.
fn is_stock(bundled: &Profile, globs: &[&str]) -> bool {
    let stock: BTreeSet<&str> = bundled
        .neuros
        .written()
        .filter(|glob| !added_since(&bundled.name).contains(glob))
        .collect();
    let globs = if globs.is_empty() { &["*"] } else { globs };
    let is_covered = |glob: &&str| {
        stock.iter().any(|own| {
            own == glob
                || own
                    .strip_suffix('*')
                    .is_some_and(|start| glob.starts_with(start))
        })
    };
    stock.iter().all(|glob| globs.contains(glob)) && globs.iter().all(is_covered)
}
