//! Takes out of a repository's config each new line that is not known to be harmless.
//!
//! It accepts only the plain form that git itself writes, so that git cannot read a line otherwise than Neo does.

use std::collections::HashSet;

/// Keys that name no program and no place, by section.
const HARMLESS: [(&str, &str); 16] = [
    ("branch", "description merge pushremote rebase remote"),
    ("commit", "gpgsign"),
    (
        "core",
        "autocrlf bare eol filemode ignorecase logallrefupdates precomposeunicode quotepath repositoryformatversion safecrlf sparsecheckout sparsecheckoutcone symlinks",
    ),
    (
        "extensions",
        "objectformat partialclone refstorage worktreeconfig",
    ),
    ("fetch", "prune"),
    ("gc", "auto"),
    ("index", "sparse"),
    ("init", "defaultbranch"),
    ("lfs", "repositoryformatversion"),
    ("merge", "conflictstyle ff"),
    ("pull", "ff rebase"),
    ("push", "autosetupremote default"),
    (
        "remote",
        "fetch mirror partialclonefilter promisor tagopt url",
    ),
    ("submodule", "active url"),
    ("tag", "gpgsign"),
    ("user", "email name"),
];

/// `None` if a line of it goes on in the next, where taking lines out or putting them in would change its meaning.
pub fn without_what_could_run(earlier: &str, new: &str) -> Option<String> {
    if earlier == new {
        return Some(new.to_owned());
    } else if [earlier, new]
        .iter()
        .flat_map(|text| text.lines())
        .any(|line| line.ends_with('\\'))
    {
        return None;
    }
    let known: HashSet<(&str, &str)> = lines(earlier).collect();
    let is_kept = |(header, line): &(&str, &str)| match section(header) {
        _ if known.contains(&(header, line)) => true,
        Some(_) if line == header || line.trim().is_empty() => true,
        Some(section) => is_harmless(section, line),
        None => false,
    };
    Some(
        lines(new)
            .filter(is_kept)
            .map(|(_, line)| format!("{line}\n"))
            .collect(),
    )
}

/// The values of a key, in each section whose name starts with `section`. Both are in lower case.
pub fn values<'a>(text: &'a str, section: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    lines(text).filter_map(move |(header, line)| {
        let name = header.split_once('[')?.1.to_ascii_lowercase();
        // A setting may follow its header on the same line.
        let setting = if header == line {
            line.split_once(']')?.1
        } else {
            line
        };
        let (own_key, value) = setting.split_once('=')?;
        let value = match value.trim().strip_prefix('"') {
            Some(quoted) => quoted.split('"').next()?,
            None => value.split(['#', ';']).next()?.trim(),
        };
        (name.starts_with(section) && own_key.trim().eq_ignore_ascii_case(key)).then_some(value)
    })
}

/// Each line, with the line that starts its section.
fn lines(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split_terminator('\n').scan("", |header, line| {
        if line
            .trim_start_matches('\u{feff}')
            .trim_start()
            .starts_with('[')
        {
            *header = line;
        }
        Some((*header, line))
    })
}

/// The name in `[core]` or `[branch "main"]`.
fn section(header: &str) -> Option<&str> {
    let inside = header.strip_prefix('[')?.strip_suffix(']')?;
    let (name, subsection) = inside.split_once(' ').unwrap_or((inside, "\"\""));
    let subsection = subsection.strip_prefix('"')?.strip_suffix('"')?;
    (name.chars().all(|c| c.is_ascii_alphanumeric()) && is_plain(subsection)).then_some(name)
}

fn is_harmless(section: &str, line: &str) -> bool {
    let Some((key, value)) = line.trim_start_matches(['\t', ' ']).split_once(" = ") else {
        return false;
    };
    let is_listed = |(name, keys): &(&str, &str)| {
        name.eq_ignore_ascii_case(section)
            && keys.split(' ').any(|own| own.eq_ignore_ascii_case(key))
    };
    // As an address, `ext::…` is a command, and `name://…` runs the program `git-remote-name`.
    let is_usual_scheme = |(scheme, _)| matches!(scheme, "https" | "http" | "ssh" | "git" | "file");
    HARMLESS.iter().any(is_listed)
        && is_plain(value)
        && !value.trim_start().starts_with('-')
        && !value.contains("::")
        && value.split_once("://").is_none_or(is_usual_scheme)
}

fn is_plain(text: &str) -> bool {
    !text.contains(|c: char| c.is_control() || c == '"' || c == '\\')
}

#[cfg(test)]
mod tests {
    use super::without_what_could_run as kept;

    const OWN: &str = "[core]\n\tbare = false\n\tpager = less\n[alias]\n\tst = status\n";

    #[test]
    fn what_git_writes_in_everyday_use_is_kept() {
        let more = "[user]\n\tname = Zoë O'Neil\n[remote \"origin\"]\n\turl = git@example.com:a/b.git\n\
            \tfetch = +refs/heads/*:refs/remotes/origin/*\n[branch \"a/b\"]\n\tremote = origin\n";
        assert_eq!(
            kept(OWN, &format!("{OWN}{more}")),
            Some(format!("{OWN}{more}"))
        );
    }

    #[test]
    fn a_value_is_found_however_it_was_written() {
        let text =
            "[Core]\r\n\thooksPath=a # why\r\n[core] hookspath = \"b; c\"\n[user]\nhooksPath = d\n";
        let found: Vec<&str> = super::values(text, "core", "hookspath").collect();
        assert_eq!(found, ["a", "b; c"]);
    }

    #[test]
    fn no_new_line_that_could_run_something_is_kept() {
        for (more, left) in [
            ("\tco = !sh\n", ""),
            ("[core]\n\tfsmonitor = x\n\thooksPath = x\n", "[core]\n"),
            ("[core] fsmonitor = x\n\tbare = false\n", ""),
            ("[pager]\n\tst = status\n", "[pager]\n"),
            ("[include]\n\tpath = ../x\n", "[include]\n"),
            ("[user]\n\tname = a\r[core]fsmonitor=x\n", "[user]\n"),
            (
                "[remote \"o\"]\n\turl = ext::sh\n\turl = x://y\n",
                "[remote \"o\"]\n",
            ),
        ] {
            assert_eq!(
                kept(OWN, &format!("{OWN}{more}")),
                Some(format!("{OWN}{left}")),
                "{more}"
            );
        }
        assert_eq!(kept(OWN, &format!("{OWN}[user]\n\tname = a\\\n")), None);
    }
}
