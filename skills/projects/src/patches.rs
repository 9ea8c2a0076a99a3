//! Changes that wait for the user. Each is a variable of its own, since several can be proposed at once.

use std::io::ErrorKind;

use neo_sdk::{Error, Result, Value, conversation, json};
use skill_files::TextFile;
use skill_shared::variable::{FILE_PATCH, FILE_PATCHES_WAIT};
use skill_shared::{host, markdown, neo};

use crate::files;

#[derive(serde::Serialize, serde::Deserialize)]
struct Patch {
    /// Of the file that the diff was made from, or `None` if there was none.
    digest: Option<Vec<u8>>,
    content: String,
}

#[derive(serde::Deserialize)]
pub struct Input {
    #[serde(rename = "path")]
    filepath: String,
    new_content: String,
}

pub fn propose(
    Input {
        filepath,
        new_content,
    }: Input,
) -> Result<Value> {
    let path = filepath
        .split('/')
        .filter(|name| !matches!(*name, "" | "."))
        .collect::<Vec<_>>()
        .join("/");
    // Taken first, so that a change in between makes the patch stale.
    let digest = digest(&path)?;
    let old = digest
        .as_ref()
        .map(|_| TextFile::read(&path, None))
        .transpose()?
        .map(|file| file.text);
    let diff = markdown::diff(&path, old.as_deref(), Some(&new_content));
    let variable = prefix()? + &path;
    if diff.is_empty() && old.is_some() {
        conversation::clear_variable(&variable)?;
        return Ok(json!({ "reply": format!("`{path}` would not change."), "diff": diff }));
    }
    conversation::set_variable(
        &variable,
        &Patch {
            digest,
            content: new_content,
        },
    )?;
    conversation::set_variable(FILE_PATCHES_WAIT, &true)?;
    let others: Vec<String> = waiting()?
        .into_iter()
        .filter(|other| *other != path)
        .collect();
    let with = if others.is_empty() {
        String::new()
    } else {
        format!(" That also covers {}.", listed(&others))
    };
    let reply = format!(
        "{}\n\nSay **apply patch** to change `{path}`, or **discard**.{with}",
        markdown::fenced(&diff, "diff")
    );
    Ok(json!({ "reply": reply, "diff": diff }))
}

/// All of them, or none.
pub fn apply() -> Result<Value> {
    let (paths, prefix) = (waiting()?, prefix()?);
    let (mut patches, mut stale) = (Vec::new(), Vec::new());
    for path in &paths {
        let Some(patch) = conversation::variable::<Patch>(&format!("{prefix}{path}"))? else {
            continue;
        };
        stale.extend((digest(path)? != patch.digest).then(|| path.clone()));
        patches.push((path, patch.content));
    }
    if !stale.is_empty() {
        return Err(Error::failed(format!(
            "nothing was applied, because {} changed since the diff was made; ask for the change again, or say discard",
            listed(&stale)
        )));
    }
    patches
        .iter()
        .try_for_each(|(path, content)| files::store(path, content))?;
    Ok(json!({ "reply": settle("✅ Patch applied to")?, "files": paths }))
}

pub fn discard() -> Result<Value> {
    Ok(json!({ "reply": settle("Discarded the patch to")? }))
}

pub fn note_whether_any_wait() -> Result<()> {
    conversation::set_variable(FILE_PATCHES_WAIT, &!waiting()?.is_empty())
}

/// Forgets them, and says so.
fn settle(what_was_done: &str) -> Result<String> {
    let (paths, prefix) = (waiting()?, prefix()?);
    paths
        .iter()
        .try_for_each(|path| conversation::clear_variable(&format!("{prefix}{path}")))?;
    conversation::clear_variable(FILE_PATCHES_WAIT)?;
    Ok(if paths.is_empty() {
        "No patch is waiting.".into()
    } else {
        format!("{what_was_done} {}.", listed(&paths))
    })
}

/// Each project has its own patches. No path holds a `//`.
fn prefix() -> Result<String> {
    Ok(format!(
        "{FILE_PATCH}{}//",
        host(neo::project())?.unwrap_or_default()
    ))
}

fn waiting() -> Result<Vec<String>> {
    let prefix = prefix()?;
    Ok(host(neo::variable_names(&prefix))?
        .iter()
        .map(|name| name[prefix.len()..].to_owned())
        .collect())
}

fn digest(path: &str) -> Result<Option<Vec<u8>>> {
    match std::fs::read(path) {
        Ok(bytes) => Ok(Some(skill_shared::digest(bytes))),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::failed(format!("cannot read `{path}`: {error}"))),
    }
}

fn listed(paths: &[String]) -> String {
    paths
        .iter()
        .map(|path| format!("`{path}`"))
        .collect::<Vec<_>>()
        .join(", ")
}
