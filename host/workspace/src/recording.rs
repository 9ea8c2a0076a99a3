//! Records how a call found each file, and lays that out again for a replay.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::FileType;
use cap_std::fs::{Dir, OpenOptions};
use neo_policy::Access;
use neo_policy::recorder::{Bytes, Found, IoRecorder};
use neo_protocol::limits;

use crate::resolve::ResolvedPath;
use crate::view::Files;

/// What an entry costs beyond its path.
const ENTRY_BYTES: usize = 48;

impl Files {
    fn recorder(&self) -> Option<&IoRecorder> {
        self.recorder
            .as_deref()
            .filter(|recorder| recorder.is_recording())
    }

    /// The first sight of a path counts, since a later one may be of the call's own work.
    fn note(&self, path: &str, bytes: usize, found: Found) {
        let Some(recorder) = self.recorder().filter(|_| !path.is_empty()) else {
            return;
        };
        let adds = |known: &Found| {
            matches!(
                (known, &found),
                (
                    Found::File { size: None, .. },
                    Found::File { size: Some(_), .. } | Found::Link(_) | Found::Folder
                ) | (
                    Found::File { content: None, .. },
                    Found::File {
                        content: Some(_),
                        ..
                    }
                )
            )
        };
        if recorder.with(|recorded| recorded.files.get(path).is_none_or(adds)) {
            recorder.record(path.len() + ENTRY_BYTES + bytes, |recorded| {
                recorded.files.insert(path.to_owned(), found)
            });
        }
    }

    pub(crate) fn note_absence(&self, typed: impl FnOnce() -> Option<String>) {
        if let Some(path) = self.recorder().and_then(|_| typed()) {
            self.note(&path, 0, Found::Absent);
        }
    }

    pub(crate) fn note_entry(&self, path: &str, kind: FileType) {
        self.note(
            path,
            0,
            if kind.is_dir() {
                Found::Folder
            } else {
                Found::File {
                    size: None,
                    modified: None,
                    content: None,
                }
            },
        );
    }

    pub(crate) fn note_place(&self, place: &ResolvedPath, typed: impl FnOnce() -> Option<String>) {
        if self.recorder().is_none() {
            return;
        }
        if let Some(typed) = typed().filter(|typed| *typed != place.path) {
            self.note(&typed, place.path.len(), Found::Link(place.path.clone()));
        }
        self.note(&place.path, 0, found(place, None));
    }

    /// Call it once the call may open or change the file, and before it has.
    pub(crate) fn note_content(&self, place: &ResolvedPath) {
        // Whether a folder can be removed or replaced depends on what is in it.
        if self.recorder().is_some()
            && place
                .metadata
                .as_ref()
                .is_some_and(|metadata| metadata.is_dir())
        {
            let first = place
                .parent
                .read_dir(&place.name)
                .ok()
                .and_then(|mut entries| entries.next()?.ok());
            if let Some((name, kind)) = first.and_then(|entry| {
                entry
                    .file_name()
                    .into_string()
                    .ok()
                    .zip(entry.file_type().ok())
            }) {
                self.note_entry(&crate::resolve::join(&place.path, &name), kind);
            }
        }
        let is_wanted = |recorder: &&IoRecorder| {
            recorder.with(|recorded| {
                matches!(
                    recorded.files.get(&place.path),
                    Some(Found::File { content: None, .. })
                )
            })
        };
        let Some((recorder, metadata)) = self.recorder().filter(is_wanted).zip(
            place
                .metadata
                .as_ref()
                .filter(|metadata| metadata.is_file()),
        ) else {
            return;
        };
        let read = || {
            let mut content = Vec::new();
            let file = place.parent.open_with(
                &place.name,
                OpenOptions::new()
                    .read(true)
                    .follow(FollowSymlinks::No)
                    .nonblock(true),
            )?;
            file.take(limits::RECORDING_BYTES as u64 + 1)
                .read_to_end(&mut content)
                .map(|_| content)
        };
        if Access::is_secret(&place.path) {
            recorder.with(|recorded| {
                recorded.give_up(format!(
                    "it opened `{}`, which may hold secrets",
                    place.path
                ))
            });
        } else if metadata.len() > limits::RECORDING_BYTES as u64 {
            recorder.record(usize::MAX, |_| ());
        } else if let Ok::<_, io::Error>(content) = read() {
            self.note(
                &place.path,
                content.len(),
                found(place, Some(Bytes(content))),
            );
        }
    }
}

fn found(place: &ResolvedPath, content: Option<Bytes>) -> Found {
    match &place.metadata {
        None => Found::Absent,
        Some(metadata) if metadata.is_dir() => Found::Folder,
        Some(metadata) if metadata.is_symlink() => Found::File {
            size: None,
            modified: None,
            content: None,
        },
        Some(metadata) => {
            let modified = metadata
                .modified()
                .ok()
                .and_then(|time| time.into_std().duration_since(UNIX_EPOCH).ok());
            Found::File {
                size: Some(metadata.len()),
                modified: modified.and_then(|time| time.as_nanos().try_into().ok()),
                content,
            }
        }
    }
}

/// Fills an empty folder. A file that was never opened has only its size.
pub fn restore_files(files: &BTreeMap<String, Found>, workspace: &Path) -> io::Result<()> {
    let root = Dir::open_ambient_dir(workspace, cap_std::ambient_authority())?;
    let is_there = |path: &str| {
        let mut folders = path
            .match_indices('/')
            .map(|(end, _)| files.get(&path[..end]));
        folders.all(|folder| {
            !matches!(
                folder,
                Some(Found::Absent | Found::Link(_) | Found::File { size: Some(_), .. })
            )
        })
    };
    for (path, found) in files
        .iter()
        .filter(|(path, found)| **found != Found::Absent && is_there(path))
    {
        let inside = format!("{path}/");
        let holds_more = files
            .range(inside.clone()..)
            .next()
            .is_some_and(|(next, _)| next.starts_with(&inside));
        path.rsplit_once('/')
            .map_or(Ok(()), |(folder, _)| root.create_dir_all(folder))?;
        match found {
            Found::Link(target) => root.symlink(
                format!("{}./{target}", "../".repeat(path.matches('/').count())),
                path,
            )?,
            // It was listed as a link, and turned out to lead to a folder.
            Found::File { size: None, .. } if holds_more => root.create_dir_all(path)?,
            Found::File {
                size,
                modified,
                content,
            } => {
                let mut file = root.create(path)?.into_std();
                match content {
                    Some(Bytes(content)) => io::Write::write_all(&mut file, content)?,
                    None => file.set_len(size.unwrap_or(0))?,
                }
                modified.map_or(Ok(()), |time| {
                    file.set_modified(UNIX_EPOCH + Duration::from_nanos(time))
                })?;
            }
            Found::Folder | Found::Absent => root.create_dir_all(path)?,
        }
    }
    Ok(())
}
