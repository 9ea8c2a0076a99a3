//! Logs in to a server through the person's browser, and keeps that login fresh.

use std::convert::Infallible;
use std::net::Ipv4Addr;

use async_trait::async_trait;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use neo_protocol::{limits, task};
use rmcp::transport::auth::{AuthorizationMetadata, OAuthClientConfig};
use rmcp::transport::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession,
    CredentialRefreshGuard, CredentialStore, StoredCredentials,
};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use url::Url;

use super::credentials::CredentialsFile;
use super::settings::McpSettings;
use crate::download;

#[async_trait]
impl CredentialStore for CredentialsFile {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read().map_err(AuthError::CredentialStoreError)?.login)
    }

    async fn save(&self, login: StoredCredentials) -> Result<(), AuthError> {
        self.change(|stored| stored.login = Some(login))
            .map_err(AuthError::CredentialStoreError)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.change(|stored| stored.login = None)
            .map_err(AuthError::CredentialStoreError)
    }

    /// A refresh token may work only once, and several processes share it.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let file = self.clone();
        let locked = task::spawn_blocking(move || file.lock("refreshing")).await;
        let lock = locked.unwrap_or_else(|panic| Err(panic.to_string()));
        lock.map(|lock| Some(CredentialRefreshGuard::new(lock)))
            .map_err(AuthError::CredentialStoreError)
    }
}

async fn manager(url: &str, file: &CredentialsFile) -> Result<AuthorizationManager, String> {
    // This installs the TLS provider that the library's own client needs.
    drop(crate::client_builder(false));
    let mut manager = AuthorizationManager::new(url).await.map_err(explain)?;
    manager.set_credential_store(file.clone());
    Ok(manager)
}

/// `None` if the person has not logged in.
pub(super) async fn restore(
    url: &str,
    file: &CredentialsFile,
) -> Result<Option<AuthorizationManager>, String> {
    let stored = file.read()?;
    let Some(login) = stored.login else {
        return Ok(None);
    };
    let mut manager = manager(url, file).await?;
    if let Some(provider) = stored.provider {
        manager.set_metadata(provider);
    }
    if !manager.initialize_from_store().await.map_err(explain)? {
        return Ok(None);
    }
    if let Some(secret) = stored.client_secret {
        let client = OAuthClientConfig::new(login.client_id, url).with_client_secret(secret);
        manager.configure_client(client).map_err(explain)?;
    }
    Ok(Some(manager))
}

/// `show` gets the address that the person must open.
pub(super) async fn log_in(
    url: &str,
    settings: &McpSettings,
    file: &CredentialsFile,
    challenge: Option<String>,
    show: &(dyn Fn(&str) + Sync),
) -> Result<(), String> {
    let is_safe = |url: &str| Url::parse(url).is_ok_and(|url| download::is_safe(&url));
    if !is_safe(url) {
        return Err("its token would travel unencrypted; give it an https:// `url`".into());
    }
    let stored = file.read()?;
    let mut manager = manager(url, file).await?;
    let found = manager.resolve_metadata_from_challenge(challenge.as_deref());
    let metadata = match found.await {
        Err(error @ AuthError::AuthorizationServerMismatch { .. }) => {
            own_provider(url).await.ok_or_else(|| explain(error))?
        }
        found => found.map_err(explain)?.metadata,
    };
    // A browser is started on the first.
    if !is_safe(&metadata.authorization_endpoint) || !is_safe(&metadata.token_endpoint) {
        return Err("its login is at an address that is not HTTPS".into());
    }
    manager.set_metadata(metadata.clone());
    let mut scopes = manager.select_initial_scopes(&[]).await;
    scopes.extend(
        stored
            .login
            .into_iter()
            .flat_map(|login| login.granted_scopes),
    );
    scopes.extend(stored.wanted_scopes);
    scopes.sort();
    scopes.dedup();

    let cannot_listen = |error| format!("cannot listen for the browser: {error}");
    let address = (Ipv4Addr::LOCALHOST, settings.callback_port.unwrap_or(0));
    let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
    let origin = format!("http://{}", listener.local_addr().map_err(cannot_listen)?);
    let callback = format!("{origin}/callback");
    let (id, secret) = match settings.client_id.clone() {
        Some(id) => (id, stored.client_secret),
        None => {
            let names: Vec<&str> = scopes.iter().map(String::as_str).collect();
            let registered = manager.register_client("Neo", &callback, &names).await;
            let client = registered.map_err(|error| {
                format!("{error}; if it registers no clients by itself, give it a `client_id`")
            })?;
            (client.client_id, client.client_secret)
        }
    };
    let mut request = AuthorizationRequest::new(callback)
        .with_initial_scope_selection()
        .with_scopes(scopes)
        .with_preregistered_client(id);
    request.client_secret.clone_from(&secret);
    let session = AuthorizationSession::new(manager, request).await;
    let session = session.map_err(|(_, error)| explain(error))?;

    let start = session.get_authorization_url();
    let state = parameter(start, "state");
    show(start);
    let end = wait_for_the_browser(listener, origin, state).await;
    if let Some(error) = parameter(&end, "error") {
        return Err(format!("the login was refused: {error}"));
    }
    session.handle_callback_url(&end).await.map_err(explain)?;
    file.change(|stored| (stored.client_secret, stored.provider) = (secret, Some(metadata)))
}

/// A server of MCP's 2025-03-26 edition describes its own login at its root, with any path in its `issuer`.
async fn own_provider(url: &str) -> Option<AuthorizationMetadata> {
    let server = Url::parse(url).ok()?;
    let address = server
        .join("/.well-known/oauth-authorization-server")
        .ok()?;
    let client = crate::client_builder(server.scheme() == "https");
    let response = client.build().ok()?.get(address).send().await.ok()?;
    let body = download::collect(None, response.bytes_stream(), limits::MIB, &|_, _| {});
    let body = body.await.ok()?;
    let metadata: AuthorizationMetadata = serde_json::from_slice(&body).ok()?;
    let issuer = Url::parse(metadata.issuer.as_ref()?).ok()?;
    (issuer.origin() == server.origin()).then_some(metadata)
}

/// The address that it comes back to. Any page can send a request here, so only one with the login's `state` counts.
async fn wait_for_the_browser(
    listener: TcpListener,
    origin: String,
    state: Option<String>,
) -> String {
    let (sender, mut visits) = mpsc::unbounded_channel();
    loop {
        let stream = tokio::select! {
            Some(address) = visits.recv() => return address,
            Ok((stream, _)) = listener.accept() => stream,
        };
        let sender = sender.clone();
        let origin = origin.clone();
        let state = state.clone();
        task::spawn(async move {
            let visited = parking_lot::Mutex::new(None);
            let answer = service_fn(|request| {
                let address = format!("{origin}{}", request.uri());
                let is_ours = state.is_some() && parameter(&address, "state") == state;
                *visited.lock() = is_ours.then_some(address);
                let words = match is_ours {
                    true => "You can close this tab, and go back to Neo.",
                    false => "This is not the login that Neo waits for.",
                };
                std::future::ready(Ok::<_, Infallible>(http::Response::new(words.to_owned())))
            });
            let mut server = http1::Builder::new();
            server.keep_alive(false);
            let _ = server.serve_connection(TokioIo::new(stream), answer).await;
            if let Some(address) = visited.lock().take() {
                let _ = sender.send(address);
            }
        });
    }
}

fn parameter(address: &str, name: &str) -> Option<String> {
    let address = Url::parse(address).ok()?;
    let (_, value) = address.query_pairs().find(|(own, _)| own == name)?;
    Some(value.into_owned())
}

fn explain(error: AuthError) -> String {
    error.to_string()
}
