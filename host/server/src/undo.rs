//! The workspace's log, diffs, undo and redo.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use neo_protocol::{Failure, FailureKind, TurnId};
use neo_runtime::{Diff, Direction, LogEntry, Restored};
use serde::Deserialize;

use crate::app::App;
use crate::error::ApiError;
use crate::extract::{JsonBody, Query};

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
struct RestoreRequest {
    id: Option<i64>,
    #[serde(default)]
    force: bool,
}

/// The changes to files, newest first
#[utoipa::path(get, path = "/log", params(("limit" = Option<u32>, Query), ("cid" = Option<String>, Query), ("from" = Option<i64>, Query)), responses((status = 200, description = "The entries", body = Vec<LogEntry>)))]
pub(crate) async fn log(
    State(app): State<App>,
    query: Query,
) -> Result<Json<Vec<LogEntry>>, ApiError> {
    let limit = query.limit()?;
    let from = query.number("from")?.map(TurnId);
    Ok(Json(match (query.text("cid"), from) {
        (None, None) => app.runtime.log(limit).await?,
        (Some(cid), from) => app.runtime.log_of(&cid.parse()?, from, limit).await?,
        (None, Some(_)) => return Err(Failure::invalid_input("`from` goes with a `cid`").into()),
    }))
}

/// One entry of the log, as a diff
#[utoipa::path(get, path = "/diff", params(("id" = Option<i64>, Query), ("path" = Option<String>, Query)), responses((status = 200, description = "Its changes", body = Diff)))]
pub(crate) async fn diff(State(app): State<App>, query: Query) -> Result<Json<Diff>, ApiError> {
    app.runtime
        .diff_of(query.number("id")?, query.text("path"))
        .await
        .map(Json)
        .map_err(refusal)
}

/// Takes an entry back
#[utoipa::path(post, path = "/undo", request_body = RestoreRequest, responses((status = 200, description = "It is taken back", body = Restored)))]
pub(crate) async fn undo(
    State(app): State<App>,
    body: JsonBody,
) -> Result<Json<Restored>, ApiError> {
    restore(&app, Direction::Undo, body).await
}

/// Puts an entry back
#[utoipa::path(post, path = "/redo", request_body = RestoreRequest, responses((status = 200, description = "It is put back", body = Restored)))]
pub(crate) async fn redo(
    State(app): State<App>,
    body: JsonBody,
) -> Result<Json<Restored>, ApiError> {
    restore(&app, Direction::Redo, body).await
}

async fn restore(
    app: &App,
    direction: Direction,
    body: JsonBody,
) -> Result<Json<Restored>, ApiError> {
    let RestoreRequest { id, force } = body.read(r#"{"id": 3, "force": false}"#)?;
    app.runtime
        .restore(direction, id, force)
        .await
        .map(Json)
        .map_err(refusal)
}

/// Either there is no such entry, or the workspace is not in a state for it.
fn refusal(failure: Failure) -> ApiError {
    ApiError(
        if failure.kind == FailureKind::InvalidInput {
            StatusCode::NOT_FOUND
        } else {
            StatusCode::CONFLICT
        },
        failure,
    )
}
