//! Holds a command's changes to the rules for a repository's own files.

use std::fs;
use std::io;
use std::path::Path;

use neo_protocol::limits;

use super::layers::Overlay;
use super::step::{OverlayAction, OverlayStep, refuse};
use crate::git::guard::{self, Rule};
use crate::git::index;
use crate::view::Files;

pub(super) const COULD_RUN: &str = "git could run it later, outside the jail";
const MOST_BYTES: u64 = limits::TEXT_FILE_BYTES as u64;

pub(super) fn guard(
    files: &Files,
    overlay: &Overlay,
    steps: Vec<OverlayStep>,
) -> io::Result<Vec<OverlayStep>> {
    let removed: Vec<String> = steps
        .iter()
        .filter(|step| matches!(step.action, OverlayAction::Remove) && step.path.contains(".git/"))
        .map(|step| step.path.clone())
        .collect();
    let mut kept = Vec::new();
    for step in steps {
        if may_stay(files, overlay, &step, &removed)? {
            kept.push(step);
        }
    }
    Ok(kept)
}

fn may_stay(
    files: &Files,
    overlay: &Overlay,
    step: &OverlayStep,
    removed: &[String],
) -> io::Result<bool> {
    let path = &step.path;
    let root = &files.root;
    let OverlayAction::Put { source, metadata } = &step.action else {
        return Ok(true);
    };
    let content = || {
        (metadata.is_file() && metadata.len() <= MOST_BYTES)
            .then(|| fs::read_to_string(source).ok())?
    };
    let is_harmless = match step.place.repository {
        None if guard::is_dot_git(path) => content()
            .is_some_and(|content| guard::is_a_harmless_pointer(path, &content, &overlay.target)),
        None => true,
        Some(_) if !metadata.is_file() => false,
        Some(_) if index::is_an_index(path) => {
            let real = root.read(path, u64::MAX).unwrap_or_default();
            return Ok(!index::stage_the_same(&real, &fs::read(source)?));
        }
        Some(length) => {
            let inside = path[length..].trim_start_matches('/');
            match guard::rule_for(inside) {
                Rule::Data => true,
                _ if has_moved(files, inside, source, removed) => true,
                Rule::Refused => false,
                Rule::ByContent(what_may_stay) => {
                    let earlier = root.read(path, MOST_BYTES).unwrap_or_default();
                    let earlier = String::from_utf8(earlier).unwrap_or_default();
                    let judged =
                        content().and_then(|new| Some((what_may_stay(&earlier, &new)?, new)));
                    match judged {
                        Some((left, new)) if left.trim_end() == new.trim_end() => true,
                        Some((left, _)) => {
                            refuse(
                                files,
                                path,
                                "git could run a part of it later, outside the jail",
                            );
                            // A new file, since the command's may have a second name.
                            fs::remove_file(source)?;
                            fs::write(source, &left)?;
                            return Ok(left != earlier);
                        }
                        None => false,
                    }
                }
            }
        }
    };
    if !is_harmless {
        refuse(files, path, COULD_RUN);
    }
    Ok(is_harmless)
}

/// A repository that is moved keeps the person's own hooks and settings.
fn has_moved(files: &Files, inside: &str, source: &Path, removed: &[String]) -> bool {
    use cap_std::fs::MetadataExt as _;
    use std::os::unix::fs::MetadataExt as _;
    let is_the_same = |path: &String| {
        let modes = (
            files
                .root
                .metadata(path)
                .ok()
                .flatten()
                .map(|real| real.mode()),
            source.metadata().ok().map(|new| new.mode()),
        );
        modes.0 == modes.1 && files.root.has_content_of(path, source).unwrap_or(false)
    };
    let end = format!(".git/{inside}");
    let is_its_counterpart = |path: &&String| {
        path.strip_suffix(&end)
            .is_some_and(|above| above.is_empty() || above.ends_with('/'))
    };
    removed.iter().filter(is_its_counterpart).any(is_the_same)
}
