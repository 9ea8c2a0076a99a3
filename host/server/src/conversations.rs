//! Stored conversations: their history, titles, exports, forks and goals, and search.

use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use neo_protocol::{ConversationId, Failure, TurnId, TurnStatus};
use neo_runtime::{
    Authority, Conversation, Export, Format, Goal, GoalAction, Hit, SlashCommand, Tree,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::App;
use crate::error::{ApiError, JsonResult, busy, conflict, missing};
use crate::extract::{Cid, JsonBody, Query};

/// Its turns and forks
#[utoipa::path(get, path = "/conversations/{cid}/history", params(("cid" = String, Path), ("limit" = Option<u32>, Query)), responses((status = 200, description = "Its turns and forks", body = Tree)))]
pub(crate) async fn history(
    State(app): State<App>,
    Cid(cid): Cid,
    query: Query,
) -> JsonResult<Tree> {
    app.runtime
        .tree(&cid, query.limit()?)
        .await
        .map(Json)
        .map_err(missing)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RenameRequest {
    title: String,
}

/// Gives it a title
#[utoipa::path(patch, path = "/conversations/{cid}", params(("cid" = String, Path)), request_body = RenameRequest, responses((status = 200, description = "It is renamed", body = Conversation)))]
pub(crate) async fn rename(
    State(app): State<App>,
    Cid(cid): Cid,
    body: JsonBody,
) -> JsonResult<Conversation> {
    let RenameRequest { title } = body.read(r#"{"title": "Trip to Oslo"}"#)?;
    app.runtime.conversation(&cid).await.map_err(missing)?;
    Ok(Json(app.runtime.rename(&cid, &title).await?))
}

#[derive(Serialize, ToSchema)]
pub(crate) struct DeletedConversation {
    deleted: ConversationId,
}

/// Deletes it for good
#[utoipa::path(delete, path = "/conversations/{cid}", params(("cid" = String, Path)), responses((status = 200, description = "It is deleted", body = DeletedConversation)))]
pub(crate) async fn delete(
    State(app): State<App>,
    Cid(cid): Cid,
) -> JsonResult<DeletedConversation> {
    app.runtime.conversation(&cid).await.map_err(missing)?;
    app.runtime
        .delete_conversation(&cid)
        .await
        .map(|()| Json(DeletedConversation { deleted: cid }))
        .map_err(conflict)
}

/// All of it, as `json` or `markdown`
#[utoipa::path(get, path = "/conversations/{cid}/export", params(("cid" = String, Path), ("format" = Option<String>, Query)), responses((status = 200, description = "The whole conversation", content((Export = "application/json"), (String = "text/markdown")))))]
pub(crate) async fn export(
    State(app): State<App>,
    Cid(cid): Cid,
    query: Query,
) -> Result<Response, ApiError> {
    let format = query
        .text("format")
        .map_or(Ok(Format::Json), |name| name.parse())?;
    let media_type = if format == Format::Json {
        "application/json"
    } else {
        "text/markdown; charset=utf-8"
    };
    Ok((
        [(header::CONTENT_TYPE, media_type)],
        app.runtime.export(&cid, format).await.map_err(missing)?,
    )
        .into_response())
}

/// The messages that hold every word
#[utoipa::path(get, path = "/search", params(("q" = String, Query), ("limit" = Option<u32>, Query)), responses((status = 200, description = "The messages", body = Vec<Hit>)))]
pub(crate) async fn search(State(app): State<App>, query: Query) -> JsonResult<Vec<Hit>> {
    let words = query
        .text("q")
        .ok_or_else(|| Failure::invalid_input("give the words as ?q="))?;
    Ok(Json(app.runtime.search(&words, query.limit()?).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ForkRequest {
    #[schema(value_type = Option<i64>)]
    turn: Option<TurnId>,
}

/// Copies it as it was after a turn
#[utoipa::path(post, path = "/conversations/{cid}/fork", params(("cid" = String, Path)), request_body = ForkRequest, responses((status = 200, description = "The copy", body = Conversation)))]
pub(crate) async fn fork(
    State(app): State<App>,
    Extension(from): Extension<Authority>,
    Cid(cid): Cid,
    body: JsonBody,
) -> JsonResult<Conversation> {
    let ForkRequest { turn } = body.read(r#"{"turn": 3}"#)?;
    app.runtime.conversation(&cid).await.map_err(missing)?;
    Ok(Json(
        app.runtime
            .conversation(&app.runtime.fork(&cid, turn, from).await?)
            .await?,
    ))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RewindRequest {
    #[serde(default)]
    force: bool,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct RewindResponse {
    reply: String,
}

/// Takes back its last turn
#[utoipa::path(post, path = "/conversations/{cid}/rewind", params(("cid" = String, Path)), request_body = RewindRequest, responses((status = 200, description = "The turn is taken back", body = RewindResponse)))]
pub(crate) async fn rewind(
    State(app): State<App>,
    Extension(from): Extension<Authority>,
    Cid(cid): Cid,
    body: JsonBody,
) -> JsonResult<RewindResponse> {
    let RewindRequest { force } = body.read(r#"{"force": false}"#)?;
    app.runtime.conversation(&cid).await.map_err(missing)?;
    let reply = app
        .command(&cid, &SlashCommand::Rewind { force }, from)
        .await?;
    Ok(Json(RewindResponse { reply }))
}

/// Its goal
#[utoipa::path(get, path = "/conversations/{cid}/goal", params(("cid" = String, Path)), responses((status = 200, description = "Its goal, if it has one", body = Option<Goal>)))]
pub(crate) async fn goal(State(app): State<App>, Cid(cid): Cid) -> JsonResult<Option<Goal>> {
    Ok(Json(app.runtime.overview(Some(&cid))?.goal))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct GoalRequest {
    action: GoalAction,
    #[serde(default)]
    text: String,
}

/// Sets or changes its goal
#[utoipa::path(post, path = "/conversations/{cid}/goal", params(("cid" = String, Path)), request_body = GoalRequest, responses((status = 200, description = "Its goal as it is now", body = Option<Goal>)))]
pub(crate) async fn change_goal(
    State(app): State<App>,
    Extension(from): Extension<Authority>,
    Cid(cid): Cid,
    body: JsonBody,
) -> JsonResult<Option<Goal>> {
    let GoalRequest { action, text } =
        body.read(r#"{"action": "set", "text": "Ship the report"}"#)?;
    app.command(&cid, &SlashCommand::goal(action, text)?, from)
        .await?;
    goal(State(app), Cid(cid)).await
}

impl App {
    /// What changes a conversation takes its place among the turns. Returns the reply.
    async fn command(
        &self,
        cid: &ConversationId,
        command: &SlashCommand,
        from: Authority,
    ) -> Result<String, ApiError> {
        let end = self
            .runtime
            .submit_command(cid, command, from)
            .await
            .map_err(busy)?
            .wait()
            .await;
        match end.status {
            TurnStatus::Completed => Ok(end.reply),
            _ => Err(conflict(Failure::failed(
                end.reply.trim_start_matches("⚠️ "),
            ))),
        }
    }
}
