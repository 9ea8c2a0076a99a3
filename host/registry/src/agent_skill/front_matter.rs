//! The heading of a `SKILL.md`, taken as loosely as other agents take it.

use serde::Deserialize;
use serde::de::IgnoredAny;

const LONGEST_NAME: usize = 64;

pub struct FrontMatter {
    pub name: String,
    pub description: String,
    pub has_allowed_tools: bool,
}

#[derive(Default, Deserialize)]
struct Written {
    name: Option<String>,
    description: Option<String>,
    #[serde(rename = "allowed-tools")]
    allowed_tools: Option<IgnoredAny>,
}

impl FrontMatter {
    /// Also gives the instructions that follow it.
    pub fn read<'a>(text: &'a str, default_name: &str) -> Result<(Self, &'a str), String> {
        let (yaml, body) = split(text)?;
        let written = serde_saphyr::from_str(yaml).or_else(|_| line_by_line(yaml))?;
        let Written {
            name,
            description,
            allowed_tools,
        } = written;
        let first_words = || {
            body.lines()
                .map(|line| line.trim_start_matches('#').trim())
                .find(|line| !line.is_empty())
        };
        let description = description.or_else(|| first_words().map(String::from));
        let front = Self {
            name: as_a_name(name.as_deref().unwrap_or(default_name))?,
            description: description
                .ok_or("it has no `description:` and no instructions; add them")?,
            has_allowed_tools: allowed_tools.is_some(),
        };
        Ok((front, body))
    }
}

/// What is between the two lines of `---`, and what follows.
fn split(text: &str) -> Result<(&str, &str), String> {
    let mut lines = text.split_inclusive('\n').scan(0, |start, line| {
        Some((std::mem::replace(start, *start + line.len()), line))
    });
    let is_a_rule = |(_, line): &(usize, &str)| line.trim_end() == "---";
    let Some((start, opening)) = lines
        .find(|(_, line)| !line.trim().is_empty())
        .filter(is_a_rule)
    else {
        return Ok(("", text));
    };
    let (end, closing) = lines
        .find(is_a_rule)
        .ok_or("its front matter has no end; add a line of `---` after it")?;
    Ok((
        &text[start + opening.len()..end],
        &text[end + closing.len()..],
    ))
}

/// For what is not YAML, most often since a description has `: ` in it. A value runs on over indented lines.
fn line_by_line(yaml: &str) -> Result<Written, String> {
    let value_of = |key: &str| {
        let starts_it = |line: &str| {
            line.strip_prefix(key)
                .is_some_and(|rest| rest.starts_with(':'))
        };
        if yaml.lines().filter(|line| starts_it(line)).count() > 1 {
            return Err(format!("it has `{key}:` twice; remove one"));
        }
        let mut lines = yaml.lines().skip_while(|line| !starts_it(line));
        let Some(first) = lines.next().map(|line| line[key.len() + 1..].trim()) else {
            return Ok(None);
        };
        let first = Some(first).filter(|first| !matches!(*first, ">" | ">-" | "|" | "|-"));
        let rest = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t']));
        let value = first
            .into_iter()
            .chain(rest.map(str::trim))
            .collect::<Vec<_>>()
            .join(" ");
        let value = value.trim();
        let unquoted = ['"', '\'']
            .iter()
            .find_map(|quote| value.strip_prefix(*quote)?.strip_suffix(*quote));
        Ok(Some(unquoted.unwrap_or(value).to_owned()).filter(|value| !value.is_empty()))
    };
    Ok(Written {
        name: value_of("name")?,
        description: value_of("description")?,
        allowed_tools: value_of("allowed-tools")?.map(|_| IgnoredAny),
    })
}

/// Other agents take any title. Some model providers do not, in a tool's name.
fn as_a_name(title: &str) -> Result<String, String> {
    let is_a_gap = |c: char| c.is_whitespace() || ":/.&+,()".contains(c);
    let words: Vec<&str> = title
        .split(is_a_gap)
        .filter(|word| !word.is_empty())
        .collect();
    let prefix = if title.starts_with(|c: char| c.is_ascii_digit()) {
        "skill-"
    } else {
        ""
    };
    let name: String = format!("{prefix}{}", words.join("-"))
        .chars()
        .take(LONGEST_NAME)
        .collect();
    neo_policy::check_name(&name).map(|()| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<(String, String), String> {
        FrontMatter::read(text, "folder").map(|(front, _)| (front.name, front.description))
    }

    #[test]
    fn what_other_agents_load_is_loaded() {
        for (front, name, description) in [
            ("name: a\ndescription: Use for: tags", "a", "Use for: tags"),
            (
                "name: a\ndescription: One, and\n  these: two\nlicense: MIT",
                "a",
                "One, and these: two",
            ),
            (
                "name: a\ndescription: \"Say \"hi\" now\"",
                "a",
                "Say \"hi\" now",
            ),
            (
                "name: a\ndescription: >\n  Folded\nargument-hint: [x] [y]",
                "a",
                "Folded",
            ),
            (
                "name: PDF Tools\ndescription: [beta] Fills",
                "PDF-Tools",
                "[beta] Fills",
            ),
            (
                "name: 3d\ndescription: d\nmetadata:\n  name: other",
                "skill-3d",
                "d",
            ),
            ("license: MIT", "folder", "Title"),
        ] {
            let text = format!("---\n{front}\n---\n# Title\n");
            assert_eq!(
                read(&text),
                Ok((name.into(), description.into())),
                "{front}"
            );
            for (end, _) in text.char_indices().skip(4).take(front.len()) {
                assert!(read(&text[..end]).is_err(), "{}", &text[..end]);
            }
        }
        assert_eq!(
            read("\nJust words.\n"),
            Ok(("folder".into(), "Just words.".into()))
        );
    }

    #[test]
    fn what_is_ambiguous_is_refused() {
        assert!(
            read("---\nname: a\nname: b\ndescription: d\n---\nx")
                .unwrap_err()
                .contains("twice")
        );
        assert!(
            read("---\nname: a\n---\n")
                .unwrap_err()
                .contains("description")
        );
    }
}
