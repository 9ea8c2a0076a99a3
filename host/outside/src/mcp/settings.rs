//! A table under `[mcp]` in `config.toml`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpSettings {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Names of Neo's own variables that it gets too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<String>,
    /// Where the command runs.
    pub folder: Option<PathBuf>,
    pub url: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    pub token_variable: Option<String>,
    /// For an OAuth server that does not register clients by itself.
    pub client_id: Option<String>,
    pub callback_port: Option<u16>,
    pub timeout: Option<String>,
    /// The tools that the person knows to change nothing. A server's own word for that does not count.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read_only: Vec<String>,
}

impl McpSettings {
    pub fn check(&self) -> Result<(), String> {
        let is_http = |url: &String| {
            url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
        };
        let is_for_a_command = !self.command.is_empty()
            || !self.env.is_empty()
            || !self.variables.is_empty()
            || self.folder.is_some();
        let is_for_a_url = self.token_variable.is_some()
            || !self.headers.is_empty()
            || self.client_id.is_some()
            || self.callback_port.is_some();
        let why = match &self.url {
            Some(_) if is_for_a_command => {
                "`url` goes without `command`, `env`, `variables` and `folder`"
            }
            Some(url) if !is_http(url) => "`url` must start with http:// or https://",
            None if self.command.is_empty() => {
                "give it a `command`, as a list of words, or a `url`"
            }
            None if is_for_a_url => {
                "`token_variable`, `headers`, `client_id` and `callback_port` are for a `url`; pass a command its \
                 token with `variables`"
            }
            _ => return header_map(&self.headers).map(drop),
        };
        Err(why.into())
    }

    /// Its command or its URL, as a person would write it.
    pub fn target(&self) -> String {
        let command = || neo_policy::command_line(&self.command);
        self.url.clone().unwrap_or_else(command)
    }
}

pub(super) fn header_map(headers: &BTreeMap<String, String>) -> Result<http::HeaderMap, String> {
    let header = |(name, value): (&String, &String)| {
        let parsed = name.parse::<http::HeaderName>().ok();
        let pair = parsed.zip(value.parse::<http::HeaderValue>().ok());
        pair.ok_or_else(|| {
            format!(
                "the header `{}` has a character that no header can hold",
                neo_protocol::text::shorten(name, 40)
            )
        })
    };
    headers.iter().map(header).collect()
}
