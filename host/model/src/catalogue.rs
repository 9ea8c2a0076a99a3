//! The providers that there are, and where each one is. None is contacted until a model is asked.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use neo_protocol::{limits, text};
use parking_lot::Mutex;
use url::Url;

use crate::api::Api;
use crate::model::Model;
use crate::provider::Provider;
use crate::settings::{ModelConfig, ProviderSettings};

/// What the person is told when something needs a model and there is none.
pub const NO_MODEL: &str = "No model is set up. In the terminal, /setup adds one. Or set `OPENAI_API_KEY` or `ANTHROPIC_API_KEY`, or for \
    Ollama set `NEO_MODEL=ollama/NAME`. For another OpenAI-compatible server, set `OPENAI_BASE_URL` and \
    `NEO_MODEL=openai/NAME`. Then start Neo again.";

/// Any client can name a model, and each is kept for what has been learnt of it.
const KEPT_MODELS: usize = 256;
const NAME_CHARS: usize = 200;

struct BuiltIn {
    api: Api,
    url: &'static str,
    url_variable: &'static str,
    key_variable: Option<&'static str>,
    model: Option<&'static str>,
}

const OPENAI: BuiltIn = BuiltIn {
    api: Api::Openai,
    url: "https://api.openai.com/v1",
    url_variable: "OPENAI_BASE_URL",
    key_variable: Some("OPENAI_API_KEY"),
    model: Some("gpt-6-luna"),
};

/// With only keys set, the first that has one is chosen.
static BUILT_IN: [(&str, BuiltIn); 4] = [
    ("openai", OPENAI),
    (
        "responses",
        BuiltIn {
            api: Api::Responses,
            ..OPENAI
        },
    ),
    (
        "anthropic",
        BuiltIn {
            api: Api::Anthropic,
            url: "https://api.anthropic.com",
            url_variable: "ANTHROPIC_BASE_URL",
            key_variable: Some("ANTHROPIC_API_KEY"),
            model: Some("claude-sonnet-5-6"),
        },
    ),
    (
        "ollama",
        BuiltIn {
            api: Api::Ollama,
            url: "http://127.0.0.1:11434",
            url_variable: "OLLAMA_HOST",
            key_variable: None,
            model: None,
        },
    ),
];

pub struct Models {
    choice: ModelConfig,
    providers: Mutex<HashMap<String, Arc<Provider>>>,
    models: Mutex<HashMap<String, Arc<Model>>>,
}

impl Models {
    pub fn new(choice: ModelConfig) -> Result<Self, String> {
        let models = Self {
            choice,
            providers: Mutex::default(),
            models: Mutex::default(),
        };
        for (name, settings) in &models.choice.providers {
            if name.is_empty()
                || !name
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_-.".contains(c))
            {
                return Err(format!(
                    "`{name}` cannot name a provider; use letters, digits, `_`, `-` and `.`"
                ));
            } else if built_in(name).is_none() && settings.url.is_none() {
                return Err(format!("[providers.{name}] needs a `url`"));
            }
        }
        models
            .choice
            .models
            .keys()
            .try_for_each(|name| models.split(name).map(drop))?;
        Ok(models)
    }

    /// The providers' keys, to keep out of what is stored. Short ones are placeholders.
    pub fn keys(&self) -> impl Iterator<Item = String> {
        let own = self
            .choice
            .providers
            .values()
            .map(|own| own.key_variable.as_deref());
        let variables = BUILT_IN
            .iter()
            .map(|(_, usual)| usual.key_variable)
            .chain(own);
        variables
            .filter_map(|variable| self.variable(variable))
            .filter(|key| key.len() >= 8)
    }

    /// The one that was chosen, or else the default of a provider that has its key.
    pub fn chosen(&self) -> Option<String> {
        let with_a_key = || {
            BUILT_IN
                .iter()
                .find(|(_, own)| self.variable(own.key_variable).is_some())
        };
        let mock_io = || {
            self.choice
                .scripted_url
                .as_ref()
                .map(|_| "openai/scripted".to_owned())
        };
        set(self.choice.model.as_ref())
            .or_else(mock_io)
            .or_else(|| self.default_of(with_a_key()?.0).ok())
    }

    pub fn provider_names(&self) -> Vec<&str> {
        let own = self
            .choice
            .providers
            .keys()
            .map(String::as_str)
            .filter(|name| built_in(name).is_none());
        BUILT_IN.iter().map(|(name, _)| *name).chain(own).collect()
    }

    /// The models that `config.toml` names, and each provider's default.
    pub fn known(&self) -> Vec<String> {
        let defaults = self
            .provider_names()
            .into_iter()
            .filter_map(|name| self.default_of(name).ok());
        let all: BTreeSet<String> = defaults
            .chain(self.choice.models.keys().cloned())
            .chain(self.chosen())
            .collect();
        all.into_iter()
            .filter(|name| {
                self.get(name)
                    .is_ok_and(|model| !model.endpoint.provider.lacks_its_key)
            })
            .collect()
    }

    /// Those that Ollama has, as `PROVIDER/NAME`.
    pub async fn in_ollama(&self) -> Result<Vec<String>, String> {
        let ollama = self.provider("ollama")?;
        let names = crate::probe::ollama_models(&ollama).await.ok_or_else(|| {
            let address = ollama.url.origin().ascii_serialization();
            format!(
                "no Ollama answers at {address}; start it, or correct {}",
                ollama.url_setting
            )
        })?;
        Ok(names.iter().map(|name| format!("ollama/{name}")).collect())
    }

    /// The variable that a hosted provider's key belongs in, and that provider's default model.
    pub fn for_a_key(&self, key: &str) -> Result<(&'static str, String), String> {
        let provider = if key.starts_with("sk-ant-") {
            "anthropic"
        } else {
            "openai"
        };
        let is_a_key = key.starts_with("sk-")
            && !key.starts_with("sk-or-")
            && key.chars().all(|c| c.is_ascii_graphic());
        let variable = built_in(provider)
            .and_then(|own| own.key_variable)
            .filter(|_| is_a_key);
        let variable = variable.ok_or(
            "that is not a key of Anthropic's or OpenAI's; add any other provider under [providers] in config.toml",
        )?;
        Ok((variable, self.default_of(provider)?))
    }

    /// As `PROVIDER/NAME`.
    pub fn default_of(&self, provider: &str) -> Result<String, String> {
        self.split(&format!("{provider}/NAME"))?;
        let chosen = set(self.choice.model.as_ref())
            .filter(|name| name.starts_with(&format!("{provider}/")));
        let own = self
            .choice
            .providers
            .get(provider)
            .and_then(|settings| settings.model.as_deref());
        let default = own
            .or_else(|| built_in(provider)?.model)
            .map(|name| format!("{provider}/{name}"));
        chosen.or(default).ok_or_else(|| {
            format!("`{provider}` has no default model; name one as `{provider}/NAME`, or set `model` under [providers.{provider}]")
        })
    }

    pub fn get(&self, name: &str) -> Result<Arc<Model>, String> {
        if let Some(model) = self.models.lock().get(name) {
            return Ok(model.clone());
        }
        let provider = self.split(name)?;
        let known = self.providers.lock().get(provider).cloned();
        let reached = known.map_or_else(|| self.provider(provider).map(Arc::new), Ok)?;
        self.providers
            .lock()
            .insert(provider.to_owned(), reached.clone());
        let settings = self.choice.models.get(name).copied().unwrap_or_default();
        let mut models = self.models.lock();
        if models.len() >= KEPT_MODELS {
            models.clear();
        }
        Ok(models
            .entry(name.to_owned())
            .or_insert_with(|| Arc::new(Model::new(name.to_owned(), reached, settings)))
            .clone())
    }

    /// The provider's part of a model's name.
    fn split<'a>(&self, name: &'a str) -> Result<&'a str, String> {
        let is_plain = |own: &str| {
            !own.is_empty() && own.chars().count() <= NAME_CHARS && !own.contains(char::is_control)
        };
        match name.split_once('/') {
            Some((provider, own)) if self.provider_names().contains(&provider) && is_plain(own) => {
                Ok(provider)
            }
            Some((provider, own)) if is_plain(own) => Err(format!(
                "unknown provider `{}`; {}",
                text::shorten(provider, 80),
                text::suggest(provider, self.provider_names())
            )),
            _ => Err(format!(
                "cannot use the model `{}`; write it as `openai/NAME`, `anthropic/NAME` or `ollama/NAME`",
                text::shorten(name, 80)
            )),
        }
    }

    fn variable(&self, name: Option<&str>) -> Option<String> {
        set(self.choice.variables.get(name?))
    }

    fn provider(&self, name: &str) -> Result<Provider, String> {
        let mock_io = self
            .choice
            .scripted_url
            .clone()
            .map(|url| ProviderSettings {
                url: Some(url),
                ..ProviderSettings::default()
            });
        let usual = built_in(name).filter(|_| mock_io.is_none());
        let own = mock_io
            .or_else(|| self.choice.providers.get(name).cloned())
            .unwrap_or_default();
        let api = own
            .api
            .or(usual.map(|usual| usual.api))
            .unwrap_or(Api::Openai);

        let from_variable = self.variable(usual.map(|usual| usual.url_variable));
        let url_setting = match usual {
            Some(usual) if from_variable.is_some() || own.url.is_none() => {
                usual.url_variable.to_owned()
            }
            _ => format!("`url` under [providers.{name}]"),
        };
        let written = from_variable
            .or(own.url)
            .or(usual.map(|usual| usual.url.into()))
            .unwrap_or_default();
        let url = address(api, &written).ok_or_else(|| {
            format!(
                "{url_setting} is `{written}`; set it to a URL like {}",
                api.example_url()
            )
        })?;

        let key_variable = own
            .key_variable
            .as_deref()
            .or(usual.and_then(|usual| usual.key_variable));
        let key = self.variable(key_variable);
        let key_setting = key_variable.map_or_else(
            || format!("`key_variable` under [providers.{name}]"),
            str::to_owned,
        );
        if key
            .as_ref()
            .is_some_and(|key| !key.chars().all(|c| c.is_ascii_graphic()))
        {
            return Err(format!(
                "{key_setting} holds a space or an unusual character; set it to the key alone"
            ));
        }
        let is_hosted = usual.is_some_and(|usual| {
            usual.key_variable.is_some() && url.as_str().starts_with(usual.url)
        });
        Ok(Provider {
            lacks_its_key: key.is_none() && (is_hosted || own.key_variable.is_some()),
            is_hosted,
            api,
            url,
            url_setting,
            key,
            key_setting,
            context: own.context,
            retries: self.choice.retries.unwrap_or(limits::MODEL_RETRIES),
            read_timeout: self.choice.timeout.unwrap_or(limits::MODEL_SILENCE),
            client: OnceLock::new(),
        })
    }
}

fn built_in(name: &str) -> Option<&'static BuiltIn> {
    BUILT_IN
        .iter()
        .find(|(own, _)| *own == name)
        .map(|(_, provider)| provider)
}

fn set(value: Option<&String>) -> Option<String> {
    value
        .map(|value| value.trim())
        .filter(|value| !value.is_empty())
        .map(str::to_owned)
}

/// Where requests go. `OLLAMA_HOST` may lack its scheme and its port, as it may for Ollama.
fn address(api: Api, written: &str) -> Option<Url> {
    let is_bare = api == Api::Ollama && !written.contains("://");
    let host = if written.starts_with(':') {
        "127.0.0.1"
    } else {
        ""
    };
    let mut url = Url::parse(&if is_bare {
        format!("http://{host}{written}")
    } else {
        written.into()
    })
    .ok()?;
    if is_bare && url.port().is_none() && !written.ends_with(":80") {
        url.set_port(Some(11434)).ok()?;
    }
    // That is where it listens, and no place to connect to.
    if api == Api::Ollama && url.host_str() == Some("0.0.0.0") {
        url.set_host(Some("127.0.0.1")).ok()?;
    }
    // People copy the address from a client that wants it with /v1.
    let has_a_spare_version = matches!(api, Api::Anthropic | Api::Ollama)
        && url.path().trim_end_matches('/').ends_with("/v1");
    let mut path = url.path_segments_mut().ok()?;
    path.pop_if_empty();
    if has_a_spare_version {
        path.pop();
    }
    path.extend(api.path());
    drop(path);
    Some(url).filter(|url| matches!(url.scheme(), "http" | "https"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(model: &str, variables: &[(&str, &str)]) -> Result<Option<String>, String> {
        let variables = variables
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect();
        let models = Models::new(ModelConfig {
            model: Some(model.into()),
            variables,
            ..ModelConfig::default()
        })?;
        let model = models.chosen().map(|name| models.get(&name)).transpose()?;
        Ok(model.map(|model| {
            format!(
                "{} {}",
                model.endpoint.own_name(),
                model.endpoint.provider.url
            )
        }))
    }

    #[test]
    fn each_default_model_has_a_price() {
        let models = Models::new(ModelConfig::default()).unwrap();
        for provider in ["openai", "responses", "anthropic"] {
            let model = models.get(&models.default_of(provider).unwrap()).unwrap();
            assert!(model.cost(&Default::default()).is_some(), "{provider}");
        }
    }

    #[test]
    fn a_key_alone_gives_its_providers_default_and_nothing_gives_none() {
        assert_eq!(choose("", &[]), Ok(None));
        for (model, variable, expected) in [
            (
                "",
                ("OPENAI_API_KEY", "k\n"),
                "gpt-6-luna https://api.openai.com/v1/chat/completions",
            ),
            (
                "",
                ("ANTHROPIC_API_KEY", "k"),
                "claude-sonnet-5-6 https://api.anthropic.com/v1/messages",
            ),
            (
                "responses/o/n:7b",
                ("OPENAI_BASE_URL", "http://h:1/v1/"),
                "o/n:7b http://h:1/v1/responses",
            ),
            (
                "anthropic/m",
                ("ANTHROPIC_BASE_URL", "http://h/x/v1/"),
                "m http://h/x/v1/messages",
            ),
            (
                "ollama/m",
                ("OLLAMA_HOST", "0.0.0.0"),
                "m http://127.0.0.1:11434/api/chat",
            ),
            (
                "ollama/m",
                ("OLLAMA_HOST", ":9"),
                "m http://127.0.0.1:9/api/chat",
            ),
            (
                "ollama/m",
                ("OLLAMA_HOST", "https://h"),
                "m https://h/api/chat",
            ),
        ] {
            assert_eq!(choose(model, &[variable]), Ok(Some(expected.into())));
        }
        assert!(choose("gpt-4o", &[]).unwrap_err().contains("openai/NAME"));
        assert!(
            choose("olama/m", &[])
                .unwrap_err()
                .contains("did you mean `ollama`?")
        );
        assert!(
            choose("openai/m", &[("OPENAI_BASE_URL", "localhost:1")])
                .unwrap_err()
                .contains("OPENAI_BASE_URL")
        );
    }
}
