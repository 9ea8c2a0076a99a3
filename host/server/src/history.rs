//! The workspace's log, diffs, undo and redo.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use neo_protocol::{Failure, FailureKind};
use neo_runtime::{Diff, Direction, LogEntry, Restored};
use serde::Deserialize;

use crate::App;
use crate::error::ApiError;
use crate::extract::{Body, Query};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    id: Option<i64>,
    #[serde(default)]
    force: bool,
}

pub(crate) async fn log(State(app): State<App>, query: Query) -> Result<Json<Vec<LogEntry>>, ApiError> {
    Ok(Json(app.runtime.log(query.number("limit")?.unwrap_or(100)).await?))
}

pub(crate) async fn diff(State(app): State<App>, query: Query) -> Result<Json<Diff>, ApiError> {
    app.runtime.diff(query.number("id")?).await.map(Json).map_err(refusal)
}

pub(crate) async fn undo(State(app): State<App>, body: Body) -> Result<Json<Restored>, ApiError> {
    restore(&app, Direction::Undo, body).await
}

pub(crate) async fn redo(State(app): State<App>, body: Body) -> Result<Json<Restored>, ApiError> {
    restore(&app, Direction::Redo, body).await
}

async fn restore(app: &App, direction: Direction, body: Body) -> Result<Json<Restored>, ApiError> {
    let Wanted { id, force } = body.read(r#"{"id": 3, "force": false}"#)?;
    app.runtime.restore(direction, id, force).await.map(Json).map_err(refusal)
}

/// Either there is no such entry, or the workspace is not in a state for it.
fn refusal(failure: Failure) -> ApiError {
    ApiError(
        if failure.kind == FailureKind::InvalidInput { StatusCode::NOT_FOUND } else { StatusCode::CONFLICT },
        failure,
    )
}
