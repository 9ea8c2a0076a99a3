//! What every grant of a turn is made under.

use std::sync::Arc;

use super::GuestRoot;
use crate::{CommandSettings, Mode, Profile};

/// What every call of a turn shares.
#[derive(Debug, Clone)]
pub struct PolicyContext {
    pub profile: Arc<Profile>,
    pub mode: Mode,
    /// The person answered the mode's questions in advance, with `--yes`.
    pub assume_yes: bool,
    /// For an explorer, which changes nothing whatever the mode allows.
    pub read_only: bool,
    /// Nobody is watching, so all that the mode would allow unasked takes a yes.
    pub is_unattended: bool,
    pub root: GuestRoot,
    pub commands: Arc<CommandSettings>,
}

impl PolicyContext {
    pub fn new(profile: Profile, mode: Mode) -> Self {
        Self {
            profile: Arc::new(profile),
            mode,
            assume_yes: false,
            read_only: false,
            is_unattended: false,
            root: GuestRoot::default(),
            commands: Arc::default(),
        }
    }
}
