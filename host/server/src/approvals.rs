//! Open questions, and answers to them.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use neo_protocol::Failure;
use neo_runtime::{Answer, Authority, Question, StandingAnswer};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::App;
use crate::error::{ApiError, missing};
use crate::extract::{JsonBody, Name};
use crate::guard::{self, Owner};

const EXAMPLE: &str = r#"{"allow": true, "scope": "once"}"#;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ApprovalRequest {
    allow: bool,
    scope: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct ApprovalResponse {
    id: String,
    answer: Answer,
}

/// The open questions
#[utoipa::path(get, path = "/approvals", responses((status = 200, description = "The open questions", body = Vec<Question>)))]
pub(crate) async fn list(State(app): State<App>) -> Result<Json<Vec<Arc<Question>>>, ApiError> {
    Ok(Json(app.runtime.all_open_questions().await?))
}

/// The answers that stand. It needs the token
#[utoipa::path(get, path = "/answers", responses((status = 200, description = "The standing answers, oldest first", body = Vec<StandingAnswer>)))]
pub(crate) async fn standing(
    _: Owner,
    State(app): State<App>,
) -> Result<Json<Vec<StandingAnswer>>, ApiError> {
    Ok(Json(app.runtime.standing_answers().await?))
}

/// Takes a standing answer back. It needs the token
#[utoipa::path(delete, path = "/answers/{id}", params(("id" = String, Path)), responses((status = 200, description = "The answer that was taken back", body = StandingAnswer)))]
pub(crate) async fn revoke(
    _: Owner,
    State(app): State<App>,
    Name(id): Name,
) -> Result<Json<StandingAnswer>, ApiError> {
    let answer = app.runtime.revoke_answer(&id).await;
    answer.map(Json).map_err(missing)
}

/// Answers one. A yes needs the token
#[utoipa::path(post, path = "/approvals/{id}", params(("id" = String, Path)), request_body = ApprovalRequest, responses((status = 200, description = "It is answered", body = ApprovalResponse)))]
pub(crate) async fn answer(
    State(app): State<App>,
    Extension(from): Extension<Authority>,
    Name(id): Name,
    body: JsonBody,
) -> Result<Json<ApprovalResponse>, ApiError> {
    let ApprovalRequest { allow, scope } = body.read(EXAMPLE)?;
    let answer = match (allow, scope.as_deref()) {
        (false, None | Some("once")) => Answer::No,
        (true, None | Some("once")) => Answer::Once,
        (true, Some("conversation")) => Answer::Conversation,
        (true, Some("always")) => Answer::Always,
        _ => {
            return Err(Failure::invalid_input(
                "`scope` must be `once`, or with a yes `conversation` or `always`",
            )
            .into());
        }
    };
    // A no widens nothing.
    if allow && from != Authority::Owner {
        return Err(guard::needs_the_token());
    }
    app.runtime.answer_any(&id, answer).await.map_err(missing)?;
    Ok(Json(ApprovalResponse { id, answer }))
}
