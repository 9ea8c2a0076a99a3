//! The shell's files, which are WASI's. bashkit follows links itself, so nothing here does.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use bashkit::{DirEntry, FileSystem, FileSystemExt, FileType, Metadata, Result, async_trait};
use neo_bridge::{permissions, set_permissions};

pub struct Wasi;

/// The skill's folder that stands in for one that the workspace lacks. With it, a script that was started as
/// `scripts/run.sh` can `cd "$(dirname "$0")"`.
fn stand_in(path: &Path) -> Option<PathBuf> {
    let own = Path::new("/skill").join(path.strip_prefix("/workspace").ok()?);
    (own.is_dir() && fs::symlink_metadata(path).is_err()).then_some(own)
}

fn or_the_skills<T>(path: &Path, look: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    look(path).or_else(|error| look(&stand_in(path).ok_or(error)?))
}

/// A folder that only stands in is made for real once something is written there.
fn make_its_folder(path: &Path) -> io::Result<()> {
    let folder = path
        .parent()
        .filter(|folder| stand_in(folder).is_some() && !is_the_skills_script(path));
    folder.map_or(Ok(()), fs::create_dir_all)
}

/// A write to one is refused, and must leave no folder behind.
fn is_the_skills_script(path: &Path) -> bool {
    path.starts_with("/workspace/scripts") && path.is_file()
}

fn metadata(path: &Path) -> io::Result<Metadata> {
    let found = fs::symlink_metadata(path)?;
    let (file_type, mode) = match found.file_type() {
        kind if kind.is_symlink() => (FileType::Symlink, 0o777),
        kind if kind.is_dir() => (FileType::Directory, permissions(path)?),
        _ => (FileType::File, permissions(path)?),
    };
    let modified = found.modified().unwrap_or(UNIX_EPOCH);
    Ok(Metadata {
        file_type,
        size: found.len(),
        mode,
        modified,
        created: modified,
    })
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        // Whole, so that a file that is copied onto itself is not emptied.
        let (content, is_new) = (fs::read(from)?, !to.exists());
        fs::write(to, content)?;
        return if is_new {
            set_permissions(to, permissions(from)?)
        } else {
            Ok(())
        };
    }
    fs::create_dir(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        copy(&from.join(&name), &to.join(name))
    })
}

fn remove(path: &Path, recursive: bool) -> io::Result<()> {
    match fs::symlink_metadata(path)?.is_dir() {
        true if recursive => fs::remove_dir_all(path),
        true => fs::remove_dir(path),
        false => fs::remove_file(path),
    }
}

impl FileSystemExt for Wasi {}

#[async_trait]
impl FileSystem for Wasi {
    async fn read_file(&self, path: &Path) -> Result<Vec<u8>> {
        Ok(fs::read(path)?)
    }

    async fn write_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        make_its_folder(path)?;
        Ok(fs::write(path, content)?)
    }

    async fn append_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        make_its_folder(path)?;
        Ok(File::options()
            .append(true)
            .create(true)
            .open(path)?
            .write_all(content)?)
    }

    async fn mkdir(&self, path: &Path, recursive: bool) -> Result<()> {
        if recursive {
            return Ok(fs::create_dir_all(path)?);
        }
        make_its_folder(path)?;
        Ok(fs::create_dir(path)?)
    }

    async fn remove(&self, path: &Path, recursive: bool) -> Result<()> {
        Ok(remove(path, recursive)?)
    }

    async fn stat(&self, path: &Path) -> Result<Metadata> {
        Ok(or_the_skills(path, metadata)?)
    }

    async fn read_dir(&self, path: &Path) -> Result<Vec<DirEntry>> {
        let entry = |entry: io::Result<fs::DirEntry>| {
            let entry = entry?;
            Ok(DirEntry {
                name: entry.file_name().to_string_lossy().into_owned(),
                metadata: metadata(&entry.path())?,
            })
        };
        Ok(or_the_skills(path, |path| {
            fs::read_dir(path)?.map(entry).collect()
        })?)
    }

    async fn exists(&self, path: &Path) -> Result<bool> {
        Ok(or_the_skills(path, |path| fs::symlink_metadata(path)).is_ok())
    }

    async fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        make_its_folder(to)?;
        match fs::rename(from, to) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                copy(from, to)?;
                Ok(remove(from, true)?)
            }
            result => Ok(result?),
        }
    }

    async fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        make_its_folder(to)?;
        Ok(copy(from, to)?)
    }

    #[expect(deprecated, reason = "WASI's own `symlink` is not stable")]
    async fn symlink(&self, target: &Path, link: &Path) -> Result<()> {
        Ok(fs::soft_link(target, link)?)
    }

    async fn read_link(&self, path: &Path) -> Result<PathBuf> {
        Ok(fs::read_link(path)?)
    }

    async fn chmod(&self, path: &Path, mode: u32) -> Result<()> {
        Ok(set_permissions(path, mode)?)
    }

    async fn set_modified_time(&self, path: &Path, time: SystemTime) -> Result<()> {
        Ok(File::options()
            .write(!path.is_dir())
            .read(true)
            .open(path)?
            .set_modified(time)?)
    }
}
