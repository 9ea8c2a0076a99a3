//! Finds where a path really leads. The system is never left to follow a link.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata};
use neo_protocol::{Failure, limits, text};
use rustix::io::Errno;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// A [`neo_policy::host_api::GuestPath`], borrowed.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RelativePath<'a> {
    pub base: &'a str,
    pub path: &'a str,
}

#[derive(Clone)]
pub(crate) struct Root {
    dir: Arc<Dir>,
    path: PathBuf,
}

/// The end of a path: one name in an open folder. It may not exist.
pub(crate) struct ResolvedPath {
    pub parent: Arc<Dir>,
    pub name: OsString,
    /// Its real path in the workspace.
    pub path: String,
    pub metadata: Option<Metadata>,
    /// The path ended in `/`, so only a folder will do.
    pub must_be_folder: bool,
}

pub(crate) enum ResolveError {
    Refused(Failure),
    Io(io::Error),
}

impl<E: Into<io::Error>> From<E> for ResolveError {
    fn from(error: E) -> Self {
        Self::Io(error.into())
    }
}

/// Rules on a folder or link that the guest's own path passes through.
type Passing<'a> = dyn Fn(&str) -> Result<(), Failure> + 'a;
/// Is called for each name before the walk looks at it.
type Looking<'a> = dyn Fn(&str) -> Result<(), Failure> + 'a;
/// Rules on everything that the walk touches, the targets of links included.
type Touching<'a> = dyn Fn(&str, Option<&MetadataLookup<'_>>) -> Result<(), Failure> + 'a;

/// Gets a path's metadata, for a rule that turns out to need it.
pub(crate) type MetadataLookup<'a> = dyn Fn() -> Option<Metadata> + 'a;

pub(crate) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() {
        name.to_owned()
    } else {
        [folder, "/", name].concat()
    }
}

pub(crate) fn parent_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

fn steps(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split('/').filter(|name| !matches!(*name, "" | "."))
}

/// The path as it reads, links aside. `None` if it climbs out.
pub(crate) fn lexical(at: RelativePath<'_>) -> Option<String> {
    steps(at.path).try_fold(at.base.to_owned(), |path, name| match name {
        ".." => (!path.is_empty()).then(|| parent_of(&path).to_owned()),
        _ => Some(join(&path, name)),
    })
}

pub(crate) fn cannot_open(workspace: &Path, error: &io::Error) -> Failure {
    Failure::failed(format!(
        "cannot open the workspace {}: {error}",
        workspace.display()
    ))
}

impl Root {
    pub fn open(path: &Path) -> io::Result<Self> {
        let dir = Dir::open_ambient_dir(path, cap_std::ambient_authority())?;
        Ok(Self {
            dir: Arc::new(dir),
            path: path.to_owned(),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn dir(&self) -> &Arc<Dir> {
        &self.dir
    }

    /// Where a path leads, even if its end does not exist yet.
    pub fn real_path(&self, path: &str) -> Option<String> {
        let ends = std::iter::once(path.len()).chain(path.rmatch_indices('/').map(|(at, _)| at));
        for end in ends.take(limits::PATH_DEPTH) {
            match self.locate(&path[..end], true) {
                Ok(place) => {
                    return lexical(RelativePath {
                        base: &place.path,
                        path: &path[end..],
                    });
                }
                Err(ResolveError::Io(error)) if error.kind() == io::ErrorKind::NotFound => {}
                Err(_) => break,
            }
        }
        None
    }

    /// Walks a path for Neo itself, with no grant to ask.
    pub fn locate(&self, path: &str, follow: bool) -> Result<ResolvedPath, ResolveError> {
        self.resolve(
            RelativePath { base: "", path },
            follow,
            &|_| Ok(()),
            &|_| Ok(()),
            &|_, _| Ok(()),
        )
    }

    pub fn resolve(
        &self,
        at: RelativePath<'_>,
        follow: bool,
        passing: &Passing<'_>,
        looking: &Looking<'_>,
        touching: &Touching<'_>,
    ) -> Result<ResolvedPath, ResolveError> {
        let outside = || {
            ResolveError::Refused(Failure::denied(format!(
                "`{}` leads outside the workspace",
                text::shorten(at.path, 200)
            )))
        };
        match at.path {
            "" => return Err(Errno::NOENT.into()),
            path if path.len() > limits::PATH_BYTES => return Err(Errno::NAMETOOLONG.into()),
            path if path.starts_with('/') => return Err(outside()),
            _ => touching("", None).map_err(ResolveError::Refused)?,
        }
        let must_be_folder = at.path.ends_with('/') || at.path.ends_with("/.");
        // The names still to walk, last first, each with whether the guest wrote it.
        let mut ahead: Vec<(String, bool)> = steps(at.base)
            .chain(steps(at.path))
            .rev()
            .map(|name| (name.to_owned(), true))
            .collect();
        let mut dir = self.dir.clone();
        let mut folder = String::new();
        let mut links = 0;

        while let Some((name, typed)) = ahead.pop() {
            if name == ".." {
                if folder.is_empty() {
                    return Err(outside());
                }
                // Walk down again rather than up, since a folder can be moved while it is open.
                ahead.extend(
                    steps(parent_of(&folder))
                        .rev()
                        .map(|name| (name.to_owned(), false)),
                );
                (dir, folder) = (self.dir.clone(), String::new());
                continue;
            }
            let path = join(&folder, &name);
            let is_last = ahead.is_empty();
            if path.matches('/').count() >= limits::PATH_DEPTH {
                return Err(Errno::NAMETOOLONG.into());
            }
            if typed && !is_last {
                passing(&path).map_err(ResolveError::Refused)?;
            }
            looking(&path).map_err(ResolveError::Refused)?;
            // Most steps are into a plain folder, and this spares them a system call.
            if !is_last && let Ok(inside) = dir.open_dir_nofollow(&name) {
                touching(&path, Some(&|| inside.dir_metadata().ok()))
                    .map_err(ResolveError::Refused)?;
                (dir, folder) = (Arc::new(inside), path);
                continue;
            }
            let metadata = match dir.symlink_metadata(&name) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                found => Some(found?),
            };
            touching(&path, Some(&|| metadata.clone())).map_err(ResolveError::Refused)?;

            if metadata.as_ref().is_some_and(Metadata::is_symlink) && (follow || !is_last) {
                if typed && is_last {
                    passing(&path).map_err(ResolveError::Refused)?;
                }
                links += 1;
                if links > MAX_LINKS {
                    return Err(Errno::LOOP.into());
                }
                let mut target = dir.read_link_contents(&name)?;
                if target.is_absolute() {
                    target = target
                        .strip_prefix(&self.path)
                        .map_err(|_| outside())?
                        .to_owned();
                    (dir, folder) = (self.dir.clone(), String::new());
                }
                let target = target.to_str().ok_or(Errno::ILSEQ)?;
                ahead.extend(steps(target).rev().map(|name| (name.to_owned(), false)));
            } else if is_last {
                return Ok(ResolvedPath {
                    parent: dir,
                    name: name.into(),
                    path,
                    metadata,
                    must_be_folder,
                });
            } else {
                (dir, folder) = (Arc::new(dir.open_dir_nofollow(&name)?), path);
            }
        }
        let metadata = Some(dir.dir_metadata()?);
        Ok(ResolvedPath {
            parent: dir,
            name: ".".into(),
            path: folder,
            metadata,
            must_be_folder,
        })
    }
}

impl ResolvedPath {
    pub fn existing(&self) -> crate::error::Result<&Metadata> {
        let metadata = self.metadata.as_ref().ok_or(Errno::NOENT)?;
        if self.must_be_folder && !metadata.is_dir() {
            return Err(Errno::NOTDIR.into());
        }
        Ok(metadata)
    }

    pub fn is_folder(&self) -> bool {
        self.metadata.as_ref().is_some_and(Metadata::is_dir)
    }

    pub fn open_folder(&self) -> crate::error::Result<Dir> {
        Ok(self.parent.open_dir_nofollow(&self.name)?)
    }

    pub fn link_target(&self) -> crate::error::Result<String> {
        self.existing()?;
        Ok(self
            .parent
            .read_link_contents(&self.name)?
            .into_os_string()
            .into_string()
            .map_err(|_| Errno::ILSEQ)?)
    }
}
