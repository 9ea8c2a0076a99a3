//! What was installed. It lies beside the neuro's file, and is a line of the lock file too.

use std::path::Path;

use neo_protocol::limits;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::files;

pub(crate) const PIN_FILE: &str = "installed.toml";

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

pub(crate) fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

impl Pin {
    /// `None` if the folder was not installed.
    pub fn of(folder: &Path) -> Result<Option<Self>, String> {
        let text = files::read_text(folder, PIN_FILE, limits::TEXT_FILE_BYTES)?;
        text.map(|text| neo_policy::read_toml(&text).map_err(|why| format!("{PIN_FILE}: {why}")))
            .transpose()
    }
}
