//! An open session with a server, over any transport.

use std::error::Error;
use std::sync::Arc;

use neo_protocol::{task, text};
use rmcp::model::{
    ClientCapabilities, ClientConfig, Implementation, ProtocolVersion, SubscriptionFilter,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext,
    RunningService,
};
use rmcp::transport::IntoTransport;
use rmcp::transport::streamable_http_client::{
    AuthRequiredError, InsufficientScopeError, StreamableHttpError,
};
use rmcp::{ClientHandler, RoleClient};
use tokio::sync::Notify;

pub(super) type Session = RunningService<RoleClient, Client>;

/// Tells its owner when a server says that its tools have changed.
#[derive(Clone, Default)]
pub(super) struct Client(pub Arc<Notify>);

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let neo = Implementation::new("neo", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), neo)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.notify_one();
    }
}

/// `initialize` is tried first, since older servers exit or hang on any request before it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Handshake {
    Initialize,
    /// For a server that speaks only the protocol of 2026.
    Discover,
}

/// Why a server gave no answer.
pub(super) struct ConnectError {
    pub why: String,
    /// Its `WWW-Authenticate`, if it wants a login.
    pub challenge: Option<String>,
    /// It answered the handshake with an error.
    pub has_refused: bool,
}

impl Client {
    pub async fn open<T, E, A>(
        &self,
        transport: T,
        handshake: Handshake,
    ) -> Result<Session, ConnectError>
    where
        T: IntoTransport<RoleClient, E, A>,
        E: Error + Send + Sync + 'static,
    {
        let lifecycle = match handshake {
            Handshake::Initialize => ClientLifecycleMode::Initialize,
            Handshake::Discover => ClientLifecycleMode::Discover {
                preferred_versions: vec![ProtocolVersion::LATEST],
            },
        };
        let opening = self.clone().serve_with_lifecycle(transport, lifecycle);
        let session = opening.await.map_err(|error| match &error {
            ClientInitializeError::TransportError { error, .. } => ConnectError::of(&*error.error),
            _ => ConnectError {
                has_refused: matches!(error, ClientInitializeError::JsonRpcError(_)),
                ..error.to_string().into()
            },
        })?;
        if handshake == Handshake::Discover {
            let peer = session.peer().clone();
            let changed = self.0.clone();
            task::spawn(async move {
                let wanted = SubscriptionFilter::builder().tools_list_changed().build();
                if let Ok(mut news) = peer.listen(wanted).await {
                    while let Ok(Some(_)) = news.next().await {
                        changed.notify_one();
                    }
                }
            });
        }
        Ok(session)
    }
}

impl ConnectError {
    /// The outer errors only name the library's types.
    pub fn of(error: &(dyn Error + 'static)) -> Self {
        let challenge = |cause: &(dyn Error + 'static)| {
            let missing = cause.downcast_ref::<AuthRequiredError>();
            let narrow = cause.downcast_ref::<InsufficientScopeError>();
            missing
                .map(|error| error.www_authenticate_header.clone())
                .or(narrow.map(|error| error.www_authenticate_header.clone()))
        };
        let mut causes = std::iter::successors(Some(error), |error| (*error).source());
        // The library does not give this one as its source.
        let cause = match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
            Some(StreamableHttpError::Client(inner)) => inner,
            _ => error,
        };
        Self {
            challenge: causes.find_map(challenge),
            ..crate::root_cause(cause).to_string().into()
        }
    }
}

impl From<String> for ConnectError {
    fn from(why: String) -> Self {
        Self {
            why: text::shorten(&text::one_line(&why), 300).into_owned(),
            challenge: None,
            has_refused: false,
        }
    }
}
