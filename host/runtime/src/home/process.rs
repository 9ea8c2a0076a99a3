//! Shows other processes on the same home that this one is alive. The system frees a file's lock
//! when its process dies, however that happens.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use neo_protocol::{Failure, random_hex};
use parking_lot::Mutex;

const PORT_PREFIX: &str = "port-";

/// A locked file, which is removed when this is dropped.
pub struct ProcessLock {
    name: String,
    path: PathBuf,
    _lock: File,
}

impl ProcessLock {
    fn claim(folder: &Path, name: String) -> Result<Self, Failure> {
        let path = folder.join(&name);
        let lock = || -> io::Result<File> {
            // Locked before it has its name, so that nobody finds it unlocked and removes it.
            let file = tempfile::NamedTempFile::new_in(folder)?;
            file.as_file().lock()?;
            Ok(file.persist(&path)?)
        };
        let lock = lock()
            .map_err(|error| Failure::failed(format!("cannot lock {}: {error}", path.display())))?;
        Ok(Self {
            name,
            path,
            _lock: lock,
        })
    }
}

impl Drop for ProcessLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// This process, among the others on its home.
pub(crate) struct Process {
    folder: PathBuf,
    /// Claimed when the process first owns a turn, a lock or a journal.
    lock: Mutex<Option<ProcessLock>>,
    port: OnceLock<u16>,
}

impl Process {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            lock: Mutex::default(),
            port: OnceLock::new(),
        }
    }

    /// The name under which it owns turns, locks and journals.
    pub fn name(&self) -> Result<String, Failure> {
        let mut lock = self.lock.lock();
        let claimed = match lock.take() {
            Some(claimed) => claimed,
            None => ProcessLock::claim(&self.folder, random_hex::<8>()?)?,
        };
        Ok(lock.insert(claimed).name.clone())
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.lock
            .lock()
            .as_ref()
            .is_some_and(|lock| lock.name == name)
    }

    /// Removes the file of one that is not. When in doubt, it counts as alive.
    pub fn is_alive(&self, name: &str) -> bool {
        if self.is_named(name) {
            return true;
        }
        let path = self.folder.join(name);
        match File::open(&path).map(|file| file.try_lock_shared()) {
            Ok(Ok(())) => {
                let _ = fs::remove_file(path);
                false
            }
            Ok(Err(TryLockError::WouldBlock | TryLockError::Error(_))) => true,
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        }
    }

    /// The names of the locks that are held. The files of the rest are removed.
    pub fn living(&self) -> Result<Vec<String>, Failure> {
        let cannot_read =
            |error| Failure::failed(format!("cannot read {}: {error}", self.folder.display()));
        let mut names = Vec::new();
        for entry in self.folder.read_dir().map_err(cannot_read)? {
            names.extend(entry.map_err(cannot_read)?.file_name().into_string());
        }
        names.retain(|name| !name.starts_with('.') && self.is_alive(name));
        Ok(names)
    }

    pub fn claim_port(&self, port: u16) -> Result<ProcessLock, Failure> {
        let _ = self.port.set(port);
        ProcessLock::claim(
            &self.folder,
            format!("{PORT_PREFIX}{port}-{}", random_hex::<8>()?),
        )
    }

    /// Where this process serves, if it does.
    pub fn port(&self) -> Option<u16> {
        self.port.get().copied()
    }

    /// Where any Neo on this home is listening.
    pub fn served_ports(&self) -> Result<Vec<u16>, Failure> {
        let port = |name: &String| {
            name.strip_prefix(PORT_PREFIX)?
                .split('-')
                .next()?
                .parse()
                .ok()
        };
        Ok(self.living()?.iter().filter_map(port).collect())
    }
}
