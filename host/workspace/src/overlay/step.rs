//! One change that a command made, on its way to the real folder.

use std::fs::Metadata;
use std::path::PathBuf;

use neo_protocol::{Failure, display_name, text};

use crate::view::Files;

pub(super) struct OverlayStep {
    pub path: String,
    pub action: OverlayAction,
    pub place: Place,
}

pub(super) enum OverlayAction {
    Remove,
    /// Makes it, or changes its mode.
    Folder {
        mode: u32,
    },
    /// A file or a link in the upper layer, as the command left it.
    Put {
        source: PathBuf,
        metadata: Box<Metadata>,
    },
}

/// What the folders above a path make of it.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    pub is_in_a_cache: bool,
    /// In a repository's own folder, the length of that folder's path.
    pub repository: Option<usize>,
    /// The command made a folder anew, so all that the real one holds is gone.
    pub is_replaced: bool,
}

pub(super) fn refuse(files: &Files, path: &str, why: &str) {
    let path = display_name(path);
    files.access_log.refuse(Failure::denied(format!(
        "its change to `{}` was not kept: {why}",
        text::shorten(&path, 200)
    )));
}
