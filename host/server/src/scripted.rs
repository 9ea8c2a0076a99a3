//! A scripted model server, which gives a scenario's replies over HTTP on loopback.

use std::collections::VecDeque;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use neo_protocol::{Failure, random_hex, task};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

/// It stops when it is dropped.
pub struct ScriptedModel {
    url: String,
    script: Arc<Mutex<Script>>,
    serving: JoinHandle<std::io::Result<()>>,
}

#[derive(Default)]
struct Script {
    replies: VecDeque<String>,
    unanswered: usize,
}

impl ScriptedModel {
    pub async fn start() -> Result<Self, Failure> {
        let cannot_listen =
            |error| Failure::failed(format!("cannot start the scripted model: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .await
            .map_err(cannot_listen)?;
        // So that no other program takes a reply.
        let secret = random_hex::<16>()?;
        let url = format!(
            "http://{}/{secret}",
            listener.local_addr().map_err(cannot_listen)?
        );
        let script = Arc::<Mutex<Script>>::default();
        let routes = Router::new().route(&format!("/{secret}/chat/completions"), post(complete));
        let serving =
            task::spawn(axum::serve(listener, routes.with_state(script.clone())).into_future());
        Ok(Self {
            url,
            script,
            serving,
        })
    }

    /// As `OPENAI_BASE_URL` takes it.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn load(&self, replies: impl IntoIterator<Item = String>) {
        *self.script.lock() = Script {
            replies: replies.into_iter().collect(),
            unanswered: 0,
        };
    }

    /// Since [`Self::load`]: how many replies were not asked for, and how many requests found none.
    pub fn leftovers(&self) -> (usize, usize) {
        let script = self.script.lock();
        (script.replies.len(), script.unanswered)
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        self.serving.abort();
    }
}

async fn complete(
    State(script): State<Arc<Mutex<Script>>>,
    request: Body,
) -> (StatusCode, Json<Value>) {
    // A client that is still sending would not see the answer.
    let _ = axum::body::to_bytes(request, usize::MAX).await;
    let mut script = script.lock();
    let Some(reply) = script.replies.pop_front() else {
        script.unanswered += 1;
        return (
            StatusCode::BAD_REQUEST,
            Json(json!({ "error": "this step of the scenario has no reply left" })),
        );
    };
    let message = json!({ "role": "assistant", "content": reply });
    (
        StatusCode::OK,
        Json(json!({ "choices": [{ "index": 0, "message": message, "finish_reason": "stop" }] })),
    )
}
