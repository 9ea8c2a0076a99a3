//! Templates and toolchains behind `neo skill new`, `neo skill build` and `neo doctor`.

mod command;
mod job;
mod languages;
mod sources;
mod templates;

use std::path::Path;

pub use job::Progress;
pub use languages::{Language, MissingToolchain};
use neo_policy::Manifest;
use neo_protocol::Failure;
use neo_registry::files::{self, CODE_FILE};
use neo_registry::{Package, Sources};
pub use sources::{SourceFingerprint, changed_since_build};
pub use templates::create;

use crate::job::{BuildJob, cannot_write};

/// Compiles a folder's source. Nothing is put in place yet. Builds share `cache`.
pub fn build(folder: &Path, cache: &Path, progress: &dyn Progress) -> Result<Package, Failure> {
    let invalid = |why: String| Failure::invalid_input(format!("{}: {why}", folder.display()));
    let mut sources = files::read_sources(folder).map_err(invalid)?.ok_or_else(|| {
        invalid("it has no neuro.toml; name a neuro or its folder, or make one with `neo skill new`".into())
    })?;
    let manifest = checked_manifest(&sources, folder).map_err(invalid)?;
    let job = BuildJob {
        folder,
        cache,
        manifest: &manifest,
        progress,
    };
    let not_loadable = |why| Failure::failed(format!("nothing was replaced: {why}"));

    let wasm = match (&manifest.build, Language::of(folder)) {
        (Some(_), Some(Language::Script)) => {
            return Err(invalid(
                "its main.js runs as a script, so [build] would have no effect; rename that file"
                    .into(),
            ));
        }
        (Some(build), _) => command::build(&job, build)?,
        (None, Some(language)) => {
            templates::refresh_sdk(folder, language)?;
            match language.compile(&job, &mut sources)? {
                Some(wasm) => wasm,
                None => return Ok(Package::of_script(sources).map_err(not_loadable)?.packed()),
            }
        }
        (None, None) => {
            let hint =
                "for another language, add `command = [\"…\"]` under [build] in its neuro.toml";
            return Err(invalid(format!(
                "it has no {}; {hint}",
                Language::marker_files()
            )));
        }
    };
    Ok(Package::of_wasm(wasm, sources, &manifest.name)
        .map_err(not_loadable)?
        .packed())
}

/// Until it is built, it may be a foreign component, whose manifest needs no keys.
fn checked_manifest(sources: &Sources, folder: &Path) -> Result<Manifest, String> {
    let shared = |why| {
        Manifest::parse_shared(&sources.manifest, &neo_registry::default_name(folder)).or(Err(why))
    };
    let manifest = sources.parse_manifest().or_else(shared)?;
    sources.verify(&manifest).map(|()| manifest)
}

/// Replaces the folder's `neuro.wasm` in one step, and returns its size.
pub fn put_in_place(package: &Package, folder: &Path) -> Result<usize, Failure> {
    let path = folder.join(CODE_FILE);
    let wasm = package.pack();
    files::write_atomically(&path, &wasm)
        .map(|()| wasm.len())
        .map_err(|error| cannot_write(&path, &error))
}
