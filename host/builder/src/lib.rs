//! Templates and toolchains behind `neo skill new` and `neo skill build`.

mod rust;

use std::fs;
use std::path::{Path, PathBuf};

use neo_policy::Manifest;
use neo_protocol::Failure;
use neo_registry::package;

/// A component with its manifest and prompt inside, not yet in place.
pub struct Built {
    pub manifest: Manifest,
    pub wasm: Vec<u8>,
    folder: PathBuf,
}

/// Makes the folder `parent/name` with a working neuro's source in it.
pub fn create(parent: &Path, name: &str) -> Result<PathBuf, Failure> {
    neo_policy::check_name(name).map_err(Failure::invalid_input)?;
    let folder = parent.join(name);
    if folder.symlink_metadata().is_ok() {
        return Err(Failure::invalid_input(format!(
            "{} exists already; choose another name",
            folder.display()
        )));
    }
    for (path, text) in rust::template(name) {
        write_if_changed(&folder.join(path), &text)?;
    }
    rust::provide_sdk(&folder)?;
    Ok(folder)
}

/// Compiles a folder's source, showing the compiler's messages. Builds share `cache`.
pub fn build(folder: &Path, cache: &Path) -> Result<Built, Failure> {
    let invalid = |why: String| Failure::invalid_input(format!("{}: {why}", folder.display()));
    let sources = neo_registry::read_sources(folder).map_err(invalid)?;
    let sources = sources.ok_or_else(|| {
        invalid("it has no neuro.toml; name a neuro or its folder, or make one with `neo skill new`".into())
    })?;
    let manifest = sources.verified_manifest().map_err(invalid)?;
    if !folder.join("Cargo.toml").exists() {
        return Err(invalid(
            "it has no Cargo.toml; `neo skill build` builds Rust, and `neo skill new` shows how".into(),
        ));
    }
    Ok(Built {
        manifest,
        wasm: package::pack(&rust::compile(folder, cache)?, &sources),
        folder: folder.to_owned(),
    })
}

impl Built {
    /// Replaces the folder's `neuro.wasm` in one step.
    pub fn put_in_place(&self) -> Result<PathBuf, Failure> {
        let path = self.folder.join("neuro.wasm");
        package::write_atomically(&path, &self.wasm).map_err(|error| cannot_write(&path, &error))?;
        Ok(path)
    }
}

/// An untouched file keeps its time, so cargo does not rebuild it.
fn write_if_changed(path: &Path, text: &str) -> Result<(), Failure> {
    if fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, text))
        .map_err(|error| cannot_write(path, &error))
}

fn cannot_write(path: &Path, error: &std::io::Error) -> Failure {
    Failure::failed(format!("cannot write {}: {error}", path.display()))
}
