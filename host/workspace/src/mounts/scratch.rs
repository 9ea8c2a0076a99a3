//! A call's temporary folder. What it writes there counts towards its quota, and is gone when it ends.

use std::collections::BTreeMap;
use std::sync::Arc;

use neo_policy::host_api::FileKind;
use neo_policy::is_within;
use rustix::io::Errno;

use super::content::{Blocks, Content, MountEntry, ScratchFile};
use crate::error::Result;
use crate::quota::Quota;
use crate::resolve::parent_of;

pub(super) struct Scratch {
    /// By path. The folder itself is not among them.
    nodes: BTreeMap<String, MountEntry>,
    blocks: Option<Arc<Blocks>>,
    quota: Arc<Quota>,
}

impl Scratch {
    pub fn new(quota: Arc<Quota>) -> Self {
        Self {
            nodes: BTreeMap::new(),
            blocks: None,
            quota,
        }
    }

    pub fn find(&self, path: &str) -> Option<MountEntry> {
        if path.is_empty() {
            return Some(MountEntry::Folder);
        }
        self.nodes.get(path).cloned()
    }

    pub fn list(&self, folder: &str) -> Vec<(String, FileKind)> {
        let entry = |path: &String| {
            let kind = match self.nodes[path] {
                MountEntry::Folder => FileKind::Folder,
                MountEntry::File(_) => FileKind::File,
            };
            let name = path.rsplit('/').next().unwrap_or(path);
            (name.to_owned(), kind)
        };
        self.inside(folder)
            .filter(|path| parent_of(path) == folder)
            .map(entry)
            .collect()
    }

    pub fn create_file(&mut self, path: &str) -> Result<Content> {
        let blocks = match &self.blocks {
            Some(blocks) => blocks,
            None => self
                .blocks
                .insert(Arc::new(Blocks::new(self.quota.clone())?)),
        };
        let content = Content::Scratch(Arc::new(ScratchFile::new(blocks.clone()).into()));
        self.create(path, MountEntry::File(content.clone()))?;
        Ok(content)
    }

    pub fn create(&mut self, path: &str, node: MountEntry) -> Result<()> {
        if self.find(path).is_some() {
            return Err(Errno::EXIST.into());
        }
        self.require_folder(parent_of(path))?;
        self.quota.create()?;
        self.nodes.insert(path.to_owned(), node);
        Ok(())
    }

    pub fn remove_file(&mut self, path: &str) -> Result<()> {
        if let MountEntry::Folder = self.find(path).ok_or(Errno::NOENT)? {
            return Err(Errno::ISDIR.into());
        }
        self.nodes.remove(path);
        Ok(())
    }

    pub fn remove_folder(&mut self, path: &str) -> Result<()> {
        self.require_folder(path)?;
        if self.inside(path).next().is_some() {
            return Err(Errno::NOTEMPTY.into());
        }
        Ok(self.nodes.remove(path).map(drop).ok_or(Errno::BUSY)?)
    }

    pub fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        let moved = self.find(from).ok_or(Errno::NOENT)?;
        self.require_folder(parent_of(to))?;
        if from == to {
            return Ok(());
        } else if is_within(to, from) {
            return Err(Errno::INVAL.into());
        }
        match (moved, self.find(to)) {
            (_, None) => {}
            (MountEntry::Folder, Some(_)) => self.remove_folder(to)?,
            (MountEntry::File(_), Some(_)) => self.remove_file(to)?,
        }
        let paths: Vec<String> = self
            .inside(from)
            .cloned()
            .chain([from.to_owned()])
            .collect();
        if paths
            .iter()
            .any(|path| path.len() - from.len() + to.len() > neo_protocol::limits::PATH_BYTES)
        {
            return Err(Errno::NAMETOOLONG.into());
        }
        for path in paths {
            if let Some(node) = self.nodes.remove(&path) {
                self.nodes
                    .insert(format!("{to}{}", &path[from.len()..]), node);
            }
        }
        Ok(())
    }

    fn require_folder(&self, path: &str) -> Result<()> {
        match self.find(path).ok_or(Errno::NOENT)? {
            MountEntry::Folder => Ok(()),
            MountEntry::File(_) => Err(Errno::NOTDIR.into()),
        }
    }

    /// At any depth.
    fn inside(&self, folder: &str) -> impl Iterator<Item = &String> {
        let prefix = if folder.is_empty() {
            String::new()
        } else {
            format!("{folder}/")
        };
        self.nodes
            .range(prefix.clone()..)
            .map(|(path, _)| path)
            .take_while(move |path| path.starts_with(&prefix))
    }
}
