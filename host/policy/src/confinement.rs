//! How host commands are run, and whether there is a jail for them.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use crate::Manifest;

#[derive(Debug, Clone, Default)]
pub struct CommandSettings {
    /// Where commands have their layers, their caches and skills' environments.
    pub state: PathBuf,
    /// More folders that commands may read and run programs from.
    pub folders: Vec<PathBuf>,
    /// Names of Neo's own environment variables that commands get too.
    pub variables: Vec<String>,
    /// The person chose to run commands outside the jail.
    pub unconfined: bool,
    pub memory: Option<u64>,
    pub disk: Option<u64>,
    pub jail: JailSupport,
}

type Probe = Box<dyn FnOnce() -> Result<(), String> + Send>;

/// Whether a jail can be made. That is found out by making one, so only once it matters.
#[derive(Clone)]
pub struct JailSupport(Arc<LazyLock<Result<(), String>, Probe>>);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Confinement {
    #[default]
    Jailed,
    /// By `unconfined_commands`.
    Waived,
    Unavailable,
}

impl JailSupport {
    pub fn found_by(probe: impl FnOnce() -> Result<(), String> + Send + 'static) -> Self {
        Self(Arc::new(LazyLock::new(Box::new(probe))))
    }

    pub fn why_not(&self) -> Option<&str> {
        self.0.as_ref().as_ref().err().map(String::as_str)
    }
}

/// Making the jail then fails if there is none, so this is safe to assume.
impl Default for JailSupport {
    fn default() -> Self {
        Self::found_by(|| Ok(()))
    }
}

impl fmt::Debug for JailSupport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JailSupport")
    }
}

impl CommandSettings {
    /// The person's waiver is not for a stranger's scripts.
    pub fn confinement_of(&self, manifest: &Manifest) -> Confinement {
        if manifest.capabilities.commands.is_empty() {
            Confinement::Jailed
        } else if self.unconfined && !manifest.is_an_agent_skill {
            Confinement::Waived
        } else if self.jail.why_not().is_some() {
            Confinement::Unavailable
        } else {
            Confinement::Jailed
        }
    }
}
