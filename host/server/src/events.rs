//! A conversation's events, by WebSocket or as server-sent events.

use std::pin::pin;
use std::sync::Arc;

use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{Message, WebSocket};
use axum::extract::{State, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use neo_events::EventData;
use neo_protocol::{ConversationId, Event, Failure, TurnId, topic};
use neo_runtime::Change;
use serde::Serialize;
use serde_json::json;
use tokio::sync::broadcast;
use utoipa::ToSchema;

use crate::app::App;
use crate::error::ApiError;
use crate::extract::{Cid, Query};
use crate::guard;

/// A client has nothing to say but pings.
const INCOMING_BYTES: usize = 4096;

/// One step of a turn. A client should skip a topic that it does not know.
#[derive(Serialize, ToSchema)]
pub(crate) struct ConversationEvent {
    #[serde(flatten)]
    content: EventData,
    /// Counts the stored events from 1. One that is not stored repeats the number before it.
    seq: u64,
    turn: TurnId,
}

/// The first message on a WebSocket, whose topic is `system`.
#[derive(Serialize, ToSchema)]
struct Greeting {
    #[schema(pattern = "^system$")]
    topic: &'static str,
    data: &'static str,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
#[expect(
    dead_code,
    reason = "only its schema is used, since events are sent as they were stored"
)]
enum WebSocketMessage {
    Greeting(Greeting),
    Event(Box<ConversationEvent>),
}

#[derive(Serialize, ToSchema)]
struct SwapEvent {
    /// A save does not load.
    broken: bool,
    message: String,
}

/// Its events
#[utoipa::path(get, path = "/conversations/{cid}/events", params(("cid" = String, Path), ("after" = Option<u64>, Query)), responses((status = 200, description = "Server-sent events, each with this JSON as its data", content_type = "text/event-stream", body = ConversationEvent)))]
pub(crate) async fn server_sent(
    State(app): State<App>,
    Cid(cid): Cid,
    query: Query,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    // A browser that reconnects sends this header, and the address that it began with.
    let resumed = headers
        .get("last-event-id")
        .and_then(|id| id.to_str().ok()?.parse().ok());
    let events = follow(&app, cid, resumed.or(query.number("after")?))?;
    let frames = events.map_ok(|event| {
        sse::Event::default()
            .id(event.seq.to_string())
            .data(json!(event).to_string())
    });
    // Some clients hold the headers back until a first byte of the body.
    let opening = stream::iter([Ok(sse::Event::default().comment("connected"))]);
    Ok(Sse::new(opening.chain(frames))
        .keep_alive(KeepAlive::default())
        .into_response())
}

/// Its events, by WebSocket
#[utoipa::path(get, path = "/ws/{cid}", params(("cid" = String, Path), ("after" = Option<u64>, Query)), responses((status = 101, description = "A WebSocket, whose text messages are this JSON", body = WebSocketMessage)))]
pub(crate) async fn websocket(
    State(app): State<App>,
    Cid(cid): Cid,
    query: Query,
    headers: HeaderMap,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, ApiError> {
    let not_a_websocket = |rejection: WebSocketUpgradeRejection| {
        ApiError::invalid(
            rejection.status(),
            format!(
                "{}; connect with a WebSocket, or GET /conversations/{cid}/events",
                rejection.body_text()
            ),
        )
    };
    let upgrade = upgrade.map_err(not_a_websocket)?;
    let events = follow(&app, cid, query.number("after")?)?;
    // A browser drops the connection unless one of the subprotocols that it offered is chosen.
    let chosen = guard::subprotocols(&headers).next().map(str::to_owned);
    let upgrade = upgrade
        .protocols(chosen)
        .max_message_size(INCOMING_BYTES)
        .max_frame_size(INCOMING_BYTES)
        .read_buffer_size(INCOMING_BYTES);
    Ok(upgrade.on_upgrade(|socket| async {
        // An error means that the client has gone.
        let _ = relay(socket, events).await;
    }))
}

/// Each hot swap, broken save and removal
#[utoipa::path(get, path = "/swaps", responses((status = 200, description = "Server-sent events, each with this JSON as its data", content_type = "text/event-stream", body = SwapEvent)))]
pub(crate) async fn swaps(State(app): State<App>) -> Response {
    let next = |mut changes: broadcast::Receiver<Change>| async {
        let swap = match changes.recv().await {
            Ok(change) => SwapEvent {
                broken: matches!(change, Change::Broken(_)),
                message: change.to_string(),
            },
            Err(broadcast::error::RecvError::Lagged(count)) => SwapEvent {
                broken: false,
                message: format!("{count} more changes"),
            },
            Err(broadcast::error::RecvError::Closed) => return None,
        };
        Some((sse::Event::default().data(json!(swap).to_string()), changes))
    };
    let frames = stream::iter([sse::Event::default().comment("connected")])
        .chain(stream::unfold(app.runtime.changes(), next));
    Sse::new(
        frames
            .take_until(app.closing.cancelled_owned())
            .map(Ok::<_, Failure>),
    )
    .keep_alive(KeepAlive::default())
    .into_response()
}

fn follow(
    app: &App,
    cid: ConversationId,
    after: Option<u64>,
) -> Result<impl Stream<Item = Result<Arc<Event>, Failure>> + use<>, Failure> {
    // Events that are ready go out before the end, so that a reader sees its turn's task.done.
    let mut closing = Box::pin(app.closing.clone().cancelled_owned());
    let mut events = Box::pin(app.runtime.events(cid, after)?);
    Ok(stream::poll_fn(move |context| {
        match events.poll_next_unpin(context) {
            std::task::Poll::Pending => closing.as_mut().poll(context).map(|()| None),
            ready => ready,
        }
    }))
}

async fn relay(
    mut socket: WebSocket,
    events: impl Stream<Item = Result<Arc<Event>, Failure>>,
) -> Result<(), axum::Error> {
    // Word for word what the Python Neo's clients expect first.
    let greeting = json!(Greeting {
        topic: topic::SYSTEM,
        data: "Connected to Neuro"
    });
    socket.send(Message::text(greeting.to_string())).await?;
    let mut events = pin!(events);
    loop {
        tokio::select! {
            event = events.next() => match event {
                Some(Ok(event)) => socket.send(Message::text(json!(event).to_string())).await?,
                _ => return socket.send(Message::Close(None)).await,
            },
            // Reading is what answers pings, and finishes a close.
            incoming = socket.recv() => if incoming.transpose()?.is_none() {
                return Ok(());
            },
        }
    }
}
