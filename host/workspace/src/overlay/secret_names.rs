//! Finds the secret files in a workspace. Each folder's listing is remembered, so that later searches only check
//! that the folder has not changed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io, thread};

use neo_policy::Access;
use neo_protocol::{decode_name, encode_name};
use parking_lot::Mutex;
use rustix::fs::{AtFlags, statat};
use serde::{Deserialize, Serialize};

use crate::resolve::{Root, join};
use crate::undo::now;

/// A folder that changed this shortly before it was listed could change again within the same tick of the clock.
const TICK_NANOSECONDS: u64 = 20_000_000;
const FOLDERS_FOR_A_THREAD: usize = 2_000;
/// A stored index that is out of date costs only time, so it is not written for less than this.
const LISTINGS_WORTH_STORING: usize = 100;

/// By each folder's path.
type Index = BTreeMap<String, Listing>;
/// A folder's inode, and when that last changed.
type Stamp = (u64, u64);

#[derive(Serialize, Deserialize)]
struct Listing(Option<Stamp>, Names);

#[derive(Default, Serialize, Deserialize)]
struct Names {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    folders: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    secrets: Vec<String>,
}

static LATEST: Mutex<Option<(PathBuf, Index)>> = Mutex::new(None);

/// The paths with a secret's name, and the folders that cannot be listed. `stored` is a file to remember them in.
pub(super) fn find(root: &Root, stored: &Path) -> io::Result<Vec<String>> {
    let mut latest = LATEST.lock();
    let mut index = match latest.take() {
        Some((file, index)) if file == stored => index,
        _ => fs::read(stored)
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok())
            .unwrap_or_default(),
    };
    if refresh(root, &mut index)? >= LISTINGS_WORTH_STORING {
        // If two race, a torn one only means that the next process lists everything.
        let _ = fs::write(stored, serde_json::to_vec(&index)?);
    }
    let secrets = index.iter().flat_map(|(folder, Listing(_, names))| {
        names
            .secrets
            .iter()
            .map(|name| join(folder, name).trim_end_matches('/').to_owned())
    });
    let secrets = secrets.collect();
    *latest = Some((stored.to_owned(), index));
    Ok(secrets)
}

/// Gives the number of folders that it listed.
fn refresh(root: &Root, index: &mut Index) -> io::Result<usize> {
    let mut ahead = if index.is_empty() {
        vec![String::new()]
    } else {
        changed(root, index)
    };
    // The outermost first, so that a folder which has gone takes those in it along.
    ahead.reverse();
    let (mut listed, mut new) = (0, Vec::new());
    while let Some(folder) = new.pop().or_else(|| next_known(&mut ahead, index)) {
        let stamp = stamp(root, &folder).filter(|(_, changed)| changed + TICK_NANOSECONDS < now());
        let names = list(root, &folder)?;
        let inside = names.folders.iter().map(|name| join(&folder, name));
        new.extend(inside.filter(|path| !index.contains_key(path)));
        let earlier = index
            .get(&folder)
            .iter()
            .flat_map(|listing| listing.1.folders.clone())
            .collect::<Vec<_>>();
        for gone in earlier
            .iter()
            .filter(|name| names.folders.binary_search(name).is_err())
        {
            forget(index, &join(&folder, gone));
        }
        index.insert(folder, Listing(stamp, names));
        listed += 1;
    }
    Ok(listed)
}

fn next_known(ahead: &mut Vec<String>, index: &Index) -> Option<String> {
    std::iter::from_fn(|| ahead.pop())
        .find(|folder| folder.is_empty() || index.contains_key(folder))
}

fn forget(index: &mut Index, folder: &str) {
    for name in index
        .remove(folder)
        .into_iter()
        .flat_map(|listing| listing.1.folders)
    {
        forget(index, &join(folder, &name));
    }
}

fn changed(root: &Root, index: &Index) -> Vec<String> {
    let known: Vec<_> = index.iter().collect();
    let among = |part: &[(&String, &Listing)]| -> Vec<String> {
        part.iter()
            .filter(|(folder, Listing(then, _))| then.is_none() || *then != stamp(root, folder))
            .map(|(folder, _)| (*folder).clone())
            .collect()
    };
    if known.len() <= FOLDERS_FOR_A_THREAD {
        return among(&known);
    }
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let share = known.len().div_ceil(threads).max(FOLDERS_FOR_A_THREAD);
    thread::scope(|scope| {
        let parts: Vec<_> = known
            .chunks(share)
            .map(|part| (part, scope.spawn(move || among(part))))
            .collect();
        parts
            .into_iter()
            .flat_map(|(part, checking)| checking.join().unwrap_or_else(|_| among(part)))
            .collect()
    })
}

#[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
fn stamp(root: &Root, folder: &str) -> Option<Stamp> {
    let path = decode_name(if folder.is_empty() { "." } else { folder });
    let found = statat(&**root.dir(), path, AtFlags::SYMLINK_NOFOLLOW).ok()?;
    let changed = (found.st_ctime as u64)
        .wrapping_mul(1_000_000_000)
        .wrapping_add(found.st_ctime_nsec as u64);
    Some((found.st_ino as u64, changed))
}

fn list(root: &Root, folder: &str) -> io::Result<Names> {
    use io::ErrorKind::{InvalidFilename, NotADirectory, NotFound, PermissionDenied};
    let mut names = Names::default();
    let entries = match root.path().join(decode_name(folder)).read_dir() {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => return Ok(names),
        // What is in it could still be opened by name, so the folder itself counts.
        Err(error)
            if matches!(error.kind(), PermissionDenied | InvalidFilename) && !folder.is_empty() =>
        {
            names.secrets.push(String::new());
            return Ok(names);
        }
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        let (name, is_folder) = (
            encode_name(&entry.file_name()),
            entry.file_type().is_ok_and(|kind| kind.is_dir()),
        );
        // Many people call their virtual environment `.env`.
        if Access::is_secret(&name) && !(is_folder && entry.path().join("pyvenv.cfg").exists()) {
            names.secrets.push(name);
        } else if is_folder
            && !(crate::git::guard::is_dot_git(folder)
                && matches!(&*name, "objects" | "refs" | "logs"))
        {
            names.folders.push(name);
        }
    }
    names.folders.sort_unstable();
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_search_sees_what_was_added_moved_and_removed() {
        let (folder, state) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let at = |path: &str| folder.path().join(path);
        let write = |path: &str| {
            fs::create_dir_all(at(path).parent().unwrap()).unwrap();
            fs::write(at(path), "").unwrap();
        };
        let root = Root::open(folder.path()).unwrap();
        let found = || find(&root, &state.path().join("index")).unwrap();
        ["a/b/.env", "a/b/plain", ".ssh/config", ".env/pyvenv.cfg"]
            .into_iter()
            .for_each(write);
        assert_eq!(found(), [".ssh", "a/b/.env"]);
        fs::rename(at("a"), at("c")).unwrap();
        fs::remove_dir_all(at(".ssh")).unwrap();
        write("c/b/d/x.pem");
        assert_eq!(found(), ["c/b/.env", "c/b/d/x.pem"]);
    }
}
