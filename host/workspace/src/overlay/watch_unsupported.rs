//! Only Linux has a jail, so no other system needs a watch.

use crate::resolve::Root;

pub(super) struct FolderWatch;

impl FolderWatch {
    pub fn start(_: &Root, _: usize) -> Option<Self> {
        None
    }

    pub fn catch_up(self, _: &Root) -> Option<Self> {
        None
    }

    pub fn vouches_for(&mut self, _: &Root, _: &str) -> bool {
        false
    }

    pub fn forget(&mut self, _: &str) {}
}
