//! Which model to use, and where it is.

use std::time::Duration;

use neo_protocol::limits;
use url::Url;

const OPENAI_URL: &str = "https://api.openai.com/v1";
/// Used when only a key is set.
const OPENAI_MODEL: &str = "gpt-4o-mini";

/// What the person is told when something needs a model and there is none.
pub const NO_MODEL: &str = "No model is set up. To add one, set `OPENAI_API_KEY`. For a local or other \
    OpenAI-compatible server, set `OPENAI_BASE_URL` (for Ollama, `http://127.0.0.1:11434/v1`) and \
    `NEO_MODEL=openai/NAME`. Then start Neo again.";

#[derive(Clone, Default)]
pub struct ModelChoice {
    /// `PROVIDER/NAME`.
    pub model: Option<String>,
    pub openai_api_key: Option<String>,
    pub openai_base_url: Option<String>,
    /// How long the server may stay silent.
    pub timeout: Option<Duration>,
}

pub(crate) struct Endpoint {
    pub model: String,
    pub url: Url,
    pub key: Option<String>,
    pub silence: Duration,
}

impl ModelChoice {
    pub(crate) fn endpoint(&self) -> Result<Option<Endpoint>, String> {
        let set = |value: &Option<String>| {
            value.as_deref().map(str::trim).filter(|value| !value.is_empty()).map(str::to_owned)
        };
        let (key, base) = (set(&self.openai_api_key), set(&self.openai_base_url));
        let model = match set(&self.model) {
            None if key.is_some() => OPENAI_MODEL.to_owned(),
            None => return Ok(None),
            Some(chosen) => match chosen.split_once('/') {
                Some(("openai", name)) if !name.is_empty() => name.to_owned(),
                _ => {
                    return Err(format!(
                        "cannot use the model `{chosen}`; write it as `openai/NAME`, and for a server other than \
                         OpenAI's set OPENAI_BASE_URL to its OpenAI-compatible address"
                    ));
                }
            },
        };
        if key.as_ref().is_some_and(|key| !key.chars().all(|c| c.is_ascii_graphic())) {
            return Err(
                "OPENAI_API_KEY holds a space or an unusual character; set it to the key alone".into()
            );
        }
        let base = base.as_deref().unwrap_or(OPENAI_URL);
        let bad_url =
            || format!("OPENAI_BASE_URL is `{base}`; set it to a URL like http://127.0.0.1:11434/v1");
        let mut url = Url::parse(base)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(bad_url)?;
        url.path_segments_mut().map_err(|()| bad_url())?.pop_if_empty().extend(["chat", "completions"]);
        Ok(Some(Endpoint { model, url, key, silence: self.timeout.unwrap_or(limits::MODEL_SILENCE) }))
    }
}

impl Endpoint {
    /// OpenAI's own server would refuse the prompt, so it is not sent there.
    pub fn lacks_its_key(&self) -> bool {
        self.key.is_none() && self.url.as_str().starts_with(OPENAI_URL)
    }

    /// For messages, without what may hold a credential.
    pub fn address(&self) -> String {
        self.url.origin().ascii_serialization()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(model: &str, key: &str, base: &str) -> Result<Option<(String, String)>, String> {
        let choice = ModelChoice {
            model: Some(model.into()),
            openai_api_key: Some(key.into()),
            openai_base_url: Some(base.into()),
            timeout: None,
        };
        Ok(choice.endpoint()?.map(|endpoint| (endpoint.model, endpoint.url.into())))
    }

    #[test]
    fn a_key_alone_gives_the_default_and_nothing_gives_none() {
        assert_eq!(choose("", "", ""), Ok(None));
        assert_eq!(
            choose("", "k\n", ""),
            Ok(Some((OPENAI_MODEL.into(), format!("{OPENAI_URL}/chat/completions"))))
        );
        let local = Some(("org/name:7b".into(), "http://127.0.0.1:1/v1/chat/completions".into()));
        assert_eq!(choose("openai/org/name:7b", "", "http://127.0.0.1:1/v1/"), Ok(local));
        assert!(choose("gpt-4o", "k", "").unwrap_err().contains("openai/NAME"));
        assert!(choose("openai/m", "", "localhost:11434").unwrap_err().contains("OPENAI_BASE_URL"));
    }
}
