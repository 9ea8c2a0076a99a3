//! The layer that hides files from a command, and shows a skill's own.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use cap_std::fs::MetadataExt;
use neo_policy::{Access, FileRights, is_within};
use neo_protocol::{decode_name, encode_name, limits};

use super::listings::Listings;
use crate::git::index;
use crate::resolve::{Root, join, parent_of};

pub(super) const OPAQUE: &str = "user.overlay.opaque";
const PLACEHOLDER: &[u8] = b"# Neo hides this file from commands.\n";

pub(super) struct Mask<'a> {
    pub root: &'a Root,
    pub folder: PathBuf,
    /// The folders that have been made in it.
    pub made: BTreeSet<String>,
}

/// What a command is not to see. None lies in another.
pub(super) fn hidden_paths(
    root: &Root,
    rights: &FileRights,
    listings: &Listings,
) -> io::Result<BTreeSet<String>> {
    let mut hidden: BTreeSet<String> = listings
        .secrets()
        .filter(|path| !rights.names(path, Access::Read) && !is_a_packages_certificate(root, path))
        .collect();
    let mut ahead = Vec::from_iter(rights.denies_some_reading().then(String::new));
    while let Some(folder) = ahead.pop() {
        for path in root.children(&folder)? {
            if rights.denies_reading(&path) {
                hidden.retain(|inner| !is_within(inner, &path));
                hidden.insert(path);
            } else if !hidden.contains(&path)
                && root.metadata(&path)?.is_some_and(|found| found.is_dir())
            {
                ahead.push(path);
            }
        }
    }
    Ok(hidden)
}

/// pip and requests cannot work without theirs.
fn is_a_packages_certificate(root: &Root, path: &str) -> bool {
    let is_public =
        |text: &str| text.contains("BEGIN CERTIFICATE") && !text.contains("PRIVATE KEY");
    path.ends_with(".pem")
        && path
            .split('/')
            .any(|name| matches!(name, "site-packages" | "node_modules"))
        && root
            .read(path, limits::TEXT_FILE_BYTES as u64)
            .is_ok_and(|bytes| is_public(&String::from_utf8_lossy(&bytes)))
}

/// Whether a file that a command made is a copy of a placeholder.
pub(super) fn is_a_placeholder(file: &Path) -> io::Result<bool> {
    const SHORTEST: usize = 2;
    let mut start = Vec::new();
    File::open(file)?
        .take(PLACEHOLDER.len() as u64)
        .read_to_end(&mut start)?;
    Ok(start.len() > SHORTEST && PLACEHOLDER.starts_with(&start))
}

impl Mask<'_> {
    /// Git would take a tracked file that is missing for deleted, so that one gets a placeholder. Gives the
    /// placeholders' paths, each from its own repository.
    pub fn hide(&mut self, hidden: &BTreeSet<String>) -> io::Result<Vec<String>> {
        let mut by_repository: BTreeMap<Option<&str>, Vec<&str>> = BTreeMap::new();
        for path in hidden {
            by_repository
                .entry(self.repository_of(path))
                .or_default()
                .push(path);
        }
        let mut placeholders = Vec::new();
        for (repository, paths) in by_repository {
            let tracked = repository
                .map(|repository| self.tracked(repository, &paths))
                .unwrap_or_default();
            for path in paths {
                let inside: Vec<&String> = tracked
                    .iter()
                    .filter(|file| is_within(file, path))
                    .collect();
                match inside.as_slice() {
                    [] => self.white_out(path)?,
                    [file] if *file == path => self.add_placeholder(path)?,
                    files => {
                        self.make_folder(path)?;
                        xattr::set(self.at(path), OPAQUE, b"y")?;
                        files
                            .iter()
                            .try_for_each(|file| self.add_placeholder(file))?;
                    }
                }
            }
            let start = repository.map_or(0, |repository| join(repository, "").len());
            placeholders.extend(tracked.iter().map(|path| path[start..].to_owned()));
        }
        Ok(placeholders)
    }

    /// Shows a file that the workspace does not have, or covers one that it has.
    pub fn add(&mut self, path: &str, source: &Path) -> io::Result<()> {
        self.make_folder(parent_of(path))?;
        fs::hard_link(source, self.at(path))
    }

    /// A folder takes its mode from its topmost layer.
    pub fn finish(self) -> io::Result<()> {
        for folder in self.made.iter().rev() {
            if let Some(real) = self.root.metadata(folder)?.filter(|real| real.is_dir()) {
                fs::set_permissions(self.at(folder), Permissions::from_mode(real.mode() | 0o500))?;
            }
        }
        Ok(())
    }

    fn repository_of<'a>(&self, path: &'a str) -> Option<&'a str> {
        let above = |folder: &&'a str| (!folder.is_empty()).then(|| parent_of(folder));
        std::iter::successors(Some(parent_of(path)), above)
            .find(|folder| self.root.has(&join(folder, ".git")))
    }

    /// The files among and under `paths`. In doubt a file counts as tracked, which does no harm.
    fn tracked(&self, repository: &str, paths: &[&str]) -> Vec<String> {
        let start = join(repository, "").len();
        let own: Vec<_> = paths
            .iter()
            .map(|path| decode_name(&path[start..]))
            .collect();
        let is_wanted = |file: &[u8]| {
            own.iter()
                .any(|path| matches!(file.strip_prefix(path.as_bytes()), Some([] | [b'/', ..])))
        };
        let listed = match self.root.read(&join(repository, ".git/index"), u64::MAX) {
            Err(error)
                if error.kind() == io::ErrorKind::NotFound
                    && self.root.has(&join(repository, ".git/HEAD")) =>
            {
                Some(Vec::new())
            }
            content => content
                .ok()
                .and_then(|content| index::paths(&content, is_wanted)),
        };
        let mut files: Vec<String> = match listed {
            Some(files) => files
                .iter()
                .map(|file| join(repository, &encode_name(OsStr::from_bytes(file))))
                .collect(),
            None => paths.iter().map(|path| (*path).to_owned()).collect(),
        };
        files.dedup();
        files.retain(|file| {
            !file.split('/').any(|name| matches!(name, "" | "." | ".."))
                && matches!(self.root.metadata(file), Ok(Some(found)) if !found.is_dir())
        });
        files
    }

    /// It has the file's size, or else `git status` would call it changed without looking.
    fn add_placeholder(&mut self, path: &str) -> io::Result<()> {
        let Some(place) = self.root.exactly(path)? else {
            return Ok(());
        };
        self.make_folder(parent_of(path))?;
        match &place.metadata {
            Some(real) if real.is_symlink() => std::os::unix::fs::symlink(
                place.parent.read_link_contents(&place.name)?,
                self.at(path),
            ),
            Some(real) => {
                let mut file = File::create(self.at(path))?;
                let length = real.len().min(limits::TEXT_FILE_BYTES as u64);
                io::copy(
                    &mut PLACEHOLDER.chain(io::repeat(b'\n')).take(length),
                    &mut file,
                )?;
                file.set_len(real.len())?;
                file.set_permissions(Permissions::from_mode(real.mode() & 0o777))
            }
            None => self.white_out(path),
        }
    }

    fn white_out(&mut self, path: &str) -> io::Result<()> {
        self.make_folder(parent_of(path))?;
        make_whiteout(&self.at(path))
    }

    fn make_folder(&mut self, folder: &str) -> io::Result<()> {
        if folder.is_empty() || !self.made.insert(folder.to_owned()) {
            return Ok(());
        }
        self.make_folder(parent_of(folder))?;
        fs::create_dir(self.at(folder))
    }

    fn at(&self, path: &str) -> PathBuf {
        self.folder.join(decode_name(path))
    }
}

#[cfg(target_os = "linux")]
fn make_whiteout(path: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, FileType, Mode, mknodat};
    Ok(mknodat(
        CWD,
        path,
        FileType::CharacterDevice,
        Mode::empty(),
        0,
    )?)
}

#[cfg(not(target_os = "linux"))]
fn make_whiteout(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
