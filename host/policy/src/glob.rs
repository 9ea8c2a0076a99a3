//! Globs over workspace paths, and the files that a wildcard never covers.
//!
//! A path here is relative to the workspace, has `/` between names, and has no `.` or `..`. The
//! workspace itself is the empty path.

use std::fmt;

use globset::{Glob, GlobMatcher};
use serde::{Deserialize, Serialize};

/// Matching keeps one bit for each segment.
const MAX_SEGMENTS: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

impl Access {
    /// Whether it is one of the usual secret files, or lies in one of the usual folders.
    pub fn is_secret(path: &str) -> bool {
        path.split('/').any(|name| Self::Read.needs_naming(name))
    }

    /// Its key under `[capabilities]`.
    pub(crate) fn key(self) -> &'static str {
        if self == Self::Read { "read" } else { "write" }
    }

    /// Whether a file or folder with this name is granted only by a glob that names it. Case is
    /// ignored, because some file systems ignore it.
    pub(crate) fn needs_naming(self, name: &str) -> bool {
        const STARTS: [&str; 5] = [".env", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
        const ENDS: [&str; 7] = [".pem", ".key", ".p12", ".pfx", ".jks", ".keystore", ".kdbx"];
        const WHOLE: [&str; 10] = [
            ".ssh",
            ".gnupg",
            ".aws",
            ".kube",
            ".docker",
            ".netrc",
            ".npmrc",
            ".pypirc",
            ".pgpass",
            ".git-credentials",
        ];
        // Each of them has one of these, and most names are spared the rest.
        if name.is_ascii() && !name.contains(['.', '_']) {
            return false;
        }
        let name = fold_case(name);
        STARTS.iter().any(|start| name.starts_with(start))
            || ENDS.iter().any(|end| name.ends_with(end))
            || WHOLE.contains(&name.as_str())
            || self == Self::Write && matches!(name.as_str(), "agents.md" | "claude.md" | "neo.md")
    }
}

/// Whether a pattern, or the choice in its braces that matches, itself reads as a guarded name.
fn names_one(pattern: &str, name: &str, access: Access) -> bool {
    let braces = pattern
        .split_once('{')
        .and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
    let Some((before, (choices, after))) = braces else {
        return access.needs_naming(pattern);
    };
    let matches =
        |choice: &str| Glob::new(choice).is_ok_and(|glob| glob.compile_matcher().is_match(name));
    choices
        .split(',')
        .map(|choice| format!("{before}{choice}{after}"))
        .any(|choice| access.needs_naming(&choice) && matches(&choice))
}

/// The name as the most forgiving file system compares it. Going through upper case catches `ſ`
/// for `s`, and HFS+ skips the invisible characters.
pub fn fold_case(name: &str) -> String {
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    let skipped = |c| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    name.replace(skipped, "").to_uppercase().to_lowercase()
}

pub(crate) fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !name.is_empty())
}

/// Whether `path` is `folder` or lies under it.
pub fn is_within(path: &str, folder: &str) -> bool {
    folder.is_empty()
        || path
            .strip_prefix(folder)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

#[derive(Debug, Clone)]
enum Segment {
    /// `**`: any number of names.
    Any,
    Name(String),
    Pattern(String, GlobMatcher),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PathGlob {
    text: String,
    segments: Vec<Segment>,
}

/// How far a path gets in a glob.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct GlobMatch {
    /// The path itself matches.
    pub matches: bool,
    /// Something under the path could match.
    pub leads_on: bool,
}

impl PathGlob {
    /// With `guarded`, a name that [needs naming](Access::needs_naming) matches only a segment that
    /// itself reads as one, such as `.env` or `*.pem`. Everything under a named one is open.
    pub(crate) fn reach(&self, path: &str, guarded: Option<Access>) -> GlobMatch {
        let mut guarded = guarded;
        // Bit i is set while the names so far can have used up the first i segments.
        let mut states = self.skip_wildcards(1);
        for name in names(path) {
            let must_name = guarded.filter(|access| access.needs_naming(name));
            let mut next = 0;
            for (index, segment) in self
                .segments
                .iter()
                .enumerate()
                .filter(|(index, _)| states >> index & 1 == 1)
            {
                next |= match segment {
                    Segment::Any if must_name.is_none() => 1 << index,
                    Segment::Name(own) if own == name => 2 << index,
                    Segment::Pattern(text, matcher)
                        if matcher.is_match(name)
                            && must_name.is_none_or(|access| names_one(text, name, access)) =>
                    {
                        2 << index
                    }
                    _ => 0,
                };
            }
            states = self.skip_wildcards(next);
            guarded = guarded.filter(|_| must_name.is_none());
        }
        let end = 1 << self.segments.len();
        GlobMatch {
            matches: states & end != 0,
            leads_on: states & (end - 1) != 0,
        }
    }

    fn skip_wildcards(&self, states: u64) -> u64 {
        let wildcards = self
            .segments
            .iter()
            .enumerate()
            .filter(|(_, segment)| matches!(segment, Segment::Any));
        wildcards.fold(states, |states, (index, _)| {
            states | (states >> index & 1) << (index + 1)
        })
    }

    pub fn could_match_under(&self, folder: &str) -> bool {
        self.reach(folder, None).leads_on
    }

    /// The folder, or the one file, that holds all that it matches.
    pub(crate) fn base(&self) -> String {
        let fixed = self.segments.iter().map_while(|segment| match segment {
            Segment::Name(name) => Some(name.as_str()),
            _ => None,
        });
        fixed.collect::<Vec<_>>().join("/")
    }

    pub(crate) fn has_wildcard(&self) -> bool {
        self.segments
            .iter()
            .any(|segment| !matches!(segment, Segment::Name(_)))
    }

    /// Whether it surely matches all that `other` does. It may say no when unsure.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let is_whole_folder = matches!(
            self.segments.iter().find(|segment| !matches!(segment, Segment::Name(_))),
            Some(last @ Segment::Any) if self.segments.last().is_some_and(|end| std::ptr::eq(end, last))
        );
        self == other
            || is_whole_folder
                && is_within(&other.base(), &self.base())
                && !names(&other.text).any(|name| Access::Write.needs_naming(name))
    }
}

impl TryFrom<String> for PathGlob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let bad = |why: &str| format!("the glob `{text}` {why}");
        if text.starts_with(['/', '~']) || names(&text).any(|name| name == "..") {
            return Err(bad(
                "must stay inside the workspace; write it like \"docs/**\"",
            ));
        }
        if text.contains('\\') {
            return Err(bad("must have `/` between names, not `\\`"));
        }
        let segment = |name: &str| match name {
            "**" => Ok(Segment::Any),
            _ if name.contains(['*', '?', '[', '{']) => Glob::new(name)
                .map(|glob| Segment::Pattern(name.to_owned(), glob.compile_matcher()))
                .map_err(|error| bad(&format!("is not valid: {}", error.kind()))),
            _ => Ok(Segment::Name(name.to_owned())),
        };
        // Deeply nested braces would make the matcher's own compiler panic.
        if text.len() > 1024
            || text.matches('{').count() > 8
            || names(&text).count() >= MAX_SEGMENTS
        {
            return Err(bad(
                "is too long; the limit is 1,024 bytes, 31 names and 8 pairs of braces",
            ));
        }
        let mut segments: Vec<_> = names(&text)
            .filter(|name| *name != ".")
            .map(segment)
            .collect::<Result<_, _>>()?;
        if text.ends_with('/') {
            segments.push(Segment::Any);
        }
        if segments.is_empty() {
            return Err(bad("matches no file; \"**\" is the whole workspace"));
        }
        Ok(Self { text, segments })
    }
}

impl From<PathGlob> for String {
    fn from(glob: PathGlob) -> Self {
        glob.text
    }
}

impl PartialEq for PathGlob {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl fmt::Display for PathGlob {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn glob(text: &str) -> PathGlob {
        text.to_owned().try_into().unwrap()
    }

    #[test]
    fn a_path_matches_or_leads_to_a_match() {
        for (pattern, path, matches, leads_on) in [
            ("docs/**", "docs/a/b.md", true, true),
            ("docs/", "docs/a", true, true),
            ("docs/**", "", false, true),
            ("docs/**", "docs2", false, false),
            ("*.md", "a/b.md", false, false),
            ("**/*.{md,txt}", "b.txt", true, true),
            ("a/*/c", "a/b", false, true),
            ("./a/b", "a/b", true, false),
            ("docs/**", "Docs/a", false, false),
        ] {
            let reach = glob(pattern).reach(path, None);
            assert_eq!(
                (reach.matches, reach.leads_on),
                (matches, leads_on),
                "{pattern} on {path}"
            );
        }
    }

    #[test]
    fn a_secret_file_must_be_named() {
        for (pattern, path, access, matches) in [
            ("**", ".env", Access::Read, false),
            ("**", "app/.ENV.local", Access::Read, false),
            (".e*", ".env", Access::Read, false),
            ("**", ".ssh/config", Access::Read, false),
            ("**", ".\u{17f}sh/config", Access::Read, false),
            ("**", "AGENTS.md", Access::Read, true),
            ("*.md", "AGENTS.md", Access::Write, false),
            ("AGENTS.md", "AGENTS.md", Access::Write, true),
            ("**/.env*", "app/.env.local", Access::Read, true),
            ("*.{pem,key}", "a.key", Access::Read, true),
            ("{*,.npmrc}", ".env", Access::Read, false),
            (".ssh/**", ".ssh/id_rsa", Access::Read, true),
        ] {
            assert_eq!(
                glob(pattern).reach(path, Some(access)).matches,
                matches,
                "{pattern} on {path}"
            );
        }
    }

    #[test]
    fn a_folder_covers_what_lies_in_it_but_no_secret() {
        assert!(glob("docs/**").covers(&glob("docs/api/*.md")));
        assert!(!glob("docs/**").covers(&glob("**")));
        assert!(!glob("**/*.md").covers(&glob("a.txt")));
        assert!(!glob("**").covers(&glob(".env")));
    }
}
