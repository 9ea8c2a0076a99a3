//! Packs a folder as the one file that is installed.

use std::path::Path;

use super::artifact::Artifact;
use crate::agent_skill::AgentSkill;
use crate::files::{self, CODE_FILE};
use crate::location::{Location, Purpose};
use crate::manifest_format::ManifestFormat;
use crate::signature;

/// A signed file is taken as it is, whatever lies beside it.
pub(super) fn pack(folder: &Path, default_name: &str) -> Result<Artifact, String> {
    let built = files::with_extension(folder, "wasm");
    let manifests = ManifestFormat::ALL.map(|format| folder.join(format.file_name()));
    built
        .iter()
        .chain(&manifests)
        .chain(&files::wit_files(folder))
        .try_for_each(|file| files::check_inside(folder, file))?;
    let code = if let [only] = built.as_slice() {
        only.clone()
    } else {
        folder.join(CODE_FILE)
    };
    if let Some(wasm) = files::read_code(&code)
        .ok()
        .filter(|wasm| signature::split(wasm).is_some())
    {
        return Ok(Artifact {
            wasm,
            ..Artifact::default()
        });
    }
    if built.is_empty() && !files::is_script(folder) && !files::is_python_script(folder)
        || files::is_agent_skill(folder)
    {
        if folder.join(files::AGENT_SKILL_FILE).exists() {
            let skill = AgentSkill::read(folder, default_name)?;
            return Ok(Artifact {
                wasm: skill.package()?.pack(),
                texts_only: Some(skill.package_of_its_texts()?.pack()),
                resolved: None,
                notes: skill.notes(),
            });
        }
        return Err(match files::has_manifest(folder) {
            true => "it has only source, and installing never builds, since a build runs a stranger's code outside the \
                     sandbox. Ask for its .wasm; or if you trust it, run `neo skill build` there first",
            false => "it has no neuro.toml, .wasm file or SKILL.md; name the neuro's own folder",
        }
        .into());
    }
    Ok(Artifact {
        wasm: Location::of_folder(folder.into())
            .read(Purpose::Loading)?
            .pack(),
        ..Artifact::default()
    })
}
