//! The APIs that a model server may speak, and how each is addressed.

use neo_protocol::text;
use reqwest::RequestBuilder;
use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum Api {
    /// Chat completions, as OpenAI and its many look-alikes have them.
    Openai,
    Responses,
    Anthropic,
    Ollama,
}

impl TryFrom<String> for Api {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let all = [
            ("openai", Self::Openai),
            ("responses", Self::Responses),
            ("anthropic", Self::Anthropic),
            ("ollama", Self::Ollama),
        ];
        let found = all
            .into_iter()
            .find_map(|(own, api)| (own == name).then_some(api));
        found.ok_or_else(|| {
            format!(
                "unknown api `{name}`; {}",
                text::suggest(&name, all.map(|(own, _)| own))
            )
        })
    }
}

impl Api {
    pub fn path(self) -> &'static [&'static str] {
        match self {
            Self::Openai => &["chat", "completions"],
            Self::Responses => &["responses"],
            Self::Anthropic => &["v1", "messages"],
            Self::Ollama => &["api", "chat"],
        }
    }

    pub fn example_url(self) -> &'static str {
        match self {
            Self::Openai | Self::Responses => "http://127.0.0.1:8080/v1",
            Self::Anthropic => "https://api.anthropic.com",
            Self::Ollama => "http://127.0.0.1:11434",
        }
    }

    /// In tokens. Ollama is told its size, and sets that much memory aside.
    pub fn usual_context(self) -> u64 {
        match self {
            Self::Openai | Self::Responses => 128_000,
            Self::Anthropic => 200_000,
            Self::Ollama => 16_384,
        }
    }

    pub fn authorise(self, sending: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        match self {
            Self::Anthropic => key.into_iter().fold(
                sending.header("anthropic-version", "2023-06-01"),
                |sending, key| sending.header("x-api-key", key),
            ),
            _ => key.into_iter().fold(sending, RequestBuilder::bearer_auth),
        }
    }
}
