//! The files that can hold a manifest, and reading one from either.

use serde::{Deserialize, Serialize};

use crate::{Field, Manifest, conf_json, read_toml};

/// The two files that can hold a manifest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ManifestFormat {
    #[serde(rename = "neuro.toml")]
    NeuroToml,
    /// The original Neo's.
    #[serde(rename = "conf.json")]
    ConfJson,
}

impl ManifestFormat {
    /// In order of precedence.
    pub const ALL: [Self; 2] = [Self::NeuroToml, Self::ConfJson];

    pub const fn file_name(self) -> &'static str {
        match self {
            Self::NeuroToml => "neuro.toml",
            Self::ConfJson => "conf.json",
        }
    }
}

impl Manifest {
    /// Reads a manifest. That is enough to list it; [`Self::verify`] does the slower checks.
    pub fn parse(format: ManifestFormat, source: &str) -> Result<Self, String> {
        let manifest = match format {
            ManifestFormat::NeuroToml => read_toml(source)?,
            ManifestFormat::ConfJson => conf_json::read(source)?,
        };
        let mut names: Vec<&String> = manifest.inputs.keys().collect();
        for alias in manifest.inputs.values().flat_map(Field::aliases) {
            if names.contains(&alias) {
                return Err(format!(
                    "the alias `{alias}` is already the name of an input; remove one"
                ));
            }
            names.push(alias);
        }
        manifest.capabilities.check_names()?;
        Ok(manifest)
    }
}
