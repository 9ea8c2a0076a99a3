//! Copies the original's profiles into the home.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use neo_policy::{NeuroGlobs, Profile};
use neo_protocol::limits;
use neo_registry::Registry;
use neo_registry::files::write_atomically;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::report::{ImportOutcome, ImportResult, kept, read, stem};
use crate::home::{Home, read_text};
use crate::settings::{CODE_DEV, NEURO_DEV, Settings};

/// The original read no other keys, so a `mode` there never had any effect.
#[derive(Deserialize)]
struct Original {
    planner: Option<String>,
    replier: Option<String>,
    #[serde(default)]
    neuros: NeuroGlobs,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

pub(super) fn import(
    home: &Home,
    registry: &Registry,
    settings: &Settings,
    file: &Path,
) -> ImportResult {
    let (name, original): (_, Original) = (stem(file), read(file, limits::TEXT_FILE_BYTES)?);
    let (planner, replier) = (
        original.planner.as_deref().unwrap_or("planner"),
        original.replier.as_deref().unwrap_or("reply"),
    );
    let mut globs: Vec<&str> = original.neuros.written().collect();
    let mut notes: Vec<String> = original
        .others
        .keys()
        .map(|key| format!("`{key}` is left out, as the original never read it"))
        .collect();
    let absent = [planner, replier]
        .into_iter()
        .filter(|role| !registry.knows(role));
    notes.extend(absent.map(|role| format!("it needs `{role}`, which is not here")));

    if let Some(bundled) = settings
        .profiles
        .bundled
        .iter()
        .find(|bundled| bundled.name == name)
    {
        if (planner, replier) == (&bundled.planner, &bundled.replier) && is_stock(bundled, &globs) {
            return Ok((ImportOutcome::Skipped, vec!["Neo has its own".into()]));
        }
        notes.push("it takes the place of Neo's own".into());
        let new = added_since(&name)
            .iter()
            .filter(|neuro| planner == bundled.planner && !original.neuros.allows(neuro));
        for neuro in new {
            globs.push(neuro);
            notes.push(format!("it now also has `{neuro}`, as Neo's own does"));
        }
    }
    let source = format!(
        "{:#}\n",
        json!({ "planner": planner, "replier": replier, "neuros": globs })
    );
    let target = home.profiles().join(format!("{name}.json"));
    match read_text(&target).map_err(|failure| failure.message)? {
        Some(here) if here == source => return Ok((ImportOutcome::Unchanged, Vec::new())),
        Some(_) => return Err(kept(&target)),
        None => {}
    }
    let written = fs::create_dir_all(home.profiles())
        .and_then(|()| write_atomically(&target, source.as_bytes()));
    written.map_err(|error| format!("cannot write {}: {error}", target.display()))?;
    Ok((ImportOutcome::Imported, notes))
}

/// What a bundled profile has that the original's of that name did not.
fn added_since(profile: &str) -> &'static [&'static str] {
    match profile {
        CODE_DEV => &["run_js", "run_command"],
        NEURO_DEV => &["neuro_crafter"],
        _ => &[],
    }
}

/// Whether the globs allow just what the original's own profile did. It listed some names twice over.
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
