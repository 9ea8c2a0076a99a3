//! Neo over HTTP, MCP and its web page: a thin layer over [`Runtime`].

mod app;
mod approvals;
mod authoring;
mod backup;
mod chat;
mod completions;
mod conversations;
mod error;
mod events;
mod extract;
mod files;
mod front_ends;
mod guard;
mod installs;
mod jobs;
mod live;
mod mcp;
mod memories;
mod openai;
mod page;
mod peer;
mod pending_reviews;
mod routes;
mod scripted;
mod setup;
mod skills;
mod tasks;
mod token;
mod transcript_index;
mod undo;
mod workflows;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::middleware;
use futures::future::BoxFuture;
pub use mcp::serve_stdio;
use neo_protocol::{Failure, task};
use neo_runtime::{AdmissionLimiter, CancellationToken, ProcessLock, Runtime};
pub use scripted::ScriptedModel;
use tokio::net::TcpListener;

use crate::app::App;
use crate::guard::Guard;
use crate::peer::{Peer, PeerListener};

/// How long open requests get to finish once the server is told to stop.
const CLOSING: Duration = Duration::from_secs(3);

pub struct ServerOptions {
    pub listen: SocketAddr,
    /// `None` uses the one in the home, which is made if need be.
    pub token: Option<String>,
    /// Off loopback the token is always required, and on it from every user but the one who runs Neo.
    pub require_token: bool,
    /// Names that `Host` may have, beyond this machine's addresses.
    pub allowed_hosts: Vec<String>,
}

pub struct Server {
    listener: TcpListener,
    app: App,
    guard: Arc<Guard>,
    _port: ProcessLock,
}

impl Server {
    pub async fn bind(runtime: Runtime, options: ServerOptions) -> Result<Self, Failure> {
        let cannot_listen = |error| {
            Failure::failed(format!(
                "cannot listen on {}: {error}; choose another address with --listen",
                options.listen
            ))
        };
        let listener = TcpListener::bind(options.listen)
            .await
            .map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let token = token::resolve(options.token, &runtime.home().token())?;
        Ok(Self {
            guard: Arc::new(Guard::new(
                address,
                token,
                options.require_token,
                options.allowed_hosts,
            )),
            _port: runtime.claim_port(address.port())?,
            app: App {
                runtime,
                closing: CancellationToken::new(),
                runs: AdmissionLimiter::default(),
                deliveries: AdmissionLimiter::default(),
                transcripts: Arc::default(),
                reviews: Arc::default(),
            },
            listener,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.guard.address
    }

    pub fn token(&self) -> &str {
        &self.guard.token
    }

    /// Serves, and runs the schedules, until `stop`. Turns then have `drain` to end, and any that do not are left for the next start.
    pub fn run(self, stop: CancellationToken, drain: Duration) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let Self {
                listener,
                app,
                guard,
                _port,
            } = self;
            let routes = routes::all(&app)
                .layer(middleware::from_fn_with_state(guard, guard::check))
                .with_state(app.clone());
            let serving = axum::serve(
                PeerListener(listener),
                routes.into_make_service_with_connect_info::<Peer>(),
            )
            .with_graceful_shutdown(app.closing.clone().cancelled_owned());
            let serving = task::spawn(serving.into_future());
            stop.run_until_cancelled(jobs::run_schedules(app.runtime.clone()))
                .await;
            app.runtime.drain(drain).await;
            let _ = tokio::time::timeout(CLOSING, app.runtime.stop()).await;
            app.closing.cancel();
            let _ = tokio::time::timeout(CLOSING, serving).await;
        })
    }
}
