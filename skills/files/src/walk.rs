//! Finds the files under a folder that match a glob.

use std::collections::VecDeque;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use globset::{GlobBuilder, GlobMatcher};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use neo_sdk::{Error, Result, Value, json};
use wasip2::filesystem::types::{DescriptorType, DirectoryEntry};

use crate::{LeftOut, Workspace};

const LISTED: usize = 10_000;

pub struct Query<'a> {
    /// A folder, or one file.
    pub path: &'a str,
    /// Relative to that folder.
    pub glob: &'a str,
    /// Also what `.gitignore` files leave out.
    pub ignored: bool,
}

/// The outermost first.
type Rules = Vec<Rc<Gitignore>>;

/// Gives paths from the workspace, breadth first, so that a cut listing still has the top of the tree.
pub struct Walk {
    pub workspace: Workspace,
    start: PathBuf,
    /// `None` for every file.
    wanted: Option<GlobMatcher>,
    /// The glob's names before its first wildcard. What is named outright is never ignored.
    named: PathBuf,
    deepest: usize,
    reads_rules: bool,
    folders: VecDeque<(PathBuf, Rules)>,
    files: VecDeque<String>,
    pub left_out: LeftOut,
}

impl Walk {
    pub fn new(query: &Query) -> Result<Self> {
        // The workspace is `/`.
        let start: PathBuf = Path::new("/")
            .join(query.path)
            .components()
            .filter(|part| *part != Component::CurDir)
            .collect();
        let found = start.metadata().map_err(|error| {
            Error::failed(format!(
                "cannot list `{}` in the workspace: {error}",
                query.path
            ))
        })?;
        let glob = relative_glob(query.glob, &start);
        let wanted = GlobBuilder::new(glob)
            .literal_separator(true)
            .build()
            .map_err(|error| Error::invalid_input(error.to_string()))?;
        let mut walk = Self {
            workspace: Workspace::open()?,
            wanted: (glob != "**").then(|| wanted.compile_matcher()),
            named: glob
                .split('/')
                .take_while(|name| !name.contains(['*', '?', '[', '{', '\\']))
                .collect(),
            deepest: if glob.contains("**") {
                usize::MAX
            } else {
                glob.matches('/').count()
            },
            reads_rules: !query.ignored,
            folders: VecDeque::new(),
            files: VecDeque::new(),
            left_out: LeftOut::default(),
            start: start.clone(),
        };
        if found.is_dir() {
            let mut above: Rules = start
                .ancestors()
                .skip(1)
                .filter_map(|folder| walk.rules_in(folder))
                .collect();
            above.reverse();
            walk.folders.push_back((start, above));
        } else {
            walk.files.push_back(from_workspace(&start));
        }
        Ok(walk)
    }

    /// The output of `glob` and `list_files`.
    pub fn listing(mut self) -> Value {
        let mut files: Vec<String> = self.by_ref().take(LISTED).collect();
        files.sort();
        let truncated = self.next().is_some();
        self.left_out
            .beside(json!({ "files": files, "truncated": truncated }))
    }

    fn enter(&mut self, folder: &Path, mut rules: Rules) -> io::Result<()> {
        let mut entries = self.workspace.entries(folder)?;
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        if entries.iter().any(|entry| entry.name == ".gitignore") {
            rules.extend(self.rules_in(folder));
        }
        let relative = folder.strip_prefix(&self.start).unwrap_or(folder);
        for DirectoryEntry { name, type_ } in entries {
            if name != ".git" || self.named.starts_with(relative.join(&name)) {
                self.visit(folder.join(&name), &relative.join(&name), type_, &rules);
            }
        }
        Ok(())
    }

    fn visit(&mut self, path: PathBuf, relative: &Path, kind: DescriptorType, rules: &Rules) {
        let is_named = self.named.starts_with(relative);
        let is_a_link = kind == DescriptorType::SymbolicLink;
        let is_a_folder = kind == DescriptorType::Directory || is_a_link && path.is_dir();
        let is_wanted = match is_a_folder {
            true => {
                (is_named || relative.starts_with(&self.named))
                    && relative.components().count() <= self.deepest
            }
            false => self
                .wanted
                .as_ref()
                .is_none_or(|glob| glob.is_match(relative)),
        };
        if !is_wanted {
            return;
        }
        let ruling = rules
            .iter()
            .rev()
            .map(|rules| rules.matched(&path, is_a_folder))
            .find(|ruling| !ruling.is_none());
        let shown = from_workspace(&path) + if is_a_folder { "/" } else { "" };
        if !is_named && ruling.is_some_and(|ruling| ruling.is_ignore()) {
            self.left_out.add_ignored(&shown);
        } else if is_a_folder && (!is_a_link || is_named) {
            self.folders.push_back((path, rules.clone()));
        } else if is_a_folder {
            self.left_out.add(
                &shown,
                "a link to a folder; name it as `path` to look inside",
            );
        } else if kind == DescriptorType::RegularFile || path.is_file() {
            self.files.push_back(shown);
        } else if is_a_link {
            self.left_out
                .add(&shown, "a link that leads to no file in the workspace");
        } else {
            self.left_out.add(&shown, "not an ordinary file");
        }
    }

    fn rules_in(&self, folder: &Path) -> Option<Rc<Gitignore>> {
        let bytes = std::fs::read(self.reads_rules.then(|| folder.join(".gitignore"))?).ok()?;
        let mut rules = GitignoreBuilder::new(folder);
        // Git also passes over a line that it cannot read.
        for line in encoding_rs::UTF_8.decode(&bytes).0.lines() {
            let _ = rules.add_line(None, line);
        }
        rules.build().ok().map(Rc::new)
    }
}

impl Iterator for Walk {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        while self.files.is_empty() {
            let (folder, rules) = self.folders.pop_front()?;
            if let Err(error) = self.enter(&folder, rules) {
                self.left_out.add(&(from_workspace(&folder) + "/"), error);
            }
        }
        self.files.pop_front()
    }
}

/// A glob may also start at the workspace, as one that was absolute does by now.
fn relative_glob<'a>(glob: &'a str, start: &Path) -> &'a str {
    let (glob, folder) = (glob.trim_start_matches("./"), from_workspace(start));
    let within = glob.strip_prefix(&format!("{folder}/"));
    within
        .filter(|_| !start.join(&folder).exists())
        .unwrap_or(glob)
}

fn from_workspace(path: &Path) -> String {
    path.to_string_lossy().trim_start_matches('/').to_owned()
}
