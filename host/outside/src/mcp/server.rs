//! One server, which starts when it is first needed, and again after it has stopped or hung.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::future::BoxFuture;
use neo_protocol::{limits, task, text};
use parking_lot::Mutex;
use rmcp::model::ClientRequest;
use rmcp::transport::WWWAuthenticateParams;
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::connection::{Client, ConnectError, Session};
use super::credentials::CredentialsFile;
use super::process::{McpLaunch, McpProcess};
use super::settings::McpSettings;
use super::{oauth, remote};

const MOMENT: Duration = Duration::from_secs(1);

pub struct McpClient {
    name: String,
    settings: McpSettings,
    home: PathBuf,
    credentials: CredentialsFile,
    client: Client,
    connection: Arc<tokio::sync::Mutex<Option<Connection>>>,
    last_words: Arc<Mutex<Vec<u8>>>,
    /// With which it last asked for a login.
    challenge: Mutex<Option<String>>,
}

struct Connection {
    session: Session,
    has_ended: Arc<AtomicBool>,
    _process: Option<McpProcess>,
}

/// One request's hold on a connection.
pub(super) struct ConnectionHandle {
    pub peer: Peer<RoleClient>,
    /// The server has only now been started.
    pub is_new: bool,
    /// The library fails a request some time before it counts the connection as closed.
    has_ended: Arc<AtomicBool>,
}

impl Connection {
    fn is_open(&self) -> bool {
        !self.session.is_transport_closed() && !self.has_ended.load(Ordering::Relaxed)
    }
}

impl McpClient {
    pub fn new(
        name: String,
        settings: McpSettings,
        home: PathBuf,
        credentials: PathBuf,
    ) -> Arc<Self> {
        Arc::new(Self {
            credentials: CredentialsFile {
                path: credentials,
                url: settings.url.clone(),
            },
            name,
            settings,
            home,
            client: Client::default(),
            connection: Arc::default(),
            last_words: Arc::default(),
            challenge: Mutex::default(),
        })
    }

    /// Each as the protocol writes it.
    pub fn tools(&self) -> BoxFuture<'_, Result<Vec<Value>, String>> {
        Box::pin(async {
            let handle = self.handle().await?;
            match tokio::time::timeout(limits::MCP_START_TIME, handle.peer.list_all_tools()).await {
                Ok(Ok(tools)) => Ok(tools.iter().map(|tool| json!(tool)).collect()),
                Ok(Err(error)) => Err(self.failed(&handle, &error).await),
                Err(_) => {
                    self.stop_if_it_hangs();
                    Err(self.explain(too_slow()))
                }
            }
        })
    }

    /// It is notified when the tools may have changed: a call has started the server, or the server has said so.
    pub fn changes(&self) -> Arc<Notify> {
        self.client.0.clone()
    }

    pub fn wants_a_login(&self) -> bool {
        self.challenge.lock().is_some()
    }

    /// `show` gets the address that the person must open.
    pub fn log_in<'a>(
        &'a self,
        show: &'a (dyn Fn(&str) + Sync),
    ) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async {
            let url = self.settings.url.as_ref();
            let url = url.ok_or("only a server with a `url` has a login")?;
            if !self.wants_a_login() {
                // Its refusal says where and for what to log in.
                let _ = self.tools().await;
            }
            let challenge = self.challenge.lock().take();
            let url = self.credentials.read()?.fill_in(url);
            let login = oauth::log_in(&url, &self.settings, &self.credentials, challenge, show);
            tokio::time::timeout(limits::MCP_LOGIN_TIME, login)
                .await
                .map_err(|_| "the browser did not come back in time; try again")??;
            self.close().await;
            Ok(())
        })
    }

    /// Ends its program, if it has one. One that is still starting ends with Neo's tasks.
    pub async fn close(&self) {
        let open = self
            .connection
            .try_lock()
            .ok()
            .and_then(|mut open| open.take());
        if let Some(mut open) = open {
            let _ = tokio::time::timeout(MOMENT, open.session.close()).await;
        }
    }

    pub(super) async fn handle(&self) -> Result<ConnectionHandle, String> {
        let connecting = async {
            let mut connection = self.connection.lock().await;
            let open = connection.take();
            let (open, is_new) = match open.filter(Connection::is_open) {
                Some(open) => (open, false),
                None => (self.connect().await?, true),
            };
            let open = connection.insert(open);
            Ok(ConnectionHandle {
                peer: open.session.peer().clone(),
                is_new,
                has_ended: open.has_ended.clone(),
            })
        };
        let connected = tokio::time::timeout(limits::MCP_START_TIME, connecting).await;
        connected
            .unwrap_or_else(|_| Err(too_slow()))
            .map_err(|error| self.explain(error))
    }

    async fn connect(&self) -> Result<Connection, ConnectError> {
        self.last_words.lock().clear();
        let settings = &self.settings;
        let client = &self.client;
        let private = self.credentials.read()?;
        let (session, _process) = match &settings.url {
            Some(url) => {
                let url = private.fill_in(url);
                let connecting = remote::connect(&url, settings, &self.credentials, client);
                (connecting.await?, None)
            }
            None => {
                let launch = McpLaunch {
                    settings,
                    private,
                    home: &self.home,
                    last_words: &self.last_words,
                };
                let (session, process) = launch.connect(client).await?;
                (session, Some(process))
            }
        };
        Ok(Connection {
            session,
            has_ended: Arc::default(),
            _process,
        })
    }

    /// For after a request that got no answer. The next call waits for the verdict, and this does not.
    pub(super) fn stop_if_it_hangs(&self) {
        let Ok(mut connection) = self.connection.clone().try_lock_owned() else {
            return;
        };
        task::spawn(async move {
            let Some(open) = &*connection else {
                return;
            };
            let ping = ClientRequest::PingRequest(Default::default());
            if tokio::time::timeout(MOMENT, open.session.send_request(ping))
                .await
                .is_err()
            {
                *connection = None;
            }
        });
    }

    pub(super) async fn failed(&self, handle: &ConnectionHandle, error: &ServiceError) -> String {
        // Over HTTP, a request can fail by itself while others go on.
        let has_lost_its_pipe =
            matches!(error, ServiceError::TransportSend(_)) && self.settings.url.is_none();
        if has_lost_its_pipe || matches!(error, ServiceError::TransportClosed) {
            handle.has_ended.store(true, Ordering::Relaxed);
        }
        let error = ConnectError::of(error);
        if error.challenge.is_some() {
            // The next call then has the login that the person makes meanwhile.
            self.close().await;
        }
        self.explain(error)
    }

    fn explain(&self, ConnectError { why, challenge, .. }: ConnectError) -> String {
        if let Some(challenge) = challenge {
            self.note_wanted_scopes(&challenge);
            *self.challenge.lock() = Some(challenge);
            return format!("it wants you to log in; run `neo mcp login {}`", self.name);
        }
        let said = String::from_utf8_lossy(&self.last_words.lock()).into_owned();
        let why = match said.lines().rfind(|line| !line.trim().is_empty()) {
            Some(last) => format!("{why}; it last said: {}", text::shorten(last, 300)),
            None => why,
        };
        self.credentials.read().unwrap_or_default().hide_values(why)
    }

    fn note_wanted_scopes(&self, challenge: &str) {
        let url = self.settings.url.as_ref().and_then(|url| url.parse().ok());
        let asked = url.map(|url| WWWAuthenticateParams::parse(challenge, &url));
        let asked = asked.filter(WWWAuthenticateParams::is_insufficient_scope);
        if let Some(scopes) = asked.and_then(|asked| asked.scope) {
            // If this fails, the next call is refused again and says so.
            let _ = self.credentials.change(|stored| {
                stored.wanted_scopes = scopes.split_whitespace().map(Into::into).collect();
            });
        }
    }
}

fn too_slow() -> ConnectError {
    let seconds = limits::MCP_START_TIME.as_secs();
    format!("it did not answer within {seconds} seconds").into()
}
