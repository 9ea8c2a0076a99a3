//! A command as one line and as a list of words, and the way from each to the other.

use neo_protocol::{Failure, text};
use serde_json::Value;

/// What reads a `format = "shell"` line.
pub const SHELL: &str = "bash";

/// A command as a person would type it.
pub fn command_line(argv: &[String]) -> String {
    if let [shell, flag, line] = argv
        && (shell.as_str(), flag.as_str()) == (SHELL, "-c")
    {
        return line.clone();
    }
    argv.iter()
        .map(|word| text::shell_word(word))
        .collect::<Vec<_>>()
        .join(" ")
}

/// Reads a `format = "command"` or `"shell"` input, and rewrites it as the list of words that will run.
pub(crate) fn argv(given: &mut Value, has_a_shell: bool) -> Result<Vec<String>, Failure> {
    let argv = match &*given {
        Value::String(line) if has_a_shell && !line.trim().is_empty() => {
            vec![SHELL.into(), "-c".into(), line.clone()]
        }
        Value::String(line) => split(line)?,
        list => serde_json::from_value(list.clone())
            .map_err(|_| Failure::invalid_input("a command must be a line, or a list of words"))?,
    };
    if argv.is_empty() {
        return Err(Failure::invalid_input(
            "the command is empty; name a program",
        ));
    }
    *given = argv.clone().into();
    Ok(argv)
}

/// Quotes work as in a shell. Nothing else does, so a line that relies on more is refused, not misread.
fn split(line: &str) -> Result<Vec<String>, Failure> {
    let mut quote = None;
    let mut chars = line.trim().chars();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None, '\'' | '"') => quote = Some(c),
            (None | Some('"'), '\\') => _ = chars.next(),
            (None, '|' | '&' | ';' | '<' | '>' | '*' | '#' | '\n')
            | (None | Some('"'), '$' | '`') => {
                return Err(Failure::invalid_input(format!(
                    "there is no shell to read the {c:?} in this command; quote it, or ask for one with [\"sh\", \"-c\", \"…\"]"
                )));
            }
            _ => {}
        }
    }
    shell_words::split(line)
        .map_err(|error| Failure::invalid_input(format!("the command has a {error}")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_is_split_by_its_quotes_and_never_half_read_as_a_shell_would() {
        assert_eq!(
            super::split(r#"git commit -m "a | b" '$x' c\ d"#).unwrap(),
            ["git", "commit", "-m", "a | b", "$x", "c d"]
        );
        for line in [
            "a | b",
            "a > b",
            "rm *.log",
            "echo $HOME",
            "echo \"`id`\"",
            "a\nb",
            "a 'b",
        ] {
            assert!(super::split(line).is_err(), "{line}");
        }
    }
}
