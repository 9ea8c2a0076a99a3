//! Finds what git would run from a working tree: hooks that a repository keeps there, and settings that it includes
//! from there.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use neo_policy::{fold_case, is_within};
use neo_protocol::{decode_name, encode_name, limits};
use parking_lot::Mutex;

use super::config;

/// As many as git follows.
const INCLUDE_DEPTH: usize = 10;
/// From githooks(5).
const HOOK_NAMES: &str = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit \
    prepare-commit-msg commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive update \
    proc-receive post-receive post-update reference-transaction push-to-checkout pre-auto-gc post-rewrite \
    sendemail-validate fsmonitor-watchman p4-changelist p4-prepare-changelist p4-post-changelist p4-pre-submit \
    post-index-change";
const GLOBAL_CONFIGS: [&str; 2] = [".gitconfig", ".config/git/config"];

pub(crate) struct GitHooks {
    workspace: PathBuf,
    /// For each folder that was looked at, the workspace's paths that its repository runs, with case folded.
    by_folder: Mutex<HashMap<PathBuf, Vec<String>>>,
}

impl GitHooks {
    pub fn new(workspace: &Path) -> Self {
        Self {
            workspace: workspace.to_owned(),
            by_folder: Mutex::default(),
        }
    }

    /// Whether git could run what is put at `path`. A link in place of a folder above a hook would decide that too.
    pub fn covers(&self, path: &str, is_a_folder: bool) -> bool {
        let folded = fold_case(path);
        let covers =
            |hook: &String| is_within(&folded, hook) || !is_a_folder && is_within(hook, &folded);
        let mut by_folder = self.by_folder.lock();
        let absolute = self.workspace.join(decode_name(path));
        absolute.ancestors().skip(1).any(|folder| {
            let hooks = by_folder
                .entry(folder.to_owned())
                .or_insert_with(|| self.of_the_repository_at(folder));
            hooks.iter().any(covers)
        })
    }

    fn of_the_repository_at(&self, top: &Path) -> Vec<String> {
        let Some(repository) = repository_at(top) else {
            return Vec::new();
        };
        let home = std::env::home_dir().unwrap_or_default();
        let mut configs = Vec::from(GLOBAL_CONFIGS.map(|name| home.join(name)));
        configs.push(repository.join("config"));
        let mut folders = vec![repository.join("hooks")];
        let mut run = Vec::new();
        for _ in 0..INCLUDE_DEPTH {
            for file in std::mem::take(&mut configs) {
                let text = read(&file).unwrap_or_default();
                let from = |folder: &Path, path: &str| match path.strip_prefix("~/") {
                    Some(rest) => home.join(rest),
                    None => folder.join(path),
                };
                let beside = file.parent().unwrap_or(top);
                // An empty one turns hooks off.
                let named = config::values(&text, "core", "hookspath").filter(|to| !to.is_empty());
                folders.extend(named.map(|to| from(top, to)));
                configs.extend(config::values(&text, "include", "path").map(|to| from(beside, to)));
                run.push(file);
            }
        }
        for folder in folders {
            // The whole of a working tree cannot be guarded, so there only the hooks' own names are.
            if path_clean::clean(&folder) == top
                || folder.canonicalize().is_ok_and(|real| real == top)
            {
                for hook in HOOK_NAMES.split(' ').map(|name| top.join(name)) {
                    run.extend(hook.read_link().map(|to| top.join(to)));
                    run.push(hook);
                }
                continue;
            }
            for hook in fs::read_dir(&folder).into_iter().flatten().flatten() {
                run.extend(hook.path().read_link().map(|to| folder.join(to)));
            }
            // Husky's hooks, in `_`, only start the files of the same names above them.
            run.extend(
                folder
                    .parent()
                    .filter(|_| folder.ends_with("_"))
                    .map(Path::to_owned),
            );
            run.push(folder);
        }
        let spellings = run
            .iter()
            .flat_map(|path| [Some(path_clean::clean(path)), path.canonicalize().ok()])
            .flatten()
            .filter(|path| path != top);
        spellings
            .filter_map(|path| {
                Some(encode_name(
                    path.strip_prefix(&self.workspace).ok()?.as_os_str(),
                ))
            })
            .map(|path| fold_case(&path))
            // A repository's own folder has rules of its own.
            .filter(|path| !path.is_empty() && !path.split('/').any(|name| name == ".git"))
            .collect()
    }
}

/// The folder with the settings and hooks of the working tree at `top`.
fn repository_at(top: &Path) -> Option<PathBuf> {
    let dot_git = top.join(".git");
    if dot_git.metadata().ok()?.is_dir() {
        return Some(dot_git);
    }
    let own = top.join(read(&dot_git)?.strip_prefix("gitdir: ")?.trim_end());
    Some(own.join(read(&own.join("commondir")).unwrap_or_default().trim_end()))
}

fn read(file: &Path) -> Option<String> {
    let found = file.metadata().ok()?;
    if !found.is_file() || found.len() > limits::TEXT_FILE_BYTES as u64 {
        return None;
    }
    Some(neo_protocol::text::read_loosely(&fs::read(file).ok()?))
}
