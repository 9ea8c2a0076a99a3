//! Every route, and the OpenAPI document that is made of them.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Extension, Json, Router};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::App;
use crate::error::{self, ApiError};
use crate::guard::Owner;
use crate::live::{self, Watchable};
use crate::{
    approvals, authoring, backup, chat, completions, conversations, events, files, installs, jobs,
    mcp, memories, page, setup, skills, tasks, undo, workflows,
};

pub(crate) fn all(app: &App) -> Router<App> {
    let (routes, api) = OpenApiRouter::new()
        .routes(routes!(chat::send))
        .routes(routes!(chat::cancel))
        .routes(routes!(chat::conversations))
        .routes(routes!(
            chat::overview,
            conversations::rename,
            conversations::delete
        ))
        .routes(routes!(chat::messages))
        .routes(routes!(chat::usage))
        .routes(routes!(events::server_sent))
        .routes(routes!(events::websocket))
        .routes(routes!(conversations::history))
        .routes(routes!(conversations::export))
        .routes(routes!(conversations::fork))
        .routes(routes!(conversations::rewind))
        .routes(routes!(conversations::goal, conversations::change_goal))
        .routes(routes!(conversations::search))
        .routes(routes!(tasks::list))
        .routes(routes!(tasks::trace))
        .routes(routes!(tasks::replay))
        .routes(routes!(workflows::list, workflows::save))
        .routes(routes!(workflows::show, workflows::delete))
        .routes(routes!(jobs::schedules, jobs::add_schedule))
        .routes(routes!(jobs::change_schedule, jobs::remove_schedule))
        .routes(routes!(jobs::run_schedule))
        .routes(routes!(jobs::pause_schedule))
        .routes(routes!(jobs::resume_schedule))
        .routes(routes!(jobs::webhooks, jobs::add_webhook))
        .routes(routes!(jobs::change_webhook, jobs::remove_webhook))
        .routes(routes!(jobs::pause_webhook))
        .routes(routes!(jobs::resume_webhook))
        .routes(routes!(jobs::deliver))
        .routes(routes!(backup::create))
        .routes(routes!(memories::list, memories::add))
        .routes(routes!(memories::change, memories::remove))
        .routes(routes!(files::attach))
        .routes(routes!(files::picture))
        .routes(routes!(files::download))
        .routes(routes!(setup::choose))
        .routes(routes!(setup::ollama))
        .routes(routes!(installs::review))
        .routes(routes!(installs::trial))
        .routes(routes!(installs::install))
        .routes(routes!(installs::remove))
        .routes(routes!(authoring::source, authoring::save))
        .routes(routes!(authoring::test))
        .routes(routes!(skills::list, authoring::create))
        .routes(routes!(skills::run))
        .routes(routes!(skills::grant))
        .routes(routes!(skills::revoke))
        .routes(routes!(skills::problems))
        .routes(routes!(events::swaps))
        .routes(routes!(skills::audit))
        .routes(routes!(skills::check_plan))
        .routes(routes!(skills::run_plan))
        .routes(routes!(approvals::list))
        .routes(routes!(approvals::answer))
        .routes(routes!(approvals::standing))
        .routes(routes!(approvals::revoke))
        .routes(routes!(undo::log))
        .routes(routes!(undo::diff))
        .routes(routes!(undo::undo))
        .routes(routes!(undo::redo))
        .routes(routes!(completions::models))
        .routes(routes!(completions::complete))
        .routes(routes!(metrics))
        .routes(routes!(health))
        .routes(routes!(token))
        .routes(routes!(live::live))
        .split_for_parts();
    let watchable = routes.clone().fallback(error::no_route);
    routes
        .layer(Extension(Watchable(watchable.with_state(app.clone()))))
        .route(
            "/openapi.json",
            get((
                [(header::CONTENT_TYPE, "application/json")],
                document(json!(api)).to_string(),
            )),
        )
        .route_service(
            "/mcp",
            mcp::service(
                app.runtime.clone(),
                app.runs.clone(),
                app.closing.child_token(),
            ),
        )
        .merge(page::routes())
        .fallback(error::no_route)
        .method_not_allowed_fallback(error::wrong_method)
}

/// Adds what holds for every route.
fn document(mut api: Value) -> Value {
    api["info"] = json!({ "title": "Neo", "version": env!("CARGO_PKG_VERSION"), "description": "A local-first agent runtime. docs/http.md explains each route." });
    api["components"]["securitySchemes"] =
        json!({ "token": { "type": "http", "scheme": "bearer" } });
    api["security"] = json!([{}, { "token": [] }]);
    let failure = json!({ "type": "object", "properties": { "error": { "description": "The kind of failure" }, "message": { "type": "string" } }, "required": ["error"] });
    let of_json = |description: &str, schema: Value| json!({ "description": description, "content": { "application/json": { "schema": schema } } });
    for (path, methods) in api["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in methods.as_object_mut().into_iter().flatten() {
            operation["operationId"] =
                format!("{method}{}", path.replace('/', "_").replace(['{', '}'], "")).into();
            operation["tags"] = json!([path.split('/').nth(1)]);
            operation["responses"]["default"] = of_json("A failure", failure.clone());
        }
    }
    api
}

/// Counts of calls, turns and tokens, for Prometheus
#[utoipa::path(get, path = "/metrics", responses((status = 200, description = "OpenMetrics text", content_type = "application/openmetrics-text", body = String)))]
async fn metrics(State(app): State<App>) -> Result<impl IntoResponse, ApiError> {
    Ok((
        [(
            header::CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        app.runtime.metrics().await?,
    ))
}

#[derive(Serialize, ToSchema)]
struct Health {
    status: &'static str,
}

/// Answers only to the token
#[utoipa::path(get, path = "/token", responses((status = 200, description = "The token is right", body = Health)))]
async fn token(_: Owner) -> Json<Health> {
    health().await
}

/// Answers while Neo is up
#[utoipa::path(get, path = "/healthz", responses((status = 200, description = "Neo is up", body = Health)))]
async fn health() -> Json<Health> {
    Json(Health { status: "ok" })
}
