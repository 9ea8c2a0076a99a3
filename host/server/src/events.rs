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
use neo_protocol::{ConversationId, Event, Failure, topic};
use serde_json::json;

use crate::error::ApiError;
use crate::extract::{Cid, Query};
use crate::{App, guard};

/// A client has nothing to say but pings.
const INCOMING_BYTES: usize = 4096;

pub(crate) async fn server_sent(
    State(app): State<App>,
    Cid(cid): Cid,
    query: Query,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    // A browser that reconnects sends this header, and the address that it began with.
    let resumed = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let events = follow(&app, cid, resumed.or(query.number("after")?))?;
    let frames =
        events.map_ok(|event| sse::Event::default().id(event.seq.to_string()).data(json!(event).to_string()));
    // Some clients hold the headers back until a first byte of the body.
    let opening = stream::iter([Ok(sse::Event::default().comment("connected"))]);
    Ok(Sse::new(opening.chain(frames)).keep_alive(KeepAlive::default()).into_response())
}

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

fn follow(
    app: &App,
    cid: ConversationId,
    after: Option<u64>,
) -> Result<impl Stream<Item = Result<Arc<Event>, Failure>> + use<>, Failure> {
    // Events that are ready go out before the end, so that a reader sees its turn's task.done.
    let mut closing = Box::pin(app.closing.clone().cancelled_owned());
    let mut events = Box::pin(app.runtime.events(cid, after)?);
    Ok(stream::poll_fn(move |context| match events.poll_next_unpin(context) {
        std::task::Poll::Pending => closing.as_mut().poll(context).map(|()| None),
        ready => ready,
    }))
}

async fn relay(
    mut socket: WebSocket,
    events: impl Stream<Item = Result<Arc<Event>, Failure>>,
) -> Result<(), axum::Error> {
    // Word for word what the original's clients expect first.
    let greeting = json!({ "topic": topic::SYSTEM, "data": "Connected to Neuro" });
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
