//! Every error is `{error, message}`, with a status that says whose move it is.

use axum::Json;
use axum::http::{HeaderName, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use neo_protocol::{Failure, FailureKind};

pub(crate) type JsonResult<T> = Result<Json<T>, ApiError>;

pub(crate) struct ApiError(pub StatusCode, pub Failure);

impl ApiError {
    pub fn invalid(status: StatusCode, message: impl Into<String>) -> Self {
        Self(status, Failure::invalid_input(message))
    }
}

impl From<Failure> for ApiError {
    fn from(failure: Failure) -> Self {
        let status = match failure.kind {
            FailureKind::InvalidInput => StatusCode::BAD_REQUEST,
            FailureKind::Denied => StatusCode::FORBIDDEN,
            FailureKind::OutOfFuel | FailureKind::OutOfMemory | FailureKind::Quota => {
                StatusCode::UNPROCESSABLE_ENTITY
            }
            FailureKind::Timeout => StatusCode::GATEWAY_TIMEOUT,
            FailureKind::Cancelled | FailureKind::Interrupted => StatusCode::SERVICE_UNAVAILABLE,
            FailureKind::InvalidOutput | FailureKind::Trap | FailureKind::Failed => {
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        Self(status, failure)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Self(status, failure) = self;
        (status, status_header(status), Json(failure)).into_response()
    }
}

/// The header that goes with a status.
pub(crate) fn status_header(status: StatusCode) -> Option<[(HeaderName, &'static str); 1]> {
    match status {
        StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
        StatusCode::TOO_MANY_REQUESTS => Some([(header::RETRY_AFTER, "1")]),
        _ => None,
    }
}

pub(crate) async fn no_route(uri: Uri) -> ApiError {
    ApiError::invalid(
        StatusCode::NOT_FOUND,
        format!(
            "there is no route {}; GET /openapi.json lists them",
            uri.path()
        ),
    )
}

pub(crate) async fn wrong_method(method: Method, uri: Uri) -> ApiError {
    ApiError::invalid(
        StatusCode::METHOD_NOT_ALLOWED,
        format!(
            "{} does not take {method}; GET /openapi.json lists the routes",
            uri.path()
        ),
    )
}

/// For a failure to find what the route's own path names.
pub(crate) fn missing(failure: Failure) -> ApiError {
    if failure.kind == FailureKind::InvalidInput {
        ApiError(StatusCode::NOT_FOUND, failure)
    } else {
        failure.into()
    }
}

/// For a failure to take work on, where a quota means that there is too much of it for now.
pub(crate) fn busy(failure: Failure) -> ApiError {
    if failure.kind == FailureKind::Quota {
        ApiError(StatusCode::TOO_MANY_REQUESTS, failure)
    } else {
        failure.into()
    }
}

/// For a request that is in order, but cannot be met as things stand.
pub(crate) fn conflict(failure: Failure) -> ApiError {
    if failure.kind == FailureKind::Failed {
        ApiError(StatusCode::CONFLICT, failure)
    } else {
        failure.into()
    }
}
