//! The lock file: a list of pins, from which the same set can be installed elsewhere.

use std::collections::BTreeSet;
use std::path::Path;

use neo_protocol::{Failure, limits};

use crate::files::{read_text, write_atomically};
use crate::pin::{LockFile, Pin};

const HEADING: &str = "# To install these on another machine: neo skill install PATH/neo.lock\n\n";

/// `None` if it is not there.
pub fn read_lock(file: &Path) -> Result<Option<Vec<Pin>>, Failure> {
    let invalid = |why: String| Failure::invalid_input(format!("{}: {why}", file.display()));
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let Some(text) =
        read_text(file.parent().unwrap_or(file), &name, limits::REQUEST_BYTES).map_err(invalid)?
    else {
        return Ok(None);
    };
    let LockFile { neuro } = neo_policy::read_toml(&text)
        .map_err(|why| invalid(format!("{why}; fix that line, or move the file away")))?;
    let mut names = BTreeSet::new();
    match neuro.iter().find(|pin| !names.insert(&pin.name)) {
        Some(twice) => Err(invalid(format!(
            "it lists `{}` twice; remove one",
            twice.name
        ))),
        None => Ok(Some(neuro)),
    }
}

/// Sets or removes one entry, and leaves the others, even those that are not installed here. Returns what it was.
pub(super) fn set(file: &Path, name: &str, pin: Option<&Pin>) -> Result<Option<Pin>, Failure> {
    let mut neuro = read_lock(file)?.unwrap_or_default();
    let earlier = neuro.extract_if(.., |listed| listed.name == name).last();
    neuro.extend(pin.cloned());
    neuro.sort_by(|a, b| a.name.cmp(&b.name));
    let text = HEADING.to_owned() + &toml::to_string(&LockFile { neuro }).map_err(Failure::bug)?;
    // It may be a link into a dotfiles folder.
    let written = write_atomically(
        &file.canonicalize().unwrap_or_else(|_| file.into()),
        text.as_bytes(),
    );
    written
        .map(|()| earlier)
        .map_err(|error| Failure::failed(format!("cannot write {}: {error}", file.display())))
}
