//! Finds the files under a folder that match a glob.

use std::collections::VecDeque;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use neo_sdk::{Error, Result};

pub struct Walk<'a> {
    pub folder: &'a str,
    /// Relative to that folder.
    pub glob: &'a str,
    /// Leave out what `.gitignore` files do, in that folder, above it and below it.
    pub respects_gitignore: bool,
    pub limit: usize,
}

pub struct Found {
    /// Sorted, and from the workspace.
    pub files: Vec<String>,
    pub truncated: bool,
}

/// The outermost first.
type Rules = Vec<Rc<Gitignore>>;

impl Walk<'_> {
    pub fn run(&self) -> Result<Found> {
        let wanted = globset::GlobBuilder::new(self.glob.trim_start_matches("./"))
            .literal_separator(true)
            .build();
        let wanted = wanted
            .map_err(|error| Error::invalid_input(error.to_string()))?
            .compile_matcher();
        let deepest = if self.glob.contains("**") {
            usize::MAX
        } else {
            self.glob.matches('/').count()
        };
        // The workspace is `/`.
        let start: PathBuf = Path::new("/")
            .join(self.folder)
            .components()
            .filter(|part| *part != Component::CurDir)
            .collect();
        let mut above: Rules = start
            .ancestors()
            .skip(1)
            .filter_map(|folder| self.rules_in(folder))
            .collect();
        above.reverse();

        let mut files = Vec::new();
        // Breadth first, so that a cut listing still has the top of the tree.
        let mut folders = VecDeque::from([(start.clone(), above)]);
        while let Some((folder, mut rules)) = folders.pop_front()
            && files.len() <= self.limit
        {
            rules.extend(self.rules_in(&folder));
            let cannot_list = |error| {
                Error::failed(format!(
                    "cannot list `{}` in the workspace: {error}",
                    from_workspace(&folder)
                ))
            };
            for entry in std::fs::read_dir(&folder).map_err(cannot_list)? {
                let (path, kind) =
                    entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))?;
                let relative = path.strip_prefix(&start)?;
                let ruling = rules
                    .iter()
                    .rev()
                    .map(|rules| rules.matched(&path, kind.is_dir()))
                    .find(|ruling| !ruling.is_none());
                if ruling.is_some_and(|ruling| ruling.is_ignore()) || path.ends_with(".git") {
                    continue;
                }
                if kind.is_dir() && relative.components().count() <= deepest {
                    folders.push_back((path, rules.clone()));
                } else if wanted.is_match(relative)
                    && (kind.is_file() || kind.is_symlink() && path.is_file())
                {
                    files.push(from_workspace(&path));
                }
            }
        }
        let truncated = files.len() > self.limit;
        files.truncate(self.limit);
        files.sort();
        Ok(Found { files, truncated })
    }

    fn rules_in(&self, folder: &Path) -> Option<Rc<Gitignore>> {
        let text =
            std::fs::read_to_string(self.respects_gitignore.then(|| folder.join(".gitignore"))?)
                .ok()?;
        let mut rules = GitignoreBuilder::new(folder);
        // Git also passes over a line that it cannot read.
        text.trim_start_matches('\u{feff}')
            .lines()
            .for_each(|line| _ = rules.add_line(None, line));
        rules.build().ok().map(Rc::new)
    }
}

fn from_workspace(path: &Path) -> String {
    path.strip_prefix("/").unwrap_or(path).display().to_string()
}
