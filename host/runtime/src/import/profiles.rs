//! Copies the Python Neo's profiles into the home.

use std::fs;
use std::path::Path;

use neo_protocol::limits;
use neo_python_neo::profile::{ConvertedProfile, SavedProfile};
use neo_registry::Registry;
use neo_registry::files::write_atomically;

use super::report::{ImportOutcome, ImportResult, kept, read, stem};
use crate::home::{Home, read_text};
use crate::settings::Settings;

pub(super) fn import(
    home: &Home,
    registry: &Registry,
    settings: &Settings,
    file: &Path,
) -> ImportResult {
    let name = stem(file);
    let saved: SavedProfile = read(file, limits::TEXT_FILE_BYTES)?;
    let bundled = settings
        .profiles
        .bundled
        .iter()
        .find(|own| own.name == name);
    let Some(ConvertedProfile { source, notes }) =
        saved.convert(bundled, |neuro| registry.knows(neuro))
    else {
        return Ok((ImportOutcome::Skipped, vec!["Neo has its own".into()]));
    };
    let target = home.profiles().join(format!("{name}.json"));
    match read_text(&target).map_err(|failure| failure.message)? {
        Some(here) if here == source => return Ok((ImportOutcome::Unchanged, Vec::new())),
        Some(_) => return Err(kept(&target)),
        None => {}
    }
    let written = fs::create_dir_all(home.profiles())
        .and_then(|()| write_atomically(&target, source.as_bytes()));
    written.map_err(|error| format!("cannot write {}: {error}", target.display()))?;
    Ok((ImportOutcome::Imported, notes))
}
