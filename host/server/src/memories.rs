//! Memories. Each route needs the token.

use axum::Json;
use axum::extract::State;
use neo_runtime::{Edit, ShownMemory};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::app::App;
use crate::error::{JsonResult, conflict, missing};
use crate::extract::{JsonBody, Name};
use crate::guard::Owner;
use crate::jobs::Removed;

/// Lists memories, the latest first
#[utoipa::path(get, path = "/memories", responses((status = 200, description = "Each of them", body = Vec<ShownMemory>)))]
pub(crate) async fn list(_: Owner, State(app): State<App>) -> Json<Vec<ShownMemory>> {
    Json(app.runtime.home().memories())
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewMemory {
    text: String,
}

/// Adds a memory
#[utoipa::path(post, path = "/memories", request_body = NewMemory, responses((status = 200, description = "The memory", body = ShownMemory)))]
pub(crate) async fn add(
    _: Owner,
    State(app): State<App>,
    body: JsonBody,
) -> JsonResult<ShownMemory> {
    let NewMemory { text } = body.read(r#"{"text": "I prefer metric units"}"#)?;
    Ok(Json(app.runtime.home().add_memory(&text)?))
}

/// Changes a memory's text, unless that has changed since it was read
#[utoipa::path(put, path = "/memories/{name}", params(("name" = String, Path)), request_body = Edit, responses((status = 200, description = "The memory", body = ShownMemory)))]
pub(crate) async fn change(
    _: Owner,
    State(app): State<App>,
    Name(name): Name,
    body: JsonBody,
) -> JsonResult<ShownMemory> {
    let edit = body.read(r#"{"text": "I prefer metric units", "was": "I prefer miles"}"#)?;
    let changed = app.runtime.home().change_memory(&name, &edit);
    changed.map(Json).map_err(conflict)
}

/// Deletes a memory
#[utoipa::path(delete, path = "/memories/{name}", params(("name" = String, Path)), responses((status = 200, description = "It is deleted", body = Removed)))]
pub(crate) async fn remove(
    _: Owner,
    State(app): State<App>,
    Name(name): Name,
) -> JsonResult<Removed> {
    app.runtime.home().remove_memory(&name).map_err(missing)?;
    Ok(Json(Removed { removed: name }))
}
