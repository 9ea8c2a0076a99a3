//! One version of a neuro's code with its manifest, and which kind it is.

use std::io;
use std::sync::Arc;

use neo_policy::sandbox::EntryPoint;
use neo_policy::{Capabilities, Limits, Manifest};

use crate::contents::Contents;
use crate::manifest_format::ManifestFormat;
use crate::sections::{self, EMPTY_COMPONENT, Outline};
use crate::{Sources, foreign};

const NEO_PACKAGE: &str = "neo:skill/";
const COMMAND_EXPORT: &str = "wasi:cli/run@";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Native,
    Script,
    Command,
    Foreign,
    Workflow,
}

impl Kind {
    /// The error reads on from the file's name.
    pub fn of(outline: &Outline) -> Result<Self, String> {
        let offered = |name: &&String| match name.split_once('@') {
            Some((interface, version)) if interface.starts_with(NEO_PACKAGE) => {
                version.starts_with("0.1.")
            }
            Some((interface, version)) if interface.starts_with("wasi:cli/") => {
                version.starts_with("0.2.") && !version.contains('-')
            }
            _ => true,
        };
        if let Some(name) = outline
            .imports
            .iter()
            .chain(&outline.exports)
            .find(|name| !offered(name))
        {
            return Err(format!(
                "was built for `{name}`, but this Neo has neo:skill@0.1.0 and WASI 0.2; build it again with \
                 `neo skill build`, or upgrade Neo"
            ));
        }
        let exports = |wanted: &str| outline.exports.iter().any(|name| name == wanted);
        let knows_neo = exports("failure")
            || outline
                .imports
                .iter()
                .any(|name| name.starts_with(NEO_PACKAGE));
        Ok(match outline.exports.as_slice() {
            _ if outline.sources.as_ref().is_some_and(Sources::is_a_script) => Self::Script,
            _ if outline
                .sources
                .as_ref()
                .is_some_and(|sources| sources.plan.is_some()) =>
            {
                Self::Workflow
            }
            _ if outline.is_module => Self::Command,
            [] => {
                return Err(
                    "does not export the `run` of a neuro, or anything else; start from `neo skill new`"
                        .into(),
                );
            }
            all if all.iter().any(|name| name.starts_with(COMMAND_EXPORT))
                && all.iter().all(|name| name.starts_with("wasi:")) =>
            {
                Self::Command
            }
            _ if exports("run") && knows_neo => Self::Native,
            _ => Self::Foreign,
        })
    }
}

pub struct Package {
    pub(crate) sources: Sources,
    pub(crate) kind: Kind,
    pub(crate) contents: Contents,
    /// Empty if it was read only to be listed.
    pub(crate) wasm: Arc<[u8]>,
}

impl Package {
    /// Code that was just built.
    pub fn of_wasm(wasm: Vec<u8>, sources: Sources, default_name: &str) -> Result<Self, String> {
        let in_code = |why| format!("what was built {why}");
        let outline = Outline::read(io::Cursor::new(&wasm), wasm.len() as u64).map_err(in_code)?;
        Self::new(
            Kind::of(&outline).map_err(in_code)?,
            sources,
            wasm,
            &outline,
            default_name,
        )
    }

    pub fn of_script(sources: Sources) -> Result<Self, String> {
        Self::new(
            Kind::Script,
            sources,
            EMPTY_COMPONENT.into(),
            &Outline::default(),
            "",
        )
    }

    pub fn of_plan(sources: Sources) -> Result<Self, String> {
        Self::new(
            Kind::Workflow,
            sources,
            EMPTY_COMPONENT.into(),
            &Outline::default(),
            "",
        )
    }

    /// `default_name` is for a foreign component whose manifest gives none.
    pub(crate) fn new(
        kind: Kind,
        mut sources: Sources,
        wasm: Vec<u8>,
        outline: &Outline,
        default_name: &str,
    ) -> Result<Self, String> {
        let contents = if kind == Kind::Foreign {
            let shared = match sources.format {
                ManifestFormat::NeuroToml => {
                    Manifest::parse_shared(&sources.manifest, default_name)
                }
                ManifestFormat::ConfJson => {
                    Err("a foreign component takes a neuro.toml instead".into())
                }
            };
            let docs = foreign::Docs::gather(&outline.docs, &sources.wit);
            foreign::contents(
                &wasm,
                outline,
                &shared.map_err(|why| sources.in_manifest(&why))?,
                &docs,
            )?
        } else {
            sources.wit.clear();
            let manifest = sources.parse_manifest()?;
            let of_a_workflow = Capabilities {
                plan: true,
                ..Capabilities::default()
            };
            if kind == Kind::Workflow
                && (manifest.capabilities != of_a_workflow || manifest.limits != Limits::default())
            {
                return Err(sources.in_manifest("a workflow has no rights or limits of its own; give it only `plan = true` under [capabilities]"));
            } else if kind != Kind::Workflow && manifest.capabilities.plan {
                return Err(sources.in_manifest(
                    "`plan = true` is for a folder with a plan.json and no code; remove it",
                ));
            }
            let entry = if kind == Kind::Command {
                EntryPoint::Command
            } else {
                EntryPoint::Run
            };
            Contents {
                name: manifest.name.clone(),
                neuros: vec![(Arc::new(manifest), entry)],
                ..Contents::default()
            }
        };
        Ok(Self {
            sources,
            kind,
            contents,
            wasm: wasm.into(),
        })
    }

    pub fn manifests(&self) -> impl Iterator<Item = &Arc<Manifest>> {
        self.contents.neuros.iter().map(|(manifest, _)| manifest)
    }

    /// As one file that can be shipped alone.
    pub fn pack(&self) -> Vec<u8> {
        sections::pack(&self.wasm, &self.sources)
    }

    /// The same, and loaded from those very bytes, so that the file's compiled code is found in the cache.
    pub fn packed(self) -> Self {
        Self {
            wasm: self.pack().into(),
            ..self
        }
    }
}
