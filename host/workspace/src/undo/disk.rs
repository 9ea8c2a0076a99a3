//! The file calls that undo makes: retried when descriptors run out, and synced.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::{Duration, Instant};

use neo_protocol::{Failure, limits};
use rustix::io::Errno;

use crate::resolve::{Root, cannot_open};

/// Tries again while there are no free descriptors, for work that must not be left half done.
pub(super) fn with_descriptors<T>(mut work: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let started = Instant::now();
    loop {
        match work() {
            Err(error)
                if matches!(
                    Errno::from_io_error(&error),
                    Some(Errno::MFILE | Errno::NFILE)
                ) && started.elapsed() < limits::DESCRIPTOR_WAIT =>
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            result => return result,
        }
    }
}

pub(super) fn open_root(workspace: &Path) -> Result<Root, Failure> {
    with_descriptors(|| Root::open(workspace)).map_err(|error| cannot_open(workspace, &error))
}

pub(super) fn make_folder(folder: &Path) -> io::Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
}

pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

pub(super) fn read_if_there(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match with_descriptors(|| fs::read(path)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}
