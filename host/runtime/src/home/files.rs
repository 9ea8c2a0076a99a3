//! Reads the files and finds the folders that a person names, with errors that say what to fix.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use neo_protocol::{Failure, limits, text};

/// `None` if it is not there.
pub(crate) fn read_text(path: &Path) -> Result<Option<String>, Failure> {
    match File::open(path).and_then(|file| text::read(file, limits::TEXT_FILE_BYTES)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result
            .map(Some)
            .map_err(|error| invalid_file(path, error.to_string())),
    }
}

pub(crate) fn invalid_file(path: &Path, why: String) -> Failure {
    Failure::invalid_input(format!("{}: {why}", path.display()))
}

pub(crate) fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

pub(crate) fn real_folder(path: &Path, flag: &str) -> Result<PathBuf, Failure> {
    let not_a_folder = |why: String| {
        Failure::invalid_input(format!(
            "cannot use {} ({why}); give {flag} a folder that exists",
            path.display()
        ))
    };
    let real = path
        .canonicalize()
        .map_err(|error| not_a_folder(error.to_string()))?;
    if real.is_dir() {
        Ok(real)
    } else {
        Err(not_a_folder("it is a file".into()))
    }
}
