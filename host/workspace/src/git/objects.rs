//! A repository's objects, which later work can come to depend on without changing them.

use std::collections::HashSet;

use neo_protocol::{FileChange, FileState};

use crate::resolve::{Root, join};
use crate::times::changed_at;

/// All that can name an object.
const REFERRERS: [&str; 6] = [
    "HEAD",
    "index",
    "packed-refs",
    "refs",
    "reftable",
    "worktrees",
];

/// The repository's own folder, or a submodule's, if the path is in its store of objects.
pub fn repository_of(path: &str) -> Option<&str> {
    let (folder, _) = path.rsplit_once("/objects/")?;
    super::guard::is_gits_own(folder).then(|| folder.strip_suffix("/lfs").unwrap_or(folder))
}

pub fn is_named_by_its_hash(path: &str) -> bool {
    const SHORTEST: usize = 38;
    let name = path
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .trim_start_matches("pack-");
    repository_of(path).is_some()
        && name.bytes().take_while(u8::is_ascii_hexdigit).count() >= SHORTEST
}

/// The objects that an undo would remove, but must leave: a branch, a tag or the index has changed since they were
/// made, and may need them.
pub fn still_needed(root: &Root, changes: &[FileChange]) -> HashSet<String> {
    let undone: HashSet<&str> = changes.iter().map(|change| change.path.as_str()).collect();
    let removed = || {
        changes
            .iter()
            .filter(|change| change.before == FileState::Absent)
    };
    let repositories: HashSet<&str> = removed()
        .filter_map(|change| repository_of(&change.path))
        .collect();
    let mut needed = HashSet::new();
    for repository in repositories
        .into_iter()
        .filter(|folder| !undone.contains(folder))
    {
        let objects = || {
            removed()
                .map(|change| &change.path)
                .filter(|path| repository_of(path) == Some(repository))
        };
        let made = objects()
            .filter_map(|path| root.metadata(path).ok()?)
            .map(|found| changed_at(&found))
            .min();
        let is_newer = |name: &&str| {
            has_changed_since(root, &join(repository, name), made.unwrap_or(0), &undone)
        };
        if REFERRERS.iter().any(is_newer) {
            needed.extend(objects().cloned());
        }
    }
    needed
}

fn has_changed_since(root: &Root, path: &str, time: u64, undone: &HashSet<&str>) -> bool {
    match root.metadata(path) {
        Ok(None) => false,
        Ok(Some(found)) if !found.is_dir() => !undone.contains(path) && changed_at(&found) >= time,
        _ => root.children(path).map_or(true, |children| {
            children
                .iter()
                .any(|child| has_changed_since(root, child, time, undone))
        }),
    }
}
