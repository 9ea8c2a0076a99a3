//! Without inotify, every folder is checked on every call.

use std::path::Path;

pub(super) enum NameWatch {}

impl NameWatch {
    pub fn start() -> Option<Self> {
        None
    }

    pub fn add(&self, _: &Path) -> bool {
        match *self {}
    }

    pub fn is_quiet(&self) -> bool {
        match *self {}
    }

    pub fn clear(&self) {
        match *self {}
    }
}
