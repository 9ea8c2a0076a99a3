//! The installed neuros on disk: a folder each, which changes in one step or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use neo_protocol::Failure;
use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::{Fetched, lock};
use crate::files::CODE_FILE;
use crate::pin::{PIN_FILE, SPARE_PIN_FILE};
use crate::{Pin, verify};

/// In a neuro's folder, the version that it replaced.
const PREVIOUS: &str = ".previous";

#[derive(Clone)]
pub struct InstallStore {
    /// The home's skills folder, with links resolved.
    pub folder: PathBuf,
    pub lock_file: PathBuf,
}

impl InstallStore {
    /// Hold it while changing any neuro in the folder, so that one's files never end up under another's consent.
    pub fn lock(&self) -> Result<File, Failure> {
        File::open(&self.folder)
            .and_then(|folder| folder.lock().map(|()| folder))
            .map_err(|error| self.cannot(&error))
    }

    pub fn pin(&self, name: &str) -> Result<Option<Pin>, Failure> {
        if neo_policy::check_name(name).is_err() || !self.folder.join(name).is_dir() {
            return Ok(None);
        }
        Pin::of(&self.folder.join(name)).map_err(|why| {
            Failure::failed(format!(
                "{}: {why}; remove it, and install it again",
                self.folder.join(name).display()
            ))
        })
    }

    pub fn holds(&self, name: &str) -> bool {
        let folder = self.folder.join(name);
        neo_policy::check_name(name).is_ok()
            && (Pin::is_in(&folder) || matches!(Pin::of(&folder), Ok(Some(_))))
    }

    pub fn names(&self) -> Vec<String> {
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        let mut names: Vec<String> = entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| self.holds(name))
            .collect();
        names.sort();
        names
    }

    /// As it is installed, if it is whole.
    pub fn current(&self, name: &str) -> Option<Fetched> {
        read(&self.folder.join(name)).ok()?
    }

    pub fn previous(&self, name: &str) -> Result<Option<Fetched>, Failure> {
        read(&self.folder.join(name).join(PREVIOUS))
            .map_err(|why| Failure::failed(format!("its earlier version is damaged: {why}")))
    }

    pub fn put(&self, neuro: &Fetched) -> Result<(), Failure> {
        let name = &neuro.pin.name;
        let current = self.current(&neuro.pin.name);
        // Putting the same version back must not cost the way to the one before.
        let previous = current
            .filter(|current| current.pin.digest != neuro.pin.digest)
            .or_else(|| self.previous(name).ok()?);
        let staging = || {
            let stage = tempfile::tempdir_in(&self.folder)?;
            write(stage.path(), neuro)?;
            previous
                .map_or(Ok(()), |previous| {
                    write(&stage.path().join(PREVIOUS), &previous)
                })
                .map(|()| stage)
        };
        let stage = staging().map_err(|error| self.cannot(&error))?;
        let how = if self.holds(name) {
            RenameFlags::EXCHANGE
        } else {
            RenameFlags::NOREPLACE
        };
        self.with_the_lock_file(name, Some(&neuro.pin), || {
            Ok(renameat_with(
                CWD,
                stage.path(),
                CWD,
                self.folder.join(name),
                how,
            )?)
        })
    }

    pub fn remove(&self, name: &str) -> Result<(), Failure> {
        let bin = tempfile::tempdir_in(&self.folder).map_err(|error| self.cannot(&error))?;
        self.with_the_lock_file(name, None, || {
            fs::rename(self.folder.join(name), bin.path().join(name))
        })
    }

    fn with_the_lock_file(
        &self,
        name: &str,
        pin: Option<&Pin>,
        change: impl FnOnce() -> io::Result<()>,
    ) -> Result<(), Failure> {
        let earlier = lock::set(&self.lock_file, name, pin)?;
        change().or_else(|error| {
            lock::set(&self.lock_file, name, earlier.as_ref()).and(Err(self.cannot(&error)))
        })
    }

    fn cannot(&self, error: &io::Error) -> Failure {
        Failure::failed(format!("cannot change {}: {error}", self.folder.display()))
    }
}

fn read(folder: &Path) -> Result<Option<Fetched>, String> {
    let Some(pin) = Pin::of(folder)? else {
        return Ok(None);
    };
    Ok(Some(Fetched {
        package: verify::read_installed(pin.clone(), folder)?,
        pin,
        notes: Vec::new(),
    }))
}

fn write(folder: &Path, neuro: &Fetched) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let pin = toml::to_string(&neuro.pin).map_err(io::Error::other)?;
    for (name, bytes) in [
        (CODE_FILE, &*neuro.package.wasm),
        (PIN_FILE, pin.as_bytes()),
        (SPARE_PIN_FILE, pin.as_bytes()),
    ] {
        let mut file = File::create(folder.join(name))?;
        file.write_all(bytes).and_then(|()| file.sync_all())?;
    }
    Ok(())
}
