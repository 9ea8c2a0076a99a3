//! Looks paths up in a set of files, whose folders are only implied.

use neo_policy::host_api::FileKind;
use neo_policy::script::FileSet;

use super::content::{Content, MountEntry};

pub(super) fn find(files: &FileSet, path: &str) -> Option<MountEntry> {
    match files.get(path) {
        Some(bytes) => Some(MountEntry::File(Content::Fixed(bytes.clone()))),
        None => {
            (path.is_empty() || inside(files, path).next().is_some()).then_some(MountEntry::Folder)
        }
    }
}

pub(super) fn list(files: &FileSet, folder: &str) -> Vec<(String, FileKind)> {
    let mut entries: Vec<(String, FileKind)> = inside(files, folder)
        .filter(|rest| !rest.is_empty())
        .map(|rest| match rest.split_once('/') {
            Some((name, _)) => (name.to_owned(), FileKind::Folder),
            None => (rest.to_owned(), FileKind::File),
        })
        .collect();
    entries.dedup_by(|(one, _), (other, _)| one == other);
    entries
}

/// The paths under a folder, from there.
fn inside<'a>(files: &'a FileSet, folder: &str) -> impl Iterator<Item = &'a str> {
    let prefix = if folder.is_empty() {
        String::new()
    } else {
        format!("{folder}/")
    };
    files
        .range(prefix.clone()..)
        .map_while(move |(path, _)| path.strip_prefix(&prefix))
}
