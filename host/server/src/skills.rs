//! Neuros and plans, run outside any conversation. A client that hangs up ends its run.

use std::path::Path;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use neo_protocol::Failure;
use neo_runtime::{Authority, Caller, Described, PlanCheck, PlanRun, Problem};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::app::App;
use crate::error::{ApiError, missing};
use crate::extract::{JsonBody, Name, Query};
use crate::guard::{self, Owner};

/// Lists neuros
#[utoipa::path(get, path = "/skills", responses((status = 200, description = "Each neuro", body = Vec<Described>)))]
pub(crate) async fn list(State(app): State<App>) -> Result<Json<Vec<Described>>, ApiError> {
    Ok(Json(app.runtime.neuros().await?))
}

#[derive(Serialize, ToSchema)]
pub(crate) struct RunResponse {
    #[schema(value_type = Object)]
    out: neo_protocol::Object,
    fuel: u64,
    /// Only with `?logs=true`. A failure then has them too.
    #[serde(skip_serializing_if = "Option::is_none")]
    logs: Option<String>,
}

/// Calls a neuro, with the body as its params
#[utoipa::path(post, path = "/skills/{name}/run", params(("name" = String, Path), ("ask" = Option<bool>, Query), ("logs" = Option<bool>, Query)), request_body = Object, responses((status = 200, description = "Its output", body = RunResponse)))]
pub(crate) async fn run(
    State(app): State<App>,
    Extension(from): Extension<Authority>,
    Name(name): Name,
    query: Query,
    body: JsonBody,
) -> Result<Response, ApiError> {
    let asks = query.flag("ask")?;
    let wants_logs = query.flag("logs")?;
    if asks && from != Authority::Owner {
        return Err(guard::needs_the_token());
    }
    // The client finds them under /approvals.
    let questions = asks.then(|| tokio::sync::mpsc::unbounded_channel().0);
    let params = body.into_object(r#"{"text": "hello"}"#)?;
    let neuro = app.runtime.load(&name).await.map_err(missing)?;
    let called = app
        .run_cancellable(|runtime, cancel| async move {
            runtime
                .run(&neuro, params, Caller { cancel, questions })
                .await
        })
        .await?;
    let fuel = called.report.fuel;
    let logs = wants_logs.then_some(called.report.logs);
    match called.result.map_err(ApiError::from) {
        Ok(out) => Ok(Json(RunResponse { out, fuel, logs }).into_response()),
        Err(ApiError(status, failure)) if wants_logs => {
            let mut body = json!(failure);
            body["logs"] = logs.into();
            Ok((status, Json(body)).into_response())
        }
        Err(error) => Err(error),
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct GrantRequest {
    /// Each as for `neo skill grant --allow`.
    #[serde(default)]
    allow: Vec<String>,
    #[serde(default)]
    deny: Vec<String>,
    /// Earlier denials to take back. With this, the others stay.
    restore: Option<Vec<String>>,
    /// The `capabilities` that the person was shown. If it asks for others by now, nothing is granted.
    shown: Option<Value>,
    /// Likewise its `limits`.
    shown_limits: Option<Value>,
}

/// Agrees to what a neuro asks for. It needs the token
#[utoipa::path(post, path = "/skills/{name}/grant", params(("name" = String, Path)), request_body = GrantRequest, responses((status = 200, description = "The neuro as it is now", body = Described)))]
pub(crate) async fn grant(
    _: Owner,
    State(app): State<App>,
    Name(name): Name,
    body: JsonBody,
) -> Result<Json<Described>, ApiError> {
    let GrantRequest {
        allow,
        deny,
        restore,
        shown,
        shown_limits,
    } = body.read(r#"{"deny": ["model"]}"#)?;
    let now = app.runtime.describe(&name).await.map_err(missing)?;
    if shown.is_some_and(|shown| shown != json!(now.manifest.capabilities))
        || shown_limits.is_some_and(|shown| shown != json!(now.manifest.limits))
    {
        return Err(ApiError(
            StatusCode::CONFLICT,
            Failure::denied("what it asks for has changed; read it again"),
        ));
    }
    Ok(Json(match restore {
        Some(restore) => app.runtime.regrant(&name, &allow, &deny, restore).await?,
        None => app.runtime.grant(&name, &allow, &deny).await?,
    }))
}

/// Takes back that consent
#[utoipa::path(post, path = "/skills/{name}/revoke", params(("name" = String, Path)), responses((status = 200, description = "The neuro as it is now", body = Described)))]
pub(crate) async fn revoke(
    State(app): State<App>,
    Name(name): Name,
) -> Result<Json<Described>, ApiError> {
    app.runtime.revoke(&name).await.map(Json).map_err(missing)
}

#[derive(Serialize, ToSchema)]
pub(crate) struct LoadProblem {
    /// Of the neuro that is there, or else of its folder.
    name: String,
    path: String,
    message: String,
    last_good_runs: bool,
}

/// The neuros whose files do not load
#[utoipa::path(get, path = "/problems", responses((status = 200, description = "Each with its problem", body = Vec<LoadProblem>)))]
pub(crate) async fn problems(State(app): State<App>) -> Result<Json<Vec<LoadProblem>>, ApiError> {
    let neuros = app.runtime.neuros().await?;
    let name_of = |path: &Path| match neuros.iter().find(|own| Path::new(&own.origin) == path) {
        Some(neuro) => neuro.manifest.name.clone(),
        None => path.file_name().unwrap_or_default().display().to_string(),
    };
    let shown = |problem: Problem| LoadProblem {
        name: name_of(&problem.path),
        path: problem.path.display().to_string(),
        message: problem.message,
        last_good_runs: problem.last_good_runs,
    };
    Ok(Json(
        app.runtime.problems().into_iter().map(shown).collect(),
    ))
}

/// Finds a plan's faults
#[utoipa::path(post, path = "/plans/check", request_body = Object, responses((status = 200, description = "Its faults, if it has any", body = PlanCheck)))]
pub(crate) async fn check_plan(
    State(app): State<App>,
    JsonBody(plan): JsonBody,
) -> Json<PlanCheck> {
    Json(app.runtime.check_plan(&plan).await)
}

/// Runs a plan
#[utoipa::path(post, path = "/plans/run", request_body = Object, responses((status = 200, description = "Its outputs", body = PlanRun)))]
pub(crate) async fn run_plan(
    State(app): State<App>,
    JsonBody(plan): JsonBody,
) -> Result<Response, ApiError> {
    Ok(
        match app
            .run_cancellable(|runtime, cancel| async move { runtime.run_plan(&plan, cancel).await })
            .await?
        {
            Ok(run) => Json(run).into_response(),
            Err(rejected) => (StatusCode::BAD_REQUEST, Json(rejected)).into_response(),
        },
    )
}

/// The latest calls
#[utoipa::path(get, path = "/audit", params(("neuro" = Option<String>, Query), ("limit" = Option<u32>, Query)), responses((status = 200, description = "Their records", body = Vec<Object>)))]
pub(crate) async fn audit(
    State(app): State<App>,
    query: Query,
) -> Result<Json<Vec<Value>>, ApiError> {
    let calls = app.runtime.audit_trail(query.text("neuro"), query.limit()?);
    Ok(Json(calls.await?))
}
