//! Opens a file from elsewhere, holding it to its signature and to its pin.

use std::io;
use std::path::Path;
use std::sync::Arc;

use crate::files::{self, CODE_FILE};
use crate::manifest_format::ManifestFormat;
use crate::package::Kind;
use crate::pin::digest;
use crate::sections::Outline;
use crate::{Package, Pin, Sources, signature};

/// The folder's file, if it is still the one that was installed. Nothing beside it counts.
pub(crate) fn read_installed(pin: Pin, folder: &Path) -> Result<Package, String> {
    let wasm = files::read_code(&folder.join(CODE_FILE))
        .map_err(|error| format!("{CODE_FILE} cannot be read: {error}"))?;
    let changed = || {
        format!(
            "{CODE_FILE} has changed since it was installed; to restore it, run `neo skill update {}`",
            pin.name
        )
    };
    if digest(&wasm) != pin.digest {
        return Err(changed());
    }
    let (mut package, publisher) =
        open(wasm, &pin.name).map_err(|why| format!("{CODE_FILE} {why}"))?;
    if publisher != pin.publisher || package.contents.name != pin.name {
        return Err(changed());
    }
    package.contents.installed = Some(Arc::new(pin));
    Ok(package)
}

/// A file that stands alone, and who signed it. The error reads on from the file's name.
pub(crate) fn open(wasm: Vec<u8>, default_name: &str) -> Result<(Package, Option<String>), String> {
    let publisher = signature::verify(&wasm)?;
    let mut outline = Outline::read(io::Cursor::new(&wasm), wasm.len() as u64)?;
    if outline.has_a_signature && publisher.is_none() {
        return Err(signature::CHANGED.into());
    }
    let kind = Kind::of(&outline)?;
    if kind == Kind::Workflow {
        return Err("is a workflow, which would act through your own neuros; read it, and copy its folder into your skills".into());
    }
    let blank =
        (kind == Kind::Foreign).then(|| Sources::new(ManifestFormat::NeuroToml, String::new()));
    let sources = outline
        .sources
        .take()
        .or(blank)
        .ok_or("carries no manifest; install the folder that has its neuro.toml")?;
    let package = Package::new(kind, sources, wasm, &outline, default_name)
        .map_err(|why| format!("is not sound: {why}"))?;
    Ok((package, publisher))
}
