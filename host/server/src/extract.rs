//! Reads the parts of a request, with errors in Neo's own shape.

use std::collections::HashMap;
use std::str::FromStr;
use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use futures::StreamExt;
use neo_protocol::{ConversationId, Failure, Object, json, limits, text};
use serde_json::Value;

use crate::error::ApiError;

/// A client that stops sending would otherwise hold its buffer for ever.
const BODY_TIME: Duration = Duration::from_secs(60);

/// A JSON body. An empty one is `{}`.
pub(crate) struct JsonBody(pub Value);

impl JsonBody {
    pub fn read<T: serde::de::DeserializeOwned>(self, example: &str) -> Result<T, Failure> {
        serde_path_to_error::deserialize(Value::Object(self.into_object(example)?)).map_err(
            |error| {
                let key = error
                    .path()
                    .iter()
                    .next()
                    .map(|_| format!("`{}`: ", error.path()))
                    .unwrap_or_default();
                Failure::invalid_input(format!(
                    "the body must be like {example}: {key}{}",
                    text::reword_serde(&error.inner().to_string())
                ))
            },
        )
    }

    pub fn into_object(self, example: &str) -> Result<Object, Failure> {
        match self.0 {
            Value::Object(fields) => Ok(fields),
            other => Err(Failure::invalid_input(format!(
                "the body must be an object like {example}, not {}",
                json::describe(&other)
            ))),
        }
    }
}

impl<S: Send + Sync> FromRequest<S> for JsonBody {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let media_type = request
            .headers()
            .get(header::CONTENT_TYPE)
            .and_then(|value| value.to_str().ok()?.split(';').next());
        // A web page can send other types to another origin without asking first.
        let is_json = media_type
            .is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case("application/json"));
        let bytes = read_body(request, limits::REQUEST_BYTES).await?;
        if bytes.is_empty() {
            return Ok(Self(Object::new().into()));
        }
        if !is_json {
            return Err(ApiError::invalid(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "send the body with `Content-Type: application/json`",
            ));
        }
        let not_json =
            |error: String| Failure::invalid_input(format!("the body is not valid JSON: {error}"));
        let text = text::read(bytes.as_slice(), limits::REQUEST_BYTES)
            .map_err(|error| not_json(error.to_string()))?;
        Ok(Self(
            json::parse(&text).map_err(|error| not_json(error.to_string()))?,
        ))
    }
}

pub(crate) async fn read_body(request: Request, limit: usize) -> Result<Vec<u8>, ApiError> {
    let too_slow = |_| {
        ApiError::invalid(
            StatusCode::REQUEST_TIMEOUT,
            "the body took more than a minute to arrive",
        )
    };
    tokio::time::timeout(BODY_TIME, read(request, limit))
        .await
        .map_err(too_slow)?
}

async fn read(request: Request, limit: usize) -> Result<Vec<u8>, ApiError> {
    // Reading on for a while lets a client that is still sending see the answer.
    let discarded = limit + 3 * limits::REQUEST_BYTES;
    let stated = request
        .headers()
        .get(header::CONTENT_LENGTH)
        .and_then(|value| value.to_str().ok()?.parse::<usize>().ok());
    let mut length = stated.filter(|stated| *stated > discarded).unwrap_or(0);
    let mut bytes = Vec::new();
    let mut chunks = request.into_body().into_data_stream();
    while length <= discarded
        && let Some(chunk) = chunks.next().await
    {
        let chunk = chunk
            .map_err(|error| Failure::invalid_input(format!("the body was cut short: {error}")))?;
        length += chunk.len();
        if length <= limit {
            bytes.extend_from_slice(&chunk);
        }
    }
    if length > limit {
        let message = format!(
            "the body is over the limit of {}; put it in a file in the workspace",
            limits::size(limit)
        );
        return Err(ApiError::invalid(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    Ok(bytes)
}

/// The one variable part of a route.
pub(crate) struct Name(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Name {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let Path(name) = Path::from_request_parts(parts, state)
            .await
            .map_err(|error| Failure::invalid_input(error.body_text()))?;
        Ok(Self(name))
    }
}

pub(crate) struct Cid(pub ConversationId);

impl<S: Send + Sync> FromRequestParts<S> for Cid {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        Ok(Self(
            Name::from_request_parts(parts, state).await?.0.parse()?,
        ))
    }
}

/// The pairs after the `?`.
pub(crate) struct Query(HashMap<String, String>);

impl Query {
    pub fn text(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned()
    }

    pub fn required(&self, name: &str) -> Result<String, Failure> {
        self.text(name)
            .ok_or_else(|| Failure::invalid_input(format!("add ?{name}=… to the address")))
    }

    pub fn flag(&self, name: &str) -> Result<bool, Failure> {
        self.0
            .get(name)
            .map_or(Ok(false), |text| text.parse())
            .map_err(|_| Failure::invalid_input(format!("`{name}` must be true or false")))
    }

    /// How many rows a listing gives.
    pub fn limit(&self) -> Result<u32, Failure> {
        Ok(self.number("limit")?.unwrap_or(100))
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, Failure> {
        let parsed = self.0.get(name).map(|text| text.parse()).transpose();
        parsed.map_err(|_| {
            Failure::invalid_input(format!("`{name}` must be a whole number, 0 or more"))
        })
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Query {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let pairs = axum::extract::Query::try_from_uri(&parts.uri);
        Ok(Self(
            pairs
                .map_err(|error| Failure::invalid_input(error.body_text()))?
                .0,
        ))
    }
}
