//! What Neo reads from a workspace for itself, outside any call.

use std::path::Path;

use cap_std::fs::Metadata;

use crate::resolve::Root;

/// Where a path in a workspace really leads, even if its end does not exist yet.
pub fn real_path(workspace: &Path, path: &str) -> Option<String> {
    Root::open(workspace).ok()?.real_path(path)
}

/// The start of a Markdown file for Neo's own use. A link counts only if it leads to another one in the workspace.
pub fn read_markdown(workspace: &Path, path: &str, bytes: usize) -> Option<Vec<u8>> {
    use std::io::Read;
    let root = Root::open(workspace).ok()?;
    let real = root
        .real_path(path)
        .filter(|real| real.to_lowercase().ends_with(".md"))?;
    root.dir()
        .symlink_metadata(&real)
        .ok()
        .filter(Metadata::is_file)?;
    let mut start = Vec::new();
    root.dir()
        .open(real)
        .ok()?
        .take(bytes as u64)
        .read_to_end(&mut start)
        .ok()
        .map(|_| start)
}

/// Whether a file has the content that the undo log knows by this size and hash.
pub fn has_content(workspace: &Path, path: &str, size: u64, hash: &str) -> bool {
    hash_if(workspace, path, |found| found == size).is_some_and(|own| own == hash)
}

/// As the undo log would name its content. `None` if it is no file, or a larger one.
pub fn hash_of(workspace: &Path, path: &str, most_bytes: u64) -> Option<String> {
    hash_if(workspace, path, |size| size <= most_bytes)
}

fn hash_if(workspace: &Path, path: &str, fits: impl Fn(u64) -> bool) -> Option<String> {
    let mut file = Root::open(workspace).ok()?.open_file(path).ok()?;
    let found = file.metadata().ok()?;
    (found.is_file() && fits(found.len())).then(|| crate::undo::hash_of(&mut file).ok())?
}
