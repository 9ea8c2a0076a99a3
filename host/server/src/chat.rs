//! Sending messages, cancelling turns, and reading transcripts.

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use neo_protocol::{ConversationId, Message, Picture, TurnId, TurnStatus};
use neo_runtime::{Authority, Conversation, Overview, Spending};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::App;
use crate::error::{ApiError, busy};
use crate::extract::{Cid, JsonBody};

const EXAMPLE: &str = r#"{"text": "hello"}"#;

/// Other keys are allowed, as they were for the Python Neo's clients.
#[derive(Deserialize, ToSchema)]
struct SendRequest {
    text: String,
    cid: Option<String>,
    /// Answer only once the turn has ended.
    wait: Option<bool>,
    /// Let a running turn take it in.
    steer: Option<bool>,
    /// Pictures for the model, each as a `data:` URL.
    images: Option<Vec<String>>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct SendResponse {
    cid: ConversationId,
    turn: TurnId,
    /// Only with `wait`.
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<TurnStatus>,
    /// Only with `wait`.
    #[serde(skip_serializing_if = "Option::is_none")]
    reply: Option<String>,
}

/// Sends a message
#[utoipa::path(post, path = "/chat", request_body = SendRequest, responses((status = 200, description = "The turn that it starts", body = SendResponse)))]
pub(crate) async fn send(
    State(app): State<App>,
    Extension(from): Extension<Authority>,
    body: JsonBody,
) -> Result<Json<SendResponse>, ApiError> {
    let SendRequest {
        mut text,
        cid,
        wait,
        steer,
        images,
    } = body.read(EXAMPLE)?;
    let cid = cid
        .filter(|cid| !cid.is_empty())
        .map_or_else(ConversationId::generate, |cid| cid.parse())?;
    let pictures = images
        .iter()
        .flatten()
        .map(|url| Picture::from_data_url(url))
        .collect::<Result<Vec<_>, _>>()?;
    text.extend(
        pictures
            .iter()
            .map(|picture| format!("\n{}", picture.mention())),
    );
    app.runtime.add_pictures(&cid, pictures).await?;
    let text = text.as_str();
    let wait = wait == Some(true);
    let steers = steer == Some(true);
    let submitted = if steers {
        app.runtime.steer(&cid, text, from).await
    } else {
        app.runtime.submit(&cid, text, from).await
    };
    let submitted = submitted.map_err(busy)?;
    let mut answer = SendResponse {
        cid,
        turn: submitted.turn,
        status: None,
        reply: None,
    };
    if wait {
        let end = submitted.wait().await;
        answer.status = Some(end.status);
        answer.reply = Some(end.reply);
    }
    Ok(Json(answer))
}

#[derive(Serialize, ToSchema)]
pub(crate) struct CancelResponse {
    /// How many turns.
    cancelled: usize,
}

/// Cancels a conversation's turns
#[utoipa::path(post, path = "/chat/{cid}/cancel", params(("cid" = String, Path)), responses((status = 200, description = "They are cancelled", body = CancelResponse)))]
pub(crate) async fn cancel(State(app): State<App>, Cid(cid): Cid) -> Json<CancelResponse> {
    Json(CancelResponse {
        cancelled: app.runtime.cancel(&cid),
    })
}

/// Lists conversations, the latest first
#[utoipa::path(get, path = "/conversations", responses((status = 200, description = "Each of them", body = Vec<Conversation>)))]
pub(crate) async fn conversations(
    State(app): State<App>,
) -> Result<Json<Vec<Conversation>>, ApiError> {
    Ok(Json(app.runtime.conversations().await?))
}

/// Where a conversation stands, or would start
#[utoipa::path(get, path = "/conversations/{cid}", params(("cid" = String, Path)), responses((status = 200, description = "Where it stands", body = Overview)))]
pub(crate) async fn overview(
    State(app): State<App>,
    Cid(cid): Cid,
) -> Result<Json<Overview>, ApiError> {
    Ok(Json(app.runtime.overview(Some(&cid))?))
}

/// Its tokens and cost
#[utoipa::path(get, path = "/conversations/{cid}/usage", params(("cid" = String, Path)), responses((status = 200, description = "Its tokens and cost", body = Spending)))]
pub(crate) async fn usage(
    State(app): State<App>,
    Cid(cid): Cid,
) -> Result<Json<Spending>, ApiError> {
    Ok(Json(app.runtime.spending(&cid).await?))
}

/// Its transcript
#[utoipa::path(get, path = "/conversations/{cid}/messages", params(("cid" = String, Path)), responses((status = 200, description = "Its messages", body = Vec<Message>)))]
pub(crate) async fn messages(
    State(app): State<App>,
    Cid(cid): Cid,
) -> Result<Json<Vec<Message>>, ApiError> {
    let messages = app.runtime.messages(&cid).await?;
    if messages.is_empty() {
        return Err(ApiError::invalid(
            StatusCode::NOT_FOUND,
            format!("there is no conversation `{cid}`; GET /conversations lists them"),
        ));
    }
    Ok(Json(messages))
}
