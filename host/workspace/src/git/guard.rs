//! What a command may leave in a repository: nothing that a later `git`, outside the jail, would run.

use std::path::Path;

use neo_policy::fold_case;

use super::config;

/// Where a folder that turns into a repository would already have something to run.
pub const SETTINGS: [&str; 3] = ["config", "hooks", "commondir"];

/// Git takes any such folder for a repository. `has` tells whether it holds a name.
pub fn looks_like_a_repository(has: impl Fn(&str) -> bool) -> bool {
    has("HEAD") && (has("objects") && has("refs") || has("commondir"))
}

pub fn is_dot_git(path: &str) -> bool {
    path.rsplit('/')
        .next()
        .is_some_and(|name| fold_case(name) == ".git")
}

/// Whether a folder inside a repository's own folder may be one too. These are a submodule's or a worktree's.
pub fn may_be_a_repository(path: &str) -> bool {
    (path.starts_with("modules/") || path.starts_with("worktrees/")) && !is_dot_git(path)
}

/// Whether a path is in a `.git` folder, and is not a branch's name.
pub fn is_gits_own(path: &str) -> bool {
    let mut names = path.split('/');
    names.any(|name| name == ".git") && !names.any(|name| matches!(name, "refs" | "logs"))
}

/// How a file in a repository's own folder is judged.
pub enum Rule {
    Data,
    Refused,
    /// It gets the earlier content and the new, and gives what may stay of the new.
    ByContent(fn(&str, &str) -> Option<String>),
}

/// `path` is from the repository's own folder. Submodules and worktrees have folders of the same kind inside that.
pub fn rule_for(path: &str) -> Rule {
    let path = fold_case(path);
    let names: Vec<&str> = path.split('/').collect();
    let (name, folders) = names
        .split_last()
        .map_or(("", &[][..]), |(name, folders)| (*name, folders));
    match (folders, name) {
        (_, ".git") => Rule::Refused,
        (["refs" | "logs", ..], _) => Rule::Data,
        (_, "config" | "config.worktree") => Rule::ByContent(config::without_what_could_run),
        (_, "commondir") if matches!(folders, [.., "worktrees", _]) => {
            Rule::ByContent(|_, new| (new == "../..\n").then(|| new.into()))
        }
        (_, "commondir" | "strategy")
        | ([.., "info"], "alternates" | "http-alternates" | "attributes")
        | (["remotes" | "branches"], _) => Rule::Refused,
        _ if names.contains(&"hooks") && !name.ends_with(".sample") => Rule::Refused,
        (_, "git-rebase-todo") | ([.., "sequencer"], "todo") => {
            Rule::ByContent(|_, new| new.lines().all(runs_no_command).then(|| new.into()))
        }
        ([.., "sequencer"], "opts") => {
            Rule::ByContent(|_, new| (!new.to_lowercase().contains("strategy")).then(|| new.into()))
        }
        _ => Rule::Data,
    }
}

fn runs_no_command(line: &str) -> bool {
    let steps = "pick p revert reword r edit e squash s fixup f break b drop d label l reset t merge m update-ref u noop #";
    let first = line.split_whitespace().next();
    first.is_none_or(|first| steps.split(' ').any(|step| step == first))
}

/// A `.git` that is a file points to a repository. It may point only into a `.git` folder above it, as a
/// submodule's and a worktree's do, since those folders are guarded.
pub fn is_a_harmless_pointer(path: &str, content: &str, workspace: &Path) -> bool {
    let Some(target) = content
        .strip_prefix("gitdir: ")
        .map(|rest| rest.trim_end_matches('\n'))
    else {
        return false;
    };
    let relative = target.trim_start_matches("../");
    let climbs = (target.len() - relative.len()) / "../".len();
    let rest = match Path::new(target).strip_prefix(workspace) {
        Ok(inside) => inside.to_str().unwrap_or_default(),
        Err(_) if climbs <= path.matches('/').count() => relative,
        Err(_) => return false,
    };
    [".git/modules/", ".git/worktrees/"]
        .iter()
        .any(|start| rest.starts_with(start))
        && !rest.contains("..")
        && !rest.contains(char::is_control)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hooks_and_redirections_are_refused_in_submodules_too() {
        let is_refused = |path| matches!(rule_for(path), Rule::Refused);
        for path in [
            "hooks/pre-commit",
            "modules/refs/Hooks/post-merge",
            "hooks",
            "commondir",
            "objects/info/alternates",
        ] {
            assert!(is_refused(path), "{path}");
        }
        for path in [
            "refs/heads/hooks",
            "hooks/update.sample",
            "objects/ab/cd",
            "index",
        ] {
            assert!(!is_refused(path), "{path}");
        }
    }

    #[test]
    fn a_pointer_leads_only_into_a_guarded_folder() {
        let is_harmless =
            |to: &str| is_a_harmless_pointer("a/.git", &format!("gitdir: {to}\n"), "/w".as_ref());
        assert!(is_harmless("../.git/modules/a") && is_harmless("/w/.git/worktrees/a"));
        for to in [
            "../mine",
            "../../.git/modules/a",
            "../.git/modules/../../mine",
            "/tmp/.git/modules/a",
            "../.git/refs/a",
        ] {
            assert!(!is_harmless(to), "{to}");
        }
    }
}
