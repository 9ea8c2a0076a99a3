//! Turns with their status, their traces, and replays of them.

use axum::Json;
use axum::extract::State;
use neo_protocol::{ConversationId, Failure};
use neo_runtime::{Replay, SavedCase, Task, Trace};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::App;
use crate::error::{JsonResult, conflict, missing};
use crate::extract::{JsonBody, Name, Query};

/// Lists turns with their status
#[utoipa::path(get, path = "/tasks", params(("cid" = Option<String>, Query), ("limit" = Option<u32>, Query)), responses((status = 200, description = "The turns", body = Vec<Task>)))]
pub(crate) async fn list(State(app): State<App>, query: Query) -> JsonResult<Vec<Task>> {
    let cid: Option<ConversationId> = query.text("cid").map(|cid| cid.parse()).transpose()?;
    Ok(Json(app.runtime.tasks(cid.as_ref(), query.limit()?).await?))
}

/// A turn's nodes and model calls
#[utoipa::path(get, path = "/tasks/{turn}", params(("turn" = i64, Path)), responses((status = 200, description = "What it ran", body = Trace)))]
pub(crate) async fn trace(State(app): State<App>, Name(turn): Name) -> JsonResult<Trace> {
    app.runtime
        .trace(turn.parse()?)
        .await
        .map(Json)
        .map_err(missing)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ReplayRequest {
    #[serde(default)]
    current: bool,
    save: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub(crate) enum ReplayResponse {
    Replayed(Replay),
    Saved(SavedCase),
}

/// Runs a turn again, offline
#[utoipa::path(post, path = "/tasks/{turn}/replay", params(("turn" = i64, Path)), request_body = ReplayRequest, responses((status = 200, description = "The differences, or the saved case", body = ReplayResponse)))]
pub(crate) async fn replay(
    State(app): State<App>,
    Name(turn): Name,
    body: JsonBody,
) -> JsonResult<ReplayResponse> {
    let (turn, wanted): (_, ReplayRequest) = (turn.parse()?, body.read(r#"{"current": true}"#)?);
    app.runtime.task(turn).await.map_err(missing)?;
    let replaying = app.run_cancellable(|runtime, cancel| async move {
        match wanted {
            ReplayRequest {
                current,
                save: None,
            } => Ok(ReplayResponse::Replayed(
                runtime.replay(turn, current, cancel).await?,
            )),
            ReplayRequest {
                current: false,
                save: Some(node),
            } => Ok(ReplayResponse::Saved(
                runtime.save_case(turn, &node, cancel).await?,
            )),
            _ => Err(Failure::invalid_input(
                "a case is made of what was recorded; drop `current`",
            )),
        }
    });
    replaying.await?.map(Json).map_err(conflict)
}
