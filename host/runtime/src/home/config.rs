//! Reads and adds to the home's `config.toml` and `keys.toml`.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use neo_protocol::Failure;
use serde::de::DeserializeOwned;
use toml::{Table, Value};
use toml_edit::DocumentMut;

use super::files::{invalid_file, read_text};
use super::layout::Home;

impl Home {
    /// Its `config.toml`, or the defaults if it has none.
    pub fn read_config<T: DeserializeOwned + Default>(&self) -> Result<T, Failure> {
        read(&self.config())
    }

    /// By the variable that each stands in for.
    pub(crate) fn read_keys(&self) -> Result<BTreeMap<String, String>, Failure> {
        read(&self.keys())
    }

    pub(crate) fn keep_key(&self, variable: &str, key: &str) -> Result<(), Failure> {
        let _lock = self.lock_settings()?;
        let mut keys = self.read_keys()?;
        keys.insert(variable.into(), key.into());
        replace(
            &self.keys(),
            &keys
                .iter()
                .map(|(variable, key)| line(variable, key))
                .collect::<String>(),
        )
    }

    /// It goes first, where it is in no table, and the rest of the file stays as it was written.
    pub(crate) fn add_to_config(&self, key: &str, value: &str) -> Result<(), Failure> {
        let path = self.config();
        let _lock = self.lock_settings()?;
        if self.read_config::<Table>()?.contains_key(key) {
            return Err(invalid_file(
                &path,
                format!("it has a `{key}` already; change that line"),
            ));
        }
        replace(
            &path,
            &(line(key, value) + &read_text(&path)?.unwrap_or_default()),
        )
    }

    /// The comments and the layout of the rest stay as they were.
    pub(crate) fn edit_config(
        &self,
        edit: impl FnOnce(&mut DocumentMut) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let path = self.config();
        let _lock = self.lock_settings()?;
        let parsed = read_text(&path)?.unwrap_or_default().parse::<DocumentMut>();
        let mut config = parsed.map_err(|error| invalid_file(&path, error.to_string()))?;
        edit(&mut config)?;
        replace(&path, &config.to_string())
    }

    pub(super) fn lock_settings(&self) -> Result<File, Failure> {
        let path = self.run().join(".settings");
        let locked = File::create(&path).and_then(|file| file.lock().map(|()| file));
        locked.map_err(|error| Failure::failed(format!("cannot lock {}: {error}", path.display())))
    }
}

fn line(key: &str, value: &str) -> String {
    format!("{key} = {}\n", Value::from(value))
}

fn read<T: DeserializeOwned + Default>(path: &Path) -> Result<T, Failure> {
    let parsed = read_text(path)?
        .map(|source| neo_policy::read_toml(&source))
        .transpose();
    parsed
        .map(Option::unwrap_or_default)
        .map_err(|why| invalid_file(path, why))
}

/// The new file is for its owner alone. A link to it stays a link.
fn replace(path: &Path, text: &str) -> Result<(), Failure> {
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    neo_outside::write_privately(&real, text.as_bytes())
        .map_err(|error| Failure::failed(format!("cannot write {}: {error}", path.display())))
}
