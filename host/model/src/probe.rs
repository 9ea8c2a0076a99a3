//! Asks a local server about its models. It would not refuse what a model cannot do: llama-server drops tools
//! unsaid, and Ollama may drop a picture.

use std::time::Duration;

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::api::Api;
use crate::fields::items;
use crate::provider::Provider;

/// Any other server answers at once that it has no such page.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// Each is `None` if the server does not say.
#[derive(Clone, Copy, Default)]
pub(crate) struct Abilities {
    pub tools: Option<bool>,
    pub vision: Option<bool>,
    pub parameters: Option<u64>,
}

/// `None` if the server could not be asked just now.
pub(crate) async fn abilities(provider: &Provider, model: &str) -> Option<Abilities> {
    match provider.api {
        Api::Ollama => of_ollama(provider, model).await,
        Api::Openai if !provider.is_hosted => of_llama_server(provider, model).await,
        _ => Some(Abilities::default()),
    }
}

/// The names of an Ollama's models, the latest first.
pub(crate) async fn ollama_models(provider: &Provider) -> Option<Vec<String>> {
    let listed = ask(
        provider,
        provider.client().ok()?.get(provider.url.join("tags").ok()?),
    )
    .await?;
    let names = listed["models"]
        .as_array()?
        .iter()
        .filter_map(|model| model["name"].as_str());
    Some(names.map(str::to_owned).collect())
}

async fn of_ollama(provider: &Provider, model: &str) -> Option<Abilities> {
    let asking = provider
        .client()
        .ok()?
        .post(provider.url.join("show").ok()?);
    let shown = ask(provider, asking.json(&json!({ "model": model }))).await?;
    // The model has not been pulled yet.
    if shown["error"].is_string() {
        return None;
    }
    let can = |what: &str| Some(shown["capabilities"].as_array()?.contains(&what.into()));
    Some(Abilities {
        tools: can("tools"),
        vision: can("vision"),
        parameters: shown["model_info"]["general.parameter_count"].as_u64(),
    })
}

async fn of_llama_server(provider: &Provider, model: &str) -> Option<Abilities> {
    let client = provider.client().ok()?;
    let mut url = provider.url.join("../../props").ok()?;
    url.query_pairs_mut().append_pair("model", model);
    let properties = ask(provider, client.get(url)).await?;
    let template = &properties["chat_template_caps"];
    if !template.is_object() && !properties["modalities"].is_object() {
        return Some(Abilities::default());
    }
    let listed = ask(provider, client.get(provider.url.join("../models").ok()?)).await?;
    let own = match items(&listed["data"]) {
        [only] => Some(only),
        all => all.iter().find(|entry| entry["id"] == model),
    };
    Some(Abilities {
        tools: Some(
            template["supports_tools"] != false && template["supports_tool_calls"] != false,
        ),
        vision: properties["modalities"]["vision"].as_bool(),
        parameters: own.and_then(|own| own["meta"]["n_params"].as_u64()),
    })
}

async fn ask(provider: &Provider, request: RequestBuilder) -> Option<Value> {
    let request = provider.api.authorise(request, provider.key.as_deref());
    match request.timeout(PROBE_TIMEOUT).send().await {
        Err(error) if error.is_connect() => None,
        // It is still loading the model.
        Ok(response) if response.status() == 503 => None,
        Ok(response) => Some(response.json().await.unwrap_or_default()),
        Err(_) => Some(Value::Null),
    }
}
