//! Finds what a Python file imports, a line at a time.

use std::collections::BTreeSet;

/// Of one file. A stranger's source must not be able to make the analysis slow.
const MOST_IMPORTS: usize = 200;
const LONGEST_NAME: usize = 100;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Import {
    /// Only the first part of a dotted name.
    pub module: String,
    /// It is at the top level, so the file cannot run without it.
    pub is_required: bool,
}

pub(super) fn imports(source: &str) -> BTreeSet<Import> {
    let mut found = BTreeSet::new();
    let mut open_quotes = None;
    for line in source.lines() {
        let words: Vec<&str> = line
            .split(['#', ';'])
            .next()
            .unwrap_or_default()
            .split_whitespace()
            .collect();
        let names = match words.as_slice() {
            _ if open_quotes.is_some() => String::new(),
            ["import", names @ ..] => names.join(" "),
            ["from", name, "import", ..] => name.to_string(),
            _ => String::new(),
        };
        let modules = names
            .split(',')
            .filter_map(|name| name.trim().split(['.', ' ']).next());
        let is_a_name = |name: &&str| {
            (1..=LONGEST_NAME).contains(&name.len())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        found.extend(
            modules
                .filter(is_a_name)
                .take(MOST_IMPORTS - found.len())
                .map(|module| Import {
                    module: module.into(),
                    is_required: !line.starts_with(char::is_whitespace),
                }),
        );
        open_quotes = after(line, open_quotes);
    }
    found
}

/// The triple quotes that are open at the end of a line.
fn after(mut line: &str, mut open: Option<&'static str>) -> Option<&'static str> {
    while let Some(start) = line.find(['"', '\'']) {
        line = &line[start..];
        let closes_or_opens =
            |quotes: &&str| line.starts_with(quotes) && open.is_none_or(|open| open == *quotes);
        let quotes = ["\"\"\"", "'''"].into_iter().find(closes_or_opens);
        (line, open) = (&line[quotes.map_or(1, str::len)..], open.xor(quotes));
    }
    open
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_in_a_docstring_is_no_import() {
        let source = "'''Use:\r\nimport this \"\"\" one\r\n'''\r\nimport os.path as p, yaml  # , no\r\n\
                      from . import near\r\ntry:\r\n\tfrom PIL.Image import open\r\nx = \"\"\"a\"\"\"\r\nimport é";
        let found: Vec<_> = imports(source)
            .into_iter()
            .map(|import| (import.module, import.is_required))
            .collect();
        assert_eq!(
            found,
            [
                ("PIL".into(), false),
                ("os".into(), true),
                ("yaml".into(), true)
            ]
        );
    }
}
