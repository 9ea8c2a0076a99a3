//! Neuros and plans, run outside any conversation. A client that hangs up ends its run.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use neo_protocol::FailureKind;
use neo_runtime::{Described, PlanCheck};
use serde_json::{Value, json};

use crate::App;
use crate::error::ApiError;
use crate::extract::{Body, Name};

pub(crate) async fn list(State(app): State<App>) -> Result<Json<Vec<Described>>, ApiError> {
    Ok(Json(app.runtime.neuros().await?))
}

pub(crate) async fn run(
    State(app): State<App>,
    Name(name): Name,
    body: Body,
) -> Result<Json<Value>, ApiError> {
    let params = body.into_object(r#"{"text": "hello"}"#)?;
    let neuro = app.runtime.load(&name).await.map_err(|failure| match failure.kind {
        FailureKind::InvalidInput => ApiError(StatusCode::NOT_FOUND, failure),
        _ => failure.into(),
    })?;
    let called = app.runtime.run(&neuro, params, app.closing.clone()).await;
    Ok(Json(json!({ "out": called.result?, "fuel": called.report.fuel })))
}

pub(crate) async fn check_plan(State(app): State<App>, Body(plan): Body) -> Json<PlanCheck> {
    Json(app.runtime.check_plan(&plan).await)
}

pub(crate) async fn run_plan(State(app): State<App>, Body(plan): Body) -> Response {
    match app.runtime.run_plan(&plan, app.closing.clone()).await {
        Ok(run) => Json(run).into_response(),
        Err(rejected) => (StatusCode::BAD_REQUEST, Json(rejected)).into_response(),
    }
}
