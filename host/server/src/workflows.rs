//! Plans that were saved under a name.

use std::path::PathBuf;

use axum::Json;
use axum::extract::State;
use neo_protocol::ConversationId;
use neo_runtime::Workflow;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::App;
use crate::error::{JsonResult, missing};
use crate::extract::{JsonBody, Name};

/// Lists workflows
#[utoipa::path(get, path = "/workflows", responses((status = 200, description = "Each of them", body = Vec<Workflow>)))]
pub(crate) async fn list(State(app): State<App>) -> JsonResult<Vec<Workflow>> {
    Ok(Json(app.runtime.workflows().await?))
}

/// One workflow
#[utoipa::path(get, path = "/workflows/{name}", params(("name" = String, Path)), responses((status = 200, description = "The workflow", body = Workflow)))]
pub(crate) async fn show(State(app): State<App>, Name(name): Name) -> JsonResult<Workflow> {
    app.runtime.workflow(&name).await.map(Json).map_err(missing)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SaveWorkflowRequest {
    #[schema(value_type = String)]
    cid: ConversationId,
    name: String,
    #[serde(default)]
    inputs: Vec<String>,
}

/// Keeps a conversation's last plan as a workflow
#[utoipa::path(post, path = "/workflows", request_body = SaveWorkflowRequest, responses((status = 200, description = "It is saved", body = Workflow)))]
pub(crate) async fn save(State(app): State<App>, body: JsonBody) -> JsonResult<Workflow> {
    let SaveWorkflowRequest { cid, name, inputs } =
        body.read(r#"{"cid": "c", "name": "report", "inputs": ["city=Oslo"]}"#)?;
    Ok(Json(app.runtime.save_workflow(&cid, &name, &inputs).await?))
}

#[derive(Serialize, ToSchema)]
pub(crate) struct DeletedWorkflow {
    deleted: String,
    /// The folder that its files were moved to.
    #[schema(value_type = String)]
    kept: PathBuf,
}

/// Deletes a workflow
#[utoipa::path(delete, path = "/workflows/{name}", params(("name" = String, Path)), responses((status = 200, description = "It is deleted", body = DeletedWorkflow)))]
pub(crate) async fn delete(
    State(app): State<App>,
    Name(name): Name,
) -> JsonResult<DeletedWorkflow> {
    app.runtime
        .delete_workflow(&name)
        .await
        .map(|kept| {
            Json(DeletedWorkflow {
                deleted: name,
                kept,
            })
        })
        .map_err(missing)
}
