//! What each folder of a workspace holds as a command starts. Listings are remembered, so that for a later command
//! only the folders that have changed are read again.

use std::collections::BTreeMap;
use std::hash::Hasher;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io, thread};

use fnv::FnvHasher;
use neo_policy::Access;
use neo_protocol::{decode_name, encode_name};
use parking_lot::Mutex;
use rustix::fs::{AtFlags, statat};
use serde::{Deserialize, Serialize};

use super::watch::FolderWatch;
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

pub(super) struct Listings(Arc<Index>);

#[derive(Clone, Serialize, Deserialize)]
struct Listing(Option<Stamp>, Names);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Names {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    folders: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    secrets: Vec<String>,
    /// The other names, by [`hash`], in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    files: Vec<u32>,
}

struct Latest {
    stored: PathBuf,
    index: Arc<Index>,
    watch: Option<FolderWatch>,
}

static LATEST: Mutex<Option<Latest>> = Mutex::new(None);

impl Listings {
    /// `stored` is a file to remember them in.
    pub fn now(root: &Root, stored: &Path) -> io::Result<Self> {
        let mut latest = LATEST.lock();
        let (mut index, mut watch) = match latest.take().filter(|latest| latest.stored == stored) {
            // A watch pays only in a process that runs more than one command.
            Some(Latest { index, watch, .. }) => {
                let watch = watch
                    .and_then(|watch| watch.catch_up(root))
                    .or_else(|| FolderWatch::start(root, index.len()));
                (index, watch)
            }
            None => {
                let json = fs::read(stored).unwrap_or_default();
                (serde_json::from_slice(&json).unwrap_or_default(), None)
            }
        };
        let changed = changed(root, &index, watch.as_mut());
        if !changed.is_empty() {
            let listed = refresh(root, Arc::make_mut(&mut index), changed)?;
            if listed.len() >= LISTINGS_WORTH_STORING {
                // If two race, a torn one only means that the next process lists everything.
                let _ = fs::write(stored, serde_json::to_vec(&index)?);
            }
            if let Some(watch) = &mut watch {
                listed.iter().for_each(|folder| watch.forget(folder));
            }
        }
        *latest = Some(Latest {
            stored: stored.to_owned(),
            index: index.clone(),
            watch,
        });
        Ok(Self(index))
    }

    /// The paths with a secret's name, and the folders that cannot be listed.
    pub fn secrets(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|(folder, Listing(_, names))| {
            let path = |name: &String| join(folder, name).trim_end_matches('/').to_owned();
            names.secrets.iter().map(path)
        })
    }

    pub fn has_file(&self, path: &str) -> bool {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        self.0.get(folder).is_some_and(|Listing(_, names)| {
            names.files.binary_search(&hash(name)).is_ok()
                || names.secrets.iter().any(|secret| secret == name)
        })
    }
}

fn hash(name: &str) -> u32 {
    let mut hasher = FnvHasher::default();
    hasher.write(name.as_bytes());
    hasher.finish() as u32
}

/// Lists the folders that have changed and any new ones in them, and gives all of those.
fn refresh(root: &Root, index: &mut Index, mut changed: Vec<String>) -> io::Result<Vec<String>> {
    // The outermost first, so that a folder which has gone takes those in it along.
    changed.reverse();
    let mut listed = Vec::new();
    let mut new = Vec::new();
    while let Some(folder) = new.pop().or_else(|| next_known(&mut changed, index)) {
        let stamp = stamp(root, &folder).filter(|(_, changed)| changed + TICK_NANOSECONDS < now());
        let names = list(root, &folder)?;
        let inside = names.folders.iter().map(|name| join(&folder, name));
        new.extend(inside.filter(|path| !index.contains_key(path)));
        let earlier = index.remove(&folder).map(|listing| listing.1.folders);
        for name in earlier.unwrap_or_default() {
            if names.folders.binary_search(&name).is_err() {
                forget(index, &join(&folder, &name));
            }
        }
        index.insert(folder.clone(), Listing(stamp, names));
        listed.push(folder);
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

fn changed(root: &Root, index: &Index, mut watch: Option<&mut FolderWatch>) -> Vec<String> {
    if index.is_empty() {
        return vec![String::new()];
    }
    let known: Vec<_> = index
        .iter()
        .filter(|(folder, _)| {
            !watch
                .as_mut()
                .is_some_and(|watch| watch.vouches_for(root, folder))
        })
        .collect();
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
        let name = encode_name(&entry.file_name());
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        // Many people call their virtual environment `.env`.
        if Access::is_secret(&name) && !(is_folder && entry.path().join("pyvenv.cfg").exists()) {
            names.secrets.push(name);
        } else if !is_folder {
            names.files.push(hash(&name));
        } else if !(crate::git::guard::is_dot_git(folder)
            && matches!(&*name, "objects" | "refs" | "logs"))
        {
            names.folders.push(name);
        }
    }
    names.files.sort_unstable();
    names.folders.sort_unstable();
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_listing_sees_what_was_added_moved_and_removed() {
        // With many, the kernel reports the changes.
        for other_folders in [0, 600] {
            let folder = tempfile::tempdir().unwrap();
            let state = tempfile::tempdir().unwrap();
            let at = |path: &str| folder.path().join(path);
            let write = |path: &str| {
                fs::create_dir_all(at(path).parent().unwrap()).unwrap();
                fs::write(at(path), "").unwrap();
            };
            (0..other_folders).for_each(|n| write(&format!("other/{n}/plain")));
            let root = Root::open(folder.path()).unwrap();
            let now = || Listings::now(&root, &state.path().join("index")).unwrap();
            let finds = |expected: &[&str]| {
                for _ in 0..3 {
                    assert_eq!(now().secrets().collect::<Vec<_>>(), expected);
                }
            };
            for path in [
                "a/b/.env",
                "a/b/plain",
                ".ssh/config",
                ".env/pyvenv.cfg",
                "e/b/plain",
            ] {
                write(path);
            }
            finds(&[".ssh", "a/b/.env"]);
            let at_first = now();
            fs::rename(at("a"), at("c")).unwrap();
            fs::rename(at("e"), at("a")).unwrap();
            fs::remove_dir_all(at(".ssh")).unwrap();
            finds(&["c/b/.env"]);
            write("a/b/id_rsa");
            write("c/b/d/x.pem");
            finds(&["a/b/id_rsa", "c/b/.env", "c/b/d/x.pem"]);
            assert!(at_first.has_file("e/b/plain") && !now().has_file("e/b/plain"));
        }
    }
}
