//! The folders that commands have in Neo's home.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::{Duration, SystemTime};

use neo_protocol::{Failure, limits};

use crate::digest;

const RUNNING: &str = "running";
const WORKSPACES: &str = "workspaces";
const ENVIRONMENTS: &str = "environments";
/// Long enough for whoever has just made a folder to lock it.
const GRACE: Duration = Duration::from_secs(10);

/// All that one command writes. It goes when it is dropped, or if Neo is killed, when a later Neo runs a command.
pub struct RunFolder {
    path: PathBuf,
    _lock: File,
}

impl RunFolder {
    pub fn new(state: &Path) -> Result<Self, Failure> {
        static SWEPT: Once = Once::new();
        SWEPT.call_once(|| sweep(state));
        let make = || {
            let path = tempfile::tempdir_in(in_use(state.join(RUNNING))?)?.keep();
            let lock = File::open(&path)?;
            lock.lock().map(|()| Self { path, _lock: lock })
        };
        make().map_err(|error| cannot_make(state, &error))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn make(&self, name: &str) -> io::Result<PathBuf> {
        let folder = self.path.join(name);
        fs::create_dir(&folder).map(|()| folder)
    }
}

impl Drop for RunFolder {
    fn drop(&mut self) {
        // A later sweep tries again.
        let _ = remove_tree(&self.path);
    }
}

/// What lasts from one command in a workspace to the next.
pub fn workspace_state(state: &Path, workspace: &Path) -> Result<PathBuf, Failure> {
    let name = digest(workspace.as_os_str().as_encoded_bytes());
    in_use(state.join(WORKSPACES).join(&name[..32])).map_err(|error| cannot_make(state, &error))
}

/// Where skills' virtual environments are.
pub fn environments(state: &Path) -> Result<PathBuf, Failure> {
    in_use(state.join(ENVIRONMENTS)).map_err(|error| cannot_make(state, &error))
}

/// Makes it if need be, and keeps it from being swept.
fn in_use(folder: PathBuf) -> io::Result<PathBuf> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)?;
    File::open(&folder)?.set_modified(SystemTime::now())?;
    Ok(folder)
}

fn cannot_make(state: &Path, error: &io::Error) -> Failure {
    Failure::failed(format!(
        "cannot make a folder in {}: {error}",
        state.display()
    ))
}

fn sweep(state: &Path) {
    let ages = [
        (RUNNING, GRACE),
        (WORKSPACES, limits::COMMAND_CACHE_AGE),
        (ENVIRONMENTS, limits::COMMAND_CACHE_AGE),
    ];
    for (kind, most) in ages {
        for entry in fs::read_dir(state.join(kind))
            .into_iter()
            .flatten()
            .flatten()
        {
            let age = entry
                .metadata()
                .and_then(|found| found.modified())
                .ok()
                .and_then(|time| time.elapsed().ok());
            if age.is_some_and(|age| age > most)
                && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
            {
                let _ = remove_tree(&entry.path());
            }
        }
    }
}

/// Also where a command, or the overlay itself, has left a folder without permissions.
pub fn remove_tree(folder: &Path) -> io::Result<()> {
    fs::remove_dir_all(folder).or_else(|_| {
        let mut ahead = vec![folder.to_owned()];
        while let Some(folder) = ahead.pop() {
            fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
            let inside = fs::read_dir(folder)?
                .flatten()
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            ahead.extend(inside.map(|entry| entry.path()));
        }
        fs::remove_dir_all(folder)
    })
}
