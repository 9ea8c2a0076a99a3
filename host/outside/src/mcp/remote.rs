//! A server at a URL.

use http::header::AUTHORIZATION;
use neo_protocol::limits;
use reqwest::StatusCode;
use reqwest::redirect::Policy;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{AuthClient, StreamableHttpClientTransport};

use super::connection::{Client, ConnectError, Handshake, Session};
use super::credentials::CredentialsFile;
use super::legacy_sse::LegacySse;
use super::oauth;
use super::settings::{McpSettings, header_map};

const REDIRECTS: usize = 4;

pub(super) async fn connect(
    url: &str,
    settings: &McpSettings,
    file: &CredentialsFile,
    client: &Client,
) -> Result<Session, ConnectError> {
    let http = http_client(url, settings, file)?;
    let login = oauth::restore(url, file).await?;
    let login = login.map(|manager| AuthClient::new(http.clone(), manager));
    let open = async |handshake| {
        let config = StreamableHttpClientTransportConfig::with_uri(url)
            .max_json_response_size(limits::REQUEST_BYTES)
            .max_sse_event_size(limits::REQUEST_BYTES);
        match login.clone() {
            Some(login) => {
                let transport = StreamableHttpClientTransport::with_client(login, config);
                client.open(transport, handshake).await
            }
            None => {
                let transport = StreamableHttpClientTransport::with_client(http.clone(), config);
                client.open(transport, handshake).await
            }
        }
    };
    let first = match open(Handshake::Initialize).await {
        Err(error) if error.challenge.is_none() => error,
        opened => return opened,
    };
    if let Ok(session) = open(Handshake::Discover).await {
        return Ok(session);
    }
    let token = match &login {
        Some(login) => login.get_access_token().await.ok(),
        None => None,
    };
    match LegacySse::open(http.clone(), url, token).await {
        Some(transport) => client.open(transport, Handshake::Initialize).await,
        None => Err(first),
    }
}

fn http_client(
    url: &str,
    settings: &McpSettings,
    file: &CredentialsFile,
) -> Result<reqwest::Client, String> {
    let mut headers = file.read()?.headers;
    headers.extend(settings.headers.clone());
    if let Some(name) = &settings.token_variable {
        let token = std::env::var(name).map_err(|_| format!("{name} is not set"))?;
        headers.insert(AUTHORIZATION.to_string(), format!("Bearer {token}"));
    }
    // Many servers redirect to add a slash. The headers must go to no other host.
    let within_the_server = Policy::custom(|next| {
        let keeps_the_body = matches!(
            next.status(),
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
        );
        let stays = next
            .previous()
            .iter()
            .all(|from| from.origin() == next.url().origin());
        if keeps_the_body && stays && next.previous().len() <= REDIRECTS {
            return next.follow();
        }
        let why = format!(
            "it redirects to {}; if you trust that, make it the `url`",
            next.url()
        );
        next.error(why)
    });
    crate::client_builder(url.starts_with("https"))
        .default_headers(header_map(&headers)?)
        .redirect(within_the_server)
        .build()
        .map_err(|error| error.to_string())
}
