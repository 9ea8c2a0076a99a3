//! Evaluates a PEP 508 marker, such as `python_version < "3.11" or extra == "socks"`, for Python in the sandbox.

use std::iter::Peekable;

use pep440_rs::{Version, VersionSpecifier};

use crate::cpython;

/// It also bounds the nesting.
const LONGEST: usize = 1_000;

type Tokens<'a> = Peekable<std::vec::IntoIter<&'a str>>;

/// `None` if it is not valid.
pub(super) fn holds(marker: &str, extra: &str) -> Option<bool> {
    let mut tokens = tokens(marker)?.into_iter().peekable();
    let result = any_of(&mut tokens, extra)?;
    tokens.next().is_none().then_some(result)
}

fn tokens(marker: &str) -> Option<Vec<&str>> {
    let mut tokens = Vec::new();
    let mut rest = Some(marker.trim()).filter(|marker| marker.len() <= LONGEST)?;
    while let Some(first) = rest.chars().next() {
        let run_of = |is_part: fn(char) -> bool| rest.find(|c| !is_part(c)).unwrap_or(rest.len());
        let length = match first {
            '"' | '\'' => rest[1..].find(first)? + 2,
            '(' | ')' => 1,
            '<' | '>' | '=' | '!' | '~' => run_of(|c| "<>=!~".contains(c)),
            'a'..='z' => run_of(|c| c.is_ascii_lowercase() || c == '_'),
            _ => return None,
        };
        tokens.push(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    Some(tokens)
}

fn any_of(tokens: &mut Tokens, extra: &str) -> Option<bool> {
    let mut result = all_of(tokens, extra)?;
    while tokens.next_if_eq(&"or").is_some() {
        result |= all_of(tokens, extra)?;
    }
    Some(result)
}

fn all_of(tokens: &mut Tokens, extra: &str) -> Option<bool> {
    let mut result = comparison(tokens, extra)?;
    while tokens.next_if_eq(&"and").is_some() {
        result &= comparison(tokens, extra)?;
    }
    Some(result)
}

fn comparison(tokens: &mut Tokens, extra: &str) -> Option<bool> {
    if tokens.next_if_eq(&"(").is_some() {
        let result = any_of(tokens, extra)?;
        return tokens.next_if_eq(&")").map(|_| result);
    }
    let left = value(tokens.next()?, extra)?;
    let is_negated = tokens.next_if_eq(&"not").is_some();
    let operator = tokens.next()?;
    let right = value(tokens.next()?, extra)?;
    let as_versions = left.parse::<Version>().ok().zip(
        format!("{operator}{right}")
            .parse::<VersionSpecifier>()
            .ok(),
    );
    match (operator, as_versions) {
        ("in", _) => Some(right.contains(left) != is_negated),
        _ if is_negated => None,
        (_, Some((version, specifier))) => Some(specifier.contains(&version)),
        ("==", None) => Some(left == right),
        ("!=", None) => Some(left != right),
        ("<" | "<=" | ">" | ">=", None) => Some(false),
        _ => None,
    }
}

fn value<'a>(token: &'a str, extra: &'a str) -> Option<&'a str> {
    Some(match token {
        _ if token.starts_with(['"', '\'']) => &token[1..token.len() - 1],
        "extra" => extra,
        "python_version" => cpython::VERSION.rsplit_once('.')?.0,
        "python_full_version" | "implementation_version" => cpython::VERSION,
        "implementation_name" => "cpython",
        "platform_python_implementation" => "CPython",
        "os_name" => "posix",
        "sys_platform" | "platform_system" => "wasi",
        "platform_machine" => "wasm32",
        "platform_release" | "platform_version" => "",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const MARKERS: [(&str, Option<bool>); 7] = [
        (r#"python_version < "3.9""#, Some(false)),
        ("python_version>='3.9'", Some(true)),
        (
            r#"extra == "socks" and (os_name == "nt" or "3.1" in python_version)"#,
            Some(true),
        ),
        (
            r#"os_name == "posix" or extra == "a" and extra == "b""#,
            Some(true),
        ),
        (r#"sys_platform not in "wasi é""#, Some(false)),
        (r#"colour == "red""#, None),
        (r#"(os_name == "nt""#, None),
    ];

    #[test]
    fn versions_compare_as_versions_and_and_binds_first() {
        for (marker, expected) in MARKERS {
            assert_eq!(holds(marker, "socks"), expected, "{marker}");
        }
    }

    #[test]
    fn a_marker_that_is_cut_short_is_never_taken_for_another() {
        for (marker, _) in MARKERS {
            for (end, _) in marker.char_indices() {
                let start = marker[..end].trim_end();
                assert!(
                    holds(start, "").is_none() || start.ends_with(['"', '\'', ')', 'n']),
                    "{start}"
                );
            }
        }
        assert_eq!(holds(&"(".repeat(100_000), ""), None);
    }
}
