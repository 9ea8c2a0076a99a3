//! The files that can hold a manifest, and reading one from either.

use neo_policy::Manifest;
use neo_python_neo::conf;
use serde::{Deserialize, Serialize};

/// A packed neuro stores this, under these names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ManifestFormat {
    #[serde(rename = "neuro.toml")]
    NeuroToml,
    /// The Python Neo's.
    #[serde(rename = "conf.json")]
    ConfJson,
}

impl ManifestFormat {
    /// In order of precedence.
    pub const ALL: [Self; 2] = [Self::NeuroToml, Self::ConfJson];

    pub const fn file_name(self) -> &'static str {
        match self {
            Self::NeuroToml => "neuro.toml",
            Self::ConfJson => conf::FILE,
        }
    }

    pub fn parse(self, source: &str) -> Result<Manifest, String> {
        match self {
            Self::NeuroToml => Manifest::parse(source),
            Self::ConfJson => conf::read(source),
        }
    }
}
