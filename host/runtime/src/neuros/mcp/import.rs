//! Reads the `mcpServers` JSON of other programs, such as Claude Desktop, Cursor and VS Code.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use neo_outside::mcp::{Credentials, Settings};
use neo_protocol::{Failure, json, text};
use serde::Deserialize;
use serde_json::Value;

use super::editing::NewToolServer;
use crate::home::{invalid_file, read_text};

/// Any other key is about how that program shows the server, or what it asks.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    command: Option<String>,
    args: Vec<Value>,
    env: BTreeMap<String, Value>,
    cwd: Option<String>,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    url: Option<String>,
    headers: BTreeMap<String, Value>,
    disabled: bool,
}

/// Each server, or why it cannot be added. Those that are turned off are left out.
pub fn read_tool_servers(path: &Path) -> Result<Vec<Result<NewToolServer, Failure>>, Failure> {
    let invalid = |why: &str| invalid_file(path, why.into());
    let source = read_text(path)?.ok_or_else(|| invalid("there is no such file"))?;
    let file =
        json::parse(&source).map_err(|error| invalid(&format!("it is not JSON: {error}")))?;
    let servers = ["mcpServers", "servers"]
        .iter()
        .find_map(|key| file[key].as_object())
        .ok_or_else(|| invalid("it has no `mcpServers`, with each server under its name"))?;
    let read = |(name, entry): (&String, &Value)| {
        let server = server(name, entry, &|variable| std::env::var(variable).ok());
        let about = |why| invalid(&format!("`{}`: {why}", text::shorten(name, 80)));
        server.map_err(about).transpose()
    };
    Ok(servers.iter().filter_map(read).collect())
}

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

fn server(
    name: &str,
    entry: &Value,
    variables: Variables<'_>,
) -> Result<Option<NewToolServer>, String> {
    let entry =
        Entry::deserialize(entry).map_err(|error| text::reword_serde(&error.to_string()))?;
    if entry.disabled {
        return Ok(None);
    }
    let word = |value: Value| match value {
        Value::String(text) => expand(&text, variables),
        other => Ok(other.to_string()),
    };
    let words = |named: BTreeMap<String, Value>| -> Result<BTreeMap<_, _>, String> {
        let pairs = named.into_iter();
        pairs.map(|(key, value)| Ok((key, word(value)?))).collect()
    };
    let optional = |text: Option<String>| text.map(Value::from).map(word).transpose();
    let command = entry.command.map(Value::from).into_iter().chain(entry.args);
    let name: String = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    Ok(Some(NewToolServer {
        name: match name.trim_start_matches(['_', '-']) {
            name if name.starts_with(|c: char| c.is_ascii_alphabetic()) => name.into(),
            name => format!("mcp_{name}"),
        },
        settings: Settings {
            command: command.map(word).collect::<Result<_, _>>()?,
            folder: optional(entry.cwd)?.map(PathBuf::from),
            url: optional(entry.url)?,
            ..Settings::default()
        },
        credentials: Credentials {
            env: words(entry.env)?,
            headers: words(entry.headers)?,
            ..Credentials::default()
        },
    }))
}

/// Fills in each `${NAME}`, `${env:NAME}` and `${NAME:-default}`.
fn expand(text: &str, variables: Variables<'_>) -> Result<String, String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((inside, after)) = after.split_once('}')
    {
        let (name, default) = match inside.split_once(":-") {
            Some((name, default)) => (name, Some(default.to_owned())),
            None => (inside, None),
        };
        let name = name.trim_start_matches("env:");
        let value = variables(name).or(default).ok_or_else(|| {
            format!(
                "it needs `{}`, which is not set; set that variable, or put its value in the file",
                text::shorten(name, 80)
            )
        })?;
        expanded.extend([before, &value]);
        rest = after;
    }
    Ok(expanded + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_filled_in_once() {
        let expand = |text| expand(text, &|name| (name == "A").then(|| "${B}".into()));
        assert_eq!(
            expand("${A} ${env:A} ${C:-c} ${").unwrap(),
            "${B} ${B} c ${"
        );
        assert!(expand("${input:key}").unwrap_err().contains("`input:key`"));
    }
}
