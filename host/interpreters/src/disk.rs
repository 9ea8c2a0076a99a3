//! Writes to the cache, and keeps slow work off the threads that serve.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

pub(crate) fn make_folder(folder: &Path) -> io::Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
}

/// In one step, so that no reader sees half of it, even after a power cut.
pub(crate) fn write(folder: &Path, name: &str, content: &[u8]) -> Result<(), String> {
    let writing = || {
        make_folder(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        Ok(file.persist(folder.join(name)).map(drop)?)
    };
    writing().map_err(|error: io::Error| format!("cannot write in {}: {error}", folder.display()))
}
