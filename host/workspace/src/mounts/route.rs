//! Tells whether a guest's path is in the workspace, in its scratch folder, or in a read-only mount.

use std::sync::Arc;

use neo_policy::host_api::GuestPath;
use neo_policy::script::{Mount, TMP, TMPDIR, WORKSPACE};
use neo_protocol::limits;
use rustix::io::Errno;

use crate::error::Result;

pub(crate) enum Route {
    Workspace(GuestPath),
    /// An absolute path with no `.` or `..`.
    Mounted(String),
}

pub(super) struct Router {
    /// The workspace's folder that the guest is given.
    pub root: Arc<str>,
    /// A command has that folder at [`WORKSPACE`], and a neuro at `/`.
    pub is_a_command: bool,
    pub read_only: Vec<Mount>,
}

/// The rest of an absolute path, if it is in a folder.
pub(super) fn under<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    match path.strip_prefix(folder)? {
        "" => Some(""),
        rest => rest.strip_prefix('/'),
    }
}

impl Router {
    /// `is_the_workspaces` is whether a neuro means a folder of the workspace by one of scratch's names.
    pub fn route(&self, at: GuestPath, is_the_workspaces: impl Fn(&str) -> bool) -> Result<Route> {
        let is_mounted = at.base.starts_with('/');
        let base = if is_mounted { &*at.base } else { "" };
        if base.len() + at.path.len() > limits::PATH_BYTES {
            return Err(Errno::NAMETOOLONG.into());
        }
        if at.path.is_empty()
            || at.path.starts_with('/')
            || !is_mounted && (self.is_a_command || at.base != self.root)
        {
            return Ok(self.in_the_workspace_unless_mounted(at));
        }
        let names: Vec<&str> = base
            .split('/')
            .chain(at.path.split('/'))
            .filter(|name| !matches!(*name, "" | "."))
            .collect();
        if self.is_a_command {
            return Ok(self.for_a_command(&names, at.path.ends_with('/')));
        }
        let Some(path) = resolved(&names) else {
            return Ok(self.in_the_workspace_unless_mounted(at));
        };
        let is_in_a_mount = |path: &str| {
            let is_in = |folder| under(path, folder).is_some();
            self.read_only.iter().any(|mount| is_in(mount.path))
                || [TMP, TMPDIR]
                    .into_iter()
                    .any(|scratch| is_in(scratch) && !is_the_workspaces(scratch))
        };
        // Only a dishonest worker could name such a base, and the workspace refuses it.
        if is_mounted && !is_in_a_mount(base) {
            return Ok(Route::Workspace(at));
        }
        Ok(match (is_in_a_mount(&path), is_mounted) {
            (true, _) => Route::Mounted(path),
            (false, true) => self.in_the_workspace(format!(".{path}")),
            (false, false) => Route::Workspace(at),
        })
    }

    /// What follows [`WORKSPACE`] is left as it is, since a link in it changes where `..` leads.
    fn for_a_command(&self, names: &[&str], must_be_folder: bool) -> Route {
        let mut walked: Vec<&str> = Vec::new();
        for (position, name) in names.iter().enumerate() {
            if *name == ".." {
                walked.pop();
            } else {
                walked.push(name);
            }
            let rest = &names[position + 1..];
            if walked == [&WORKSPACE[1..]] && resolved(rest).is_some() {
                return self.in_the_workspace(match rest.join("/") {
                    path if path.is_empty() => ".".to_owned(),
                    path if must_be_folder => path + "/",
                    path => path,
                });
            }
        }
        Route::Mounted(format!("/{}", walked.join("/")))
    }

    fn in_the_workspace(&self, path: String) -> Route {
        Route::Workspace(GuestPath {
            base: self.root.clone(),
            path,
        })
    }

    /// For a path that the workspace's rules will judge, and refuse if it is empty, absolute or climbs out.
    fn in_the_workspace_unless_mounted(&self, at: GuestPath) -> Route {
        if at.base.starts_with('/') {
            self.in_the_workspace(if at.path.is_empty() {
                at.path
            } else {
                format!("/{}", at.path)
            })
        } else {
            Route::Workspace(at)
        }
    }
}

/// As an absolute path. `None` if it climbs out.
fn resolved(names: &[&str]) -> Option<String> {
    let mut walked = Vec::new();
    for name in names {
        if *name == ".." {
            walked.pop()?;
        } else {
            walked.push(*name);
        }
    }
    Some(format!("/{}", walked.join("/")))
}
