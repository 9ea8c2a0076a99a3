//! Tells when a neuro's source has changed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use neo_registry::files::{self, CODE_FILE};

use crate::job::digest;

/// What builds write, and what `neo skill test` reads afresh.
const NOT_SOURCE: [&str; 5] = [
    "Cargo.lock",
    "package-lock.json",
    "go.sum",
    "tests.toml",
    "tests.json",
];

/// Each source file's time and content.
#[derive(Default)]
pub struct SourceFingerprint(BTreeMap<PathBuf, (SystemTime, String)>);

impl SourceFingerprint {
    /// Looks again, and returns whether anything differs. A file that was only touched does not.
    pub fn update(&mut self, folder: &Path) -> bool {
        let before = std::mem::take(&mut self.0);
        for (path, time) in source_files(folder) {
            let known = before.get(&path).filter(|(earlier, _)| *earlier == time);
            let content = known.map_or_else(
                || digest(fs::read(&path).ok()),
                |(_, content)| content.clone(),
            );
            self.0.insert(path, (time, content));
        }
        let contents = |(path, (_, content))| (path, content);
        !before
            .into_iter()
            .map(contents)
            .eq(self.0.clone().into_iter().map(contents))
    }
}

/// A source file that is newer than the folder's `neuro.wasm`, and is not read from beside it.
pub fn changed_since_build(folder: &Path) -> Option<PathBuf> {
    let built = folder
        .join(CODE_FILE)
        .metadata()
        .and_then(|code| code.modified())
        .ok()
        .filter(|_| !files::is_script(folder))?;
    let is_live = |path: &Path| {
        [
            "neuro.toml",
            neo_python_neo::conf::FILE,
            "prompt.txt",
            "README.md",
        ]
        .iter()
        .any(|name| path.ends_with(name))
    };
    source_files(folder)
        .find(|(path, time)| *time > built && !is_live(path))
        .map(|(path, _)| path)
}

/// Leaves out what `.gitignore` does.
fn source_files(folder: &Path) -> impl Iterator<Item = (PathBuf, SystemTime)> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.parents(false)
        .git_global(false)
        .require_git(false)
        .filter_entry(|entry| !files::is_clutter(entry.path()));
    walk.build().flatten().filter_map(|entry| {
        let name = entry.file_name().to_string_lossy();
        let is_source = !name.ends_with(".wasm") && !NOT_SOURCE.contains(&&*name);
        let metadata = entry
            .path()
            .metadata()
            .ok()
            .filter(|found| found.is_file() && is_source)?;
        Some((entry.into_path(), metadata.modified().ok()?))
    })
}
