//! The latest working version of a neuro, kept so that it outlives a broken save and a restart.

use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};

use crate::location::Location;
use crate::package::write_atomically;

/// A folder with one packed component, named by its digest.
pub(crate) struct LastGood(PathBuf);

impl LastGood {
    pub fn of(root: &Path, neuro: &Path) -> Self {
        Self(root.join(hex::encode(&Sha256::digest(neuro.as_os_str().as_encoded_bytes())[..16])))
    }

    pub fn location(&self) -> Option<Location> {
        self.files().next().map(Location::of_file)
    }

    pub fn save(&self, digest: &str, packed: &[u8]) -> io::Result<()> {
        let path = self.0.join(format!("{digest}.wasm"));
        if !path.exists() {
            fs::create_dir_all(&self.0)?;
            write_atomically(&path, packed)?;
        }
        self.files().filter(|older| *older != path).try_for_each(fs::remove_file)
    }

    pub fn delete(&self) {
        let _ = fs::remove_dir_all(&self.0);
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        let paths = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        paths.filter(|path| path.extension().is_some_and(|extension| extension == "wasm"))
    }
}
