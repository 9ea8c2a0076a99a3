//! The latest working version of a neuro, kept so that it outlives a broken save and a restart.

use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};

use crate::files::{with_extension, write_atomically};
use crate::location::Location;

/// A folder with one packed component, named by its digest.
pub(crate) struct LastGood(PathBuf);

impl LastGood {
    pub fn of(root: &Path, neuro: &Path) -> Self {
        Self(root.join(hex::encode(
            &Sha256::digest(neuro.as_os_str().as_encoded_bytes())[..16],
        )))
    }

    pub fn location(&self, original: &Location) -> Option<Location> {
        let mut location = Location::of_file(self.files().next()?);
        location.default_name.clone_from(&original.default_name);
        Some(location)
    }

    pub fn save(&self, digest: &str, packed: &[u8]) -> io::Result<()> {
        let path = self.0.join(format!("{digest}.wasm"));
        if !path.exists() {
            fs::create_dir_all(&self.0)?;
            write_atomically(&path, packed)?;
        }
        self.files()
            .filter(|older| *older != path)
            .try_for_each(fs::remove_file)
    }

    pub fn delete(&self) {
        let _ = fs::remove_dir_all(&self.0);
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        with_extension(&self.0, "wasm").into_iter()
    }
}
