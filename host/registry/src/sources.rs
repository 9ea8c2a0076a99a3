//! A neuro's manifest and text files, as they are packed into its one file.

use std::collections::BTreeMap;

use neo_policy::{Implied, Manifest, ManifestFormat};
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
        }
    }

    pub fn parse_manifest(&self) -> Result<Manifest, String> {
        let mut manifest =
            Manifest::parse(self.format, &self.manifest).map_err(|why| self.in_manifest(&why))?;
        if let (ManifestFormat::ConfJson, Some(implied)) = (self.format, &self.implied) {
            implied.add_to(&mut manifest)?;
        }
        Ok(manifest)
    }

    /// The checks that are too slow for a listing.
    pub fn verify(&self, manifest: &Manifest) -> Result<(), String> {
        manifest.verify().map_err(|why| self.in_manifest(&why))
    }

    pub(crate) fn in_manifest(&self, why: &str) -> String {
        format!("{}: {why}", self.format.file_name())
    }
}
