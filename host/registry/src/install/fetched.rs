//! Fetches a neuro and holds it to what was expected; signs and publishes one.

use std::path::Path;

use neo_policy::script::FileSet;
use neo_protocol::Failure;

use super::artifact::Artifact;
use super::{DownloadProgress, InstallSource, oci};
use crate::{Key, Package, Pin, agent_skill, pin, signature, verify};

/// A neuro that has been fetched and verified, and is nowhere on disk yet.
pub struct Fetched {
    pub pin: Pin,
    pub package: Package,
    /// What the person should know of it.
    pub notes: Vec<String>,
}

/// What the person or a lock file says that it must be.
#[derive(Debug, Clone, Default)]
pub struct ExpectedPackage {
    pub name: Option<String>,
    pub digest: Option<String>,
    pub publisher: Option<String>,
}

impl Fetched {
    pub async fn from(
        source: &InstallSource,
        expected: &ExpectedPackage,
        progress: DownloadProgress<'_>,
    ) -> Result<Self, Failure> {
        Self::of(source, source.read(progress).await?, expected)
    }

    pub(super) fn of(
        source: &InstallSource,
        artifact: Artifact,
        expected: &ExpectedPackage,
    ) -> Result<Self, Failure> {
        let refused = |why: String| Failure::failed(format!("{source} {why}"));
        let Artifact {
            wasm,
            texts_only,
            resolved,
            notes,
        } = artifact;
        let is_pinned = |wasm: &Vec<u8>| expected.digest == Some(pin::digest(wasm));
        let wasm = texts_only.filter(is_pinned).unwrap_or(wasm);
        let digest = pin::digest(&wasm);
        let differs = |wanted: &&String, kind: &str, found: Option<&String>| {
            found.is_none_or(|found| {
                found.trim_start_matches(kind) != wanted.to_lowercase().trim_start_matches(kind)
            })
        };
        if let Some(wanted) = expected
            .digest
            .as_ref()
            .filter(|wanted| differs(wanted, "sha256:", Some(&digest)))
        {
            return Err(refused(format!(
                "has the digest {digest}, and not {wanted}; it has changed, or is another file"
            )));
        }
        let default_name = expected
            .name
            .clone()
            .unwrap_or_else(|| source.default_name());
        let (package, publisher) = verify::open(wasm, &default_name).map_err(refused)?;
        if let Some(wanted) = expected
            .publisher
            .as_ref()
            .filter(|wanted| differs(wanted, "ed25519:", publisher.as_ref()))
        {
            return Err(refused(format!(
                "is {}, and not signed by {wanted}",
                signed_by(publisher.as_deref())
            )));
        }
        let name = package.contents.name.clone();
        if let Some(wanted) = expected.name.as_ref().filter(|wanted| **wanted != name) {
            return Err(refused(format!(
                "now holds `{name}`, and not `{wanted}`; install it separately if you want it"
            )));
        }
        let version = package
            .manifests()
            .next()
            .and_then(|manifest| manifest.version.as_deref());
        let version = version.map(|version| {
            neo_protocol::text::shorten(
                &neo_protocol::text::one_line(&neo_protocol::text::visible(version)),
                64,
            )
            .into_owned()
        });
        Ok(Self {
            pin: Pin {
                name,
                version,
                source: source.to_string(),
                resolved,
                digest,
                publisher,
            },
            package,
            notes,
        })
    }

    /// What a model will be given to follow, if it is an Agent Skill.
    pub fn instructions(&self) -> Option<&str> {
        agent_skill::instructions(&self.package.sources)
    }

    /// Whether it is an Agent Skill whose inputs and outputs are the ones that Neo gives each.
    pub fn has_neos_signature(&self) -> bool {
        agent_skill::has_neos_tables(&self.package.sources)
    }

    /// All of an Agent Skill's files, if it has more than texts.
    pub fn files(&self) -> Option<&FileSet> {
        Some(&self.package.sources.agent_skill.0).filter(|files| !files.is_empty())
    }

    /// An Agent Skill's other texts, which a model can ask for.
    pub fn texts(&self) -> std::collections::BTreeMap<String, String> {
        agent_skill::texts(&self.package.sources)
    }

    /// The same with a signature, in place of any that it had.
    pub fn signed(self, key: Option<&Key>) -> Result<Self, Failure> {
        let wasm =
            signature::split(&self.package.wasm).map_or(&*self.package.wasm, |(signed, ..)| signed);
        let wasm = key.map_or_else(|| wasm.to_vec(), |key| key.sign(wasm));
        let digest = pin::digest(&wasm);
        let (package, publisher) = verify::open(wasm, &self.pin.name).map_err(Failure::failed)?;
        Ok(Self {
            pin: Pin {
                digest,
                publisher,
                ..self.pin
            },
            package,
            ..self
        })
    }

    /// Sends it to a registry or writes it to a file, and returns it as it will be installed from there.
    pub async fn publish(self, target: &InstallSource) -> Result<Pin, Failure> {
        let resolved = match target {
            InstallSource::Registry(reference) => {
                Some(oci::push(reference, &self.package.wasm, &self.pin).await?)
            }
            InstallSource::Path(file) if crate::files::has_extension(file, "wasm") => {
                let written = crate::files::write_atomically(Path::new(file), &self.package.wasm);
                written
                    .map_err(|error| Failure::failed(format!("cannot write {target}: {error}")))?;
                None
            }
            _ => {
                return Err(Failure::invalid_input(format!(
                    "cannot publish to {target}; give oci://HOST/NAME:TAG, or a file that ends in .wasm"
                )));
            }
        };
        Ok(Pin {
            source: target.to_string(),
            resolved,
            ..self.pin
        })
    }
}

pub fn signed_by(publisher: Option<&str>) -> String {
    publisher.map_or("unsigned".into(), |key| format!("signed by {key}"))
}
