//! A neuro's manifest and text files, as they are packed into its one file.

use std::collections::BTreeMap;

use crate::manifest_format::ManifestFormat;
use base64::prelude::{BASE64_STANDARD, Engine};
use neo_policy::Manifest;
use neo_policy::script::FileSet;
use neo_python_neo::conf::Implied;
use serde::{Deserialize, Serialize};

/// The JSON in the `neo:neuro` custom section. It is a released format: add only optional keys.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sources {
    pub format: ManifestFormat,
    pub manifest: String,
    pub prompt: Option<String>,
    /// A script's modules, by their paths in its folder.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub script: BTreeMap<String, String>,
    /// The `.wit` files beside a foreign component, for their doc comments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wit: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub implied: Option<Implied>,
    /// A workflow's `plan.json`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    /// The folder of a `main.py` that has not been built.
    #[serde(default, skip_serializing_if = "PackedFiles::is_empty")]
    pub python: PackedFiles,
    /// The folder of an Agent Skill that has more than texts.
    #[serde(default, skip_serializing_if = "PackedFiles::is_empty")]
    pub agent_skill: PackedFiles,
}

/// In JSON, each file is in Base64.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(
    try_from = "BTreeMap<String, String>",
    into = "BTreeMap<String, String>"
)]
pub struct PackedFiles(pub FileSet);

impl PackedFiles {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<PackedFiles> for BTreeMap<String, String> {
    fn from(files: PackedFiles) -> Self {
        files
            .0
            .iter()
            .map(|(path, content)| (path.clone(), BASE64_STANDARD.encode(content)))
            .collect()
    }
}

impl TryFrom<BTreeMap<String, String>> for PackedFiles {
    type Error = base64::DecodeError;

    fn try_from(files: BTreeMap<String, String>) -> Result<Self, Self::Error> {
        let decoded = files
            .into_iter()
            .map(|(path, content)| Ok((path, BASE64_STANDARD.decode(content)?.into())));
        decoded
            .collect::<Result<BTreeMap<_, _>, _>>()
            .map(|files| Self(files.into()))
    }
}

impl Sources {
    pub fn new(format: ManifestFormat, manifest: String) -> Self {
        Self {
            format,
            manifest,
            prompt: None,
            script: BTreeMap::new(),
            wit: Vec::new(),
            implied: None,
            plan: None,
            python: PackedFiles::default(),
            agent_skill: PackedFiles::default(),
        }
    }

    pub fn parse_manifest(&self) -> Result<Manifest, String> {
        let mut manifest = self
            .format
            .parse(&self.manifest)
            .map_err(|why| self.in_manifest(&why))?;
        if let (ManifestFormat::ConfJson, Some(implied)) = (self.format, &self.implied) {
            implied.add_to(&mut manifest)?;
        }
        manifest.is_an_agent_skill = !self.agent_skill.is_empty();
        Ok(manifest)
    }

    /// Whether an interpreter runs it, and not code of its own.
    pub(crate) fn is_a_script(&self) -> bool {
        !self.script.is_empty() || !self.python.is_empty() || !self.agent_skill.is_empty()
    }

    /// The checks that are too slow for a listing.
    pub fn verify(&self, manifest: &Manifest) -> Result<(), String> {
        manifest.verify().map_err(|why| self.in_manifest(&why))
    }

    pub(crate) fn in_manifest(&self, why: &str) -> String {
        format!("{}: {why}", self.format.file_name())
    }
}
