//! Where things are in Neo's home.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use neo_protocol::Failure;

use super::process::Process;

#[derive(Debug, Clone)]
pub struct Home(PathBuf);

impl Home {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// Makes its folders, for this user alone, and returns it with links resolved.
    pub fn create(&self) -> Result<Self, Failure> {
        let make = |folder: PathBuf| DirBuilder::new().recursive(true).mode(0o700).create(folder);
        let made = make(self.skills())
            .and_then(|()| make(self.run()))
            .and_then(|()| self.0.canonicalize());
        made.map(Self).map_err(|error| {
            Failure::failed(format!(
                "cannot set up Neo's home at {}: {error}; choose another with --home",
                self.0.display()
            ))
        })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn skills(&self) -> PathBuf {
        self.0.join("skills")
    }

    pub fn code_cache(&self) -> PathBuf {
        self.0.join("cache/code")
    }

    /// Python and its packages, as they were fetched.
    pub fn interpreter_cache(&self) -> PathBuf {
        self.0.join("cache/interpreters")
    }

    /// Running commands' layers, package caches, and skills' virtual environments.
    pub(crate) fn command_cache(&self) -> PathBuf {
        self.0.join("cache/commands")
    }

    pub fn build_cache(&self) -> PathBuf {
        self.0.join("cache/build")
    }

    pub fn token(&self) -> PathBuf {
        self.0.join("token")
    }

    pub fn lock_file(&self) -> PathBuf {
        self.0.join("neo.lock")
    }

    pub fn publisher_key(&self) -> PathBuf {
        self.0.join("publisher.key")
    }

    /// What was typed in the terminal chat.
    pub fn history(&self) -> PathBuf {
        self.0.join("history")
    }

    /// Whether a Neo on this home is serving on this port.
    pub fn serves_on(&self, port: u16) -> bool {
        Process::new(self.run())
            .served_ports()
            .is_ok_and(|ports| ports.contains(&port))
    }

    /// The sources that drafts were saved over.
    pub(crate) fn replaced(&self) -> PathBuf {
        self.0.join("replaced")
    }

    pub(crate) fn last_good(&self) -> PathBuf {
        self.0.join("cache/last-good")
    }

    /// Neuros as they were when a recorded call was made.
    pub(crate) fn versions(&self) -> PathBuf {
        self.0.join("cache/versions")
    }

    pub(crate) fn exports(&self) -> PathBuf {
        self.0.join("exports")
    }

    pub(crate) fn backups(&self) -> PathBuf {
        self.0.join("backups")
    }

    pub(crate) fn database(&self) -> PathBuf {
        self.0.join("neo.db")
    }

    pub fn config(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    /// The providers' keys that `/setup` was given.
    pub fn keys(&self) -> PathBuf {
        self.0.join("keys.toml")
    }

    pub(crate) fn secrets(&self) -> PathBuf {
        self.0.join("secrets")
    }

    pub(crate) fn tool_server_credentials(&self, server: &str) -> PathBuf {
        self.0.join(format!("credentials/mcp-{server}.json"))
    }

    pub(crate) fn webhook_secret(&self, job: i64) -> PathBuf {
        self.0.join(format!("credentials/webhook-{job}"))
    }

    pub fn memory(&self) -> PathBuf {
        self.0.join("memory")
    }

    pub(crate) fn undo(&self) -> PathBuf {
        self.0.join("undo")
    }

    pub fn profiles(&self) -> PathBuf {
        self.0.join("profiles")
    }

    /// Lock files that show which processes are alive.
    pub(crate) fn run(&self) -> PathBuf {
        self.0.join("run")
    }

    pub(crate) fn lock_table(&self) -> PathBuf {
        self.run().join(".locks")
    }

    /// The home, and wherever its parts lead: people link them to a dotfiles folder or another disk.
    pub(crate) fn real_paths(&self) -> Vec<PathBuf> {
        let folders = [self.0.clone(), self.0.join("cache"), self.profiles()];
        let entries = folders
            .iter()
            .flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
        let linked = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        linked
            .filter_map(|entry| entry.path().canonicalize().ok())
            .chain([self.0.clone()])
            .collect()
    }
}
