//! Makes one command's layers.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use neo_policy::script::{FileSet, Interpreter};
use neo_protocol::decode_name;

use super::listings::Listings;
use super::mask::{Mask, hidden_paths};
use crate::resolve::{Root, join, parent_of};
use crate::undo::now;
use crate::view::Files;

pub struct Overlay {
    /// The folder that the command sees, at its own path.
    pub target: PathBuf,
    pub lower: Vec<PathBuf>,
    pub upper: PathBuf,
    pub work: PathBuf,
    /// Files that git tracks and the command may not read, each from its own repository.
    pub placeholders: Vec<String>,
    /// The skill's files that show in the workspace.
    pub skill_files: BTreeSet<String>,
    /// The `target`, as a path in the workspace.
    pub(super) base: String,
    pub(super) hidden: BTreeSet<String>,
    pub(super) started: u64,
    pub(super) at_the_start: Listings,
    /// Git replaces an index whole, so an open one stays as it was at the start.
    pub(super) indexes: HashMap<String, File>,
}

impl Overlay {
    /// The layers go into the empty `folder`. `index` is a file in which to remember the folders' listings.
    pub(crate) fn new(files: &Files, folder: &Path, index: &Path) -> io::Result<Self> {
        let root = &files.root;
        let started = now();
        let base = files.rights.command_root().to_owned();
        let at_the_start = Listings::now(root, index)?;
        let mut hidden = hidden_paths(root, &files.rights, &at_the_start)?;
        hidden.retain(|path| neo_policy::is_within(path, &base));

        let [mask, upper, work] = ["mask", "upper", "work"].map(|name| folder.join(name));
        let in_the_base = |layer: &Path| layer.join(decode_name(&base));
        fs::create_dir(&mask)?;
        let mut layer = Mask {
            root,
            folder: mask.clone(),
            made: BTreeSet::new(),
        };
        let placeholders = layer.hide(&hidden)?;
        layer.finish()?;
        let target: PathBuf = in_the_base(root.path()).components().collect();
        for folder in [&in_the_base(&mask), &upper, &work] {
            fs::create_dir_all(folder)?;
        }
        fs::set_permissions(&upper, target.metadata()?.permissions())?;

        let open = |folder: &str| {
            let path = join(folder, ".git/index");
            let file = root.open_file(&path).ok()?;
            Some((path, file))
        };
        Ok(Self {
            lower: vec![in_the_base(&mask), target.clone()],
            indexes: ["", files.rights.project()]
                .into_iter()
                .filter_map(open)
                .collect(),
            skill_files: BTreeSet::new(),
            target,
            upper,
            work,
            placeholders,
            base,
            hidden,
            started,
            at_the_start,
        })
    }

    /// A skill's instructions give its files' paths from its own folder, which is `unpacked`. Under `scripts/` its
    /// own file wins. Elsewhere it stands in only where the workspace has none.
    pub fn show_skill(&mut self, files: &FileSet, unpacked: &Path) -> io::Result<()> {
        let root = Root::open(&self.target)?;
        let folder = self.work.with_file_name("skill-layer");
        fs::create_dir(&folder)?;
        let mut layer = Mask {
            root: &root,
            folder: folder.clone(),
            made: BTreeSet::new(),
        };
        for (path, content) in files.iter().filter(|(path, _)| !path.ends_with('/')) {
            let stands_in = (path.contains('/') || Interpreter::of_file(path, content).is_some())
                && !root.has(path);
            let mut folders =
                std::iter::successors(Some(parent_of(path)), |folder| Some(parent_of(folder)))
                    .take_while(|folder| !folder.is_empty());
            let covers_a_file = folders
                .any(|folder| matches!(root.metadata(folder), Ok(Some(real)) if !real.is_dir()));
            if (path.starts_with("scripts/") || stands_in) && !covers_a_file {
                layer.add(path, &unpacked.join(path))?;
                self.skill_files.insert(path.clone());
            }
        }
        layer.finish()?;
        self.lower.insert(1, folder);
        Ok(())
    }
}
