//! Reads the `mcpServers` JSON of other programs, such as Claude Desktop, Cursor and VS Code.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use neo_outside::mcp::{Credentials, McpSettings};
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
    let expanded = |text: String| expand(&text, variables, |_, value| value);
    let words = |named: BTreeMap<String, Value>| -> Result<BTreeMap<_, _>, String> {
        let pairs = named.into_iter();
        pairs
            .map(|(key, value)| Ok((key, expanded(word(value))?)))
            .collect()
    };
    // A variable may hold a key, which belongs neither in `config.toml` nor on the screen.
    let mut placeholders = BTreeMap::new();
    let mut hidden = |text: &str| {
        expand(text, variables, |placeholder, value| {
            placeholders.insert(placeholder.clone(), value);
            placeholder
        })
    };
    let mut command = Vec::from_iter(entry.command.map(expanded).transpose()?);
    for argument in entry.args {
        command.push(hidden(&word(argument))?);
    }
    let url = match &entry.url {
        Some(url) => {
            let (server, rest) = url.split_at(end_of_the_server(url));
            Some(expanded(server.into())? + &hidden(rest)?)
        }
        None => None,
    };
    let name: String = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    Ok(Some(NewToolServer {
        name: match name.trim_start_matches(['_', '-']) {
            name if name.starts_with(|c: char| c.is_ascii_alphabetic()) => name.into(),
            name => format!("mcp_{name}"),
        },
        settings: McpSettings {
            command,
            folder: entry.cwd.map(expanded).transpose()?.map(PathBuf::from),
            url,
            ..McpSettings::default()
        },
        credentials: Credentials {
            env: words(entry.env)?,
            headers: words(entry.headers)?,
            placeholders,
            ..Credentials::default()
        },
    }))
}

fn word(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

/// Where the path or the query starts. The person must be able to see which server it is.
fn end_of_the_server(url: &str) -> usize {
    let mut is_in_a_placeholder = false;
    let is_the_end = |&(place, own): &(usize, char)| {
        is_in_a_placeholder = own == '{' || is_in_a_placeholder && own != '}';
        let is_the_schemes = url[..place].trim_end_matches('/').ends_with(':');
        matches!(own, '/' | '?') && !is_in_a_placeholder && !is_the_schemes
    };
    let end = url.char_indices().find(is_the_end);
    end.map_or(url.len(), |(place, _)| place)
}

/// Replaces each `${NAME}`, `${env:NAME}` and `${NAME:-default}` by what `fill` makes of it and its value.
fn expand(
    text: &str,
    variables: Variables<'_>,
    mut fill: impl FnMut(String, String) -> String,
) -> Result<String, String> {
    let mut expanded = String::new();
    let mut rest = text;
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
        expanded.extend([before, &fill(format!("${{{inside}}}"), value)]);
        rest = after;
    }
    Ok(expanded + rest)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn variables_are_filled_in_once() {
        let variables = |name: &str| (name == "A").then(|| "${B}".into());
        let expand = |text| expand(text, &variables, |_, value| value);
        assert_eq!(
            expand("${A} ${env:A} ${C:-c} ${").unwrap(),
            "${B} ${B} c ${"
        );
        assert!(expand("${input:key}").unwrap_err().contains("`input:key`"));
    }

    #[test]
    fn a_variable_in_an_argument_or_after_the_host_is_kept_with_the_credentials() {
        let variables = |name: &str| (name == "KEY").then(|| "k3y".into());
        for (entry, shown) in [
            (json!({ "command": "a", "args": ["${KEY}"] }), "${KEY}"),
            (
                json!({ "url": "${B:-http://a.test}/x?k=${KEY}" }),
                "http://a.test/x?k=${KEY}",
            ),
            (
                json!({ "url": "http://a.test/${KEY}" }),
                "http://a.test/${KEY}",
            ),
        ] {
            let new = server("a", &entry, &variables).unwrap().unwrap();
            assert!(new.settings.target().contains(shown), "{entry}");
            assert_eq!(new.credentials.placeholders["${KEY}"], "k3y");
        }
    }
}
