//! Serves the renames and links that an ordinary user's overlay gets wrong.
//!
//! It refuses to rename a folder that has a part in a lower layer, so `git mv` and `os.rename` would fail. Such a
//! folder is first rebuilt in the upper layer. It also gives a file a new inode when that is linked, at which a local
//! `git clone` stops. That link is refused, and git then copies.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use libc::seccomp_notif;

use super::seccomp::{LINKS, RENAMES};
use super::sys;

pub fn serve(listener: &OwnedFd) {
    loop {
        let call = match sys::next_call(listener) {
            Ok(call) => call,
            // A signal has ended that call.
            Err(error) if matches!(error.raw_os_error(), Some(libc::EINTR | libc::ENOENT)) => {
                continue;
            }
            Err(_) => return,
        };
        let is_a_link = LINKS
            .iter()
            .any(|(number, _)| *number as i32 == call.data.nr);
        let mut error = None;
        match source_of(&call) {
            Some(file) if is_a_link => error = is_a_git_object(&file).then_some(libc::EXDEV),
            Some(folder) if folder.symlink_metadata().is_ok_and(|found| found.is_dir()) => {
                // If this fails, so does the program's own call.
                let _ = rebuild(&folder, call.id);
            }
            _ => {}
        }
        let _ = sys::resume_call(listener, call.id, error);
    }
}

/// Git also links each new object into place, from a temporary name.
fn is_a_git_object(file: &Path) -> bool {
    let path = file.to_string_lossy();
    path.contains(".git/objects/") && !path.contains("/tmp_")
}

fn source_of(call: &seccomp_notif) -> Option<PathBuf> {
    let process = PathBuf::from(format!("/proc/{}", call.pid));
    let (_, starts_with_a_folder) = RENAMES
        .iter()
        .chain(LINKS)
        .find(|(number, _)| *number as i32 == call.data.nr)?;
    let (folder, address) = match call.data.args {
        [folder, address, ..] if *starts_with_a_folder => (folder as i32, address),
        [address, ..] => (libc::AT_FDCWD, address),
    };
    let mut memory = [0; libc::PATH_MAX as usize];
    let read = File::open(process.join("mem"))
        .ok()?
        .read_at(&mut memory, address)
        .ok()?;
    let path = OsStr::from_bytes(CStr::from_bytes_until_nul(&memory[..read]).ok()?.to_bytes());
    let start = match folder {
        libc::AT_FDCWD => process.join("cwd"),
        folder => process.join(format!("fd/{folder}")),
    };
    // By its components, which drops a slash at the end.
    Some(start.join(path).components().collect())
}

fn rebuild(folder: &Path, id: u64) -> io::Result<()> {
    let aside = folder.with_file_name(format!(".neo-{id:016x}"));
    let moved = relocate(folder, &aside);
    // After a failure too, since a part of it may have moved.
    moved.and(relocate(&aside, folder))
}

/// Renames, or else moves what a folder holds into `to`, which may be there already.
fn relocate(from: &Path, to: &Path) -> io::Result<()> {
    use io::ErrorKind::{CrossesDevices, DirectoryNotEmpty};
    match fs::rename(from, to) {
        Err(error) if matches!(error.kind(), CrossesDevices | DirectoryNotEmpty) => {}
        renamed => return renamed,
    }
    let entries: Vec<_> = fs::read_dir(from)?.collect::<Result<_, _>>()?;
    fs::create_dir_all(to)?;
    for entry in entries {
        relocate(&entry.path(), &to.join(entry.file_name()))?;
    }
    fs::set_permissions(to, from.metadata()?.permissions())?;
    fs::remove_dir(from)
}
