//! What was installed. It lies beside the neuro's file, and is a line of the lock file too.

use std::path::Path;

use neo_protocol::limits;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::files;

pub(crate) const PIN_FILE: &str = "installed.toml";
/// A copy, so that a stranger's neuro does not pass for the person's own if the first is lost.
pub(crate) const SPARE_PIN_FILE: &str = ".installed.toml";

/// It is a released format: add only optional keys.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    pub name: String,
    pub version: Option<String>,
    /// Where updates come from.
    pub source: String,
    /// Where these very bytes stay when a registry's tag moves on.
    pub resolved: Option<String>,
    pub digest: String,
    /// `None` if it is unsigned.
    pub publisher: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LockFile {
    #[serde(default)]
    pub neuro: Vec<Pin>,
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

impl Pin {
    /// `None` if the folder was not installed.
    pub fn of(folder: &Path) -> Result<Option<Self>, String> {
        for name in [PIN_FILE, SPARE_PIN_FILE] {
            if let Some(text) = files::read_text(folder, name, limits::TEXT_FILE_BYTES)? {
                return neo_policy::read_toml(&text)
                    .map(Some)
                    .map_err(|why| format!("{name}: {why}"));
            }
        }
        Ok(Self::in_the_lock_file(folder))
    }

    pub(crate) fn is_in(folder: &Path) -> bool {
        [PIN_FILE, SPARE_PIN_FILE]
            .iter()
            .any(|name| folder.join(name).exists())
    }

    /// The home's entry for a folder in its skills that holds a packed file and no manifest.
    fn in_the_lock_file(folder: &Path) -> Option<Self> {
        if files::has_manifest(folder) || !folder.join(files::CODE_FILE).exists() {
            return None;
        }
        let text = files::read_text(
            folder.parent()?.parent()?,
            "neo.lock",
            limits::REQUEST_BYTES,
        )
        .ok()??;
        let LockFile { neuro } = neo_policy::read_toml(&text).ok()?;
        neuro.into_iter().find(|pin| folder.ends_with(&pin.name))
    }
}
