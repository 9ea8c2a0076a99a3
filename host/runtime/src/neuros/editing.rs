//! The files of a person's own JavaScript or Python neuro, as they edit them through a client.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use neo_protocol::task::blocking;
use neo_protocol::{Failure, limits, text};
use neo_registry::files::{self, is_python_script, is_script};
use serde::Serialize;
use utoipa::ToSchema;

use super::installer::Installer;
use super::source_folder;
use crate::home::Edit;

const ENDINGS: [&str; 7] = [".js", ".mjs", ".py", ".json", ".toml", ".txt", ".md"];
const MOST_FILES: usize = 200;

#[derive(Debug, Serialize, ToSchema)]
pub struct SourceFiles {
    pub folder: String,
    /// By their paths in it, with `\n` for every line end.
    pub files: BTreeMap<String, String>,
}

pub(crate) async fn source(installer: &Installer, name: &str) -> Result<SourceFiles, Failure> {
    let folder = folder_of(installer, name).await?;
    // It then has a last good version to fall back on, or else its problem is known.
    let _ = installer.catalog.load(name).await;
    blocking(move || read(&folder)).await
}

/// None is saved if one has changed since it was read. A neuro that they break keeps its last good version.
pub(crate) async fn save_source(
    installer: &Installer,
    name: &str,
    edits: BTreeMap<String, Edit>,
) -> Result<SourceFiles, Failure> {
    let folder = folder_of(installer, name).await?;
    let _lock = installer.lock().await?;
    let saving = move || {
        for (path, edit) in &edits {
            check(&folder, path, &edit.text)?;
            edit.check_against(path, text_of(&folder, path)?.as_deref())?;
        }
        let texts = edits.into_iter().map(|(path, edit)| (path, edit.text));
        source_folder::write(&folder, &texts.collect()).map_err(|error| {
            Failure::failed(format!("cannot save in {}: {error}", folder.display()))
        })?;
        read(&folder)
    };
    let saved = blocking(saving).await?;
    // So that whoever asks next is told whether it loads.
    let _ = installer.catalog.load(name).await;
    Ok(saved)
}

/// One whose manifest cannot be read goes by its folder's name.
async fn folder_of(installer: &Installer, name: &str) -> Result<PathBuf, Failure> {
    let catalog = &installer.catalog;
    catalog.registry.refresh().await;
    let mut broken = catalog.registry.problems().into_iter().map(|own| own.path);
    let folder = catalog.folder_of(name).or_else(|failure| {
        let is_it = |path: &PathBuf| path.file_name().is_some_and(|own| own == name);
        broken.find(is_it).ok_or(failure)
    })?;
    let is_installed = installer.store()?.holds(name);
    match !is_installed && (is_script(&folder) || is_python_script(&folder)) {
        true => Ok(folder),
        false => Err(Failure::invalid_input(format!(
            "`{name}` is not a JavaScript or Python script of your own, so it cannot be edited here"
        ))),
    }
}

fn check(folder: &Path, path: &str, text: &str) -> Result<(), Failure> {
    let is_plain = |part: &str| {
        !part.is_empty()
            && !part.contains(char::is_control)
            && !files::is_clutter(part.as_ref())
            && !part.starts_with('.')
    };
    let is_under_a_link = || {
        let mut folders = Path::new(path).ancestors().skip(1);
        folders.any(|own| own != Path::new("") && folder.join(own).is_symlink())
    };
    if !path.split('/').all(is_plain) || !is_source(path) || is_under_a_link() {
        return Err(Failure::invalid_input(format!(
            "`{}` cannot be saved; give it a plain name that ends in one of {}",
            text::shorten(path, 80),
            ENDINGS.join(" ")
        )));
    }
    if text.len() > limits::MIB {
        return Err(Failure::invalid_input(format!(
            "`{path}` is over 1 MiB; edit it in {}",
            folder.display()
        )));
    }
    Ok(())
}

fn is_source(path: &str) -> bool {
    ENDINGS.iter().any(|ending| path.ends_with(ending))
}

fn text_of(folder: &Path, path: &str) -> Result<Option<String>, Failure> {
    files::check_link(folder, path.as_ref()).map_err(Failure::failed)?;
    let text = files::read_text(folder, path, limits::MIB).map_err(Failure::failed)?;
    Ok(text.map(|text| text.replace("\r\n", "\n")))
}

/// A file that is too large, or is no text, is left out.
fn read(folder: &Path) -> Result<SourceFiles, Failure> {
    let mut files = BTreeMap::new();
    let mut unread = vec![String::new()];
    while let Some(within) = unread.pop().filter(|_| files.len() < MOST_FILES) {
        let entries = fs::read_dir(folder.join(&within)).map_err(|error| {
            Failure::failed(format!("cannot read {}: {error}", folder.display()))
        })?;
        for entry in entries
            .flatten()
            .filter(|own| !files::is_clutter(&own.path()))
        {
            let path = format!("{within}{}", entry.file_name().display());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                unread.push(path + "/");
            } else if is_source(&path)
                && let Ok(Some(text)) = text_of(folder, &path)
            {
                files.insert(path, text);
            }
        }
    }
    Ok(SourceFiles {
        folder: folder.display().to_string(),
        files,
    })
}
