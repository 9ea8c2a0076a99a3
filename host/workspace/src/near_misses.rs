//! Finds the files whose names are like one that is not there.

use std::collections::VecDeque;
use std::path::Path;

use crate::resolve::{Root, join};

const SEARCHED: usize = 20_000;
const SUGGESTED: usize = 3;

/// The likeliest first. `shows` is given each path, and whether it is a folder.
pub fn near_misses(
    workspace: &Path,
    missing: &str,
    shows: impl Fn(&str, bool) -> bool,
) -> Vec<String> {
    let Ok(root) = Root::open(workspace) else {
        return Vec::new();
    };
    let (parent, wanted) = missing.rsplit_once('/').unwrap_or(("", missing));
    let mut folders = VecDeque::from([String::new()]);
    let mut near = Vec::new();
    let mut left = SEARCHED;
    while left > 0
        && let Some(folder) = folders.pop_front()
    {
        for entry in root
            .dir()
            .read_dir(Path::new(".").join(&folder))
            .into_iter()
            .flatten()
            .flatten()
            .take(left)
        {
            left -= 1;
            let Ok(name) = entry.file_name().into_string() else {
                continue;
            };
            let path = join(&folder, &name);
            let is_a_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if is_alike(&name, wanted, folder == parent)
                && path != missing
                && shows(&path, is_a_folder)
            {
                near.push((
                    strsim::damerau_levenshtein(&name, wanted),
                    strsim::levenshtein(&folder, parent),
                    path.clone(),
                ));
            }
            // The way to where it was looked for comes first.
            match is_a_folder && shows(&path, true) {
                true if Path::new(parent).starts_with(&path) => folders.push_front(path),
                true if !name.starts_with('.')
                    && name != "node_modules"
                    && !root.is_in_a_cache(&path) =>
                {
                    folders.push_back(path)
                }
                _ => {}
            }
        }
    }
    near.sort();
    near.into_iter()
        .take(SUGGESTED)
        .map(|(.., path)| path)
        .collect()
}

/// Beside the missing one, a name may also differ in its extension.
fn is_alike(name: &str, wanted: &str, is_beside_it: bool) -> bool {
    let name = name.to_lowercase();
    let wanted = wanted.to_lowercase();
    let slips = (wanted.len() / 6).min(2) + usize::from(is_beside_it);
    is_beside_it && Path::new(&name).file_stem() == Path::new(&wanted).file_stem()
        || name.len().abs_diff(wanted.len()) <= slips
            && strsim::damerau_levenshtein(&name, &wanted) <= slips
}
