//! Backups of Neo's home.

use axum::Json;
use axum::extract::State;
use neo_runtime::Backup;

use crate::app::App;
use crate::error::JsonResult;

/// Copies Neo's home
#[utoipa::path(post, path = "/backup", responses((status = 200, description = "The copy", body = Backup)))]
pub(crate) async fn create(State(app): State<App>) -> JsonResult<Backup> {
    Ok(Json(app.runtime.backup(None).await?))
}
