//! One PEP 508 requirement, such as `requests[socks]>=2.31; python_version > "3.8"`.

use pep440_rs::VersionSpecifiers;

use super::marker;

#[derive(Debug, Clone)]
pub struct Requirement {
    /// As an index spells it.
    pub name: String,
    pub extras: Vec<String>,
    pub versions: VersionSpecifiers,
    marker: Option<String>,
}

impl Requirement {
    /// `None` for anything but a package by name, such as a URL, a path or one of pip's options.
    pub fn parse(line: &str) -> Option<Self> {
        let (line, marker) = match line.split_once(';') {
            Some((line, marker)) => (
                line.trim(),
                marker::holds(marker, "").map(|_| Some(marker.to_owned()))?,
            ),
            None => (line.trim(), None),
        };
        let end = line.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
        let (name, rest) = line.split_at(end.unwrap_or(line.len()));
        let (extras, versions) = match rest.trim_start().strip_prefix('[') {
            Some(rest) => rest.split_once(']')?,
            None => ("", rest),
        };
        let words: Vec<&str> = name
            .split(['-', '_', '.'])
            .filter(|word| !word.is_empty())
            .collect();
        Some(Self {
            name: Some(words.join("-").to_lowercase())
                .filter(|_| name.starts_with(char::is_alphanumeric))?,
            extras: extras
                .split(',')
                .map(|extra| extra.trim().to_lowercase())
                .collect(),
            versions: versions.trim().trim_matches(['(', ')']).parse().ok()?,
            marker,
        })
    }

    /// `extras` are those of the package that has it.
    pub fn applies(&self, extras: &[String]) -> bool {
        let mut extras = extras.iter().map(String::as_str).chain([""]);
        self.marker
            .as_ref()
            .is_none_or(|marker| extras.any(|extra| marker::holds(marker, extra) == Some(true)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_can_be_asked_of_an_index() {
        let read = Requirement::parse("Zope.Interface [a, B] (>=1.0,<2) ; extra == 'x'").unwrap();
        assert_eq!(
            (read.name.as_str(), read.extras.join(" ")),
            ("zope-interface", "a b".into())
        );
        assert!(
            read.versions.contains(&"1.5".parse().unwrap())
                && !read.versions.contains(&"2".parse().unwrap())
        );
        assert!(read.applies(&["x".into()]) && !read.applies(&[]));
        for line in [
            "",
            "-e .",
            "../up",
            "a/b",
            "a @ https://example.com/a.whl",
            "a; b",
            "a[b",
            "--index-url x",
        ] {
            assert!(Requirement::parse(line).is_none(), "{line}");
        }
    }
}
