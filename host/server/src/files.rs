//! Files that come with a message, and those that a turn made. Each route needs the token.

use axum::Json;
use axum::extract::{Path, Request, State};
use axum::http::header;
use axum::response::IntoResponse;
use neo_protocol::{Failure, limits};
use serde::Serialize;
use utoipa::ToSchema;

use crate::app::App;
use crate::error::{ApiError, JsonResult, busy, conflict, missing};
use crate::extract::{Cid, Name, Query, read_body};
use crate::guard::Owner;

#[derive(Serialize, ToSchema)]
pub(crate) struct Attached {
    /// What a message names after `@`.
    path: String,
}

/// Saves the body in the workspace's `attachments/`, over no other file
#[utoipa::path(post, path = "/conversations/{cid}/attachments", params(("cid" = String, Path), ("name" = String, Query)), request_body(content = String, content_type = "application/octet-stream"), responses((status = 200, description = "It is saved", body = Attached)))]
pub(crate) async fn attach(
    _: Owner,
    State(app): State<App>,
    Cid(cid): Cid,
    query: Query,
    request: Request,
) -> JsonResult<Attached> {
    let name = query.required("name")?;
    let _place = app.runs.admit("runs").map_err(busy)?;
    let content = read_body(request, limits::ATTACHMENT_BYTES).await?;
    let path = app.runtime.attach(&cid, name, content).await;
    Ok(Json(Attached {
        path: path.map_err(conflict)?,
    }))
}

#[derive(Serialize, ToSchema)]
pub(crate) struct SentPicture {
    media_type: String,
    /// In base64.
    data: String,
}

/// A picture that a message mentions
#[utoipa::path(get, path = "/conversations/{cid}/pictures/{name}", params(("cid" = String, Path), ("name" = String, Path)), responses((status = 200, description = "The picture", body = SentPicture)))]
pub(crate) async fn picture(
    _: Owner,
    State(app): State<App>,
    path: Result<Path<(String, String)>, axum::extract::rejection::PathRejection>,
) -> JsonResult<SentPicture> {
    let Path((cid, name)) = path.map_err(|error| Failure::invalid_input(error.body_text()))?;
    let found = app.runtime.picture(&cid.parse()?, &name)?;
    let picture =
        found.ok_or_else(|| missing(Failure::invalid_input("there is no such picture")))?;
    Ok(Json(SentPicture {
        media_type: picture.media_type,
        data: picture.data,
    }))
}

/// A file as an entry of the log left it
#[utoipa::path(get, path = "/log/{id}/file", params(("id" = i64, Path), ("path" = String, Query)), responses((status = 200, description = "Its content", content_type = "application/octet-stream", body = String)))]
pub(crate) async fn download(
    _: Owner,
    State(app): State<App>,
    Name(id): Name,
    query: Query,
) -> Result<impl IntoResponse, ApiError> {
    let not_an_id = |_| Failure::invalid_input("an entry's id is a whole number");
    let file = (app.runtime).logged_file(id.parse().map_err(not_an_id)?, query.required("path")?);
    // A browser must never show it as a page of Neo's.
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream"),
        (header::CONTENT_DISPOSITION, "attachment"),
    ];
    Ok((headers, file.await.map_err(missing)?))
}
