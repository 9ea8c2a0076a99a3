//! Why one try at a request failed, sorted by what to do next.

use crate::api_error::ApiError;

/// Why there is no answer. The texts read on from "the model server".
pub(crate) enum AttemptError {
    Api(Box<ApiError>),
    /// Another try may go better.
    Retryable(String),
    Fatal(String),
}

impl From<ApiError> for AttemptError {
    fn from(api_error: ApiError) -> Self {
        Self::Api(Box::new(api_error))
    }
}
