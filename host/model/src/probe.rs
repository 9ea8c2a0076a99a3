//! Asks a server what its model can do, where it would not refuse what the model cannot.

use std::time::Duration;

use serde_json::{Value, json};

use crate::api::Api;
use crate::provider::Provider;

/// Any other server answers at once that it has no such page.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// llama-server takes tools for a model whose chat template has no place for them, and drops them unsaid.
/// `None` if the server could not be asked just now.
pub(crate) async fn template_takes_tools(provider: &Provider, model: &str) -> Option<bool> {
    if provider.api != Api::Openai || provider.is_hosted {
        return Some(true);
    }
    let url = props_url(provider, model)?;
    let asking = provider
        .api
        .authorise(provider.client().ok()?.get(url), provider.key.as_deref());
    let response = match asking.timeout(PROBE_TIMEOUT).send().await {
        Err(error) if error.is_connect() => return None,
        // It is still loading the model.
        Ok(response) if response.status() == 503 => return None,
        Ok(response) => response,
        Err(_) => return Some(true),
    };
    let properties: Value = response.json().await.unwrap_or_default();
    let abilities = &properties["chat_template_caps"];
    Some(abilities["supports_tools"] != false && abilities["supports_tool_calls"] != false)
}

/// Ollama may drop a picture unsaid, and llama-server fails with an error that looks temporary. `None` if it is not known.
pub(crate) async fn sees(provider: &Provider, model: &str) -> Option<bool> {
    let client = provider.client().ok()?;
    let asking = match provider.api {
        Api::Ollama => client
            .post(provider.url.join("show").ok()?)
            .json(&json!({ "model": model })),
        Api::Openai if !provider.is_hosted => client.get(props_url(provider, model)?),
        _ => return None,
    };
    let asking = provider
        .api
        .authorise(asking, provider.key.as_deref())
        .timeout(PROBE_TIMEOUT);
    let known: Value = asking.send().await.ok()?.json().await.ok()?;
    let listed = known["capabilities"]
        .as_array()
        .map(|all| all.contains(&"vision".into()));
    listed.or(known["modalities"]["vision"].as_bool())
}

fn props_url(provider: &Provider, model: &str) -> Option<reqwest::Url> {
    let mut url = provider.url.join("../../props").ok()?;
    url.query_pairs_mut().append_pair("model", model);
    Some(url)
}
