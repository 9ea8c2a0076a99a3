//! Trades the identity token that `docker login` keeps for some registries, such as Azure's, for an access token.
//!
//! The exchange is in the OAuth 2 page of the distribution specification's documentation.

use neo_outside::download::{self, LOG_IN};
use neo_protocol::limits;
use reqwest::Url;
use reqwest::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use serde_json::Value;

/// `registry` is the address of its `/v2/`. `None` if that asks for no token.
pub(super) async fn exchange(
    registry: &Url,
    identity_token: &str,
    scope: &str,
) -> Result<Option<String>, String> {
    let answer = download::start(registry, |request| request).await?;
    let challenge = answer.headers().get(WWW_AUTHENTICATE);
    let challenge = challenge.and_then(|value| value.to_str().ok());
    let Some(realm) = challenge.and_then(|challenge| parameter(challenge, "realm")) else {
        return Ok(None);
    };
    let realm = Url::parse(realm)
        .ok()
        .filter(|realm| realm.scheme() == "https" || registry.scheme() == "http")
        .filter(download::is_safe)
        .ok_or("the registry's token service has no HTTPS address")?;
    let service = challenge.and_then(|challenge| parameter(challenge, "service"));
    let form = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs([
            ("grant_type", "refresh_token"),
            ("refresh_token", identity_token),
            ("service", service.unwrap_or_default()),
            ("scope", scope),
            ("client_id", "neo"),
        ])
        .finish();
    let unreachable = |error: reqwest::Error| download::unreachable(&error);
    let answer = neo_outside::client_builder(realm.scheme() == "https")
        .timeout(limits::DOWNLOAD_SILENCE)
        .build()
        .map_err(unreachable)?
        .post(realm)
        .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
        .body(form)
        .send()
        .await
        .map_err(unreachable)?;
    let body = answer.bytes_stream();
    let body = download::collect(None, body, limits::TEXT_FILE_BYTES, &|_, _| {}).await?;
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    match body["access_token"].as_str() {
        Some(token) => Ok(Some(token.into())),
        None => Err(format!("the registry refused your stored login; {LOG_IN}")),
    }
}

fn parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = challenge.split_once(&format!("{name}=\""))?;
    rest.split('"').next()
}
