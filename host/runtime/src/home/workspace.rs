//! The folder that neuros work in.

use std::path::{Path, PathBuf};

use neo_policy::GuestRoot;
use neo_protocol::Failure;

use super::files::{absolute, real_folder};

#[derive(Clone)]
pub(crate) struct Workspace {
    /// With links resolved.
    pub path: PathBuf,
    /// As a guest sees it outside any project.
    pub root: GuestRoot,
}

impl Workspace {
    pub fn open(given: &Path) -> Result<Self, Failure> {
        let path = real_folder(given, "--workspace")?;
        let root = GuestRoot {
            workspace_paths: [path.clone(), absolute(given)].into(),
            ..GuestRoot::default()
        };
        Ok(Self { path, root })
    }

    /// What the database knows it by.
    pub fn key(&self) -> String {
        self.path.display().to_string()
    }

    /// Where a path in it leads, once links are followed.
    pub fn real_path(&self, path: &str) -> Option<String> {
        neo_workspace::real_path(&self.path, path)
    }
}
