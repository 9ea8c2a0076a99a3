//! Files to put in a temporary workspace, and files to expect there. Test cases and scenarios share these.

use std::collections::BTreeMap;
use std::path::{Component, Path};
use std::{fs, io};

use neo_protocol::text;
use serde::Deserialize;
use serde_json::Value;

/// Each path's text.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct CaseFiles(BTreeMap<FilePath, String>);

#[derive(Debug, Clone, Default, Deserialize)]
pub struct ExpectedFiles(BTreeMap<FilePath, ExpectedFile>);

#[derive(Debug, Clone, Deserialize)]
#[serde(
    untagged,
    expecting = "give a file's text, a list of texts that it must contain, or true or false for whether it exists"
)]
enum ExpectedFile {
    Text(String),
    Parts(Vec<String>),
    Exists(bool),
}

/// A path that stays inside the workspace.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
struct FilePath(String);

impl TryFrom<String> for FilePath {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        let is_inside = Path::new(&path)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        if path.is_empty() || !is_inside {
            return Err(format!(
                "`{path}` is not inside the workspace; write it like \"docs/notes.md\""
            ));
        }
        Ok(Self(path))
    }
}

impl CaseFiles {
    pub fn write_to(&self, workspace: &Path) -> io::Result<()> {
        // A neuro may have left a link there.
        let workspace =
            cap_std::fs::Dir::open_ambient_dir(workspace, cap_std::ambient_authority())?;
        for (FilePath(path), content) in &self.0 {
            let folder = Path::new(path)
                .parent()
                .filter(|folder| !folder.as_os_str().is_empty());
            let written = folder
                .map_or(Ok(()), |folder| workspace.create_dir_all(folder))
                .and_then(|()| workspace.write(path, content));
            written.map_err(|error| io::Error::new(error.kind(), format!("{path}: {error}")))?;
        }
        Ok(())
    }
}

impl ExpectedFiles {
    /// Those of the `given` files that have changed, though nothing is expected of them.
    pub fn harm_to(&self, given: &CaseFiles, workspace: &Path) -> Vec<String> {
        let is_harmed = |(path, content): &(&FilePath, &String)| {
            !self.0.contains_key(*path)
                && fs::read(workspace.join(&path.0)).ok().as_deref() != Some(content.as_bytes())
        };
        let harmed = given.0.iter().filter(is_harmed);
        harmed
            .map(|(FilePath(name), _)| {
                format!("{name} was changed, which the task did not ask for")
            })
            .collect()
    }

    pub fn faults_in(&self, workspace: &Path) -> Vec<String> {
        let fault = |(FilePath(name), expected): (&FilePath, &ExpectedFile)| {
            let path = workspace.join(name);
            match (expected, path.exists()) {
                (ExpectedFile::Exists(false), exists) => {
                    exists.then(|| format!("{name} should not exist"))
                }
                (_, false) => Some(format!("{name} does not exist")),
                (ExpectedFile::Exists(true), true) => None,
                (ExpectedFile::Parts(parts), true) => {
                    let found =
                        neo_protocol::text::read_loosely(&fs::read(path).unwrap_or_default());
                    let absent = parts.iter().find(|part| !found.contains(*part))?;
                    Some(format!(
                        "{name} lacks {absent:?}, and holds {}",
                        shown(&found.into())
                    ))
                }
                (ExpectedFile::Text(text), true) => {
                    let found = fs::read(path).unwrap_or_default();
                    let [found_text, text_shown] =
                        [&*String::from_utf8_lossy(&found), text].map(|text| shown(&text.into()));
                    (found != text.as_bytes())
                        .then(|| format!("{name} holds {found_text}, not {text_shown}"))
                }
            }
        };
        self.0.iter().filter_map(fault).collect()
    }
}

pub(super) fn shown(value: &Value) -> String {
    text::shorten(&value.to_string(), 500).into_owned()
}
