//! Git's settings in a command's home: who the person is, and none of their credentials or programs.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

/// Without these a commit would differ from one that the person makes.
const COPIED: &str = r"^(user\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol|excludesfile)|pull\.(ff|rebase)|filter\.lfs\..*)$";
/// The filter makes a placeholder stand for what the index has. Upkeep in the background would be cut off.
const OWN: &str = "[filter \"neo-hidden\"]\n\tclean = git cat-file blob :%f || cat\n\
    [gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n";

/// The person's settings, as their own `git` reads them in `folder`. `path` is where to find it.
pub(super) fn persons_settings(folder: &Path, path: &[PathBuf]) -> Vec<(String, String)> {
    let Some(git) = path
        .iter()
        .map(|folder| folder.join("git"))
        .find(|git| git.is_file())
    else {
        return Vec::new();
    };
    let listed = Command::new(git)
        .args(["config", "--null", "--show-scope", "--get-regexp", COPIED])
        .current_dir(folder)
        .stdin(Stdio::null())
        .output();
    let listed = listed
        .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
        .unwrap_or_default();
    let fields: Vec<&str> = listed.split('\0').collect();
    let setting = |[scope, setting]: &[&str; 2]| {
        let (key, value) = setting
            .split_once('\n')
            .filter(|_| matches!(*scope, "global" | "system" | "command"))?;
        Some((key.to_owned(), value.to_owned()))
    };
    fields.as_chunks().0.iter().filter_map(setting).collect()
}

/// If the workspace is a linked worktree, the repository that it belongs to. That must name the workspace in turn.
pub(super) fn repository_of_a_worktree(workspace: &Path) -> Option<PathBuf> {
    let target_of = |file: PathBuf, start: &str| {
        let text = file.is_file().then(|| fs::read_to_string(&file).ok())??;
        file.parent()?
            .join(text.strip_prefix(start)?.trim_end())
            .canonicalize()
            .ok()
    };
    let own = target_of(workspace.join(".git"), "gitdir: ")?;
    let worktrees = own
        .parent()
        .filter(|folder| folder.ends_with("worktrees") && !folder.starts_with(workspace))?;
    (target_of(own.join("gitdir"), "")? == workspace.join(".git"))
        .then_some(worktrees.parent()?.to_owned())
}

/// `placeholders` and `untracked` are paths from the top of a repository.
pub(super) fn write_settings(
    home: &Path,
    real_home: &Path,
    settings: &[(String, String)],
    placeholders: &[String],
    untracked: &[String],
) -> io::Result<()> {
    let mut config = OWN.to_owned();
    let mut ignore_file = real_home.join(".config/git/ignore");
    for (key, value) in settings {
        let Some((section, name)) = key.rsplit_once('.') else {
            continue;
        };
        if name == "excludesfile" {
            ignore_file = value
                .strip_prefix("~/")
                .map_or_else(|| real_home.join(value), |rest| real_home.join(rest));
            continue;
        }
        let section = section.replace(".lfs", " \"lfs\"");
        config += &format!("[{section}]\n\t{name} = {}\n", quoted(value));
    }
    fs::write(home.join(".gitconfig"), config)?;

    let mut ignored = fs::read_to_string(ignore_file).unwrap_or_default();
    ignored.extend(
        placeholders
            .iter()
            .chain(untracked)
            .map(|path| format!("\n{}", pattern(path))),
    );
    if ignored.is_empty() {
        return Ok(());
    }
    let folder = home.join(".config/git");
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("ignore"), ignored)?;
    // By name alone, since the command may move the folder that it is in.
    let attribute = |path: &String| {
        let pattern = pattern(path);
        format!(
            "{} filter=neo-hidden\n",
            quoted(pattern.rsplit('/').next().unwrap_or_default())
        )
    };
    fs::write(
        folder.join("attributes"),
        placeholders.iter().map(attribute).collect::<String>(),
    )
}

/// A line of a `.gitignore` that matches only this path.
fn pattern(path: &str) -> String {
    let escaped = |c: char| match c {
        '\\' | '*' | '?' | '[' | ' ' => format!("\\{c}"),
        _ if c.is_control() => "?".into(),
        _ => c.into(),
    };
    format!("/{}", path.chars().map(escaped).collect::<String>())
}

fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
    )
}
