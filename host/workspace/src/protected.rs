//! The folders that no grant opens: Neo's home, and those that hold neuros.

use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};

use cap_std::fs::MetadataExt;
use neo_policy::{fold_case, is_within};
use neo_protocol::Failure;

use crate::resolve::MetadataLookup;

pub(crate) struct Protected {
    /// Those inside the workspace, with case folded. The empty path, if the workspace lies in one.
    paths: Vec<String>,
    /// The same by device and inode, which no spelling of a name gets round.
    identities: Vec<(u64, u64)>,
}

impl Protected {
    pub fn new(workspace: &Path, protected: &[PathBuf]) -> Self {
        let mut found = Self {
            paths: Vec::new(),
            identities: Vec::new(),
        };
        for path in protected {
            if workspace.starts_with(path) {
                found.paths.push(String::new());
            } else if let Ok(inside) = path.strip_prefix(workspace) {
                found.paths.push(fold_case(&inside.to_string_lossy()));
                found.identities.extend(
                    std::fs::metadata(path).map(|metadata| (metadata.dev(), metadata.ino())),
                );
            }
        }
        found
    }

    pub fn check(&self, path: &str, metadata: Option<&MetadataLookup<'_>>) -> Result<(), Failure> {
        if self.paths.is_empty() {
            return Ok(());
        }
        let folded = fold_case(path);
        let by_identity = metadata
            .and_then(|look_up| look_up())
            .is_some_and(|metadata| self.identities.contains(&(metadata.dev(), metadata.ino())));
        if by_identity
            || self
                .paths
                .iter()
                .any(|protected| is_within(&folded, protected))
        {
            return Err(refusal(path, "lies in"));
        }
        Ok(())
    }

    /// Also refuses what leads to a protected folder, since moving that would swap the folder.
    pub fn check_change(&self, path: &str) -> Result<(), Failure> {
        let folded = fold_case(path);
        if self
            .paths
            .iter()
            .any(|protected| is_within(protected, &folded))
        {
            return Err(refusal(path, "holds"));
        }
        self.check(path, None)
    }
}

fn refusal(path: &str, relation: &str) -> Failure {
    let what = if path.is_empty() {
        "the workspace".to_owned()
    } else {
        format!("`{path}`")
    };
    Failure::denied(format!(
        "{what} {relation} Neo's home or a skills folder, which no neuro may touch"
    ))
    .remedy("keep the files that it needs in another folder")
}
