//! Everything that a source holds, which for a folder or a repository may be many Agent Skills.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use neo_protocol::{Failure, limits, text};

use super::source::SourceTree;
use super::{DownloadProgress, ExpectedPackage, Fetched, InstallSource};
use crate::agent_skill::AgentSkill;
use crate::files;

/// Such as `plugins/team/skills/.curated/name`.
const DEEPEST: usize = 6;

pub struct Collection {
    pub neuros: Vec<Fetched>,
    /// Why each of the others was left out. One that was chosen by name never is.
    pub left_out: Vec<Failure>,
}

impl Collection {
    /// With none `chosen`, all of them.
    pub async fn fetch(
        source: &InstallSource,
        chosen: &[String],
        expected: &ExpectedPackage,
        progress: DownloadProgress<'_>,
    ) -> Result<Self, Failure> {
        let tree = match source.tree().await? {
            Some(tree) => tree,
            None => match Fetched::from(source, expected, progress).await {
                Ok(only) => return Self::of_one(only, chosen),
                // Nothing in an address need say that it is a repository's.
                Err(failure) => source.as_a_repository().await.ok_or(failure)?,
            },
        };
        let found = skills_under(&tree.folder()?);
        if found.is_empty() {
            let (source, artifact) = tree.read(Path::new(""))?;
            return Self::of_one(Fetched::of(&source, artifact, expected)?, chosen);
        }

        let (by_name, mut left_out) = by_name(&tree, found)?;
        if let Some(unknown) = chosen.iter().find(|name| !by_name.contains_key(*name)) {
            let problem = left_out
                .iter()
                .find(|problem| problem.message.contains(&format!("{unknown}: ")));
            return Err(problem
                .cloned()
                .unwrap_or_else(|| no_such_skill(unknown, by_name.keys())));
        }
        left_out.retain(|_| chosen.is_empty());
        let wanted: Vec<&PathBuf> = by_name
            .iter()
            .filter(|(name, _)| chosen.is_empty() || chosen.contains(name))
            .map(|(_, folder)| folder)
            .collect();
        if wanted.len() > 1 && (expected.digest.is_some() || expected.publisher.is_some()) {
            return Err(Failure::invalid_input(
                "--digest and --publisher are for one neuro; choose it with --skill",
            ));
        }
        let mut neuros = Vec::new();
        let mut bytes = 0;
        for folder in wanted {
            match tree
                .read(folder)
                .and_then(|(source, artifact)| Fetched::of(&source, artifact, expected))
            {
                Ok(fetched) => bytes += neuros.push_mut(fetched).package.wasm.len(),
                Err(failure) if chosen.is_empty() => left_out.push(failure),
                Err(failure) => return Err(failure),
            }
            if bytes > limits::COLLECTION_BYTES {
                let most = limits::size(limits::COLLECTION_BYTES);
                return Err(Failure::invalid_input(format!(
                    "its skills come to more than {most}; choose some with --skill"
                )));
            }
        }
        if neuros.is_empty() && !left_out.is_empty() {
            return Err(left_out.swap_remove(0));
        }
        Ok(Self { neuros, left_out })
    }

    fn of_one(only: Fetched, chosen: &[String]) -> Result<Self, Failure> {
        match chosen.iter().find(|name| **name != only.pin.name) {
            Some(unknown) => Err(no_such_skill(unknown, [&only.pin.name].into_iter())),
            None => Ok(Self {
                neuros: vec![only],
                left_out: Vec::new(),
            }),
        }
    }
}

fn no_such_skill<'a>(name: &str, known: impl Iterator<Item = &'a String>) -> Failure {
    let advice = text::suggest(name, known.map(String::as_str));
    Failure::invalid_input(format!(
        "it has no skill `{}`; {advice}",
        text::shorten(name, 80)
    ))
}

/// Collections often keep a copy of each skill for each agent. The one nearest the top wins a name.
fn by_name(
    tree: &SourceTree,
    folders: Vec<PathBuf>,
) -> Result<(BTreeMap<String, PathBuf>, Vec<Failure>), Failure> {
    let top = tree.folder()?;
    let mut by_name = BTreeMap::new();
    let mut problems = Vec::new();
    for folder in folders {
        match AgentSkill::name_in(&top.join(&folder), &crate::default_name(&folder)) {
            Ok(name) => _ = by_name.entry(name).or_insert(folder),
            Err(why) => problems.push(Failure::invalid_input(format!(
                "{}: {why}",
                folder.display()
            ))),
        }
    }
    Ok((by_name, problems))
}

/// Their folders from `top`, nearest first. There are none if `top` is itself a neuro.
fn skills_under(top: &Path) -> Vec<PathBuf> {
    if files::is_agent_skill(top)
        || files::has_manifest(top)
        || !files::with_extension(top, "wasm").is_empty()
    {
        return Vec::new();
    }
    let mut found = Vec::new();
    let mut ahead = VecDeque::from([PathBuf::new()]);
    for _ in 0..limits::REPOSITORY_FILES {
        let Some(folder) = ahead.pop_front() else {
            break;
        };
        if files::is_agent_skill(&top.join(&folder)) {
            found.push(folder);
        } else if folder.components().count() < DEEPEST {
            let entries = top.join(&folder).read_dir().into_iter().flatten().flatten();
            let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            let mut names: Vec<_> = folders.map(|entry| entry.file_name()).collect();
            names.retain(|name| name != ".git" && name != "node_modules");
            names.sort_by_key(|name| (name.as_encoded_bytes().starts_with(b"."), name.clone()));
            ahead.extend(names.iter().map(|name| folder.join(name)));
        }
    }
    found
}
