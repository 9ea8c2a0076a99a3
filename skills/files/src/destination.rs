//! Where a file that is moved or copied ends up.

use std::io;
use std::path::{Path, PathBuf};

use neo_sdk::{Error, Result};

/// `to`, or the same name in it if it is a folder. Its parent is made if need be.
pub fn destination(from: &str, to: &str, overwrite: bool) -> Result<PathBuf> {
    let is_a_folder = to.ends_with('/') || Path::new(to).is_dir();
    let path = match Path::new(from).file_name().filter(|_| is_a_folder) {
        Some(name) => Path::new(to).join(name),
        None => to.into(),
    };
    if !overwrite && path.symlink_metadata().is_ok() {
        return Err(Error::invalid_input(format!(
            "`{}` is there already; choose another name, or set `overwrite`",
            path.display()
        )));
    }
    make_parent(&path)
        .map_err(|error| Error::failed(format!("cannot make the folder for `{to}`: {error}")))?;
    Ok(path)
}

pub fn make_parent(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path.parent().unwrap_or(Path::new("")))
}
