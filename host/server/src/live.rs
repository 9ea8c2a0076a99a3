//! One WebSocket that keeps a client up to date: with the answers of the GET routes that it watches, and with the
//! events of one conversation.
//!
//! Nothing here knows what changes a view. Each route is asked again and again, and a new answer is sent. So a change
//! counts whichever process made it, in the database or in a file.

use std::collections::HashMap;
use std::time::Duration;

use axum::body::Body;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{Message, WebSocket};
use axum::extract::{State, WebSocketUpgrade};
use axum::http::{HeaderMap, Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use neo_protocol::{ConversationId, Event, Failure, TurnId, limits};
use neo_runtime::Authority;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;
use tower::ServiceExt;
use utoipa::ToSchema;

use crate::app::App;
use crate::error::ApiError;
use crate::{events, guard};

/// How often the views are read, unless an event or the client asks for that sooner.
const PERIOD: Duration = Duration::from_millis(500);
const AFTER_AN_EVENT: Duration = Duration::from_millis(30);
/// After a reading, the next waits at least so many times as long as that took.
const REST: u32 = 10;
const LONGEST_SILENCE: Duration = Duration::from_secs(10);
const EVENTS_AT_ONCE: usize = 500;

/// The routes that can be watched, with no guard in front of them.
#[derive(Clone)]
pub(crate) struct Watchable(pub Router);

/// All that the client wants from now on.
#[derive(Deserialize)]
struct Subscription {
    id: u64,
    #[serde(default)]
    watch: Vec<String>,
    follow: Option<Follow>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
struct Follow {
    cid: ConversationId,
    /// By default, its end.
    from: Option<TurnId>,
    /// How many turns before that to start.
    turns: u32,
}

#[derive(Serialize, ToSchema)]
struct View {
    status: u16,
    body: Value,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
enum LiveMessage {
    /// Those that have changed, read after the subscription with this `id` came.
    Views {
        id: u64,
        is_owner: bool,
        views: HashMap<String, View>,
    },
    /// The events start anew, after the seq `after`.
    Start {
        follow: Follow,
        after: u64,
        last_seq: u64,
        /// How many turns are left out.
        earlier: u64,
    },
    Events {
        #[schema(value_type = Vec<events::ConversationEvent>)]
        events: Vec<std::sync::Arc<Event>>,
    },
}

type EventBatches = BoxStream<'static, Vec<Result<std::sync::Arc<Event>, Failure>>>;

struct Connection {
    app: App,
    routes: Router,
    from: Authority,
    socket: WebSocket,
    id: u64,
    /// Each with its last answer.
    watched: HashMap<String, Option<(StatusCode, axum::body::Bytes)>>,
    /// With its first turn, which is another if it was deleted and begun again.
    followed: Option<(Follow, Option<TurnId>)>,
    events: EventBatches,
    last_sent: Instant,
}

/// Keeps a client up to date
#[utoipa::path(get, path = "/live", responses((status = 101, description = "A WebSocket. The client sends `{id, watch, follow}`, and gets this JSON", body = LiveMessage)))]
pub(crate) async fn live(
    State(app): State<App>,
    Extension(from): Extension<Authority>,
    watchable: Option<Extension<Watchable>>,
    headers: HeaderMap,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, ApiError> {
    let upgrade = upgrade.map_err(|rejection| {
        let message = format!("{}; connect with a WebSocket", rejection.body_text());
        ApiError::invalid(rejection.status(), message)
    })?;
    let Extension(Watchable(routes)) =
        watchable.ok_or_else(|| Failure::bug("/live has no routes"))?;
    let upgrade = upgrade
        .protocols(guard::subprotocols(&headers).next().map(str::to_owned))
        .max_message_size(limits::MIB)
        .max_frame_size(limits::MIB);
    Ok(upgrade.on_upgrade(move |socket| async move {
        let connection = Connection {
            app,
            routes,
            from,
            socket,
            id: 0,
            watched: HashMap::new(),
            followed: None,
            events: stream::pending().boxed(),
            last_sent: Instant::now(),
        };
        // The client connects again, and starts afresh.
        if let Err(failure) = connection.serve().await {
            tracing::info!(%failure, "live connection ended");
        }
    }))
}

impl Connection {
    async fn serve(mut self) -> Result<(), Failure> {
        let mut rested = Instant::now();
        let mut due = Instant::now() + PERIOD;
        loop {
            let is_asked = tokio::select! {
                () = self.app.closing.cancelled() => return Ok(()),
                incoming = self.socket.recv() => match incoming {
                    Some(Ok(Message::Text(text))) => self.subscribe(&text).await.map(|()| true)?,
                    Some(Ok(_)) => continue,
                    _ => return Ok(()),
                },
                Some(batch) = self.events.next() => {
                    let events = batch.into_iter().collect::<Result<_, _>>()?;
                    self.send(LiveMessage::Events { events }).await?;
                    due = due.min(rested.max(Instant::now() + AFTER_AN_EVENT));
                    continue;
                },
                () = tokio::time::sleep_until(due) => false,
            };
            let began = Instant::now();
            self.start_again_if_replaced().await?;
            self.send_views(is_asked).await?;
            rested = Instant::now() + (began.elapsed() * REST).min(LONGEST_SILENCE / 4);
            due = rested.max(Instant::now() + PERIOD);
        }
    }

    async fn subscribe(&mut self, text: &str) -> Result<(), Failure> {
        let Subscription { id, watch, follow } = serde_json::from_str(text)
            .map_err(|error| Failure::invalid_input(format!("not a subscription: {error}")))?;
        if watch.len() > limits::WATCHED_ROUTES {
            return Err(Failure::quota("too many routes are watched"));
        }
        let mut earlier = std::mem::take(&mut self.watched);
        let with_its_answer = |path: String| {
            let answer = earlier.remove(&path).flatten();
            (path, answer)
        };
        (self.id, self.watched) = (id, watch.into_iter().map(with_its_answer).collect());
        match follow {
            None => (self.followed, self.events) = (None, stream::pending().boxed()),
            Some(follow) if self.followed.iter().all(|(own, _)| *own != follow) => {
                self.start(follow).await?
            }
            Some(_) => {}
        }
        Ok(())
    }

    async fn start(&mut self, follow: Follow) -> Result<(), Failure> {
        let window = (self.app.runtime).window(&follow.cid, follow.from, follow.turns)?;
        let events = (self.app.runtime).events(follow.cid.clone(), Some(window.after))?;
        self.events = events.ready_chunks(EVENTS_AT_ONCE).boxed();
        self.followed = Some((follow.clone(), window.first_turn));
        self.send(LiveMessage::Start {
            follow,
            after: window.after,
            last_seq: window.last_seq,
            earlier: window.earlier,
        })
        .await
    }

    async fn start_again_if_replaced(&mut self) -> Result<(), Failure> {
        let Some((follow, first_turn)) = self.followed.clone() else {
            return Ok(());
        };
        match self.app.runtime.window(&follow.cid, None, 0)?.first_turn == first_turn {
            true => Ok(()),
            false => self.start(follow).await,
        }
    }

    async fn send_views(&mut self, is_asked: bool) -> Result<(), Failure> {
        let mut views = HashMap::new();
        for (path, last) in &mut self.watched {
            let answer = read(self.routes.clone(), path, self.from).await?;
            if last.as_ref() != Some(&answer) {
                let view = View {
                    status: answer.0.as_u16(),
                    body: serde_json::from_slice(&answer.1).map_err(Failure::bug)?,
                };
                views.insert(path.clone(), view);
                *last = Some(answer);
            }
        }
        if views.is_empty() && !is_asked && self.last_sent.elapsed() < LONGEST_SILENCE {
            return Ok(());
        }
        self.send(LiveMessage::Views {
            id: self.id,
            is_owner: self.from == Authority::Owner,
            views,
        })
        .await
    }

    async fn send(&mut self, message: LiveMessage) -> Result<(), Failure> {
        self.last_sent = Instant::now();
        let sent = self.socket.send(Message::text(json!(message).to_string()));
        sent.await.map_err(|_| Failure::cancelled())
    }
}

async fn read(
    routes: Router,
    path: &str,
    from: Authority,
) -> Result<(StatusCode, axum::body::Bytes), Failure> {
    let refusal = || {
        let message = "only a GET route that answers with JSON can be watched";
        ApiError::invalid(StatusCode::BAD_REQUEST, message).into_response()
    };
    let mut response = match Request::get(path).extension(from).body(Body::empty()) {
        Ok(request) => routes.oneshot(request).await.into_response(),
        Err(_) => refusal(),
    };
    let media_type = response.headers().get(header::CONTENT_TYPE);
    if media_type.is_none_or(|own| own != "application/json") {
        response = refusal();
    }
    let status = response.status();
    let body = axum::body::to_bytes(response.into_body(), usize::MAX).await;
    Ok((status, body.map_err(Failure::bug)?))
}
