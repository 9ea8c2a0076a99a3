//! Shows other processes on the same home that this one is alive. The system frees a file's lock
//! when its process dies, however that happens.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::PathBuf;

use neo_protocol::{Failure, random_hex};

use crate::Home;

const PORT_PREFIX: &str = "port-";

pub struct ProcessLock {
    name: String,
    path: PathBuf,
    _lock: File,
}

impl ProcessLock {
    /// For owning turns.
    pub(crate) fn of_process(home: &Home) -> Result<Self, Failure> {
        Self::claim(home, random_hex::<8>()?)
    }

    pub(crate) fn on_port(home: &Home, port: u16) -> Result<Self, Failure> {
        Self::claim(home, format!("{PORT_PREFIX}{port}-{}", random_hex::<8>()?))
    }

    fn claim(home: &Home, name: String) -> Result<Self, Failure> {
        let path = home.run().join(&name);
        let lock = || -> io::Result<File> {
            // Locked before it has its name, so that nobody finds it unlocked and sweeps it away.
            let file = tempfile::NamedTempFile::new_in(home.run())?;
            file.as_file().lock()?;
            Ok(file.persist(&path)?)
        };
        let lock =
            lock().map_err(|error| Failure::failed(format!("cannot lock {}: {error}", path.display())))?;
        Ok(Self { name, path, _lock: lock })
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }
}

impl Drop for ProcessLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Sweeps away the file of one that is not. When in doubt, it counts as alive.
pub(crate) fn is_alive(home: &Home, name: &str) -> bool {
    let path = home.run().join(name);
    match File::open(&path).map(|file| file.try_lock_shared()) {
        Ok(Ok(())) => {
            let _ = fs::remove_file(path);
            false
        }
        Ok(Err(TryLockError::WouldBlock | TryLockError::Error(_))) => true,
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    }
}

/// The names of those that are alive.
pub(crate) fn living(home: &Home) -> Result<Vec<String>, Failure> {
    let names = home
        .run()
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>());
    let names =
        names.map_err(|error| Failure::failed(format!("cannot read {}: {error}", home.run().display())))?;
    Ok(names
        .into_iter()
        .filter_map(|name| name.into_string().ok())
        .filter(|name| !name.starts_with('.') && is_alive(home, name))
        .collect())
}

/// Where any Neo on this home is listening.
pub(crate) fn own_ports(home: &Home) -> Result<Vec<u16>, Failure> {
    Ok(living(home)?
        .iter()
        .filter_map(|name| name.strip_prefix(PORT_PREFIX)?.split('-').next()?.parse().ok())
        .collect())
}
