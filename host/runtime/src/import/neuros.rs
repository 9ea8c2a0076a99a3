//! Copies the Python Neo's neuros into the home. Building them is the caller's work.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use neo_policy::Manifest;
use neo_protocol::{Object, limits, text};
use neo_python_neo::code::{self, FILE as CODE};
use neo_python_neo::conf::{self, FILE as CONF};
use neo_python_neo::stock;
use neo_registry::files::{self, CODE_FILE, PROMPT_FILE, is_clutter, read_text};
use neo_registry::{Origin, Registry};
use serde_json::json;

use super::report::{ImportOutcome, ImportResult, Imported, Item, kept, read};
use crate::home::Home;
use crate::neuros::source_folder;

const DEEPEST: usize = 8;

pub(super) async fn import_all(
    home: &Home,
    registry: &Arc<Registry>,
    root: &Path,
) -> Vec<Imported> {
    let mut all: Vec<Imported> = Vec::new();
    for source in folders_with_code(root, 0) {
        registry.refresh().await;
        let folder_name = source
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        all.push(match manifest_in(&source) {
            Ok(Some(Manifest { name, .. })) => {
                let target = home
                    .skills()
                    .canonicalize()
                    .unwrap_or_else(|_| home.skills())
                    .join(&name);
                let verdict = import(registry, &name, &source, &target);
                let is_here = matches!(
                    verdict,
                    Ok((ImportOutcome::Imported | ImportOutcome::Unchanged, _))
                );
                let unbuilt =
                    Some(target).filter(|target| is_here && !target.join(CODE_FILE).exists());
                Imported {
                    unbuilt,
                    ..Imported::new(Item::Neuro, name, verdict)
                }
            }
            Ok(None) => {
                let why = format!(
                    "it lacks a {CONF} or a {CODE}, so the original did not load it either"
                );
                Imported::new(
                    Item::Neuro,
                    folder_name,
                    Ok((ImportOutcome::Skipped, vec![why])),
                )
            }
            Err(why) => Imported::new(Item::Neuro, folder_name, Err(why)),
        });
    }
    all
}

fn import(registry: &Arc<Registry>, name: &str, source: &Path, target: &Path) -> ImportResult {
    if let Some(why) = stock::why_not_imported(name) {
        return Ok((ImportOutcome::Skipped, vec![why.to_owned()]));
    }
    match registry.origin_of(name) {
        _ if registry.is_bundled(name) => {
            return Err(format!(
                "Neo has another neuro of that name; rename it in its {CONF}"
            ));
        }
        _ if is_a_copy(source, target) => {
            return Ok((ImportOutcome::Unchanged, Vec::new()));
        }
        Some(Origin::Path(other)) => return Err(kept(&other)),
        _ if target.exists() => return Err(kept(target)),
        _ => {}
    }
    let review = code::review(&text::read_loosely(
        &fs::read(source.join(CODE)).unwrap_or_default(),
    ));
    let mut conf: Object = read(&source.join(CONF), limits::TEXT_FILE_BYTES)?;
    let mut notes: Vec<String> = review.obstacles.into_iter().map(String::from).collect();
    // This is only a request, for the person to grant.
    let access = review
        .file_access
        .filter(|_| !conf.contains_key("capabilities"));
    if let Some(access) = access {
        conf.insert("capabilities".into(), json!({ access: ["**"] }));
        notes.push(format!(
            "it seems to {access} files, so its {CONF} now asks for that in the workspace"
        ));
    }
    let fill = |stage: &Path| {
        files::copy_source(source, stage)?;
        access.map_or(Ok(()), |_| {
            files::write_atomically(&stage.join(CONF), format!("{:#}\n", json!(conf)).as_bytes())
        })
    };
    source_folder::create(target, fill)
        .map_err(|error| format!("cannot copy {}: {error}", source.display()))?;
    Ok((ImportOutcome::Imported, notes))
}

/// Whether `target` is what importing `source` makes, apart from the rights that it asks for.
fn is_a_copy(source: &Path, target: &Path) -> bool {
    let conf = |folder: &Path| {
        let mut conf: Object = read(&folder.join(CONF), limits::TEXT_FILE_BYTES).ok()?;
        conf.shift_remove("capabilities");
        Some(conf)
    };
    let is_same =
        |name: &&str| fs::read(source.join(name)).ok() == fs::read(target.join(name)).ok();
    [CODE, PROMPT_FILE].iter().all(is_same) && conf(source) == conf(target)
}

/// `None` if it is not a whole neuro.
fn manifest_in(folder: &Path) -> Result<Option<Manifest>, String> {
    let in_conf = |why| format!("{}: {why}", folder.join(CONF).display());
    let conf = read_text(folder, CONF, limits::TEXT_FILE_BYTES)?;
    let conf = conf.filter(|conf| !conf.trim().is_empty() && folder.join(CODE).is_file());
    conf.map(|conf| conf::read(&conf).map_err(in_conf))
        .transpose()
}

fn folders_with_code(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut inside: Vec<PathBuf> = entries
        .filter(|path| depth < DEEPEST && path.is_dir() && !is_clutter(path))
        .collect();
    inside.sort();
    let own = [CONF, CODE]
        .iter()
        .any(|name| folder.join(name).exists())
        .then(|| folder.to_owned());
    own.into_iter()
        .chain(
            inside
                .iter()
                .flat_map(|inner| folders_with_code(inner, depth + 1)),
        )
        .collect()
}
