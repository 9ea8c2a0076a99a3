//! Choosing a first model. Each route needs the token.

use axum::Json;
use axum::extract::State;
use neo_protocol::Failure;
use neo_runtime::Overview;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::App;
use crate::error::{JsonResult, conflict};
use crate::extract::JsonBody;
use crate::guard::Owner;

#[derive(Serialize, ToSchema)]
pub(crate) struct LocalModels {
    models: Vec<String>,
}

/// The models of the local Ollama
#[utoipa::path(get, path = "/setup/ollama", responses((status = 200, description = "Each as `/setup` takes it", body = LocalModels)))]
pub(crate) async fn ollama(_: Owner, State(app): State<App>) -> JsonResult<LocalModels> {
    let models = app.runtime.ollama_models().await.map_err(conflict)?;
    Ok(Json(LocalModels { models }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SetupRequest {
    model: Option<String>,
    /// Anthropic's or OpenAI's.
    key: Option<String>,
}

/// Gives a home that has no model its first
#[utoipa::path(post, path = "/setup", request_body = SetupRequest, responses((status = 200, description = "How a new conversation now starts", body = Overview)))]
pub(crate) async fn choose(
    _: Owner,
    State(app): State<App>,
    body: JsonBody,
) -> JsonResult<Overview> {
    let SetupRequest { model, key } = body.read(r#"{"model": "ollama/qwen3:8b"}"#)?;
    match (model, key) {
        (Some(model), None) => app.runtime.set_up_model(&model),
        (None, Some(key)) => app.runtime.set_up_key(&key),
        _ => Err(Failure::invalid_input("give a `model`, or else a `key`")),
    }?;
    Ok(Json(app.runtime.overview(None)?))
}
