//! Where a repository stands, from its files. Git itself is not run, since a repository's settings can make it run programs.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cap_std::fs::{Dir, MetadataExt};

use super::index::{self, Seen};

/// A larger one has too many files to look at for each turn.
const INDEX_BYTES: u64 = 4 << 20;
const UNFINISHED: [(&str, &str); 5] = [
    ("MERGE_HEAD", "merge"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("BISECT_LOG", "bisect"),
];

/// In words, such as "on the branch `main`". It is of the nearest repository at or above the project.
pub fn git_state(workspace: &Path, project: Option<&str>) -> Option<String> {
    let start = workspace.join(project.unwrap_or_default());
    let top = start
        .ancestors()
        .find(|folder| folder.join(".git").exists())?;
    if top.join(".git").is_file() {
        return Some("a linked worktree or a submodule".into());
    }
    state_of(&Dir::open_ambient_dir(top, cap_std::ambient_authority()).ok()?)
}

fn state_of(folder: &Dir) -> Option<String> {
    let head = String::from_utf8(read(folder, ".git/HEAD", 1_024)?).ok()?;
    // A stranger may have chosen the name, and it goes into a prompt with no label.
    let is_plain = |name: &str| {
        name.len() <= 50
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "/-_.".contains(c))
    };
    let mut state = match head.trim_end().strip_prefix("ref: refs/heads/") {
        Some(branch) if is_plain(branch) => format!("on the branch `{branch}`"),
        Some(_) => "on a branch with a long or unusual name".into(),
        None => "on no branch".into(),
    };
    if let Some((_, what)) = UNFINISHED
        .iter()
        .find(|(file, _)| folder.exists(Path::new(".git").join(file)))
    {
        state += &format!(", in the middle of a {what}");
    }
    let is_touched = |seen: &&Seen| {
        let now = folder.symlink_metadata(OsStr::from_bytes(&seen.path));
        !now.is_ok_and(|now| (now.mtime() as u32, now.len() as u32) == (seen.modified, seen.size))
    };
    if let Some(files) =
        read(folder, ".git/index", INDEX_BYTES).and_then(|bytes| index::files(&bytes))
    {
        state += &format!(
            ", and {} of its {} tracked files have been touched since they were staged",
            files.iter().filter(is_touched).count(),
            files.len()
        );
    }
    Some(state)
}

fn read(folder: &Dir, path: &str, most: u64) -> Option<Vec<u8>> {
    folder
        .symlink_metadata(path)
        .ok()
        .filter(|found| found.is_file() && found.len() <= most)?;
    let mut bytes = Vec::new();
    folder
        .open(path)
        .ok()?
        .take(most)
        .read_to_end(&mut bytes)
        .ok()
        .map(|_| bytes)
}
