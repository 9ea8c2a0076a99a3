//! Reads and adds to the home's `config.toml` and `keys.toml`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use neo_protocol::Failure;
use serde::de::DeserializeOwned;
use toml::{Table, Value};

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
    let written =
        tempfile::NamedTempFile::new_in(real.parent().unwrap_or(path)).and_then(|mut file| {
            file.write_all(text.as_bytes())?;
            file.as_file().sync_all()?;
            Ok(file.persist(&real)?)
        });
    written
        .map(drop)
        .map_err(|error| Failure::failed(format!("cannot write {}: {error}", path.display())))
}
